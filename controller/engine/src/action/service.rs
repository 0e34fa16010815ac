//! Hands a `service` task to the module for the host's init system.

use base::diagnostic::{Diagnostic, warn};

use super::{Outcome, Task, back_end};

/// The options of `service` that mean nothing to systemd.
const ONLY_FOR_SCRIPTS: [&str; 5] = ["pattern", "runlevel", "sleep", "arguments", "args"];

pub fn run(task: &Task) -> Outcome {
    let (mut args, chosen) = back_end::split_use(task);
    let resolved = chosen.as_deref().and_then(|name| back_end::resolve(task, name).ok());
    if let Some(own) = resolved.filter(|module| module.contains('.')) {
        return back_end::call(task, &own, &args);
    }
    let manager = match chosen.map(|name| name.to_lowercase()).filter(|name| name != "auto") {
        Some(name) => name,
        None => back_end::fact(task, "service_mgr")?.unwrap_or_default(),
    };
    // The host supplies the fact, so it may choose among the service modules and no others.
    let module = match manager.rsplit('.').next().unwrap_or_default() {
        "systemd" | "systemd_service" => "systemd_service",
        "sysvinit" => "sysvinit",
        name @ ("runit" | "openwrt_init" | "launchd" | "svc" | "nosh") => {
            let error = task.refuse("use", format!("errand has no module for the service manager '{name}'."));
            return Err(error.hint("If the service has an init script, set 'use: sysvinit'.").into());
        }
        _ => return task.call("service", &args),
    };
    for name in ONLY_FOR_SCRIPTS.into_iter().filter(|_| module == "systemd_service") {
        if args.remove(name).is_some() {
            let message = format!("Ignoring \"{name}\" as it is not used in \"systemd\"");
            warn(Diagnostic::new(message).at(task.args.key_origin(name)));
        }
    }
    back_end::call(task, &back_end::resolve(task, module)?, &args)
}
