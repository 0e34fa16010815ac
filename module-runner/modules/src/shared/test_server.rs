//! A web server for unit tests.

use std::io::{BufRead, BufReader, Write};

/// Starts a web server on loopback and returns its URL. `answer` gets a request's head, and gives all that follows
/// the protocol's name in the reply.
pub fn serve(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n");
            _ = stream.write_all(format!("HTTP/1.0 {}", answer(&head)).as_bytes());
        }
    });
    url
}
