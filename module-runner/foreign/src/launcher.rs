//! What is said to the launcher, the Python program that runs modules. It is in `controller/bridge/python/host`.

use std::ops::Range;

use protocol::{PythonModule, join_blobs};
use sdk::prelude::*;
use sdk::system::Exit;

use super::bytecode;
use super::files::Files;

/// Any Python can run this. It takes the working folder off the import path, and reads the launcher from its input.
const START: &str = "import sys; sys.path[:] = filter(None, sys.path); import os
size, text = int(sys.argv.pop()), b''
while len(text) < size: text += os.read(0, size - len(text)) or sys.exit(1)
exec(compile(text, 'launcher.py', 'exec'))";

/// Among a module's files, the launcher is followed by those that every module imports.
pub const ESSENTIALS: Range<usize> = 1..2;

/// The arguments for the interpreter, and what it reads first.
pub fn start(mode: &str, files: &Files) -> Result<([String; 4], Vec<u8>)> {
    let launcher = files.bodies(0..1)?[0].to_vec();
    Ok((["-c".into(), START.into(), mode.into(), launcher.len().to_string()], launcher))
}

/// Makes these of the module's files importable.
pub fn load_message(settings: &JsonMap, files: &Files, range: Range<usize>) -> Result<Vec<u8>> {
    let settings = Json::from(settings.clone()).to_string();
    let compiled: Vec<_> = files.attachments[range.clone()].iter().map(|file| bytecode::get(&file.sha1)).collect();
    let bodies = files.bodies(range)?;
    let pairs = bodies.iter().zip(&compiled).flat_map(|(body, code)| [&**body, code.as_deref().unwrap_or_default()]);
    Ok(join_blobs([settings.as_bytes()].into_iter().chain(pairs)))
}

pub fn task_message(args: JsonMap, scratch: &str, target: &Target) -> Vec<u8> {
    let settings = Json::from(fields! { scratch: scratch, folder: target.absolute(".") }).to_string();
    let args = Json::from(fields! { ANSIBLE_MODULE_ARGS: args }).to_string();
    join_blobs([settings.as_bytes(), args.as_bytes()])
}

/// Runs a module in a process of its own, which needs nothing but pipes.
pub fn run_once(words: &[String], module: &PythonModule, files: &Files, task: &[u8], target: &Target) -> Result<Exit> {
    let (arguments, mut input) = start("once", files)?;
    input.extend(load_message(&fields! { name: module.name }, files, ESSENTIALS.start..files.attachments.len())?);
    input.extend(task);
    target.query_bytes(&Command::new(words).args(arguments).stdin(input))
}
