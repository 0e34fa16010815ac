//! Runs a module that is a program of its own, by Ansible's calling conventions.

mod answer;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protocol::{Convention, EffectLog, INLINE_MARK, ModuleRequest, Program, Response, passwords};
use pycompat::{json, shlex};

use crate::kept::Kept;
use crate::prelude::*;
use crate::{Peer, System};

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

/// Nothing is known of what such a program does, in check mode too, so its run always counts as an effect.
pub fn execute(request: &ModuleRequest, program: &Program, system: &dyn System, peer: &dyn Peer) -> Response {
    let response = Target::new(request, system, peer).and_then(|target| run(request, program.clone(), &target));
    let mut response = response.unwrap_or_else(|failure| failure.into_result().into());
    // Nothing tells which of its other fields are data.
    let has_failed = response.result.get("failed") == Some(&Json::Bool(true));
    let none = JsonMap::new();
    passwords::mask_result(&mut response.result, if has_failed { &request.args } else { &none });
    response.effects = EffectLog::unknown(&format!("ran the module {}", request.module));
    response
}

fn run(request: &ModuleRequest, mut program: Program, target: &Target) -> Result<Response> {
    let (name, mut args) = (&request.module, request.args.clone());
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
    let response = match (target.query(&command), program.interpreter.first()) {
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
    Ok(Response { discovered_python: discovered, ..response })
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
