//! Restarts a host and waits for it. Only bare commands are used, so it works in every execution mode.

use std::time::{Duration, Instant};

use action_params::reboot::Params;
use base::diagnostic::Diagnostic;
use base::value::{Map, Value};
use pycompat::shlex::quote;
use transport::session::{RawCommand, RawOutput, SessionError};

use super::files::parse;
use super::wait_for_connection::{Vigil, require, seconds};
use super::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    let params: Params = parse(task)?;
    let result = |rebooted, elapsed: Duration| {
        Map::new().with("changed", rebooted).with("elapsed", elapsed.as_secs()).with("rebooted", rebooted)
    };
    let failure =
        |rebooted, elapsed, message: String| Ok(result(rebooted, elapsed).with("failed", true).with("msg", message));
    if task.endpoint.is_local() {
        let message = format!("Running {} with local connection would reboot the control node.", task.invoked_as);
        return failure(false, Duration::ZERO, message);
    }
    if task.check {
        return Ok(result(true, Duration::ZERO));
    }

    let before = task.raw(&params.boot_time_command, None)?;
    if before.rc != 0 {
        let message = format!("reboot: failed to get host boot time info, rc: {}, {}", before.rc, complaint(&before));
        return failure(false, Duration::ZERO, message);
    }
    let command = reboot_command(task, &params)?;
    let started = Instant::now();
    let order = RawCommand { line: &command, executable: None, cwd: None, on_output: None };
    match task.sessions.raw(&task.endpoint.for_restart(), order, task.deadline) {
        Ok(output) if (1..128).contains(&output.rc) => {
            return failure(
                false,
                started.elapsed(),
                format!("Reboot command failed. Error was: '{}'", complaint(&output)),
            );
        }
        // Going down may well kill the command, or the connection.
        Ok(_) | Err(SessionError::Unreachable(_) | SessionError::Failed(_)) => {}
        Err(other) => return Err(other),
    }
    task.sessions.sleep(task.endpoint, seconds(params.post_reboot_delay), task.deadline)?;

    let vigil = Vigil {
        limit: seconds(params.reboot_timeout),
        pause: Duration::from_secs(1),
        connect_timeout: params.connect_timeout,
    };
    let is_new =
        |now: &RawOutput| !now.stdout.trim_ascii().is_empty() && now.stdout.trim_ascii() != before.stdout.trim_ascii();
    let stages = [
        ("last boot time check", &params.boot_time_command, true),
        ("post-reboot test command", &params.test_command, false),
    ];
    for (name, command, must_be_new) in stages {
        let last_failure = vigil.keep(task, |endpoint, deadline| {
            let output = task.sessions.raw(
                endpoint,
                RawCommand { line: command, executable: None, cwd: None, on_output: None },
                deadline,
            )?;
            require(output.rc == 0, &format!("the command failed: {}", complaint(&output)))?;
            require(!must_be_new || is_new(&output), "the boot time has not changed")
        })?;
        if let Some(why) = last_failure {
            let message = format!("Timed out waiting for {name} (timeout={})", params.reboot_timeout);
            let hint = format!("The last attempt said: {why}");
            return failure(true, started.elapsed(), message).map(|result| result.with(protocol::HINT_KEY, hint));
        }
    }
    Ok(result(true, started.elapsed()))
}

fn complaint(output: &RawOutput) -> String {
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes.trim_ascii()));
    format!("{stdout}, {stderr}")
}

fn reboot_command(task: &Task, params: &Params) -> Result<String, SessionError> {
    let warning = format!("-r {} {}", params.pre_reboot_delay.max(0) / 60, quote(&params.msg));
    let choices = match params.reboot_command.as_deref().map(str::trim) {
        Some(line) if line.starts_with('/') => return Ok(line.into()),
        Some(line) => vec![line.split_once(' ').unwrap_or((line, ""))],
        None => vec![("shutdown", warning.as_str()), ("reboot", "")],
    };
    for (program, arguments) in &choices {
        let paths: Vec<_> = params.search_paths.iter().map(|folder| format!("{folder}/{program}")).collect();
        // The exit code tells which, since login scripts may print anything.
        let tests = paths.iter().zip(100..250).map(|(path, code)| format!("test -f {} && exit {code}; ", quote(path)));
        let found = task.raw(&format!("{}exit 0", tests.collect::<String>()), None)?;
        if let Some((path, _)) = paths.iter().zip(100..250).find(|(_, code)| *code == found.rc) {
            return Ok(format!("{} {arguments}", quote(path)));
        }
    }
    let program = choices.first().map_or("", |(program, _)| program);
    let folders: Value = params.search_paths.iter().collect();
    let report = Diagnostic::new(format!("Unable to find command \"{program}\" in search paths: {}", folders.repr()));
    Err(report.at(task.args.key_origin("search_paths")).hint("Set search_paths or reboot_command.").into())
}
