//! One ssh2 session on a non-blocking socket, shared by its channels.

use std::ffi::{c_long, c_void};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use base::diagnostic::Diagnostic;
use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags};
use ssh2::{BlockDirections, ErrorCode, Session};

use super::distance::Distance;
use crate::connection::silence::KeepAlive;
use crate::connection::wait::{Wait, poll};
use crate::connection::{Error, Result, Stop, TICK, Timeout};

const WOULD_BLOCK: ErrorCode = ErrorCode::Session(-37);

// The ssh2 crate has no binding for this.
unsafe extern "C" {
    fn libssh2_session_set_read_timeout(session: *mut c_void, seconds: c_long);
}

pub struct SshLink {
    pub session: Session,
    socket: Arc<TcpStream>,
    /// Held around every use of the session, since libssh2 keeps half-done operations in it.
    health: Mutex<Health>,
    /// The threads that are waiting on the socket or about to.
    pub waiters: AtomicUsize,
    /// How long one step of connecting or opening a channel may take.
    pub step_timeout: Duration,
    /// What `SendEnv` and `SetEnv` pass to every command.
    pub environment: Vec<(String, String)>,
    pub distance: Distance,
    interrupted: Arc<AtomicBool>,
}

pub struct Health {
    silence: Timeout,
    keep_alive_interval: Duration,
    last_heard: Instant,
    loss: Option<Error>,
}

impl Health {
    fn is_quiet(&self) -> bool {
        self.last_heard.elapsed() > self.keep_alive_interval
    }

    pub fn heard(&mut self) {
        self.silence.renew();
        self.last_heard = Instant::now();
    }
}

