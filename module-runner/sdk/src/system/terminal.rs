//! A program on a terminal of its own, for those that ask their questions nowhere else.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::fs::{Mode, OFlags};
use rustix::pty;
use rustix::termios::{LocalModes, OptionalActions, Winsize};

use super::Process;
use super::process::{end_group, exit_code, prepare, wait_for_pipes};

/// Our end of a new terminal, and the program's.
pub fn open_terminal() -> io::Result<(File, File)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let near = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    pty::grantpt(&near)?;
    pty::unlockpt(&near)?;
    let far = rustix::fs::open(pty::ptsname(&near, Vec::new())?, flags, Mode::empty())?;
    Ok((near.into(), far.into()))
}

/// Gives the program a session of its own. With `has_terminal`, its stdin becomes that session's terminal.
pub fn start_session(command: &mut Command, has_terminal: bool) {
    // SAFETY: both calls are async-signal-safe and touch no memory.
    unsafe {
        command.pre_exec(move || {
            rustix::process::setsid()?;
            if has_terminal {
                rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            }
            Ok(())
        })
    };
}

pub enum TerminalEvent {
    Output(Vec<u8>),
    /// The program printed nothing for a moment, and still runs.
    Silence,
    Exit(i32),
}

/// Dropping it ends the program, if that still runs.
pub struct Terminal {
    master: [Option<File>; 1],
    child: Child,
}

impl Terminal {
    pub fn spawn(process: &Process, echo: bool) -> io::Result<Self> {
        let (master, device) = open_terminal()?;
        let mut settings = rustix::termios::tcgetattr(&device)?;
        settings.local_modes.set(LocalModes::ECHO, echo);
        rustix::termios::tcsetattr(&device, OptionalActions::Now, &settings)?;
        rustix::termios::tcsetwinsize(&device, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })?;
        rustix::io::ioctl_fionbio(&master, true)?;

        let mut command = prepare(process)?;
        command.stdin(device.try_clone()?).stdout(device.try_clone()?).stderr(device);
        start_session(&mut command, true);
        Ok(Self { master: [Some(master)], child: command.spawn()? })
    }

    pub fn listen(&mut self) -> io::Result<TerminalEvent> {
        let status = self.child.try_wait()?;
        wait_for_pipes(&self.master, None)?;
        let mut buffer = [0; 4096];
        // Once the other side is closed, reading fails instead of ending.
        match (self.master.iter().flatten().find_map(|mut master| master.read(&mut buffer).ok()), status) {
            (Some(length @ 1..), _) => Ok(TerminalEvent::Output(buffer[..length].into())),
            (_, Some(status)) => Ok(TerminalEvent::Exit(exit_code(status))),
            (_, None) => {
                std::thread::sleep(std::time::Duration::from_millis(2));
                Ok(TerminalEvent::Silence)
            }
        }
    }

    pub fn answer(&mut self, line: &[u8]) -> io::Result<()> {
        self.master.iter().flatten().try_for_each(|mut master| master.write_all(line))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            end_group(&mut self.child);
        }
    }
}
