//! What a run knows about its hosts, and the variables that a template sees.
//!
//! The [`Store`] holds what lasts for the run. A [`Scope`] is a stack of layers, taken from it and from the playbook, for
//! one host and task. Layers are shared, so making a scope copies no variable.

mod explain;
mod fact_cache;
mod files;
mod runtime;
mod scope;
mod store;

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
pub use explain::Explanation;
pub use runtime::{FACTS_GATHERED, Rehearsed, VarUpdate, concealed};
pub use scope::Scope;
pub use store::{Inputs, Purpose, Reading, Store};

/// The release of ansible-core whose behaviour errand has.
const ANSIBLE_VERSION: [i64; 3] = [2, 21, 5];

pub fn ansible_version() -> String {
    ANSIBLE_VERSION.map(|part| part.to_string()).join(".")
}

/// Refuses a name that a template could not refer to.
pub fn check_name(name: &Value) -> Result<&str> {
    const JINJA_WORDS: [&str; 7] = ["true", "false", "none", "True", "False", "None", "not"];
    let is_valid = |text: &&str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !JINJA_WORDS.contains(text)
    };
    name.as_str().filter(is_valid).ok_or_else(|| {
        let shown = if name.as_list().is_some() || name.as_map().is_some() {
            format!("of type '{}'", name.type_name())
        } else {
            name.repr()
        };
        Diagnostic::new(format!("Invalid variable name {shown}."))
            .at(name.origin())
            .hint("Use ASCII letters, digits and underscores, and do not start with a digit.")
    })
}
