//! The modules that this program has.
//!
//! A program's `main` installs them once. Everything else finds them here by name and knows only their declarations,
//! so an edit to a module rebuilds nothing but the modules and the programs.

use std::sync::OnceLock;

use crate::{Feature, Module};

/// Each under its own name and its aliases, sorted. A task asks about its module many times.
static BY_NAME: OnceLock<Vec<(&'static str, &'static Module)>> = OnceLock::new();

/// Only the first call counts, so each test of a process may make it.
pub fn install(modules: impl IntoIterator<Item = &'static Module>) {
    BY_NAME.get_or_init(|| {
        let mut entries = Vec::new();
        for module in modules {
            entries.push((module.name, module));
            entries.extend(module.aliases.iter().map(|alias| (*alias, module)));
        }
        entries.sort_unstable_by_key(|(name, _)| *name);
        entries
    });
}

/// In the order of their names.
pub fn all() -> impl Iterator<Item = &'static Module> {
    let own_names = BY_NAME.get().into_iter().flatten().filter(|(name, module)| *name == module.name);
    own_names.map(|(_, module)| *module).filter(|module| !module.has(Feature::Helper))
}

fn entry(name: &str) -> Option<&'static Module> {
    let entries = BY_NAME.get()?;
    Some(entries[entries.binary_search_by_key(&name, |(name, _)| name).ok()?].1)
}

pub fn find_helper(name: &str) -> Option<&'static Module> {
    entry(name).filter(|module| module.has(Feature::Helper))
}

pub fn find_for(request: &protocol::ModuleRequest) -> Option<&'static Module> {
    if request.is_helper { find_helper(&request.module) } else { find(&request.module) }
}

/// Takes a short name or an alias, alone, in full, or under `ansible.legacy`.
pub fn find(name: &str) -> Option<&'static Module> {
    let by_short_name = |short: &str| entry(short).filter(|module| !module.has(Feature::Helper));
    if let Some(module) = by_short_name(name) {
        return Some(module);
    }
    let (collection, short) = name.rsplit_once('.')?;
    // Ansible routes `ansible.builtin.NAME` to the collections that modules have moved to.
    let is_routed = matches!(collection, "ansible.builtin" | "ansible.legacy");
    by_short_name(short).filter(|module| is_routed || module.collection == collection)
}
