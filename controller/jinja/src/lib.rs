//! Jinja as Ansible has it: native values, lazy variables, filters, tests and lookups.

mod call;
mod conditional;
mod control;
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
mod secrecy;
mod syntax;
mod templar;
#[cfg(test)]
mod tests;
mod tracking;
mod variables;

pub use control::{RenderControl, unknown_yet};
pub use environment::Environment;
pub use file::FileOptions;
pub use lookups::{has_lookup, lookup_names};
pub use plugins::{ExternalPlugins, PluginKind, filter_names, native_name, test_names};
pub use predicates::version::loose as loose_version;
pub use python::literal::literal_eval;
pub use python::strings::splitlines;
pub use python::url;
pub use templar::Templar;
pub use tracking::{is_rendering_quietly, note_secret};
pub use variables::Variables;
