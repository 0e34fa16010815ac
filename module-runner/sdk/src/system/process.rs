//! Starts a program, feeds it, collects its output and ends it when told to.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use pycompat::bytes::encode;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal};

use super::{Exit, Peer, Process};

/// How often a silent command is checked for its end and for cancellation.
const TICK: Duration = Duration::from_millis(20);
/// A daemon may hold the pipes for ever, so after the command's exit they are read only until they fall silent...
const SILENCE_AFTER_EXIT: Duration = Duration::from_secs(1);
/// ...and for no longer than this.
const LIMIT_AFTER_EXIT: Duration = Duration::from_secs(5);
const GRACE_BEFORE_KILL: Duration = Duration::from_secs(1);
/// The most output that is kept. More would not fit in one result.
const OUTPUT_LIMIT: usize = protocol::MAX_PAYLOAD;

/// The standard library uses posix_spawn for a program with a working folder only if it finds this function, and the linker
/// leaves it out of a static program unless something names it. A fork takes longer the more memory the runner has.
#[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
#[used]
static SPAWNS_IN_FOLDER: unsafe extern "C" fn(
    *mut libc::posix_spawn_file_actions_t,
    *const libc::c_char,
) -> libc::c_int = libc::posix_spawn_file_actions_addchdir_np;

pub fn run(process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
    if peer.cancelled() {
        return Err(io::ErrorKind::Interrupted.into());
    }
    // With no input the pipe is closed at once. /dev/null would do, but a chroot may lack it.
    let mut child = prepare(process)?
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let pipes = Pipes {
        input: child.stdin.take().map(Into::into),
        outputs: [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)],
    };
    let group = Pid::from_child(&child);
    supervise(group, pipes, &mut || Ok(child.try_wait()?.map(exit_code)), process, peer)
}

/// Our ends of a process's standard streams.
pub struct Pipes {
    pub input: Option<OwnedFd>,
    pub outputs: [Option<OwnedFd>; 2],
}

/// Gives a process's exit code once it has ended, without waiting.
type ExitCheck<'a> = &'a mut dyn FnMut() -> io::Result<Option<i32>>;

/// Feeds the leader of a process group and collects its output. On any error, the group is ended.
pub fn supervise(group: Pid, pipes: Pipes, check: ExitCheck, process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
    let _watch = crate::system::janitor::watch_group(group, &pipes.outputs);
    collect(pipes, check, process, peer).inspect_err(|_| end_group_of(group, check))
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(-status.signal().unwrap_or(0))
}

pub fn prepare(process: &Process) -> io::Result<Command> {
    let (program, arguments) = process.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(locate(program, process)?);
    command.arg0(program).args(arguments).current_dir(&process.cwd);
    for (name, value) in &process.environment {
        command.env(OsStr::from_bytes(&encode(name)), OsStr::from_bytes(&encode(value)));
    }
    if let Some(umask) = process.umask {
        // SAFETY: umask is async-signal-safe and touches no memory.
        unsafe {
            command.pre_exec(move || {
                libc::umask(umask as _);
                Ok(())
            })
        };
    }
    Ok(command)
}

/// Searching here, not in the child, lets the standard library use posix_spawn, which is quicker than fork.
fn locate(program: &OsStr, process: &Process) -> io::Result<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Ok(process.cwd.join(program));
    }
    let given = process.environment.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| OsString::from(path));
    let path = given.or_else(|| std::env::var_os("PATH")).unwrap_or_else(|| "/bin:/usr/bin".into());
    let mut error = libc::ENOENT;
    for candidate in std::env::split_paths(&path).map(|folder| process.cwd.join(folder).join(program)) {
        if candidate.is_file() {
            if rustix::fs::access(&candidate, rustix::fs::Access::EXEC_OK).is_ok() {
                return Ok(candidate);
            }
            error = libc::EACCES;
        }
    }
    Err(io::Error::from_raw_os_error(error))
}

