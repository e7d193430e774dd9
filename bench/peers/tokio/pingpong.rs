//! A number goes back and forth over two channels of capacity 1.
//!
//! crates: tokio+full

mod runtime;

use std::time::Instant;
use tokio::sync::mpsc;

async fn workload() {
    let trips = harness::size();
    let (ping, mut pings) = mpsc::channel(1);
    let (pong, mut pongs) = mpsc::channel(1);
    let start = Instant::now();
    tokio::spawn(async move {
        while let Some(ball) = pings.recv().await {
            pong.send(ball + 1).await.unwrap();
        }
    });
    let mut ball = 0;
    for _ in 0..trips {
        ping.send(ball).await.unwrap();
        ball = pongs.recv().await.unwrap();
    }
    harness::report_time("time", start, trips);
    assert_eq!(ball, trips);
}

fn main() {
    runtime::run(&mut runtime::builder(), workload());
}
