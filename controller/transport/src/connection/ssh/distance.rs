//! Whether a server is on the controller's own machine, where compressing for it costs more than it saves.
//!
//! The kernel's measure of the round trip does not depend on the load, but ends at a tunnel or a proxy. The time that
//! the server's answers take reaches past those, but grows with the load. So both must be short.

use std::net::TcpStream;
use std::time::Duration;

use parking_lot::Mutex;

const NEAR_PACKET: Duration = Duration::from_micros(200);
const NEAR_ANSWER: Duration = Duration::from_millis(25);

pub struct Distance {
    packet: Option<Duration>,
    fastest_answer: Mutex<Duration>,
}

impl Distance {
    /// For a socket that has just connected.
    pub fn of(socket: &TcpStream) -> Self {
        Self { packet: round_trip(socket), fastest_answer: Duration::MAX.into() }
    }

    pub fn note_answer(&self, time: Duration) {
        let mut fastest = self.fastest_answer.lock();
        *fastest = time.min(*fastest);
    }

    pub fn is_near(&self) -> bool {
        self.packet.is_some_and(|time| time < NEAR_PACKET) && *self.fastest_answer.lock() < NEAR_ANSWER
    }
}

#[cfg(target_os = "linux")]
fn round_trip(socket: &TcpStream) -> Option<Duration> {
    use std::os::fd::AsRawFd;

    // SAFETY: it is plain numbers, and the kernel writes no more than `size` bytes of it.
    unsafe {
        let (mut info, mut size) = (std::mem::zeroed::<libc::tcp_info>(), size_of::<libc::tcp_info>() as _);
        let status =
            libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut size);
        (status == 0).then(|| Duration::from_micros(info.tcpi_rtt.into()))
    }
}

#[cfg(not(target_os = "linux"))]
fn round_trip(_: &TcpStream) -> Option<Duration> {
    None
}
