//! A fixed reply, with a task for each connection.
//!
//! crates: tokio+full

mod runtime;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

async fn answer(mut connection: TcpStream, reply: &'static [u8], closes: bool) {
    let mut request = [0; 1024];
    while matches!(connection.read(&mut request).await, Ok(size) if size > 0) {
        if connection.write_all(reply).await.is_err() || closes {
            break;
        }
    }
}

fn main() {
    let mode = std::env::args().nth(1).unwrap();
    let reply =
        format!("HTTP/1.1 200 OK\r\nConnection: {mode}\r\nContent-Length: 13\r\n\r\nHello, World!");
    let reply: &'static str = Box::leak(reply.into_boxed_str());
    runtime::run(runtime::builder().enable_io(), async move {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = socket.listen(65535).unwrap();
        println!("{}", listener.local_addr().unwrap());
        loop {
            let (connection, _) = listener.accept().await.unwrap();
            tokio::spawn(answer(connection, reply.as_bytes(), mode == "close"));
        }
    });
}
