//! The names that a task hands to a package manager.

use sdk::prelude::*;

/// Each item may hold several names, with commas between them.
pub fn split(items: &[String]) -> Vec<&str> {
    items.iter().flat_map(|item| item.split(',')).map(str::trim).filter(|name| !name.is_empty()).collect()
}

/// Refuses a name that looks like an option. `--` is not enough, since dnf, for one, looks for options behind it.
pub fn refuse_options(names: &[&str], parameter: &str) -> Result<()> {
    match names.iter().find(|name| name.starts_with('-')) {
        Some(name) => Err(failure!("'{name}' looks like an option, not like a package.").parameter(parameter)),
        None => Ok(()),
    }
}
