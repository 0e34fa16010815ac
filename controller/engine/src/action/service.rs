//! Hands a `service` task to the module for the host's init system.

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Map;

use super::{Action, HostTask, Prepared, back_end};

pub static ACTION: Action = Action::half_of("service", prepare);

/// The options of `service` that mean nothing to systemd.
const ONLY_FOR_SCRIPTS: [&str; 5] = ["pattern", "runlevel", "sleep", "arguments", "args"];

fn prepare(task: &HostTask) -> Result<Prepared> {
    let (args, chosen) = back_end::split_use(task)?;
    let resolved = chosen.as_deref().and_then(|name| back_end::resolve(task, name).ok());
    if let Some(own) = resolved.filter(|module| module.contains('.')) {
        return back_end::prepare(task, &own, &args);
    }
    match chosen.map(|name| name.to_lowercase()).filter(|name| name != "auto") {
        Some(name) => hand_over(task, &name, args),
        None => back_end::with_fact(task, "service_mgr", |task, fact| hand_over(task, &fact.unwrap_or_default(), args)),
    }
}

fn hand_over(task: &HostTask, manager: &str, mut args: Map) -> Result<Prepared> {
    // The host supplies the fact, so it may choose among the service modules and no others.
    let module = match manager.rsplit('.').next().unwrap_or_default() {
        "systemd" | "systemd_service" => "systemd_service",
        "sysvinit" => "sysvinit",
        name @ ("runit" | "openwrt_init" | "launchd" | "svc" | "nosh") => {
            let error = task.refuse("use", format!("errand has no module for the service manager '{name}'."));
            return Err(error.hint("If the service has an init script, set 'use: sysvinit'."));
        }
        _ => return Ok(task.call(task.module, &args)?.into()),
    };
    for name in ONLY_FOR_SCRIPTS {
        if module == "systemd_service" && args.remove(name).is_some() {
            let message = format!("Ignoring \"{name}\" as it is not used in \"systemd\"");
            warn(Diagnostic::new(message).at(task.args.key_origin(name)));
        }
    }
    back_end::prepare(task, &back_end::resolve(task, module)?, &args)
}
