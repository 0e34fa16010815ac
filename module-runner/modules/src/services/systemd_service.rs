use sdk::prelude::*;

use crate::shared::init::State;
use crate::shared::init::systemd::{self, Unit};

module! {
    /// Start, stop, enable or mask a systemd unit
    ///
    /// It also answers to `systemd`. The order is: reload the manager, mask or unmask, enable or disable, then start
    /// or stop. In a chroot, or with `SYSTEMD_OFFLINE=1`, unit files are changed and `state` gives a warning.
    name: "systemd_service",
    aliases: ["systemd"],
    params: Params,
    run: run,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The unit's name.
        name: str,
        /// What `systemctl show` said of the unit before any change.
        status: dict,
        /// Whether it starts at boot, if `enabled` was given.
        enabled: bool,
        /// `started` or `stopped`, if `state` was given.
        state: str,
    },
    examples: "
- name: Run nginx now and at boot, with the unit file that was just written
  systemd_service:
    name: nginx
    state: started
    enabled: true
    daemon_reload: true
",
}

choices! { Scope { System = "system", User = "user", Global = "global" } }

params! {
    Params {
        /// One unit. Without a suffix it is a `.service`.
        name["service", "unit"]: Option<String>,
        /// `started` and `stopped` act only if they must. `restarted` and `reloaded` always do, and start a unit
        /// that is down.
        state: Option<State>,
        /// Whether it starts at boot. The task fails if systemd leaves it as it was.
        enabled: Option<bool>,
        /// Whether it is barred from starting at all.
        masked: Option<bool>,
        /// Replace links that are in the way of enabling or masking it.
        force: Option<bool>,
        /// First have systemd read its unit files again. This alone is not reported as a change.
        daemon_reload["daemon-reload"]: bool = false,
        /// First have systemd execute itself again. This alone is not reported as a change.
        daemon_reexec["daemon-reexec"]: bool = false,
        /// Whose units: the system's, those of the user who runs the task, or every user's.
        scope: Scope = "system",
        /// Queue the start or stop, and do not wait for it.
        no_block: bool = false,
    }
    rules [
        Rule::RequiredBy("state", &["name"]),
        Rule::RequiredBy("enabled", &["name"]),
        Rule::RequiredBy("masked", &["name"]),
    ]
}

fn run(params: Params, target: &mut Target) -> Result {
    if let Some(name) = &params.name {
        if let Some(wildcard) = ['*', '?', '['].into_iter().find(|wildcard| name.contains(*wildcard)) {
            let what = "This module does not currently support using glob patterns";
            return Err(failure!("{what}, found '{wildcard}' in service name: {name}").parameter("name"));
        }
        if name.is_empty() && (params.state.is_some() || params.enabled.or(params.masked).is_some()) {
            return Err(failure!("The unit's name is empty.").parameter("name"));
        }
    }
    let systemctl = systemd::systemctl(target)?
        .arg_if(params.scope != Scope::System, &format!("--{}", params.scope))
        .arg_if(params.no_block, "--no-block");
    for (wanted, verb) in [(params.daemon_reload, "daemon-reload"), (params.daemon_reexec, "daemon-reexec")] {
        if wanted {
            refresh(target, &systemctl, verb)?;
        }
    }

    let mut result = fields! { name: params.name, status: JsonMap::new() };
    let Some(name) = params.name.as_deref().filter(|name| !name.is_empty()) else { return Ok(result) };
    let systemctl = systemctl.arg_if(params.force == Some(true), "--force");
    let unit = Unit::look_up(target, systemctl, name, params.scope == Scope::System)?;
    if let Some(masked) = params.masked {
        unit.set_masked(target, masked)?;
    }
    if let Some(enabled) = params.enabled {
        unit.set_enabled(target, enabled)?;
        result.extend(fields! { enabled: enabled });
    }
    if let Some(state) = params.state {
        unit.set_state(target, state)?;
        result.extend(fields! { state: state.reported() });
    }
    result.extend(fields! { status: unit.properties });
    Ok(result)
}

fn refresh(target: &mut Target, systemctl: &Command, verb: &str) -> Result<()> {
    let output = target.without_reporting(|target| target.apply(&systemctl.clone().args([verb])))?;
    match output.rc {
        0 => {}
        rc if systemd::is_offline(target) => {
            target.warn(format!("{verb} failed with {rc}, but the host is a chroot or systemd is offline."));
        }
        rc => bail!("failure {rc} during {verb}: {}", output.stderr),
    }
    Ok(())
}
