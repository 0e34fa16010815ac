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
use crate::system::abstract_address;
use crate::{Result, failure};

/// Any process on the host can hold the socket's name. The task then fails after this long, rather than hang or edit
/// without the lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(600);

impl Target<'_> {
    /// Waits until no other task is editing `path`, and keeps the others waiting until this one ends.
    /// Call it once, before reading what is to be changed and written back.
    pub fn lock_for_editing(&self, path: &str) -> Result<()> {
        if self.check_mode() || self.edit_lock.get().is_some() {
            return Ok(());
        }
        let Some(machine) = self.system.machine() else {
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
            // The runner waits for this task before it ends, and only its end would free the lock.
            if crate::crashes() > 0 {
                return Err(failure!("{path} was left as it is, since another task on this host has crashed."));
            }
            if asked.elapsed() > LOCK_TIMEOUT {
                return Err(failure!(
                    "Another task has kept {path} locked for {} minutes.",
                    LOCK_TIMEOUT.as_secs() / 60
                )
                .hint(format!("The file was left as it is. `ss -xap | grep {name}` shows who has the lock.")));
            }
            self.sleep((asked.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(200)))?;
        }
    }
}
