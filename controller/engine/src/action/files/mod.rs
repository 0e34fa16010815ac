//! The controller halves of the modules that move files between the controller and a host.

mod assemble;
mod copy;
pub(super) mod fetch;
mod find;
mod script;
mod source;
mod synchronize;
mod template;
mod tree;
mod unarchive;
mod uri;

use std::path::PathBuf;

use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use sdk::Failure;
use sdk::params::Params;
use source::SourceFile;
use transport::session::Call;

use super::prepared::result_of;
use super::{Action, HostTask, Prepared};

pub static ACTIONS: &[&Action] = &[
    &assemble::ACTION,
    &copy::ACTION,
    &fetch::ACTION,
    &find::ACTION,
    &script::ACTION,
    &synchronize::ACTION,
    &template::ACTION,
    &unarchive::ACTION,
    &uri::ACTION,
];

/// `None` if the arguments are not valid. The caller then passes them on, and the module complains as any other does.
fn valid_params<P: Params>(task: &HostTask) -> Option<P> {
    task.params().ok()
}

/// Fails as a module would, so that `msg` is the message alone.
fn failed(failure: Failure) -> Map {
    failure.into_result().into_iter().collect()
}

pub(super) fn refuse(option: &str, message: impl Into<String>) -> Result<Prepared> {
    Ok(Prepared::Done(failed(Failure::new(message).parameter(option))))
}

fn locate(task: &HostTask, folder: &str, option: &str, name: &str) -> Result<PathBuf> {
    task.find_file(folder, name).map_err(|error| error.at(task.args.key_origin(option)))
}

/// An error that Ansible's action gives as the whole `msg`, without "Task failed" before it.
pub(super) fn refuse_with(option: &str, error: &Diagnostic) -> Map {
    let failure = Failure::new(error.to_string()).parameter(option);
    failed(error.advice().into_iter().fold(failure, Failure::hint))
}

/// A call without the source that could not be found. That does not matter if `creates` or `removes` skips the task.
fn unless_skipped(call: Call<'static>, missing: Diagnostic) -> Prepared {
    Prepared::dialogue(|task, sender| match sender.send(task, call)? {
        response if response.result.contains_key("skipped") => Ok(result_of(response)),
        _ => Err(missing.into()),
    })
}
