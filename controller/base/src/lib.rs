//! What every part of the controller stands on: the one value type, errors with their place, settings, and the files
//! that users write, as YAML or under the vault. It knows nothing of templates, hosts or tasks.

pub mod collections;
pub mod config;
pub mod diagnostic;
pub mod effects;
pub mod open_files;
pub mod scratch;
pub mod stack;
pub mod toml;
pub mod value;
pub mod vault;
pub mod yaml;