impl SshLink {
    pub fn new(
        mut session: Session,
        socket: TcpStream,
        step_timeout: Duration,
        keep_alive: KeepAlive,
        stop: &Stop,
    ) -> Self {
        let socket = Arc::new(socket);
        session.set_tcp_stream(socket.clone());
        session.set_blocking(false);
        // By itself libssh2 gives up on any answer after a minute. The limit is ours to watch.
        // SAFETY: the session is valid and locked during the call.
        unsafe { libssh2_session_set_read_timeout((&raw mut *session.raw()).cast(), i32::MAX.into()) };
        session.set_keepalive(true, keep_alive.interval.as_secs().try_into().unwrap_or(u32::MAX));
        let health = Health {
            silence: Timeout::new(keep_alive.limit),
            keep_alive_interval: keep_alive.interval,
            last_heard: Instant::now(),
            loss: None,
        };
        Self {
            session,
            distance: Distance::of(&socket),
            socket,
            health: Mutex::new(health),
            waiters: AtomicUsize::new(0),
            step_timeout,
            environment: Vec::new(),
            interrupted: stop.interrupted.clone(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, Health> {
        self.health.lock()
    }

    pub fn lock_if_alive(&self) -> Result<MutexGuard<'_, Health>> {
        let health = self.lock();
        health.loss.clone().map_or(Ok(health), Err)
    }

    /// Ends the link for all its channels.
    pub fn lose(&self, health: &mut Health, why: impl std::fmt::Display) -> Error {
        _ = self.socket.shutdown(Shutdown::Both);
        let report = Diagnostic::new(format!("The SSH connection to the host was lost: {why}."))
            .hint("A task that had started may be partly done. It was not repeated.");
        health.loss.get_or_insert(Error::Unreachable(report)).clone()
    }

    /// For a link that the server has closed: sending succeeds from now on, for as long as the result is kept.
    pub fn discard_what_is_sent(&self) -> Option<UnixStream> {
        let (ours, sink) = UnixStream::pair().ok()?;
        ours.set_nonblocking(true).ok()?;
        // SAFETY: both descriptors are open, and the socket's stays so.
        (unsafe { libc::dup2(ours.as_raw_fd(), self.socket.as_raw_fd()) } >= 0).then_some(sink)
    }

    /// Whether the socket is ready for `events`.
    pub fn wait<'a>(&self, events: PollFlags, wait: impl Into<Wait<'a>>) -> bool {
        poll(&[PollFd::new(&self.socket, events)], wait).iter().any(|events| !events.is_empty())
    }

    /// Until a command runs, sshd holds back each small packet until the one before is acknowledged, which Linux
    /// would put off for 40 ms. The option wears off, so it is set before each wait.
    pub fn acknowledge_at_once(&self) {
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_quickack(&self.socket, true);
    }

    fn is_mid_packet(&self) -> bool {
        matches!(self.session.block_directions(), BlockDirections::Outbound | BlockDirections::Both)
    }

    /// Repeats `step` until it is done. One left half-done would confuse the next, so giving up ends the link.
    pub fn drive<T>(
        &self,
        health: &mut Health,
        stop: &Stop,
        mut step: impl FnMut() -> Result<T, ssh2::Error>,
    ) -> Result<Result<T, ssh2::Error>> {
        let mut timeout = Timeout::new(self.step_timeout);
        loop {
            match step() {
                Err(error) if error.code() == WOULD_BLOCK => {}
                done => return Ok(done),
            }
            if let Err(error) = stop.check() {
                self.lose(health, "a task was stopped while it was connecting");
                return Err(error);
            }
            if timeout.has_run_out() {
                return Err(self.lose(health, format!("no answer in {} seconds", timeout.limit.as_secs())));
            }
            let events = if self.is_mid_packet() { PollFlags::OUT } else { PollFlags::IN };
            self.acknowledge_at_once();
            self.wait(events, self.fair(TICK));
        }
    }

    /// Shortens a wait while other threads use the link, since their reads may take our data off the socket.
    pub fn fair(&self, wait: Duration) -> Duration {
        if self.waiters.load(Ordering::Relaxed) > 1 { wait.min(Duration::from_millis(2)) } else { wait }
    }

    /// Tries `step` once, but never leaves a packet half sent. `None` means that it must wait for the server.
    pub fn attempt<T>(
        &self,
        health: &mut Health,
        mut step: impl FnMut() -> std::io::Result<T>,
    ) -> Result<Option<std::io::Result<T>>> {
        loop {
            match step() {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
                done => return Ok(Some(done)),
            }
            if !self.is_mid_packet() {
                return Ok(None);
            }
            if self.wait(PollFlags::OUT, TICK) {
                health.heard();
            } else if self.interrupted.load(Ordering::Relaxed) {
                self.lose(health, "interrupted");
                return Err(Error::Interrupted);
            } else {
                self.watch_silence(health)?;
            }
        }
    }

    /// Notes an answer to a keepalive, which a read would consume unseen.
    pub fn listen(&self, health: &mut Health) {
        if health.is_quiet() && self.wait(PollFlags::IN, Duration::ZERO) {
            health.heard();
        }
    }

    /// Asks a quiet server for a sign of life, and gives up on one that shows none.
    pub fn watch_silence(&self, health: &mut Health) -> Result<()> {
        if health.silence.has_run_out() {
            let seconds = health.silence.limit.as_secs();
            return Err(self.lose(health, format!("it has given no sign of life for {seconds} seconds")));
        }
        self.ask_if_quiet(health)
    }

    /// For a link that may be idle. It never waits, and the next task reads the answers.
    pub fn keep_alive(&self) {
        if let Some(mut health) = self.health.try_lock().filter(|health| health.loss.is_none()) {
            // The error is ignored here: the link records the loss, and the next task sees it.
            _ = self.ask_if_quiet(&mut health);
        }
    }

    /// libssh2 sends no more than one keepalive in each interval.
    fn ask_if_quiet(&self, health: &mut Health) -> Result<()> {
        // It cannot resume one that it only partly sent.
        if health.is_quiet() && !self.is_mid_packet() && self.wait(PollFlags::OUT, Duration::ZERO) {
            self.session.keepalive_send().map_err(|error| self.lose(health, error.message()))?;
        }
        Ok(())
    }
}

impl Drop for SshLink {
    fn drop(&mut self) {
        _ = self.session.disconnect(None, "errand is done", None);
        // Otherwise libssh2 would wait for the server to close each channel.
        _ = self.socket.shutdown(Shutdown::Both);
    }
}
