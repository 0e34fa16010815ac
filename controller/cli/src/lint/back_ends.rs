//! `service` and `package` hand their arguments to a module that only the host decides on.

use base::collections::Catalog;
use base::diagnostic::Diagnostic;
use engine::playbook::ModuleCall;

/// What each of the usual modules would refuse. Since a host may have yet another, an unknown option counts only as a slip.
pub fn bad_arguments(call: &ModuleCall, catalog: &Catalog) -> Vec<Diagnostic> {
    let (modules, own_options): (&[&str], &[&str]) = match call.module.as_deref() {
        _ if call.args.contains("use") => return Vec::new(),
        Some("service") => (&["systemd_service"], &["args", "arguments", "pattern", "runlevel", "sleep"]),
        Some("package") => (&["apt", "dnf"], &[]),
        _ => return Vec::new(),
    };
    let mut call = call.clone();
    call.args.retain(|key, _| !key.as_str().is_some_and(|key| own_options.contains(&key)));
    let mut all = modules.iter().map(|module| {
        call.module = Some((*module).into());
        engine::playbook::bad_arguments(&call, true, catalog)
    });
    let first = all.next().unwrap_or_default();
    let mut errors = all.fold(first, |mut errors, others| {
        errors.retain(|error| others.iter().any(|other| other.origin() == error.origin()));
        errors
    });
    errors.retain(|error| {
        !error.cause().starts_with("Unsupported") || error.advice().is_some_and(|it| it.starts_with("Did you"))
    });
    errors
}
