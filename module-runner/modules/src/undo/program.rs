//! The undo pack as a program of its own: a guard's watcher, and the processes in which that acts as other users.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use protocol::ModuleRequest;
use protocol::undo::Order;
use sdk::Target;
use sdk::system::{Native, NoPeer};
use sdk::target::{User, os_path};
use serde::de::DeserializeOwned;

use super::turn::output;

/// Followed by a record's folder, it starts that record's watcher. Alone, it takes one order on standard input.
pub const FLAG: &str = "--guard-helper";
pub const OWN_EXECUTABLE: &str = "/proc/self/exe";
/// Any user can make a record, and must not be able to hold a rollback up for ever.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);

/// For work that no request has asked for.
pub fn with_target<T>(work: impl FnOnce(&Target) -> io::Result<T>) -> io::Result<T> {
    let request = ModuleRequest::default();
    work(&Target::new(&request, &Native, &NoPeer).map_err(|_| io::Error::other("the working folder is gone"))?)
}

/// Has root give an order as `user`, since a record is only ever read as its own user.
pub fn order_as<A: DeserializeOwned>(user: &User, order: &Order) -> io::Result<A> {
    let listed = output(&["id", "-G", "--", &user.name], "").unwrap_or_default();
    let groups = Vec::from_iter(listed.split_whitespace().filter_map(|id| id.parse::<libc::gid_t>().ok()));
    let (uid, gid) = (user.uid, user.gid);
    let mut command = Command::new(OWN_EXECUTABLE);
    command.arg(FLAG).env_clear().env("HOME", os_path(&user.home)).current_dir("/");
    // SAFETY: the closure makes only system calls, and `groups` is as long as it says.
    unsafe {
        command.pre_exec(move || {
            let is_done = libc::setgroups(groups.len() as _, groups.as_ptr()) == 0
                && libc::setgid(gid) == 0
                && libc::setuid(uid) == 0;
            if is_done { Ok(()) } else { Err(io::Error::last_os_error()) }
        })
    };
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (order, (sender, receiver)) = (serde_json::to_vec(order)?, std::sync::mpsc::channel());
    std::thread::Builder::new().spawn(move || {
        _ = child.stdin.take().map(|mut input| input.write_all(&order));
        sender.send(child.wait_with_output())
    })?;
    let ended = receiver.recv_timeout(ANSWER_TIMEOUT).map_err(|_| io::ErrorKind::TimedOut)??;
    if !ended.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(ended.stderr.trim_ascii())));
    }
    Ok(serde_json::from_slice(&ended.stdout)?)
}
