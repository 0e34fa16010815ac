//! A command on an ssh2 link.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use ssh2::Channel;

use super::link::{Health, SshLink};
use super::pacing::Pacing;
use crate::connection::meter;
use crate::connection::stream::read_once;
use crate::connection::{Error, Received, Result, Stop, Stream, TICK, Wait};

pub struct ChannelStream {
    /// Dropped by hand, under the link's lock.
    channel: ManuallyDrop<Channel>,
    link: Arc<SshLink>,
    takes_input: bool,
    pacing: Pacing,
    /// The variable that is set along with the command.
    last_variable: Option<usize>,
}

/// Ignores Ctrl-C, since giving up halfway through a request would end the whole link, on which other tasks may be
/// running.
fn despite_interrupt<'a>(stop: &Stop<'a>) -> Stop<'a> {
    Stop { must_finish: true, ..*stop }
}

fn refused(what: &str, error: impl std::fmt::Display) -> Error {
    Error::Unreachable(super::attempt::failure(format!("the server did not {what} ({error})")))
}

impl ChannelStream {
    /// Asks for a channel and waits a moment for it. A later call takes up the same request.
    pub fn try_open(link: &Arc<SshLink>) -> Result<Option<Self>> {
        let _waiter = Waiter::join(link);
        let mut health = link.lock_if_alive()?;
        let Some(channel) = link.attempt(&mut health, || Ok(link.session.channel_session()?))? else {
            drop(health);
            link.acknowledge_at_once();
            link.wait(PollFlags::IN, link.fair(TICK));
            return Ok(None);
        };
        let channel = ManuallyDrop::new(channel.map_err(|error| refused("open a session", error))?);
        health.heard();
        Ok(Some(Self { channel, link: link.clone(), takes_input: true, pacing: Pacing::none(), last_variable: None }))
    }

    pub fn prepare(&mut self, terminal: bool, stop: &Stop) -> Result<()> {
        let (link, stop) = (&self.link, &despite_interrupt(stop));
        let _waiter = Waiter::join(link);
        // libssh2 has room for only one unanswered request of each kind.
        self.last_variable = link.environment.len().checked_sub(1).filter(|_| !terminal);
        let variables = &link.environment[..self.last_variable.unwrap_or(link.environment.len())];
        // One to open the channel, one for each request on it, and one to start its command.
        meter::note(|reading| reading.round_trips += 2 + variables.len() as u64 + u64::from(terminal));
        let mut health = link.lock_if_alive()?;
        for (name, value) in variables {
            // Servers refuse the names that they do not accept, and ssh goes on too.
            _ = link.drive(&mut health, stop, || self.channel.setenv(name, value))?;
        }
        if terminal {
            let kind = std::env::var("TERM").unwrap_or_else(|_| "dumb".into());
            // Under `PermitTTY no` the command runs without one, and says so if it minds.
            _ = link.drive(&mut health, stop, || self.channel.request_pty(&kind, None, None))?;
        }
        Ok(())
    }

    pub fn execute(&mut self, line: &str, stop: &Stop) -> Result<()> {
        let _waiter = Waiter::join(&self.link);
        let (mut health, asked) = (self.link.lock_if_alive()?, Instant::now());
        let (link, stop) = (&self.link, &despite_interrupt(stop));
        let mut unanswered = self.last_variable.map(|index| &link.environment[index]);
        if let Some((name, value)) = unanswered
            && link.attempt(&mut health, || Ok(self.channel.setenv(name, value)?))?.is_some()
        {
            unanswered = None;
        }
        let mut started = link.drive(&mut health, stop, || self.channel.exec(line))?;
        if let Some((name, value)) = unanswered {
            // An answer does not name its request, so each call may have got the other's. Servers often refuse a
            // variable, and one that takes it takes a command too.
            started = started.or(link.drive(&mut health, stop, || self.channel.setenv(name, value))?);
        }
        link.distance.note_answer(asked.elapsed());
        if self.link.session.banner().is_some_and(|banner| banner.starts_with("SSH-2.0-OpenSSH_")) {
            self.pacing = Pacing::new(self.window(), asked.elapsed());
        }
        started.map_err(|error| refused("run a command", error.message()))
    }

    fn window(&self) -> u32 {
        self.channel.write_window().remaining
    }

