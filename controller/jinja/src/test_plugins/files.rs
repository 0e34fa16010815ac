//! Tests on the controller's files.

use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base::diagnostic::{Context, Diagnostic, Result};
use base::value::Value;
use base::vault::Vault;

use crate::call::FunctionCall;
use crate::plugins::{Function, on_data};
use crate::stdlib::os;
use crate::tracking;

pub const TESTS: &[Function] = &[
    on_data("abs is_abs", |input, _| Ok(path(&input)?.is_absolute().into())),
    on_data("exists", |input, _| Ok(path(&input)?.exists().into())),
    on_data("link_exists", |input, _| Ok(path(&input)?.symlink_metadata().is_ok().into())),
    on_data("file is_file", |input, _| Ok(path(&input)?.is_file().into())),
    on_data("directory is_dir", |input, _| Ok(path(&input)?.is_dir().into())),
    on_data("link is_link", |input, _| Ok(path(&input)?.is_symlink().into())),
    on_data("mount is_mount", |input, _| Ok(is_mount(path(&input)?).unwrap_or(false).into())),
    on_data("same_file is_same_file", same_file),
    on_data("vaulted_file", is_vaulted),
];

fn path(input: &Value) -> Result<&Path> {
    tracking::note_impure();
    input.as_str().map(Path::new).ok_or_else(|| {
        Diagnostic::new(format!(
            "stat: path should be string, bytes, os.PathLike or integer, not {}",
            input.type_name()
        ))
    })
}

fn identity(status: &Metadata) -> (u64, u64) {
    (status.dev(), status.ino())
}

fn is_mount(path: &Path) -> std::io::Result<bool> {
    let (own, parent) = (path.symlink_metadata()?, path.join("..").metadata()?);
    Ok(!own.is_symlink() && (own.dev() != parent.dev() || identity(&own) == identity(&parent)))
}

fn same_file(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let look = |name: &Value| {
        path(name)?
            .metadata()
            .map(|status| identity(&status))
            .map_err(|error| os::error_about(&error, &name.to_string()))
    };
    Ok((look(&input)? == look(&call.bind(["f2"])?[0].value())?).into())
}

fn is_vaulted(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let mut start = Vec::new();
    let read = File::open(path(&input)?).and_then(|file| file.take(Vault::START_BYTES as u64).read_to_end(&mut start));
    read.map_err(|error| os::error_about(&error, &input.to_string()))
        .context(|| format!("Cannot test if the file '{input}' is a vault."))?;
    Ok(Vault::is_encrypted(&start).into())
}
