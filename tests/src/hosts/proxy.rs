//! A TCP proxy that can cut, stall, delay, slow down and count what passes.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

pub struct Proxy {
    pub address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    sockets: Mutex<Vec<TcpStream>>,
    connections: AtomicU64,
    to_refuse: AtomicU64,
    /// Bytes from clients, and the count at which to cut. Zero is never.
    sent: AtomicU64,
    cut_at: AtomicU64,
    received: AtomicU64,
    /// In bits per second, for all connections together. Zero is no limit.
    rate: AtomicU64,
    /// Until when each direction is taken.
    busy_until: [Mutex<Option<Instant>>; 2],
    /// How often the server has spoken after the client.
    round_trips: AtomicU64,
    client_spoke_last: AtomicBool,
    /// Of a round trip, in microseconds.
    delay: AtomicU64,
    is_stalled: AtomicBool,
    /// This many of the first connections pass nothing any more.
    forgotten: AtomicU64,
    is_closed: AtomicBool,
}

impl Proxy {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.is_closed.load(SeqCst)) {
                if state.connections.fetch_add(1, SeqCst) < state.to_refuse.load(SeqCst) {
                    continue;
                }
                let number = state.connections.load(SeqCst);
                let Ok(upstream) = TcpStream::connect(server) else { continue };
                for (from, to, is_client) in [(&client, &upstream, true), (&upstream, &client, false)] {
                    from.set_nodelay(true).unwrap();
                    state.sockets.lock().unwrap().push(from.try_clone().unwrap());
                    let (state, from, to) = (state.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || state.relay(number, from, to, is_client));
                }
            }
        });
        proxy
    }

    /// Inventory variables that lead through it.
    pub fn variables(&self) -> String {
        format!("ansible_host={} ansible_port={}", self.address.ip(), self.address.port())
    }

    /// Closes the connections that are open.
    pub fn cut(&self) {
        self.state.cut();
    }

    /// Cuts once, when clients have sent this many more bytes. `None` calls that off.
    pub fn cut_after(&self, bytes: Option<u64>) {
        self.state.cut_at.store(bytes.map_or(0, |bytes| self.bytes_sent() + bytes), SeqCst);
    }

    /// Adds this much to every round trip, half in each direction. It has no slow start.
    pub fn delay(&self, round_trip: Duration) {
        self.state.delay.store(round_trip.as_micros() as u64, SeqCst);
    }

    /// Has all connections share this many bits per second, in each direction.
    pub fn limit_rate(&self, bits_per_second: u64) {
        self.state.rate.store(bits_per_second, SeqCst);
    }

    /// Passes nothing on, and closes nothing.
    pub fn stall(&self) {
        self.state.is_stalled.store(true, SeqCst);
    }

    /// Ends a stall, and passes on what was held up.
    pub fn resume(&self) {
        self.state.is_stalled.store(false, SeqCst);
    }

    /// Drops all that comes on the open connections, as a gateway that has forgotten them. New ones work.
    pub fn forget(&self) {
        self.state.forgotten.store(self.connections(), SeqCst);
    }

    /// Hangs up on the next connections before the server's greeting.
    pub fn refuse_next(&self, count: u64) {
        self.state.to_refuse.store(self.connections() + count, SeqCst);
    }

    pub fn connections(&self) -> u64 {
        self.state.connections.load(SeqCst)
    }

    pub fn bytes_sent(&self) -> u64 {
        self.state.sent.load(SeqCst)
    }

    pub fn bytes_both_ways(&self) -> u64 {
        self.bytes_sent() + self.state.received.load(SeqCst)
    }

    pub fn round_trips(&self) -> u64 {
        self.state.round_trips.load(SeqCst)
    }
}

impl State {
    fn cut(&self) {
        for socket in self.sockets.lock().unwrap().drain(..) {
            _ = socket.shutdown(Shutdown::Both);
        }
        self.is_stalled.store(false, SeqCst);
    }

    /// When the last of these bytes has got onto the link.
    fn departure(&self, arrived: Instant, length: usize, is_client: bool) -> Instant {
        let Some(nanos) = (length as u64 * 8_000_000_000).checked_div(self.rate.load(SeqCst)) else { return arrived };
        let mut busy_until = self.busy_until[usize::from(is_client)].lock().unwrap();
        let start = busy_until.unwrap_or(arrived).max(arrived);
        *busy_until.insert(start + Duration::from_nanos(nanos))
    }

    fn relay(&self, number: u64, from: TcpStream, mut to: TcpStream, is_client: bool) {
        for (arrived, buffer) in chunks_of(from) {
            let (length, delay) = (buffer.len(), Duration::from_micros(self.delay.load(SeqCst) / 2));
            thread::sleep(
                (self.departure(arrived, length, is_client) + delay).saturating_duration_since(Instant::now()),
            );
            while self.is_stalled.load(SeqCst) {
                thread::sleep(Duration::from_millis(10));
            }
            if number <= self.forgotten.load(SeqCst) {
                continue;
            }
            if self.client_spoke_last.swap(is_client, SeqCst) && !is_client {
                self.round_trips.fetch_add(1, SeqCst);
            }
            self.received.fetch_add(if is_client { 0 } else { length as u64 }, SeqCst);
            let before = if is_client { self.sent.fetch_add(length as u64, SeqCst) } else { u64::MAX };
            let allowed =
                self.cut_at.load(SeqCst).checked_sub(before).filter(|left| (1..=length as u64).contains(left));
            let written = to.write_all(&buffer[..allowed.map_or(length, |left| left as usize)]);
            if allowed.is_some() {
                self.cut();
            }
            if length == 0 || written.is_err() {
                _ = to.shutdown(Shutdown::Both);
                return;
            }
        }
    }
}

/// Each with the time at which it came. The last is empty.
fn chunks_of(mut stream: TcpStream) -> mpsc::Receiver<(Instant, Vec<u8>)> {
    let (sender, receiver) = mpsc::sync_channel(256);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let length = stream.read(&mut buffer).unwrap_or(0);
            if sender.send((Instant::now(), buffer[..length].to_vec())).is_err() || length == 0 {
                return;
            }
        }
    });
    receiver
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        _ = TcpStream::connect(self.address);
        self.cut();
    }
}
