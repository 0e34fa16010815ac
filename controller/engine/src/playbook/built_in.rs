//! The modules that errand has itself, found by any of their names.

use sdk::Feature;

pub fn short_name(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.").or_else(|| name.strip_prefix("ansible.legacy.")).unwrap_or(name)
}

pub(super) fn built_in_names() -> impl Iterator<Item = &'static str> {
    sdk::all().map(|module| module.name)
}

/// The short name of the module that errand has under this name.
pub(super) fn built_in(name: &str) -> Option<&'static str> {
    sdk::find(name).map(|module| module.name)
}

/// Whether errand has a module of this name that declares the feature.
pub fn declares(module: &str, feature: Feature) -> bool {
    sdk::find(module).is_some_and(|module| module.has(feature))
}
