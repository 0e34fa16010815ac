//! Chooses what a module runs under. The choice is made again for each task, so a Python that a play installs is used at once.

use std::sync::Arc;

use protocol::{Convention, Loan, ModuleRequest, Program, Response};
use sdk::Peer;
use sdk::prelude::*;

use super::files::Files;
use super::lent;
use super::warm::{self, Server, Warmth};

#[derive(Default)]
pub struct Interpreter {
    /// The words before the module's path. A binary has none.
    pub words: Vec<String>,
    /// Set if it is the host's Python, and was looked for.
    pub discovered: Option<String>,
    pub lent_folder: Option<String>,
    /// It has loaded the module.
    pub warm: Option<Arc<Server>>,
}

pub enum Choice<T> {
    Made(T),
    /// The answer that asks the controller for one.
    WantsPython(Box<Response>),
}

pub fn choose(
    request: &ModuleRequest,
    program: &Program,
    files: &Files,
    target: &Target,
    peer: &dyn Peer,
) -> Result<Choice<Interpreter>> {
    let warm_up = |words: &[String], is_lent| match &program.convention {
        Convention::Python(module) if target.is_native() && (is_lent || warm::is_plain_python(words, target)) => {
            warm::server_for(words, module, files, target, peer)
        }
        _ => Ok(Warmth::Cold),
    };
    let with_options = |start: &[String]| [start, &program.interpreter].concat();
    if program.pythons.is_empty() && program.loan == Loan::None {
        let warm = warm_up(&program.interpreter, false)?.into_server();
        return Ok(Choice::Made(Interpreter { words: program.interpreter.clone(), warm, ..Interpreter::default() }));
    }
    let mut unfit = None;
    for python in program.pythons.iter().filter_map(|python| target.find_program(python)) {
        let words = with_options(std::slice::from_ref(&python));
        let warmth = warm_up(&words, false)?;
        let interpreter = Interpreter { words, discovered: Some(python), ..Interpreter::default() };
        match warmth {
            Warmth::Unfit => _ = unfit.get_or_insert(interpreter),
            warmth => return Ok(Choice::Made(Interpreter { warm: warmth.into_server(), ..interpreter })),
        }
    }
    let lack = || {
        failure!("The module {} is written in Python, and this host has no Python.", request.module)
            .with(fields! { rc: 127 })
    };
    match &program.loan {
        Loan::Offered(offer) if target.is_native() => {
            let unpacked = lent::provide(offer, request, program.files, target, peer)?;
            // PYTHONHOME is meant for another Python, and would keep this one from finding its library.
            let ignores_variables = target.env("PYTHONHOME").map(|_| "-E".to_owned());
            let words = with_options(&Vec::from_iter(unpacked.command.iter().cloned().chain(ignores_variables)));
            let warm = warm_up(&words, true)?.into_server();
            Ok(Choice::Made(Interpreter { words, discovered: None, lent_folder: Some(unpacked.folder), warm }))
        }
        Loan::OnRequest if target.is_native() => {
            let wants_python = Some(std::env::consts::ARCH.into());
            Ok(Choice::WantsPython(Response { wants_python, ..lack().into_result().into() }.into()))
        }
        // One that does not fit says why when it is run.
        loan => unfit.map(Choice::Made).ok_or_else(|| {
            let install = "Install python3 there, which `package` can do, or name one in ansible_python_interpreter.";
            match loan {
                Loan::None => lack().hint(install),
                _ => lack().hint(format!("errand can lend none to a host that is driven through its shell. {install}")),
            }
        }),
    }
}

impl Interpreter {
    /// Puts a failure to start the module down to a missing interpreter, if it is missing.
    pub fn explain(&self, failure: Failure, program: &Program, target: &Target) -> Failure {
        match self.words.first() {
            Some(first) if !target.exists(first) && target.find_program(first).is_none() => {
                failure!("The module interpreter '{first}' was not found.")
                    .with(fields! { rc: 127, module_stdout: "", module_stderr: "" })
                    .hint(format!("Install it on the host, or name another in {}.", program.variable))
            }
            _ => failure,
        }
    }
}
