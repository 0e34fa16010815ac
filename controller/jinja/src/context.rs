//! The seam between the templar and all that it calls.
//!
//! Rendering is recursive: a template calls a lookup, which reads a variable, which is a template. Filters, lookups and
//! the evaluator therefore reach back through [`RenderContext`], and know nothing of the templar that implements it.

use std::path::Path;
use std::sync::Arc;

use base::config::Config;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Text, Value};
use base::vault::Vault;

use crate::file_options::FileOptions;
use crate::plugin_kind::PluginKind;
use crate::search_path::SearchPath;
use crate::variables::Variables;

pub type NamedArguments = Vec<(Arc<str>, Value)>;
/// A filter or test with all its arguments but the input.
pub type BoundPlugin<'a> = Box<dyn Fn(&Value) -> Result<Value> + 'a>;

/// What code that is called within a render may ask of it.
pub trait RenderContext {
    fn config(&self) -> &Config;

    fn vault(&self) -> &Vault;

    /// As they are stored, not rendered.
    fn variables(&self) -> &Arc<dyn Variables>;

    fn search_path(&self) -> SearchPath<'_> {
        SearchPath(self.variables().as_ref())
    }

    /// Where `first_found` looks: `files`, `templates` or `vars`.
    fn task_folder(&self) -> &'static str;

    /// One variable as a template sees it: a container is rendered as it is read, and an error waits until it is used.
    fn variable(&self, name: &Arc<str>) -> Result<Option<Value>>;

    /// One variable, rendered to its full depth.
    fn resolve(&self, name: &str) -> Result<Option<Value>>;

    /// Renders the templates inside string literals, which Ansible still allows in a few places.
    fn open_embedded(&self, literal: &Value) -> Value;

    /// `value` rendered to its full depth. Here and below, `extra` overrides all other variables.
    fn render_with(&self, value: &Value, extra: Map) -> Result<Value>;

    fn expression_with(&self, text: &Text, extra: Map) -> Result<Value>;

    /// What the `template` lookup gives.
    fn look_up_file(&self, path: &Path, options: &FileOptions, extra: &Map) -> Result<Value>;

    /// Whether there is a filter or test of this name, built in or not.
    fn has_plugin(&self, kind: PluginKind, name: &str) -> bool;

    /// For filters such as `map`, which apply another to each item.
    fn bind_plugin(
        &self,
        kind: PluginKind,
        name: Text,
        positional: Vec<Value>,
        named: NamedArguments,
    ) -> BoundPlugin<'_>;

    fn external_plugins(&self) -> Option<&dyn ExternalPlugins>;
}

pub enum FoundOption {
    Value { value: Value, origin: String },
    NoOption,
    NoPlugin,
}

/// Supplies the filters, tests and lookups that are not built in.
pub trait ExternalPlugins: Send + Sync {
    fn provides(&self, kind: PluginKind, name: &str) -> bool;

    /// Why a plugin that may well exist cannot be provided, such as a missing Python.
    fn obstacle(&self, _kind: PluginKind, _name: &str) -> Option<Diagnostic> {
        None
    }

    /// What an option of an installed plugin of any kind is set to, for the `config` lookup.
    fn option(&self, _kind: &str, _plugin: &str, _option: &str, _context: &dyn RenderContext) -> Result<FoundOption> {
        Ok(FoundOption::NoPlugin)
    }

    /// Whether it has one that takes the place of errand's own.
    fn overrides(&self, _kind: PluginKind, _name: &str) -> bool {
        false
    }

    /// The arguments may be lazy, and a filter's or test's input is the first. A lookup returns a list.
    fn call(
        &self,
        kind: PluginKind,
        name: &str,
        positional: &[Value],
        named: &Map,
        context: &dyn RenderContext,
    ) -> Result<Value>;
}
