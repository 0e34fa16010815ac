use sdk::prelude::*;

use crate::shared::affected;
use crate::shared::init::script::Script;
use crate::shared::init::systemd::{self, Unit};
use crate::shared::init::{self, State, openrc};
use crate::shared::operand;

module! {
    /// Start, stop or enable a service, whatever the init system
    ///
    /// On a systemd host the task goes to `systemd_service`, and on a SysV host to `sysvinit`. It then takes that
    /// module's own options, such as `daemon_reload`, and gives its result. Any other host is examined for OpenRC or
    /// an init script.
    name: "service",
    params: Params,
    run: run,
    features: [Check, OverShell, AnyKey, Irreplaceable, LookAhead],
    returns: {
        /// The service's name.
        name: str,
        /// Whether it starts at boot, if `enabled` was given.
        enabled: bool,
        /// `started` or `stopped`, if `state` was given.
        state: str,
    },
    examples: "
- name: Run nginx now and at boot
  service:
    name: nginx
    state: started
    enabled: true
",
}

params! {
    Params {
        /// The service.
        name: String,
        /// `started` and `stopped` act only if they must. `restarted` and `reloaded` always do.
        state: Option<State>,
        /// Whether it starts at boot.
        enabled: Option<bool>,
        /// Seconds to wait between the stop and the start of a restart. Not for systemd.
        sleep: Option<i64>,
        /// For a script without `status`: the service is up if a process has this text in its command line. Not for
        /// systemd.
        pattern: Option<String>,
        /// The OpenRC runlevel that `enabled` is about.
        runlevel: String = "default",
        /// More arguments for the init script, split as a shell would. Not for systemd.
        arguments["args"]: String = "",
        /// The back end: `systemd`, `sysvinit`, or `service` to examine the host. `auto` follows the `service_mgr`
        /// fact.
        r#use: String = "auto",
    }
    rules [Rule::RequiredOneOf(&["state", "enabled"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    let name = params.name.as_str();
    operand::not_an_option("name", name)?;
    let arguments = operand::words("arguments", Some(&params.arguments))?;
    let mut result = fields! { name: name };
    if systemd::is_running(target) {
        manage_unit(&params, target)?;
    } else if let Some(tool) = target.find_program("rc-service") {
        manage_with_openrc(&params, target, &tool, &arguments)?;
    } else {
        let script = Script::find(target, name).ok_or_else(|| init::not_found(name, "host"))?;
        manage_script(&params, target, &script, &arguments)?;
    }
    if let Some(enabled) = params.enabled {
        result.extend(fields! { enabled: enabled });
    }
    if let Some(state) = params.state {
        result.extend(fields! { state: state.reported() });
    }
    Ok(result)
}

fn manage_unit(params: &Params, target: &mut Target) -> Result<()> {
    if params.sleep.is_some() || params.pattern.is_some() || !params.arguments.is_empty() {
        target.warn("Ignoring sleep, pattern and arguments, as they are not used with systemd.");
    }
    if pycompat::fnmatch::has_wildcards(&params.name) {
        return Err(init::not_found(&params.name, "host"));
    }
    let unit = Unit::look_up(target, systemd::systemctl(target)?, &params.name, true)?;
    if let Some(enabled) = params.enabled {
        unit.set_enabled(target, enabled)?;
    }
    if let Some(state) = params.state {
        unit.set_state(target, state)?;
    }
    Ok(())
}

fn manage_with_openrc(params: &Params, target: &mut Target, tool: &str, arguments: &[String]) -> Result<()> {
    let name = params.name.as_str();
    if let Some(enabled) = params.enabled {
        operand::not_an_option("runlevel", &params.runlevel)?;
        openrc::set_enabled(target, name, &params.runlevel, enabled)?;
    }
    let Some(state) = params.state else { return Ok(()) };
    let service = Command::new([tool, name]);
    let status = target.query(&service.clone().args(["status"]).args(arguments).untranslated())?;
    let says = |word: &str| [&status.stdout, &status.stderr].iter().any(|text| text.contains(&format!(": {word}")));
    let is_running = by_pattern(params, target)?.unwrap_or(says("started") || says("starting"));
    if says("crashed") && state != State::Stopped {
        // OpenRC will not start a service that it believes to be started.
        target.apply(&service.clone().args(["zap"]).affects(Affects::default()))?;
    }
    match state.verb(is_running) {
        Some("restart") if params.sleep.is_some() => stop_and_start(params, target, &service, arguments),
        Some(verb) => send_verb(target, &service, verb, arguments),
        None => Ok(()),
    }
}

fn manage_script(params: &Params, target: &mut Target, script: &Script, arguments: &[String]) -> Result<()> {
    if let Some(enabled) = params.enabled {
        script.set_enabled(target, enabled, &[])?;
    }
    let Some(state) = params.state else { return Ok(()) };
    let service = script.wrapped(target);
    if state == State::Restarted {
        return stop_and_start(params, target, &service, arguments);
    }
    let is_running = match by_pattern(params, target)? {
        Some(found) => found,
        None => script.is_running(target, arguments)?.ok_or_else(|| {
            failure!("failed determining service state, possible typo of service name?")
                .hint("If the script has no `status`, set `pattern`.")
        })?,
    };
    match state.verb(is_running) {
        Some(verb) => send_verb(target, &service, verb, arguments),
        None => Ok(()),
    }
}

fn by_pattern(params: &Params, target: &Target) -> Result<Option<bool>> {
    params.pattern.as_deref().filter(|it| !it.is_empty()).map(|it| init::has_process(target, it)).transpose()
}

fn stop_and_start(params: &Params, target: &mut Target, service: &Command, arguments: &[String]) -> Result<()> {
    // Many scripts fail to stop a service that is down already.
    if let Err(failure) = send_verb(target, service, "stop", arguments) {
        target.warn(format!("Could not stop {} before starting it: {}", params.name, failure.message().trim()));
    }
    init::pause(target, params.sleep.unwrap_or(0))?;
    send_verb(target, service, "start", arguments)
}

fn send_verb(target: &mut Target, service: &Command, verb: &str, arguments: &[String]) -> Result<()> {
    let control = |verb: &str| service.clone().args([verb]).args(arguments);
    let affects = affected::service(service.words().last().map_or("", |name| basename(name)), verb, "status", control);
    let output = target.apply(&init::reversible(verb, control).affects(affects))?;
    if output.succeeded() {
        return Ok(());
    }
    Err(output.failure(if output.stderr.is_empty() { &output.stdout } else { &output.stderr }))
}
