//! The bridge to users' Python: modules that run on hosts, and plugins that run on the controller.

mod bundle;
mod documentation;
mod embedded;
mod message;
mod plugins;
mod source;
mod values;
mod worker;

pub use bundle::{Bundle, bundle, uses_module_utils};
pub use documentation::documentation;
pub use plugins::Plugins;
