//! Runs a module that is a program of its own, by Ansible's calling conventions.

mod answer;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pycompat::{json, shlex};
use serde::{Deserialize, Serialize};

use crate::kept::Kept;
use crate::prelude::*;

/// The request's `internal` has a [`Program`] under this key.
pub const KEY: &str = "foreign";
pub const INLINE_MARK: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";
/// Result key with the Python that was discovered.
pub const DISCOVERED_KEY: &str = "_ansible_discovered_python";
/// Result key with what the module printed before its result.
pub const NOISE_KEY: &str = "_ansible_noise";

/// How a program gets its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Convention {
    JsonFile,
    PairsFile,
    /// In place of [`INLINE_MARK`] in its text.
    Inline,
    /// It is a zip file, whose launcher takes the module of this name, and the arguments on standard input.
    Python(String),
}

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub convention: Convention,
    /// The words before the program's path. A binary has none.
    pub interpreter: Vec<String>,
    /// The variable that replaces the interpreter.
    pub variable: String,
    /// If there are any, the first that the host has goes before those words.
    pub pythons: Vec<String>,
    /// In base64, for a background job. Otherwise the body is the request's one attachment.
    pub body: Option<String>,
}

static PROGRAMS: Kept = Kept::up_to(64 << 20);

fn attached_body(target: &Target) -> Result<Arc<[u8]>> {
    let checksum = &target.attachment(0)?.sha1;
    if let Some(body) = PROGRAMS.get(checksum) {
        return Ok(body);
    }
    let mut body = Vec::new();
    target.receive(0, &mut body)?;
    let body = body.into();
    PROGRAMS.add(checksum, &body);
    Ok(body)
}

fn has_own_folder(path: &str, target: &Target) -> bool {
    let folder = pycompat::path::dirname(path);
    folder.len() > 1 && target.is_dir(folder)
}

pub(crate) fn run(name: &str, mut args: JsonMap, target: &Target) -> Result {
    let Some(mut program) = target.internal::<Program>(KEY)? else { bail!("The module was not sent.") };
    let discovered = discover(name, &program.pythons, target)?;
    program.interpreter.splice(..0, discovered.clone());
    let mut body = match &program.body {
        Some(text) => BASE64_STANDARD.decode(text).context("The request is malformed")?.into(),
        None => attached_body(target)?,
    };
    // Modules that edit a file name it in one of these. For others, such as a web API's, it is no file's path.
    let named = ["path", "dest"].iter().find_map(|name| args.get(*name)?.as_str());
    if let Some(path) =
        named.filter(|path| target.is_file(path) || (!target.exists(path) && has_own_folder(path, target)))
    {
        target.lock_for_editing(path)?;
    }
    args.insert("_ansible_tmpdir".into(), format!("{}/", target.scratch()?).into());
    let store = |name: &str, mode, bytes: &[u8]| {
        target.scratch_file(name, mode, |file| file.write_all(bytes).context("Could not store the module"))
    };
    let (argument, input) = match program.convention {
        Convention::JsonFile => (Some(store("args", 0o600, json::dumps(&args.into()).as_bytes())?), None),
        Convention::PairsFile => (Some(store("args", 0o600, pairs(&args)?.as_bytes())?), None),
        Convention::Inline => {
            body = String::from_utf8_lossy(&body).replace(INLINE_MARK, &json::dumps(&args.into())).as_bytes().into();
            (None, None)
        }
        Convention::Python(entry) => (Some(entry), Some(Json::from(fields! { ANSIBLE_MODULE_ARGS: args }).to_string())),
    };
    let path = store(&format!("module_{name}"), 0o700, &body)?;
    let command = Command::new(&program.interpreter).args([path]).args(argument).stdin(input.unwrap_or_default());
    let mut result = match (target.query(&command), program.interpreter.first()) {
        (Err(_), Some(interpreter)) if !target.exists(interpreter) && target.find_program(interpreter).is_none() => {
            return Err(failure!("The module interpreter '{interpreter}' was not found.")
                .with(fields! { rc: 127, module_stdout: "", module_stderr: "" })
                .hint(format!("Install it on the host, or name another in {}.", program.variable)));
        }
        (Ok(output), None) if output.stdout.is_empty() && is_for_another_machine(&body, target) => {
            return Err(failure!("The module {name} is a binary for another kind of processor than this host's.")
                .hint("Build it for the architecture in the host's facts."));
        }
        (output, _) => answer::read(&output?),
    };
    if let Some(python) = discovered {
        result.insert(DISCOVERED_KEY.into(), python.into());
    }
    Ok(result)
}

fn is_for_another_machine(binary: &[u8], target: &Target) -> bool {
    let machine =
        |binary: &[u8]| binary.starts_with(b"\x7fELF").then(|| binary.get(18..20).map(<[u8]>::to_vec)).flatten();
    let shell = target.try_read("/bin/sh").unwrap_or_default();
    machine(binary).zip(machine(&shell)).is_some_and(|(module, shell)| module != shell)
}

fn discover(name: &str, pythons: &[String], target: &Target) -> Result<Option<String>> {
    match pythons.iter().find_map(|python| target.find_program(python)) {
        None if !pythons.is_empty() => {
            Err(failure!("The module {name} is written in Python, and this host has no Python.")
                .with(fields! { rc: 127 })
                .hint("Install python3 there, which `package` can do, or name one in ansible_python_interpreter."))
        }
        found => Ok(found),
    }
}

/// Modules read this file with the shell's `.`, so a name must not be able to be anything else.
fn pairs(args: &JsonMap) -> Result<String> {
    let pair = |(name, value): (&String, &Json)| {
        if name.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter)) {
            return Err(failure!("'{name}' cannot be the name of a key=value argument.").parameter(name));
        }
        Ok(format!("{name}={} ", shlex::quote(&json::to_str(value))))
    };
    args.iter().map(pair).collect()
}
