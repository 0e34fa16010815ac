//! The `fqcn` rule: whether a module is called by the name that it has in its collection.

use std::collections::BTreeSet;

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType};
use base::diagnostic::Diagnostic;
use base::value::Text;
use engine::playbook::{local_module, short_name};

use super::Violation;
use super::fixes::Fix;
use super::rules::{FQCN, SYNTAX_CHECK};

pub fn check(written: &Text, catalog: &Catalog) -> Option<Violation> {
    if written.is_template() || written.starts_with(LEGACY) || local_module(catalog, written).is_some() {
        return None;
    }
    let is_short = !written.contains('.');
    let (detail, message, full_name) = match full_name(written, catalog) {
        Some(full_name) if full_name == written.as_str() => return None,
        Some(full_name) if is_short => {
            let detail = if full_name.starts_with(BUILTIN) { "action-core" } else { "action" };
            (detail, format!("'{written}' is a short name, which another module can take over."), full_name)
        }
        None if is_short => {
            let message = format!("'{written}' is a short name, and no module here has it.");
            let error = Diagnostic::new(message).at(written.origin()).suggest(written, sdk::all().map(|it| it.name));
            let error = error.hint("Write NAMESPACE.COLLECTION.MODULE, or correct the spelling.");
            return Some(match pycompat::spelling::slip_of(written, sdk::all().map(|it| it.name)) {
                Some(_) => Violation::from_error(super::rules::ARGS, &error).detail("unknown-module"),
                None => Violation::from_error(FQCN, &error).detail("action"),
            });
        }
        // These two once kept their modules in folders, under names that nobody was to write.
        _ if written.starts_with("community.general.") || written.starts_with("community.network.") => return None,
        Some(full_name) => {
            let detail = if full_name.starts_with(BUILTIN) { "action-core" } else { "canonical" };
            (detail, format!("'{written}' only redirects to another module."), full_name)
        }
        None if written.starts_with(BUILTIN) => {
            let error = Diagnostic::new(format!("There is no module '{written}'.")).at(written.origin());
            let error = error.suggest(short_name(written), sdk::all().map(|it| it.name)).hint("Check its spelling.");
            return Some(Violation::from_error(SYNTAX_CHECK, &error).detail("unknown-module"));
        }
        None => return None,
    };
    let violation = Violation::new(FQCN, message, format!("Write {full_name}.")).detail(detail).at(written.origin());
    let rename = |origin| Fix::Rename { origin, old: written.to_string(), new: full_name };
    Some(Violation { fix: written.origin().map(rename), ..violation })
}

/// Where the `collections` keyword is in use, a short name may mean a module of one of those.
pub fn withdraw_unsafe_fix(violation: &mut Violation, listed: &BTreeSet<String>, catalog: &Catalog) {
    let Some(Fix::Rename { old, new, .. }) = &violation.fix else { return };
    let may_have_it = |name: &String| {
        let has = |kind| catalog.collection(name).is_none_or(|it| it.knows(kind, old).unwrap_or(true));
        ![BUILTIN, LEGACY].contains(&name.as_str())
            && *new != format!("{name}.{old}")
            && (has(PluginType::Module) || has(PluginType::Action))
    };
    if !old.contains('.') && listed.iter().any(may_have_it) {
        violation.fix = None;
    }
}

fn full_name(written: &str, catalog: &Catalog) -> Option<String> {
    let follow = |name: &str| catalog.follow_and_report(PluginType::Module, name, |_| false, drop).ok();
    match written.strip_prefix("ansible.builtin.").unwrap_or(written) {
        "yum" => Some(format!("{BUILTIN}.dnf")),
        name if name.contains('.') => follow(name),
        short => match sdk::find(short) {
            Some(module) => Some(format!("{}.{short}", module.collection)),
            None => follow(&format!("{BUILTIN}.{short}")).filter(|found| !found.starts_with(BUILTIN)),
        },
    }
}
