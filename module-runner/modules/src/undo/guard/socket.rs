//! Signals to a watcher: one line of JSON each way, over a socket that every user of the host can reach.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use protocol::undo::guard::{GuardState, Signal, Ticket};
use sdk::system::{abstract_address, peer_uid};

const LONGEST_SIGNAL: u64 = 1000;
const SIGNAL_TIMEOUT: Duration = Duration::from_secs(5);
/// A rollback answers when it is over. One that takes longer is asked after.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

pub fn send(ticket: &Ticket, signal: Signal) -> io::Result<GuardState> {
    let mut stream = UnixStream::connect_addr(&abstract_address(&ticket.socket)?)?;
    // Anybody can take the name of a watcher that has died.
    if peer_uid(&stream)? != ticket.uid {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    stream.write_all(&[&serde_json::to_vec(&(&ticket.secret, signal))?[..], b"\n"].concat())?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer)?;
    Ok(serde_json::from_slice(&answer)?)
}

pub struct Sender(UnixStream);

impl Sender {
    pub fn answer(mut self, state: &GuardState) {
        _ = self.0.set_write_timeout(Some(SIGNAL_TIMEOUT));
        _ = self.0.write_all(&serde_json::to_vec(state).unwrap_or_default());
    }
}

/// Gives the signals that come with the ticket's secret.
pub fn listen(ticket: &Ticket) -> io::Result<Receiver<(Signal, Sender)>> {
    let listener = UnixListener::bind_addr(&abstract_address(&ticket.socket)?)?;
    let ((queue, signals), secret) = (mpsc::channel(), ticket.secret.clone());
    std::thread::Builder::new().spawn(move || {
        for stream in listener.incoming().flatten() {
            let (queue, secret) = (queue.clone(), secret.clone());
            // A caller that says nothing must not keep the controller's signals out.
            _ = std::thread::Builder::new().spawn(move || match receive(&stream) {
                Ok((given, signal)) if given == secret => _ = queue.send((signal, Sender(stream))),
                _ => {}
            });
        }
    })?;
    Ok(signals)
}

fn receive(stream: &UnixStream) -> io::Result<(String, Signal)> {
    stream.set_read_timeout(Some(SIGNAL_TIMEOUT))?;
    let mut line = Vec::new();
    BufReader::new(stream.take(LONGEST_SIGNAL)).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
