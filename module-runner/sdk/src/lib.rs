//! What a module is written with.
//!
//! A module declares its parameters with `params!` and itself with `module!`. It looks at its host through a [`Target`],
//! and changes it only by applying steps. `Target` stands on [`System`], which is system calls in the runner and a remote
//! shell in the controller. This crate holds no module: a program says which ones it has through [`registry`].

mod censor;
mod execute;
mod failure;
pub mod hashed_host;
pub mod kept;
mod module;
pub mod params;
pub mod registry;
pub mod standalone;
pub mod syslog;
pub mod system;
pub mod target;
pub mod testing;
pub mod undo;

pub use censor::{CENSORED_VALUE, censor};
pub use execute::{
    crashes, execute, execute_helper, execute_module, may_be_observed, module_only_reads, note_crash, only_reads,
    packs_for,
};
pub use failure::{Context, Failure, Result, to_json, to_map};
pub use module::{Feature, Module, ReturnValue, WITH_DOCS, doc_text};
pub use params::Problem;
pub use protocol::Pack;
#[doc(hidden)]
pub use pycompat::name_services;
pub use pycompat::{describe_io_error, numbered_io_error};
pub use registry::{all, find};
pub use system::{Peer, System, prepare_process};
pub use target::Target;

/// What nearly every module file needs.
pub mod prelude {
    pub use protocol::{Json, JsonMap};
    pub use pycompat::path::{basename, dirname, join, parent};

    pub use crate::params::{Path, Rule, Secret};
    pub use crate::system::{FileKind, Stat};
    pub use crate::target::{Command, FileAttributes, step};
    pub use crate::undo::Affects;
    pub use crate::{Context, Failure, Result, Target, bail, choices, failure, fields, module, params};
}
