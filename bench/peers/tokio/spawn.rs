//! A task spawns batches of empty tasks, and awaits each batch.
//!
//! crates: tokio+full

mod runtime;

use std::time::Instant;

const BATCH: usize = 1000;

async fn workload() {
    let batches = harness::share(harness::size(), BATCH);
    let mut tasks = Vec::with_capacity(BATCH);
    let mut sum = 0;
    let start = Instant::now();
    for _ in 0..batches {
        tasks.extend((0..BATCH).map(|i| tokio::spawn(async move { i })));
        for task in tasks.drain(..) {
            sum += task.await.unwrap();
        }
    }
    harness::report_time("time", start, batches * BATCH);
    assert_eq!(sum, batches * (0..BATCH).sum::<usize>());
}

fn main() {
    runtime::run(&mut runtime::builder(), workload());
}
