//! The memory of detached tasks that have been polled once, and stay pending.
//!
//! crates: tokio+full

mod runtime;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static STARTED: AtomicUsize = AtomicUsize::new(0);

async fn workload() {
    let count = harness::size();
    let before = harness::memory();
    for spawned in 1..=count {
        tokio::spawn(async {
            STARTED.fetch_add(1, Relaxed);
            std::future::pending::<()>().await;
        });
        // Keeps the run queue short, so that its memory is not counted.
        while (spawned % 100 == 0 || spawned == count) && STARTED.load(Relaxed) < spawned {
            tokio::task::yield_now().await;
        }
    }
    harness::report_memory(before, count);
    assert_eq!(STARTED.load(Relaxed), count);
}

fn main() {
    runtime::run(&mut runtime::builder(), workload());
}
