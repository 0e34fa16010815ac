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

pub use base::collections::versions::ansible_version;
pub use explain::Explanation;
pub use runtime::{FACTS_GATHERED, Rehearsed, VarUpdate, concealed};
pub use scope::{Scope, unavailable};
pub use store::{Inputs, Purpose, Reading, Store};

pub use crate::names::check_name;
