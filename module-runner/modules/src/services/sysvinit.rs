use sdk::prelude::*;
use sdk::target::Output;

use crate::shared::affected;
use crate::shared::init::script::Script;
use crate::shared::init::{self, State};
use crate::shared::operand;

module! {
    /// Start, stop or enable a service that has a SysV init script
    ///
    /// It enables with update-rc.d, chkconfig or insserv. Only update-rc.d is tested.
    name: "sysvinit",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The service's name.
        name: str,
        /// Under `enabled` and under the `state` asked for: `changed`, and the command's `rc`, `stdout` and `stderr`.
        status: dict,
    },
    examples: "
- name: Run an old daemon in runlevels 3 and 5
  sysvinit:
    name: ledgerd
    state: started
    enabled: true
    runlevels: [3, 5]
",
}

params! {
    Params {
        /// The script's name in /etc/init.d.
        name["service"]: String,
        /// `started` and `stopped` act only if they must. `restarted` stops and starts, and `reloaded` reloads.
        state: Option<State>,
        /// Whether it starts at boot.
        enabled: Option<bool>,
        /// The runlevels that `enabled` is about, in place of the script's own.
        runlevels: Option<Vec<String>>,
        /// Seconds to wait between the stop and the start of a restart.
        sleep: i64 = 1,
        /// For a script without `status`: the service is up if a process has this text in its command line.
        pattern: Option<String>,
        /// More arguments for the script, split as a shell would.
        arguments["args"]: Option<String>,
        /// Run the script in a session of its own, for a daemon that does not detach itself. It needs setsid.
        daemonize: bool = false,
    }
    rules [Rule::RequiredOneOf(&["state", "enabled"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    operand::not_an_option("name", &params.name)?;
    let arguments = operand::words("arguments", params.arguments.as_deref())?;
    let script = Script::find(target, &params.name).ok_or_else(|| init::not_found(&params.name, ""))?;
    let verbs: &[&str] = match params.state {
        None => &[],
        Some(State::Restarted) => &["stop", "start"],
        Some(State::Reloaded) => &["reload"],
        Some(state) => &Vec::from_iter(state.verb(is_running(&params, target, &script)?)),
    };

    let runlevels = params.runlevels.as_deref().unwrap_or_default();
    let toggled = match params.enabled {
        Some(enabled) => script.set_enabled(target, enabled, runlevels)?,
        None => None,
    };
    let mut enabled = describe(target, toggled.as_ref());
    if params.enabled.is_some() && !runlevels.is_empty() {
        enabled.extend(fields! { runlevels: runlevels });
    }

    let mut last = None;
    for verb in verbs {
        if last.is_some() {
            init::pause(target, params.sleep)?;
        }
        let launcher = launcher(&params, target)?;
        let control = |verb: &str| launcher.clone().args([&script.path, verb]).args(&arguments);
        let output = target.apply(&control(verb).affects(affected::service(&params.name, verb, "status", control)))?;
        if !output.succeeded() {
            let said = fields! { rc: output.rc, stdout: output.stdout, stderr: output.stderr };
            return Err(failure!("Failed to {verb} service: {}", params.name).with(said));
        }
        last = Some(output);
    }
    let mut status = fields! { enabled: enabled };
    let state = params.state.map_or("null".into(), |state| state.to_string());
    status.insert(state, describe(target, last.as_ref()).into());
    Ok(fields! { name: params.name, status: status })
}

fn is_running(params: &Params, target: &Target, script: &Script) -> Result<bool> {
    let known = match params.pattern.as_deref().filter(|pattern| !pattern.is_empty()) {
        Some(pattern) => Some(init::has_process(target, pattern)?),
        None => script.is_running(target, &[])?,
    };
    if known.is_none() {
        target.warn("Unable to determine if service is up, assuming it is down");
    }
    Ok(known == Some(true))
}

fn launcher(params: &Params, target: &Target) -> Result<Command> {
    if !params.daemonize {
        return Ok(Command::default());
    }
    // As the leader of a process group setsid would fork and lose the exit code, so a shell stays above it.
    Ok(Command::new(["/bin/sh", "-c", "\"$@\"; exit $?", "sh", &target.require_program("setsid")?]).cwd("/"))
}

fn describe(target: &Target, output: Option<&Output>) -> JsonMap {
    let ran = output.filter(|_| !target.check_mode());
    fields! {
            // Set by hand: Ansible's `status` has one for each part of the task. The task's own comes from the steps.
    changed: output.is_some(),
            rc: ran.map(|output| output.rc),
            stdout: ran.map(|output| &output.stdout),
            stderr: ran.map(|output| &output.stderr),
        }
}
