//! The runner, which serves a controller's requests on a host, and the API for [modules of your own](sdk).

mod batch;
mod crash;
mod read_only;
pub mod serve;

pub use pycompat as python;
pub use sdk::{
    Context, Failure, Feature, Module, Result, System, Target, bail, choices, failure, fields, module, params, prelude,
    standalone, system, target, testing, to_json, to_map,
};
