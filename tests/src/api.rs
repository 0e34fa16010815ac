//! A stand-in for a JSON API, on loopback, which keeps the requests that it gets.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub resource: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut words = head.first()?.split(' ').map(str::to_owned);
        let pairs = head[1..].iter().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<_, _> = pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
        let body = std::io::read_to_string(reader.take(length)).ok()?;
        Some(Self { method: words.next()?, resource: words.next()?, headers, body })
    }

    /// Such as `GET /things?page=2`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.resource)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// A whole answer. `headers` are lines such as `Retry-After: 1`.
pub fn reply(status: u16, headers: &[&str], body: Value) -> String {
    let (body, headers) = (body.to_string(), headers.iter().map(|line| format!("{line}\r\n")).collect::<String>());
    let framing = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    format!("HTTP/1.1 {status} Status\r\n{headers}{framing}\r\n\r\n{body}")
}

pub struct Api {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Api {
    pub fn start<T: AsRef<[u8]>>(mut answer: impl FnMut(&Request) -> T + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let api = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = api.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = Request::read(&stream) else { continue };
                let text = answer(&request);
                requests.lock().unwrap().push(request);
                _ = stream.write_all(text.as_ref());
            }
        });
        api
    }

    /// Gives these answers in turn, whatever is asked.
    pub fn scripted(answers: Vec<String>) -> Self {
        let mut answers = answers.into_iter();
        Self::start(move |_| answers.next().unwrap_or_else(|| reply(418, &[], "one request too many".into())))
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn lines(&self) -> Vec<String> {
        self.requests().iter().map(Request::line).collect()
    }
}