    fn has_room(&self) -> bool {
        self.pacing.has_room(self.window())
    }

    fn send(&mut self, health: &mut Health, outgoing: &[u8]) -> Result<usize> {
        self.pacing.end_if_stalled(self.window(), Instant::now());
        let mut sent = 0;
        while self.takes_input && sent < outgoing.len() && self.has_room() {
            match self.link.attempt(health, || self.channel.write(&outgoing[sent..]))? {
                None | Some(Ok(0)) => break,
                Some(Ok(count)) => {
                    sent += count;
                    self.pacing.note_sent(Instant::now());
                }
                // The next read tells a closed channel from a broken link.
                Some(Err(_)) => self.takes_input = false,
            }
        }
        Ok(sent)
    }

    fn receive(&mut self, health: &mut Health, received: &mut Received) -> Result<()> {
        let link = &self.link;
        let broken = |health: &mut Health| link.lose(health, "the server or the network closed it");
        let mut outcome = link.attempt(health, || read_once(&mut *self.channel, &mut received.stdout))?;
        // Unread stderr would use up the window that stdout shares.
        if !matches!(outcome, Some(Err(_))) && self.channel.read_window().available > 0 {
            outcome = link.attempt(health, || read_once(&mut self.channel.stderr(), &mut received.stderr))?;
        }
        if matches!(outcome, Some(Err(_))) {
            return Err(broken(health));
        }
        if self.channel.eof() {
            match link.attempt(health, || Ok(self.channel.wait_close()?))? {
                Some(Ok(())) => received.exit = Some(self.exit_code()),
                Some(Err(_)) => return Err(broken(health)),
                None => {}
            }
        }
        Ok(())
    }

    fn exit_code(&self) -> i32 {
        match self.channel.exit_signal().ok().and_then(|signal| signal.exit_signal).as_deref() {
            None => self.channel.exit_status().unwrap_or(255),
            Some("HUP") => 129,
            Some("KILL") => 137,
            Some("SEGV") => 139,
            Some("TERM") => 143,
            Some(_) => 255,
        }
    }

    /// Whether one call took something off the socket that only another call will act on.
    fn has_work(&self, unsent: bool) -> bool {
        self.channel.read_window().available > 0 || (unsent && self.takes_input && self.has_room())
    }
}

impl Stream for ChannelStream {
    fn transfer(&mut self, outgoing: &[u8], received: &mut Received, wait: Wait) -> Result<usize> {
        let link = self.link.clone();
        let _waiter = Waiter::join(&link);
        let before = received.progress();
        let mut health = link.lock_if_alive()?;
        link.listen(&mut health);
        let sent = self.send(&mut health, outgoing)?;
        self.receive(&mut health, received)?;
        if sent > 0 || received.progress() != before {
            health.heard();
            return Ok(sent);
        }
        if wait.limit.is_zero() {
            return Ok(0);
        }
        link.watch_silence(&mut health)?;
        // Not zero, since a key exchange also holds up a write that the window allows.
        let limit = if self.has_work(!outgoing.is_empty()) { Duration::from_micros(50) } else { link.fair(wait.limit) };
        drop(health);
        if link.wait(PollFlags::IN, Wait { limit, ..wait }) {
            let mut health = link.lock_if_alive()?;
            health.heard();
            self.receive(&mut health, received)?;
        }
        Ok(0)
    }

    fn close_input(&mut self) {
        self.takes_input = false;
        if let Ok(mut health) = self.link.lock_if_alive() {
            _ = self.link.attempt(&mut health, || Ok(self.channel.send_eof()?));
        }
    }
}

impl Drop for ChannelStream {
    fn drop(&mut self) {
        let mut health = self.link.lock();
        _ = self.link.attempt(&mut health, || Ok(self.channel.close()?));
        // SAFETY: nothing uses the channel after this.
        unsafe { ManuallyDrop::drop(&mut self.channel) };
    }
}

/// Counts a thread among the link's waiters.
struct Waiter(Arc<SshLink>);

impl Waiter {
    fn join(link: &Arc<SshLink>) -> Self {
        link.waiters.fetch_add(1, Ordering::Relaxed);
        Self(link.clone())
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, Ordering::Relaxed);
    }
}
