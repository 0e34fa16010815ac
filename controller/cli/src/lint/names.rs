//! The `fqcn` rule: whether a module is called by the name that it has in its collection.

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType};
use base::value::Text;
use engine::playbook::local_module;

use super::Violation;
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
            ("action", message, "NAMESPACE.COLLECTION.MODULE, or correct the spelling".into())
        }
        // These two once kept their modules in folders, under names that nobody was to write.
        _ if written.starts_with("community.general.") || written.starts_with("community.network.") => return None,
        Some(full_name) => {
            let detail = if full_name.starts_with(BUILTIN) { "action-core" } else { "canonical" };
            (detail, format!("'{written}' only redirects to another module."), full_name)
        }
        None if written.starts_with(BUILTIN) => {
            let violation =
                Violation::new(SYNTAX_CHECK, format!("There is no module '{written}'."), "Check its spelling.");
            return Some(violation.detail("unknown-module").at(written.origin()));
        }
        None => return None,
    };
    Some(Violation::new(FQCN, message, format!("Write {full_name}.")).detail(detail).at(written.origin()))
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
