//! Jinja as Ansible has it: native values, lazy variables, filters, tests and lookups.

mod call;
mod conditional;
mod cutoff;
mod data;
mod environment;
mod eval;
mod file;
mod filters;
mod globals;
mod jmespath;
mod limits;
mod lookups;
mod memory;
mod network;
mod plugins;
mod predicates;
mod python;
mod rehearsal;
mod secrecy;
mod syntax;
mod templar;
#[cfg(test)]
mod tests;
mod tracking;

use base::diagnostic::Result;
use base::value::{Map, Value};
pub use cutoff::{unless_interrupted, unless_late};
pub use environment::Environment;
pub use file::FileOptions;
pub use lookups::{has_lookup, lookup_names};
pub use plugins::{ExternalPlugins, PluginKind, filter_names, native_name, test_names};
pub use predicates::version::loose as loose_version;
pub use python::literal::literal_eval;
pub use python::strings::splitlines;
pub use python::url;
pub use rehearsal::{rehearse, unknown_yet};
pub use templar::Templar;
pub use tracking::note_secret;

/// The variables that templates see.
pub trait Variables: Send + Sync {
    /// The value as it is stored, not rendered. `hostvars` and `vars` come back as a `Value::Object`.
    fn get(&self, name: &str) -> Result<Option<Value>>;

    fn names(&self) -> Vec<String>;

    /// The hosts that match `pattern`, for the lookup of that name.
    fn inventory_hostnames(&self, _pattern: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl Variables for Map {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        Ok(Map::get(self, name).cloned())
    }

    fn names(&self) -> Vec<String> {
        self.named().map(|(name, _)| name.to_owned()).collect()
    }
}
