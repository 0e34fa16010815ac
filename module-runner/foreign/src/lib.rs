//! Runs a module that is a program of its own: a script, a binary, or one in Python that is written for `AnsibleModule`.
//!
//! First an interpreter is chosen (`interpreter.rs`): the one that the user has named, a Python that the host has, or one
//! that the controller lends (`lent`). A Python module then runs in a fork of an interpreter that is kept warm (`warm`),
//! or where that is not possible in a process of its own. Anything else is stored as a file and started (`script.rs`).

mod answer;
pub mod bytecode;
mod files;
mod interpreter;
mod launcher;
mod lent;
mod script;
mod stamps;
mod warm;

use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use files::Files;
pub use interpreter::Choice;
use interpreter::Interpreter;
pub use lent::share_loan;
use protocol::{ActionData, Convention, EffectLog, LentPython, Loan, ModuleRequest, Program, Response, passwords};
use sdk::prelude::*;
use sdk::system::{Exit, Native, janitor};
use sdk::target::os_path;
use sdk::undo::{Recorder, StepRecorder};
use sdk::{Peer, System};
use serde::{Deserialize, Serialize};
pub use warm::end_idle_interpreters;

/// Nothing is known of what such a program does, in check mode too, so its run always counts as an effect.
///
/// `spares_logins` goes by the module's own word, which the caller has to check.
pub fn execute(request: &ModuleRequest, program: &Program, system: &dyn System, peer: &dyn Peer) -> Response {
    let attempt = || {
        let (target, files) = (Target::new(request, system, peer)?, Files::attached(request, program, peer));
        Ok(match interpreter::choose(request, program, &files, &target, peer)? {
            Choice::Made(interpreter) => run(request, program, &interpreter, &files, &target, peer, answer::read),
            Choice::WantsPython(response) => *response,
        })
    };
    attempt().unwrap_or_else(|failure: Failure| failure.into_result().into())
}

/// Ends the warm interpreters, and lets go of a lent Python. Call it before the runner exits.
pub fn end_all() {
    warm::end_all();
    lent::release_all();
}

fn run(
    request: &ModuleRequest,
    program: &Program,
    interpreter: &Interpreter,
    files: &Files,
    target: &Target,
    peer: &dyn Peer,
    read: fn(Exit) -> Response,
) -> Response {
    // Without this, a task that finds the folder too full could remove it meanwhile.
    let _held = interpreter.lent_folder.as_deref().map(|folder| janitor::hold(&os_path(folder)));
    if program.convention == Convention::Native {
        let starter = interpreter.lent_folder.as_ref().map(|folder| join(folder, LentPython::STARTER));
        let action_data = starter.map(ActionData::LentPython).unwrap_or_default();
        let request = ModuleRequest { action_data, attachments: Vec::new(), ..request.clone() };
        return Response { discovered_python: interpreter.discovered.clone(), ..sdk::execute(&request, &Native, peer) };
    }
    let recorder = request.recording.as_ref().map(|recording| Recorder::new(&Native, recording, false));
    let begun = match recorder.as_ref().map(|recorder| recorder.begin(None)).transpose() {
        Ok(begun) => begun,
        Err(error) => return Failure::new(error.to_string()).into_result().into(),
    };
    let mut response = match start_and_wait(request, program, interpreter, files, target, peer) {
        Ok(exit) => Response { discovered_python: interpreter.discovered.clone(), ..read(exit) },
        Err(failure) => interpreter.explain(failure, program, target).into_result().into(),
    };
    let says = |flag| response.result.get(flag).is_some_and(|value| *value != Json::Bool(false));
    let (has_failed, has_changed) = (says("failed"), says("changed") && !request.check);
    if let Some((recorder, begun)) = recorder.zip(begun) {
        _ = recorder.end(begun, !has_changed && !has_failed);
    }
    response.spares_logins = interpreter.warm.is_some() && !has_changed && !has_failed;
    if let (Some(_), Loan::Offered(offer)) = (&interpreter.lent_folder, &program.loan) {
        lent::advise_on_library(&mut response.result, offer);
    }
    // Nothing tells which of its other fields are data.
    let none = JsonMap::new();
    passwords::mask_result(&mut response.result, if has_failed { &request.args } else { &none });
    response.effects = EffectLog::unknown(&format!("ran the module {}", request.module));
    response
}

fn start_and_wait(
    request: &ModuleRequest,
    program: &Program,
    interpreter: &Interpreter,
    files: &Files,
    target: &Target,
    peer: &dyn Peer,
) -> Result<Exit> {
    let mut args = request.args.clone();
    // Modules that edit a file name it in one of these. For others, such as a web API's, it is no file's path.
    let named = ["path", "dest"].iter().find_map(|name| args.get(*name)?.as_str());
    if let Some(path) =
        named.filter(|path| target.is_file(path) || (!target.exists(path) && has_own_folder(path, target)))
    {
        target.lock_for_editing(path)?;
    }
    let scratch = target.scratch()?;
    args.insert("_ansible_tmpdir".into(), format!("{scratch}/").into());
    let Convention::Python(module) = &program.convention else {
        let body = &files.bodies(0..1)?[0];
        return script::run(&request.module, body, &program.convention, &interpreter.words, args, target);
    };
    let task = launcher::task_message(args, scratch, target);
    if let Some(server) = &interpreter.warm
        && let Some(exit) = server.run(&task, peer)?
    {
        return Ok(exit);
    }
    launcher::run_once(&interpreter.words, module, files, &task, target)
}

fn has_own_folder(path: &str, target: &Target) -> bool {
    let folder = dirname(path);
    folder.len() > 1 && target.is_dir(folder)
}

/// All that a module needs to run as a background job, when the controller can no longer be asked.
#[derive(Serialize, Deserialize)]
pub struct Detached {
    program: Program,
    interpreter: Vec<String>,
    lent_folder: Option<String>,
    /// In base64.
    files: Vec<String>,
}

impl Detached {
    pub fn prepare(request: &ModuleRequest, program: &Program, peer: &dyn Peer) -> Result<Choice<Self>> {
        let (target, files) = (Target::new(request, &Native, peer)?, Files::attached(request, program, peer));
        let interpreter = match interpreter::choose(request, program, &files, &target, peer)? {
            Choice::Made(interpreter) => interpreter,
            Choice::WantsPython(response) => return Ok(Choice::WantsPython(response)),
        };
        let files = files.bodies(0..program.files)?.iter().map(|body| BASE64_STANDARD.encode(body)).collect();
        let Interpreter { words, lent_folder, .. } = interpreter;
        Ok(Choice::Made(Self { program: program.clone(), interpreter: words, lent_folder, files }))
    }

    /// That of the lent Python, which has to stay until the job has ended.
    pub fn needed_folder(&self) -> Option<PathBuf> {
        self.lent_folder.as_deref().map(os_path)
    }

    pub fn execute(&self, request: &ModuleRequest, peer: &dyn Peer) -> JsonMap {
        let bodies = self.files.iter().map(|text| Arc::from(BASE64_STANDARD.decode(text).unwrap_or_default()));
        let files = Files::at_hand(request, bodies.collect(), peer);
        let (words, lent_folder) = (self.interpreter.clone(), self.lent_folder.clone());
        let interpreter = Interpreter { words, lent_folder, ..Interpreter::default() };
        match Target::new(request, &Native, peer) {
            Ok(target) => run(request, &self.program, &interpreter, &files, &target, peer, answer::read_of_job).result,
            Err(failure) => failure.into_result(),
        }
    }
}
