//! errand's module framework, its modules, and the loop that serves them on a host.

pub mod controller_only;
mod convoy;
mod execute;
mod failure;
pub mod foreign;
pub mod hashed_host;
mod kept;
pub mod launch;
mod module;
pub mod modules;
pub mod params;
pub mod passwords;
pub mod python;
pub mod serve;
pub mod spelling;
pub mod standalone;
pub mod syslog;
pub mod system;
pub mod target;
pub mod testing;

pub use execute::{execute, execute_module, only_reads};
pub use failure::{Context, Failure, Result, to_json, to_map};
pub use module::{Feature, Module, ReturnValue, WITH_DOCS, doc_text, takes_free_form};
pub use modules::{all, find};
pub use params::Problem;
pub use system::{Peer, System, prepare_process};
pub use target::Target;

/// What nearly every module file needs.
pub mod prelude {
    pub use protocol::{Json, JsonMap};

    pub use crate::params::{Path, Rule, Secret};
    pub use crate::python::path::{basename, dirname, join, parent};
    pub use crate::system::{FileKind, Stat};
    pub use crate::target::{Command, FileAttributes, step};
    pub use crate::{Context, Failure, Result, Target, bail, choices, failure, fields, module, params};
}

/// The system's words for an error, without Rust's "(os error 2)" tail.
pub fn describe_io_error(error: &std::io::Error) -> String {
    without_os_error_code(&error.to_string()).to_owned()
}

fn without_os_error_code(text: &str) -> &str {
    text.split_once(" (os error ").map_or(text, |(description, _)| description)
}
