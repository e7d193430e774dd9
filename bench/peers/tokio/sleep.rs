//! How long a sleep of 50 µs takes.
//!
//! crates: tokio+full

mod runtime;

use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_micros(50);

async fn workload() {
    let mut samples = vec![Duration::ZERO; harness::size()];
    for sample in &mut samples {
        let start = Instant::now();
        tokio::time::sleep(PAUSE).await;
        *sample = start.elapsed();
        assert!(*sample >= PAUSE);
    }
    harness::report_latency(&mut samples);
}

fn main() {
    runtime::run(runtime::builder().enable_time(), workload());
}
