//! The modules that this program has.
//!
//! A program's `main` installs them once. Everything else finds them here by name and knows only their declarations,
//! so an edit to a module rebuilds nothing but the modules and the programs.

use std::sync::OnceLock;

use crate::Module;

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
    BY_NAME.get().into_iter().flatten().filter(|(name, module)| *name == module.name).map(|(_, module)| *module)
}

/// Takes a short name or an alias, alone, in full, or under `ansible.legacy`.
pub fn find(name: &str) -> Option<&'static Module> {
    let entries = BY_NAME.get()?;
    let by_short_name = |short: &str| Some(entries[entries.binary_search_by_key(&short, |(name, _)| name).ok()?].1);
    if let Some(module) = by_short_name(name) {
        return Some(module);
    }
    let (collection, short) = name.rsplit_once('.')?;
    // Ansible routes `ansible.builtin.NAME` to the collections that modules have moved to.
    let is_routed = matches!(collection, "ansible.builtin" | "ansible.legacy");
    by_short_name(short).filter(|module| is_routed || module.collection == collection)
}
