//! The bridge to users' Python: modules that run on hosts, and plugins that run on the controller.

mod bundle;
mod documentation;
mod encoding;
mod helper;
mod own;
mod plugins;
mod source;

pub use bundle::{Bundle, bundle, uses_module_utils};
pub use documentation::documentation;
pub use plugins::Plugins;
