//! Two tasks take turns, through each thing that one can wait for.
//!
//! crates: tokio+full

mod runtime;

use std::sync::Arc;
use std::time::Instant;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, Notify, Semaphore};

/// Runs a task for each of two ends, which waits and gives in turn. The second gives first.
macro_rules! play {
    ($name:expr, $turns:expr, $ends:expr, |$end:ident| $give:expr, $wait:expr) => {{
        let (turns, start) = ($turns, Instant::now());
        let mut side = 0;
        #[allow(unused_mut)]
        let parties = $ends.map(|mut $end| {
            side += 1;
            tokio::spawn(async move {
                for _ in 0..turns {
                    if side == 2 {
                        $give;
                    }
                    $wait;
                    if side == 1 {
                        $give;
                    }
                }
            })
        });
        for party in parties {
            party.await.unwrap();
        }
        harness::report_time($name, start, 2 * turns);
    }};
}

fn crossed<T>(make: fn() -> T) -> [(Arc<T>, Arc<T>); 2] {
    let (first, second) = (Arc::new(make()), Arc::new(make()));
    [(first.clone(), second.clone()), (second, first)]
}

async fn over_channels<T: Copy + Send + Sync + 'static>(name: &str, turns: usize, item: T) {
    let ((ping, pings), (pong, pongs)) = (mpsc::channel(1), mpsc::channel(1));
    play!(
        name,
        turns,
        [(ping, pongs, item), (pong, pings, item)],
        |end| assert!(end.0.send(end.2).await.is_ok()),
        end.2 = end.1.recv().await.unwrap()
    );
}

async fn workload() {
    let turns = harness::size();
    over_channels("channel", turns, 0u64).await;
    over_channels("large", harness::share(turns, 2), [0u8; 4096]).await;
    play!(
        "semaphore",
        turns,
        crossed(|| Semaphore::new(0)),
        |end| end.0.add_permits(1),
        end.1.acquire().await.unwrap().forget()
    );
    play!(
        "event",
        turns,
        crossed(Notify::new),
        |end| end.0.notify_one(),
        end.1.notified().await
    );
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let near = TcpStream::connect(address).await.unwrap();
    let far = listener.accept().await.unwrap().0;
    play!(
        "socket",
        harness::share(turns, 10),
        [near, far],
        |end| end.write_all(b"!").await.unwrap(),
        assert_eq!(end.read(&mut [0; 8]).await.unwrap(), 1)
    );
}

fn main() {
    runtime::run(runtime::builder().enable_io(), workload());
}
