//! The bridge to users' Python: modules that run on hosts, and plugins that run on the controller.
//!
//! A module is zipped with the `module_utils` that it imports, and sent to the host (`bundle.rs`). Filters, tests and
//! lookups run in one Python process on the controller, which starts when it is first needed (`worker.rs`).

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
