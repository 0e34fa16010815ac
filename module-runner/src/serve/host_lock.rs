//! The host's lock: a socket in Linux's abstract namespace, which tells whoever connects who holds it.
//!
//! Unlike a file it is the same for all users, leaves nothing behind, and is free as soon as its process has ended.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use protocol::{Answer, LockHolder};
use sdk::system::abstract_address;
use sdk::{Context, Result};

/// Any user can take the name, so the answer is bounded.
const LONGEST_ANSWER: u64 = 2000;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(50);

static IS_HELD: AtomicBool = AtomicBool::new(false);

pub fn is_held() -> bool {
    IS_HELD.load(Ordering::SeqCst)
}

pub fn take(own: &LockHolder) -> Result<Answer> {
    let other = if is_held() { Ok(None) } else { try_take(own) };
    other.map(Answer::LockedBy).context("Could not take the host's lock")
}

fn try_take(own: &LockHolder) -> io::Result<Option<String>> {
    let (address, answer) = (address()?, format!("{} {}", own.id, own.description));
    let listener = match UnixListener::bind_addr(&address) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => match ask(&address).unwrap_or_default().split_once(' ') {
            Some((id, _)) if id == own.id => None,
            Some((_, description)) => return Ok(Some(description.into())),
            // The holder may have ended just now.
            None => match UnixListener::bind_addr(&address) {
                Ok(listener) => Some(listener),
                Err(_) => return Ok(Some("a process on the host that does not say what it is".into())),
            },
        },
        listener => Some(listener?),
    };
    let id = own.id.clone();
    std::thread::Builder::new().spawn(move || {
        let listener = listener.unwrap_or_else(|| take_over(&address, &id));
        for mut asker in listener.incoming().flatten() {
            _ = asker.write_all(answer.as_bytes());
        }
    })?;
    IS_HELD.store(true, Ordering::SeqCst);
    Ok(None)
}

/// The run has the lock under another inventory name, whose link could be lost before this one's.
fn take_over(address: &SocketAddr, own_id: &str) -> UnixListener {
    let is_anothers = |answer: String| answer.split_once(' ').is_some_and(|(id, _)| id != own_id);
    loop {
        match UnixListener::bind_addr(address) {
            Ok(listener) => return listener,
            // Another run was quicker. The controller takes a runner that lives for one that has the lock.
            Err(_) if ask(address).is_ok_and(is_anothers) => std::process::exit(1),
            Err(_) => std::thread::sleep(RETRY),
        }
    }
}

fn ask(address: &SocketAddr) -> io::Result<String> {
    let (holder, mut answer) = (UnixStream::connect_addr(address)?, String::new());
    holder.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    holder.take(LONGEST_ANSWER).read_to_string(&mut answer).map(|_| answer)
}

/// Containers and chroots may share a network, and so the namespace. Their root folders tell them apart.
fn address() -> io::Result<SocketAddr> {
    let root = std::fs::metadata("/")?;
    abstract_address(&format!("errand-lock-{}-{}", root.dev(), root.ino()))
}