fn non_blocking(pipe: Option<OwnedFd>) -> io::Result<Option<File>> {
    let Some(pipe) = pipe else { return Ok(None) };
    rustix::io::ioctl_fionbio(&pipe, true)?;
    Ok(Some(pipe.into()))
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

fn collect(pipes: Pipes, check: ExitCheck, process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
    let Pipes { input, outputs: [stdout, stderr] } = pipes;
    let (mut stdin, mut unsent) = (non_blocking(input)?, process.stdin.unwrap_or_default());
    let mut pipes = [non_blocking(stdout)?, non_blocking(stderr)?];
    let mut captured = [Vec::new(), Vec::new()];
    let mut buffer = vec![0; 64 << 10];
    let started = Instant::now();
    let (mut last_output, mut pause) = (started, Duration::from_micros(20));
    let mut exited: Option<(i32, Instant)> = None;
    loop {
        if exited.is_none() {
            exited = check()?.map(|code| (code, Instant::now()));
        }
        if let Some(pipe) = &mut stdin {
            match pipe.write(unsent) {
                Ok(length) => unsent = &unsent[length..],
                Err(error) if is_transient(&error) => {}
                Err(_) => unsent = &[],
            }
            stdin.take_if(|_| unsent.is_empty());
        }
        for (index, (pipe, captured)) in pipes.iter_mut().zip(&mut captured).enumerate() {
            match pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
                Some(Ok(0)) => *pipe = None,
                Some(Ok(length)) => {
                    captured.extend_from_slice(&buffer[..length]);
                    last_output = Instant::now();
                    if process.live {
                        peer.output(index == 1, &buffer[..length]);
                    }
                }
                Some(Err(error)) if !is_transient(&error) => return Err(error),
                _ => {}
            }
        }

        let closed = pipes.iter().all(Option::is_none);
        match exited {
            Some((code, at))
                if closed || last_output.max(at).elapsed() > SILENCE_AFTER_EXIT || at.elapsed() > LIMIT_AFTER_EXIT =>
            {
                let [stdout, stderr] = captured;
                return Ok(Exit { code, stdout, stderr });
            }
            _ if captured.iter().map(Vec::len).sum::<usize>() > OUTPUT_LIMIT => {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            None if peer.cancelled() => return Err(io::ErrorKind::Interrupted.into()),
            None if process.timeout.is_some_and(|timeout| started.elapsed() > timeout) => {
                return Err(io::ErrorKind::TimedOut.into());
            }
            // The exit nearly always follows the closing of the pipes within microseconds.
            _ if closed && stdin.is_none() => {
                std::thread::sleep(pause);
                pause = TICK.min(pause * 2);
            }
            _ => wait_for_pipes(&pipes, stdin.as_ref())?,
        }
    }
}

pub fn wait_for_pipes(outputs: &[Option<File>], input: Option<&File>) -> io::Result<()> {
    let readable = outputs.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN));
    let mut watched: Vec<_> = readable.chain(input.map(|pipe| PollFd::new(pipe, PollFlags::OUT))).collect();
    match rustix::event::poll(&mut watched, Some(&Timespec { tv_sec: 0, tv_nsec: TICK.subsec_nanos() as _ })) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Waits for at most `wait`. A file that has ended counts too.
pub fn is_readable<'a, F: AsFd + 'a>(files: impl IntoIterator<Item = &'a F>, wait: Duration) -> bool {
    let mut watched: Vec<_> = files.into_iter().map(|file| PollFd::new(file, PollFlags::IN)).collect();
    rustix::event::poll(&mut watched, Timespec::try_from(wait).ok().as_ref()).is_ok_and(|count| count > 0)
}

/// Ends a child that leads a process group, and all that it started: with SIGTERM first, and then SIGKILL.
pub fn end_group(child: &mut Child) {
    end_group_of(Pid::from_child(child), &mut || Ok(child.try_wait()?.map(exit_code)));
}

pub fn end_group_of(group: Pid, check: ExitCheck) {
    _ = rustix::process::kill_process_group(group, Signal::TERM);
    let asked = Instant::now();
    while asked.elapsed() < GRACE_BEFORE_KILL {
        _ = check();
        if rustix::process::test_kill_process_group(group).is_err() {
            return;
        }
        std::thread::sleep(TICK / 4);
    }
    _ = rustix::process::kill_process_group(group, Signal::KILL);
    // A process stuck in the kernel cannot be waited for, and must not hold up the result.
    std::thread::sleep(TICK);
    _ = check();
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::system::NoPeer;

    fn shell(script: &str) -> Process<'static> {
        Process { argv: ["sh", "-c", script].map(OsString::from).into(), cwd: "/".into(), ..Process::default() }
    }

    #[test]
    fn large_input_and_output_do_not_deadlock() {
        let input = vec![0xff; 3 << 20];
        let exit = run(&Process { stdin: Some(&input), ..shell("cat; echo e >&2; exit 255") }, &NoPeer).unwrap();
        assert_eq!(exit, Exit { code: 255, stdout: input, stderr: b"e\n".into() });
    }

    #[test]
    fn a_daemon_that_holds_the_pipe_is_left_running() {
        let exit = run(&shell("sleep 600 & echo $!"), &NoPeer).unwrap();
        let daemon = Pid::from_raw(String::from_utf8(exit.stdout).unwrap().trim().parse().unwrap()).unwrap();
        rustix::process::kill_process(daemon, Signal::KILL).unwrap();
    }

    #[derive(Default)]
    struct CancelsOnOutput(Mutex<Vec<u8>>);

    impl Peer for CancelsOnOutput {
        fn receive(&self, _: &[usize], _: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
            Ok(())
        }

        fn send_data(&self, _: &[u8]) -> io::Result<()> {
            Ok(())
        }

        fn output(&self, _: bool, chunk: &[u8]) {
            self.0.lock().unwrap().extend(chunk);
        }

        fn cancelled(&self) -> bool {
            !self.0.lock().unwrap().is_empty()
        }
    }

    #[test]
    fn cancelling_ends_the_whole_group_even_if_it_ignores_the_request() {
        let peer = CancelsOnOutput::default();
        let process = Process { live: true, ..shell("trap '' TERM; sleep 600 & echo $!; wait") };
        assert_eq!(run(&process, &peer).unwrap_err().kind(), io::ErrorKind::Interrupted);
        let grandchild = String::from_utf8(peer.0.into_inner().unwrap()).unwrap();
        let is_gone = || std::fs::read(format!("/proc/{}/cmdline", grandchild.trim())).unwrap_or_default().is_empty();
        assert!((0..500).any(|_| {
            std::thread::sleep(TICK);
            is_gone()
        }));
    }
}
