//! The modules that this program has.
//!
//! A program's `main` installs them once. Everything else finds them here by name and knows only their declarations,
//! so an edit to a module rebuilds nothing but the modules and the programs.

use std::sync::OnceLock;

use crate::Module;

static MODULES: OnceLock<Vec<&'static Module>> = OnceLock::new();

/// Only the first call counts, so each test of a process may make it.
pub fn install(modules: impl IntoIterator<Item = &'static Module>) {
    MODULES.get_or_init(|| {
        let mut modules = Vec::from_iter(modules);
        modules.sort_by_key(|module| module.name);
        modules
    });
}

/// In the order of their names.
pub fn all() -> impl Iterator<Item = &'static Module> {
    MODULES.get().into_iter().flatten().copied()
}

/// Takes a short name or an alias, alone, in full, or under `ansible.legacy`.
pub fn find(name: &str) -> Option<&'static Module> {
    let (collection, short) = name.rsplit_once('.').unwrap_or(("ansible.legacy", name));
    // Ansible routes `ansible.builtin.NAME` to the collections that modules have moved to.
    let is_routed = matches!(collection, "ansible.builtin" | "ansible.legacy");
    let module = all().find(|module| module.name == short || module.aliases.contains(&short))?;
    (is_routed || module.collection == collection).then_some(module)
}
