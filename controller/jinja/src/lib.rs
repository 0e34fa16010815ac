//! Jinja as Ansible has it: native values, lazy variables, filters, tests and lookups.
//!
//! A [`Templar`] renders values against some [`Variables`]. From the bottom up, each layer uses only those before it:
//!
//! 1. `tracking` and `limits`: the state of the render in progress, and its bounds.
//! 2. `data`: the values that exist only inside a template, such as lazy containers, and how any value is read.
//! 3. `context` and `call`: what a called function gets. It reaches back into the render through [`RenderContext`].
//! 4. `stdlib`: Python's operators, methods and library, as far as they show through in templates.
//! 5. `filters`, `test_plugins`, `network` and `lookups`, and over them the `registry` that finds them by name.
//! 6. `syntax` turns text into a tree, the [`Environment`] caches it, and `eval` runs it.
//! 7. `templar`, and `survey`, which looks at a tree without running it.

mod call;
mod callable;
mod context;
mod control;
mod data;
mod environment;
mod eval;
mod file_options;
mod filters;
mod globals;
mod jmespath;
mod limits;
mod lookups;
mod memory;
mod network;
mod operator;
mod plugin_kind;
mod plugins;
mod recent;
mod registry;
mod search_path;
mod secrecy;
mod stdlib;
mod survey;
mod syntax;
mod templar;
mod test_plugins;
#[cfg(test)]
mod tests;
mod tracking;
mod variables;

pub use context::{ExternalPlugins, FoundOption, RenderContext};
pub use control::{RenderControl, unknown_yet};
pub use data::outline::{Outline, outline, part};
pub use environment::Environment;
pub use file_options::FileOptions;
pub use limits::check_nesting;
pub use lookups::{has_lookup, lookup_names};
pub use plugin_kind::PluginKind;
pub use registry::{filter_names, native_name, test_names};
pub use stdlib::literal::literal_eval;
pub use stdlib::strings::splitlines;
pub use survey::{Read, Survey, is_global};
pub use templar::Templar;
pub use test_plugins::version::loose as loose_version;
pub use tracking::{
    Notices, check_complete, collect_notices, is_rendering_quietly, note_host, note_path, note_secret, record_notice,
    refuse_if_ahead, rehearse, take_noted_hosts,
};
pub use variables::Variables;
