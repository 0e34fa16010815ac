//! The controller halves of the modules that move files between the controller and a host.

pub mod assemble;
pub mod copy;
pub mod fetch;
pub mod script;
pub mod synchronize;
pub mod template;
mod tree;
pub mod unarchive;
pub mod uri;

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::value::Value;
use base::vault::Vault;
use protocol::{HINT_KEY, Json, JsonMap, PARAMETER_KEY};
use sdk::params::{self, Params};
use transport::session::{Body, Call};

use super::{Outcome, Task};

const MAX_REHEARSED_SIZE: u64 = 256 << 10;

/// The task's arguments, validated against the module's declaration. Where the module has a host half, an action may
/// pass bad arguments on for that to complain about, as it does for every other module.
pub(super) fn parse<P: Params>(task: &Task) -> Result<P> {
    params::parse(task.invoked_as, task.args.to_json()?).map_err(|failure| diagnose(task, failure))
}

/// The task's arguments without those that are no options. Ansible passes over them where it runs no module.
pub(super) fn known_arguments<P: Params>(task: &Task) -> Result<JsonMap> {
    let (mut args, options) = (task.args.to_json()?, P::SPEC.options());
    args.retain(|name, _| {
        let is_known = options.iter().any(|option| option.names().any(|known| known == name));
        if !is_known {
            warn(task.refuse(name, format!("'{name}' has no effect on {}.", task.module)));
        }
        is_known
    });
    Ok(args)
}

/// Fails as a module would, so that `msg` is the message alone.
fn refuse(option: &str, message: impl Into<String>) -> Outcome {
    Ok(sdk::Failure::new(message).parameter(option).into_result().into_iter().collect())
}

pub(super) fn diagnose(task: &Task, failure: sdk::Failure) -> Diagnostic {
    let result = failure.into_result();
    let text = |key| result.get(key).and_then(Json::as_str);
    let error = task.refuse(text(PARAMETER_KEY).unwrap_or_default(), text("msg").unwrap_or_default());
    text(HINT_KEY).into_iter().fold(error, Diagnostic::hint)
}

/// An argument's text, unless it is missing or empty.
fn text_of(task: &Task, name: &str) -> Option<String> {
    task.args.get(name).filter(|value| !value.is_none()).map(Value::to_string).filter(|text| !text.is_empty())
}

/// A flag that the controller goes by. One that is not a boolean is left for the module to complain about.
fn flag(task: &Task, name: &str) -> Option<bool> {
    task.args.get(name).and_then(Value::to_bool)
}

fn locate(task: &Task, folder: &str, option: &str, name: &str) -> Result<PathBuf> {
    task.find_file(folder, name).map_err(|error| error.at(task.args.key_origin(option)))
}

/// Sends a call without the source that could not be found. That does not matter if `creates` or `removes` skips the task.
fn unless_skipped(task: &Task, call: Call, missing: Diagnostic) -> Outcome {
    Some(task.send(call)?).filter(|result| result.contains("skipped")).ok_or_else(|| missing.into())
}

/// A file on the controller, ready to be offered to a host.
struct Source {
    body: Body,
    /// The file that it was made from.
    path: Option<PathBuf>,
    mode: u32,
    /// Whether it came out of the vault.
    secret: bool,
}

impl Source {
    /// Only an encrypted file is read into memory.
    fn open(task: &Task, path: &Path) -> Result<Self> {
        let unreadable = || format!("Unable to read '{}'", path.display());
        let metadata = path.metadata().context(unreadable)?;
        if !metadata.is_file() {
            return Err(Diagnostic::new(format!("'{}' is not a regular file.", path.display())));
        }
        if task.is_rehearsal && metadata.len() > MAX_REHEARSED_SIZE {
            return Err(Diagnostic::new("It is too large to be read twice."));
        }
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(Vault::START_BYTES as u64).read_to_end(&mut start))
            .context(unreadable)?;
        let secret = flag(task, "decrypt") != Some(false) && Vault::is_encrypted(&start);
        let body = match secret {
            true => Body::Bytes(task.templar.environment().vault.read_file(path)?.0.into()),
            false => Body::File(path.into()),
        };
        Ok(Self { body, path: Some(path.into()), mode: metadata.mode() & 0o7777, secret })
    }

    fn read(&self) -> Result<Vec<u8>> {
        match &self.body {
            Body::Bytes(bytes) => Ok(bytes.to_vec()),
            Body::File(path) => std::fs::read(path).context(|| format!("Unable to read '{}'", path.display())),
        }
    }

    fn attach_to(&self, call: &mut Call) -> Result<usize> {
        call.attach(self.body.clone()).context(|| "Unable to read the source".to_owned())
    }
}
