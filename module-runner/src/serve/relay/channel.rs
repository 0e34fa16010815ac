//! A socket between two runners, so that their frames do not pass through sudo, which may log its input and output.
//!
//! Anybody on the host can connect to it, or bind its name in another network namespace. So the new runner prints two
//! random words, which only its starter can read, and each side says one of them on the socket.

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use launch::script::new_marker;
use sdk::system::abstract_address;

pub fn listen(name: &str) -> io::Result<UnixListener> {
    let listener = UnixListener::bind_addr(&abstract_address(name)?)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The new runner's side. It prints `NAME joined UID`, with the two words if it could connect. The socket then takes
/// the place of stdin and stdout.
pub fn join(name: &str) -> io::Result<()> {
    let (ours, theirs) = (new_marker(), new_marker());
    let connect = || {
        let mut socket = UnixStream::connect_addr(&abstract_address(name)?)?;
        socket.write_all(ours.as_bytes()).map(|()| socket)
    };
    let socket = connect().ok();
    let words = if socket.is_some() { format!(" {ours} {theirs}") } else { String::new() };
    let line = format!("{name} joined {}{words}\n", rustix::process::geteuid().as_raw());
    crate::serve::wire::Standard.write_all(line.as_bytes())?;
    let Some(mut socket) = socket else { return Ok(()) };
    if !says(&mut socket, &theirs) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    rustix::stdio::dup2_stdin(&socket)?;
    Ok(rustix::stdio::dup2_stdout(&socket)?)
}

/// The starter's side. The new runner has spoken before it printed the words, so nobody is waited for.
pub fn accept(listener: &UnixListener, theirs: &str, ours: &str) -> io::Result<UnixStream> {
    loop {
        let (mut socket, _) = listener.accept()?;
        socket.set_nonblocking(true)?;
        if says(&mut socket, theirs) {
            socket.set_nonblocking(false)?;
            return socket.write_all(ours.as_bytes()).map(|()| socket);
        }
    }
}

fn says(socket: &mut UnixStream, word: &str) -> bool {
    let mut heard = vec![0; word.len()];
    socket.read_exact(&mut heard).is_ok() && heard == word.as_bytes()
}
