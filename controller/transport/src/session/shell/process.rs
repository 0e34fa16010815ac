//! A module's commands. Each gets a stream of its own, so that it can be stopped and its daemons disturb nothing.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Instant;

use protocol::MAX_PAYLOAD;
use sdk::Peer;
use sdk::system::{Exit, Process};
use sdk::target::os_path;

use super::RemoteSystem;
use super::console::word;
use crate::connection::{Error, Stop};
use crate::session::launch::Launcher;
use crate::session::pipe::protocol_error;
use crate::session::raw::run_supervised;

/// Fails as execve would, unless one of the arguments after the working folder is a program.
const FIND_PROGRAM: &str = r#"_x=$(stat -- "$1/.") || exit 1; shift; _why='No such file or directory'
for _x do [ -e "$_x" ] && _why='Permission denied'; [ -f "$_x" ] && [ -x "$_x" ] && exit; done
echo "$_why" >&2; exit 1"#;

impl RemoteSystem<'_> {
    pub(super) fn run_process(&self, process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
        if peer.cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        self.find_program(process)?;
        let setup = setup(process);
        if setup.contains(&0) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "nul byte found in provided data"));
        }
        let own_deadline = process.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let deadline = own_deadline.into_iter().chain(self.launcher.stop.deadline).min();
        let launcher = Launcher { stop: Stop { deadline, ..self.launcher.stop }, ..*self.launcher };
        let mut exit = Exit::default();
        let mut collect = |is_stderr: bool, chunk: &[u8]| {
            if process.live {
                peer.output(is_stderr, chunk);
            }
            if is_stderr { &mut exit.stderr } else { &mut exit.stdout }.extend_from_slice(chunk);
            if exit.stdout.len() + exit.stderr.len() > MAX_PAYLOAD {
                return Err(protocol_error(format!("over {} MiB of output", MAX_PAYLOAD >> 20)));
            }
            Ok(())
        };
        let code = match run_supervised(&launcher, &setup, process.stdin.unwrap_or_default(), &mut collect) {
            Err(Error::TimedOut | Error::Interrupted) if peer.cancelled() => Err(io::ErrorKind::Interrupted.into()),
            Err(Error::TimedOut) => Err(io::ErrorKind::TimedOut.into()),
            outcome => self.guarded(|| outcome),
        }?;
        Ok(Exit { code, ..exit })
    }

    /// A shell would report a program that cannot start as exit code 126 or 127, which programs use too.
    fn find_program(&self, process: &Process) -> io::Result<()> {
        let program = process.argv.first().ok_or(io::ErrorKind::InvalidInput)?;
        let path = self.login.environment.iter().chain(&process.environment).rfind(|(name, _)| name == "PATH");
        let folders = match path {
            _ if program.as_bytes().contains(&b'/') => "",
            Some((_, folders)) => folders,
            None => "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        };
        let candidates: Vec<_> =
            folders.split(':').map(|folder| process.cwd.join(os_path(folder)).join(program)).collect();
        let arguments: Vec<&Path> = [&process.cwd].into_iter().chain(&candidates).map(AsRef::as_ref).collect();
        self.ask(FIND_PROGRAM, &arguments).map(drop)
    }
}

/// The script that sets up the process's folder and environment, and leaves its command line in `$@`.
fn setup(process: &Process) -> Vec<u8> {
    let mut script = [b"_old=$OLDPWD; cd -P -- ", &word(&process.cwd)[..], b" || exit 126; OLDPWD=$_old\n"].concat();
    script.extend(process.umask.iter().flat_map(|umask| format!("umask {umask:o}\n").into_bytes()));
    let mut argv: Vec<OsString> = Vec::new();
    for (name, value) in &process.environment {
        let assignment = os_path(&format!("{name}={value}"));
        let is_shell_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_shell_name {
            script.extend([b"export ", &word(assignment)[..], b"\n"].concat());
        } else {
            argv.push(assignment.into());
        }
    }
    script.extend(if argv.is_empty() { &b"set --"[..] } else { b"set -- env --" });
    for argument in argv.iter().chain(&process.argv) {
        script.extend([b" ", &word(argument)[..]].concat());
    }
    script
}
