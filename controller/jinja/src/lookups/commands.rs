//! Lookups that run a shell command on the controller, in the playbook's folder.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use base::config::settings::base::DEFAULT_FORKS;
use base::diagnostic::{Context, Diagnostic, Result, secrets};
use base::open_files;
use base::value::Value;
use parking_lot::{Condvar, Mutex, MutexGuard};
use pycompat::bytes;

use super::options::text_terms;
use super::{Lookup, impure};
use crate::call::FunctionCall;
use crate::stdlib::strings::{self, Side};
use crate::{data, limits, tracking};

pub(super) const LOOKUPS: &[Lookup] = &[impure("lines", lines), impure("pipe", pipe)];

/// Such a command may change something, so no more than `forks` run at once, though more hosts may be rendering.
fn output(call: &FunctionCall, lookup: &str, command: &str) -> Result<String> {
    static RUNNING: Mutex<i64> = Mutex::new(0);
    static ENDED: Condvar = Condvar::new();
    let forks = call.context.config().integer(&DEFAULT_FORKS).unwrap_or(1).max(1);
    let mut running = RUNNING.lock();
    ENDED.wait_while(&mut running, |running| *running >= forks);
    *running += 1;
    let output = MutexGuard::unlocked(&mut running, || run(call, lookup, command));
    *running -= 1;
    ENDED.notify_one();
    output
}

fn run(call: &FunctionCall, lookup: &str, command: &str) -> Result<String> {
    let mut shell = open_files::command("/bin/sh");
    shell
        .args(["-c", command])
        .current_dir(call.context.search_path().base_folder()?)
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    let is_quiet = tracking::is_rendering_quietly();
    let errors = (is_quiet || secrets::in_use()).then(tempfile::tempfile).transpose()?;
    if let Some(file) = &errors {
        shell.stderr(file.try_clone()?);
    }
    let mut child = shell.spawn().context(|| "Unable to start /bin/sh")?;
    let mut printed = Vec::new();
    let read = child.stdout.take().map(|pipe| pipe.take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut printed));
    let fits = limits::check_text(printed.len());
    if fits.is_err() {
        _ = child.kill();
    }
    let status = child.wait()?;
    if let Some(errors) = errors
        && !is_quiet
    {
        pass_on_masked(errors)?;
    }
    fits?;
    read.transpose()?;
    match status.code().unwrap_or_else(|| -status.signal().unwrap_or(1)) {
        0 => Ok(bytes::decode(&printed).into_owned()),
        code => Err(Diagnostic::new(format!("lookup_plugin.{lookup}({command}) returned {code}"))),
    }
}

fn pass_on_masked(mut errors: File) -> io::Result<()> {
    let mut said = Vec::new();
    errors.rewind()?;
    errors.take(limits::TEXT_BYTES as u64).read_to_end(&mut said)?;
    io::stderr().write_all(secrets::mask(&secrets::hide(&String::from_utf8_lossy(&said))).as_bytes())
}

fn pipe(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let run = |term: &Value| Ok(strings::strip(&output(call, "pipe", &data::text(term)?)?, None, Side::Right).into());
    call.positional.iter().map(run).collect()
}

fn lines(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let mut lines = Vec::new();
    for term in text_terms(call)? {
        lines.extend(
            output(call, "lines", &term)?.replace("\r\n", "\n").split_terminator(['\n', '\r']).map(Value::from),
        );
    }
    Ok(lines)
}
