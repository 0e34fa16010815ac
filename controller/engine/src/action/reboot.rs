//! Restarts a host and waits for it. Only bare commands are used, so it works in every execution mode.

use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use pycompat::shlex::quote;
use sdk::{module, params};
use transport::session::{RawCommand, RawOutput, SessionError};

use super::files::refuse_with;
use super::prepared::{Answered, Sender};
use super::task::invalid_options;
use super::wait_for_connection::{Retry, require, seconds};
use super::{Action, ActionKind, HostTask, Prepared};

module! {
    /// Restart a host, and wait until it is back
    ///
    /// The host counts as restarted once `boot_time_command` prints something new and `test_command` succeeds.
    /// All its connections are made afresh. The command is `shutdown -r`, or `reboot` where there is no `shutdown`.
    name: "reboot",
    params: Params,
    features: [Check, OverShell, NoAsync, Irreplaceable],
    returns: {
        /// Whether the command to restart was given.
        rebooted: bool,
        /// The seconds from that command until the host was back.
        elapsed: int,
    },
    examples: "
- name: Start the new kernel
  reboot:
    reboot_timeout: 900
  become: true
",
}

params! {
    Params {
        /// Seconds of warning for users. `shutdown` counts in minutes, so this is rounded down.
        pre_reboot_delay["pre_reboot_delay_sec"]: i64 = 0,
        /// Seconds to wait after the command before looking for the host.
        post_reboot_delay["post_reboot_delay_sec"]: i64 = 0,
        /// Seconds to wait for the restart, and then again for `test_command`.
        reboot_timeout["reboot_timeout_sec"]: i64 = 600,
        /// Seconds to allow each attempt to connect, if not the connection's own timeout.
        connect_timeout["connect_timeout_sec"]: Option<i64>,
        /// A command that succeeds once the host is ready for more tasks.
        test_command: String = "whoami",
        /// What users who are logged in are told.
        msg: String = "Reboot initiated by Ansible",
        /// The only folders in which the command is looked for.
        search_paths: Vec<String> = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin"],
        /// A command whose output changes with each start of the host, and only then.
        boot_time_command: String = "cat /proc/sys/kernel/random/boot_id",
        /// The command that restarts the host, with its arguments. It replaces `msg` and `pre_reboot_delay`.
        reboot_command: Option<String>,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::ForHost(prepare));

fn prepare(task: &HostTask) -> Result<Prepared> {
    if let Some((option, error)) = invalid_options::<Params>(task.invoked_as, &task.args) {
        return Ok(Prepared::Done(refuse_with(&option, &error)));
    }
    let params: Params = task.params()?;
    Ok(Prepared::dialogue(move |task, sender| run(&params, task, sender)))
}

fn result(rebooted: bool, elapsed: Duration) -> Map {
    Map::new().with("changed", rebooted).with("elapsed", elapsed.as_secs()).with("rebooted", rebooted)
}

fn failure(rebooted: bool, elapsed: Duration, message: String) -> Answered {
    Ok(result(rebooted, elapsed).with("failed", true).with("msg", message))
}

fn run(params: &Params, task: &HostTask, sender: &Sender) -> Answered {
    if task.endpoint.is_local() {
        let message = format!("Running {} with local connection would reboot the control node.", task.invoked_as);
        return failure(false, Duration::ZERO, message);
    }
    if task.check {
        return Ok(result(true, Duration::ZERO));
    }

    let before = sender.raw(task, &params.boot_time_command, None)?;
    if before.rc != 0 {
        let message = format!("reboot: failed to get host boot time info, rc: {}, {}", before.rc, complaint(&before));
        return failure(false, Duration::ZERO, message);
    }
    let command = reboot_command(task, sender, params)?;
    let absence = [params.pre_reboot_delay, params.post_reboot_delay, params.reboot_timeout].map(seconds);
    sender.sessions.allow_silence(task.endpoint, absence.iter().sum())?;
    let outcome = restart(params, task, sender, &command, &before);
    // If the host is not back, the end of the play says what has become of it.
    _ = sender.sessions.allow_silence(task.endpoint, Duration::ZERO);
    outcome
}

fn restart(params: &Params, task: &HostTask, sender: &Sender, command: &str, before: &RawOutput) -> Answered {
    let started = Instant::now();
    let restart = RawCommand { line: command, executable: None, input: None, cwd: None, on_output: None };
    match sender.sessions.raw(&task.endpoint.for_restart(), restart, task.deadline) {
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
    sender.sessions.sleep(task.endpoint, seconds(params.post_reboot_delay), task.deadline)?;

    let retry = Retry {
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
        let last_failure = retry.until_success(task, sender, |endpoint, deadline| {
            let output = sender.sessions.raw(
                endpoint,
                RawCommand { line: command, executable: None, input: None, cwd: None, on_output: None },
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

fn reboot_command(task: &HostTask, sender: &Sender, params: &Params) -> Result<String, SessionError> {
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
        let found = sender.raw(task, &format!("{}exit 0", tests.collect::<String>()), None)?;
        if let Some((path, _)) = paths.iter().zip(100..250).find(|(_, code)| *code == found.rc) {
            return Ok(format!("{} {arguments}", quote(path)));
        }
    }
    let program = choices.first().map_or("", |(program, _)| program);
    let folders: Value = params.search_paths.iter().collect();
    let report = Diagnostic::new(format!("Unable to find command \"{program}\" in search paths: {}", folders.repr()));
    Err(report.at(task.args.key_origin("search_paths")).hint("Set search_paths or reboot_command.").into())
}
