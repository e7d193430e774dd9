//! Ping-pong in which each receive has a deadline that never comes.
//!
//! crates: tokio+full

mod runtime;

use std::time::{Duration, Instant};
use tokio::{runtime::Builder, sync::mpsc, time::timeout};

const PATIENCE: Duration = Duration::from_secs(10);

async fn workload() {
    let trips = harness::size();
    let (ping, mut pings) = mpsc::channel(1);
    let (pong, mut pongs) = mpsc::channel(1);
    let start = Instant::now();
    tokio::spawn(async move {
        while let Some(ball) = timeout(PATIENCE, pings.recv()).await.unwrap() {
            pong.send(ball + 1).await.unwrap();
        }
    });
    let mut ball = 0;
    for _ in 0..trips {
        ping.send(ball).await.unwrap();
        ball = timeout(PATIENCE, pongs.recv()).await.unwrap().unwrap();
    }
    harness::report_time("time", start, trips);
    assert_eq!(ball, trips);
}

fn main() {
    // Here the multi-threaded scheduler is the faster one, even with a single worker.
    runtime::run(Builder::new_multi_thread().enable_time(), workload());
}
