//! Tokio's set-up for the number of workers.

#![allow(dead_code)] // Each program compiles this module, and uses a part of it.

use std::future::Future;
use tokio::runtime::Builder;

/// On one worker, the single-threaded scheduler: the faster one for most workloads.
pub fn builder() -> Builder {
    match harness::workers() {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    }
}

/// Runs `task` on a worker: on the thread that calls `block_on`, each wake-up would cross threads.
pub fn run(builder: &mut Builder, task: impl Future<Output = ()> + Send + 'static) {
    let runtime = builder.worker_threads(harness::workers()).build().unwrap();
    runtime.block_on(runtime.spawn(task)).unwrap();
}
