//! Output that is data: it goes to standard output byte for byte, and never into the log.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::Stdio;

use base::config::Config;
use base::config::settings::tools::PAGER;
use base::diagnostic::{Context, Result};
use base::open_files;
use base::scratch::in_foreground;

/// The shell's status for a program that is not there.
const NOT_FOUND: i32 = 127;

pub fn print(bytes: &[u8]) -> Result<()> {
    let mut output = std::io::stdout().lock();
    match output.write_all(bytes).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context(|| "Unable to write to standard output"),
    }
}

/// Through the pager on a terminal. The last line is ended.
pub fn page(bytes: &[u8], config: &Config) -> Result<()> {
    let text = [bytes, if bytes.ends_with(b"\n") { b"" } else { b"\n" }].concat();
    let pager = config.text(&PAGER).filter(|pager| !pager.is_empty() && std::io::stdout().is_terminal());
    let Some(pager) = pager else { return print(&text) };
    let mut command = open_files::command("/bin/sh");
    command.args(["-c", pager]).stdin(Stdio::piped());
    if std::env::var_os("LESS").is_none() {
        command.env("LESS", "FRSX");
    }
    let status = std::thread::scope(|scope| {
        in_foreground(|| {
            let mut child = command.spawn()?;
            let (input, text) = (child.stdin.take(), &text);
            scope.spawn(move || input.map(|mut input| input.write_all(text)));
            Ok(child)
        })
    });
    if status.is_ok_and(|status| status.code() != Some(NOT_FOUND)) { Ok(()) } else { print(&text) }
}
