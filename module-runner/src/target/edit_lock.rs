//! Keeps two tasks from editing one file at the same time, where the later write would undo the earlier.
//!
//! The tasks may be on different runners, of different users and even of different runs. The lock is the name of an
//! abstract socket. Unlike a lock on the file, that works for a file that is not there yet or is replaced, needs no
//! permission, leaves nothing behind, and is in no other program's way.

use std::io::ErrorKind;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use super::Target;
use super::digest::Algorithm;
use crate::Result;
use crate::system::abstract_address;

/// Anybody on the host can take a name, so a stranger is waited for only this long.
const PATIENCE_WITH_STRANGERS: Duration = Duration::from_secs(10);

impl Target<'_> {
    /// Waits until no other task is editing `path`, and keeps the others waiting until this one ends.
    /// Call it once, before reading what is to be changed and written back.
    pub fn lock_for_editing(&self, path: &str) -> Result<()> {
        let Some(machine) = self.system.machine().filter(|_| !self.check_mode() && self.edit_lock.get().is_none())
        else {
            return Ok(());
        };
        // Through a shell, each part of a real path would cost a round trip.
        let path = if self.is_native() { self.real_path(path) } else { self.absolute(&self.through_link(path)) };
        let name = format!("errand-edit-{}", Algorithm::Sha1.of(format!("{machine}\0{path}").as_bytes()));
        let (Ok(address), asked) = (abstract_address(&name), Instant::now()) else { return Ok(()) };
        loop {
            match UnixListener::bind_addr(&address) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                // A host that forbids such sockets must still be manageable.
                Err(_) => return Ok(()),
                Ok(lock) => {
                    _ = self.edit_lock.set(lock);
                    return Ok(());
                }
            }
            if asked.elapsed() > PATIENCE_WITH_STRANGERS && is_held_by_stranger(&name) {
                return Ok(());
            }
            self.sleep((asked.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(200)))?;
        }
    }
}

#[cfg(target_os = "linux")]
fn is_held_by_stranger(name: &str) -> bool {
    use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
    let holder = || {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
        rustix::net::sockopt::socket_peercred(&socket).map(|holder| holder.uid)
    };
    match holder() {
        Ok(user) => !user.is_root() && user != rustix::process::geteuid(),
        // Either it has just been let go, or it is held by something that is no lock.
        Err(_) => abstract_address(name).and_then(|address| UnixListener::bind_addr(&address)).is_err(),
    }
}

#[cfg(not(target_os = "linux"))]
fn is_held_by_stranger(_: &str) -> bool {
    true
}
