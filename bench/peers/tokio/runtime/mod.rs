//! Tokio's fastest set-up for the number of workers.

use std::future::Future;
use tokio::runtime::Builder;

/// Runs `task` on a worker: on the thread that calls `block_on`, each wake-up would cross threads.
/// One worker means the single-threaded scheduler. `configure` enables the drivers that it needs.
pub fn run(
    configure: fn(&mut Builder) -> &mut Builder,
    task: impl Future<Output = ()> + Send + 'static,
) {
    let workers = harness::workers();
    let mut builder = match workers {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = configure(builder.worker_threads(workers)).build().unwrap();
    runtime.block_on(runtime.spawn(task)).unwrap();
}
