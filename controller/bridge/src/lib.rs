//! The bridge to users' Python: modules that run on hosts, and plugins that run on the controller.
//!
//! A module is sent to the host with the `module_utils` that it imports (`bundle.rs`), and with a Python if the host has
//! none (`lending`). A plugin runs in a [`Worker`], a fork of one Python process that starts when it is first needed (`server.rs`). [`Workers`] hands them
//! out. Each kind of plugin has its own [`Request`]s, which call functions in the `python/worker` folder.

mod bundle;
mod decrypted;
mod derived_secrets;
mod documentation;
mod embedded;
mod failure;
mod lazy;
pub mod lending;
mod message;
mod plugins;
mod questions;
mod server;
mod source;
mod surroundings;
mod templates;
mod values;
mod worker;
mod workers;

pub use bundle::{Bundle, bundle, uses_module_utils};
pub use decrypted::conceal_decrypted;
pub use derived_secrets::Following;
pub use documentation::{
    PluginOption, documentation, documented_file, installed_plugins, plugin_options, short_description,
};
pub use failure::PythonError;
pub use message::Request;
pub use plugins::Plugins;
pub use source::imported_names;
pub use surroundings::core_version;
pub use values::Wire;
pub use worker::{Caller, Worker};
pub use workers::{Work, Workers};
