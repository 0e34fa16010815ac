//! The Python process that runs plugins, one request at a time. `message.rs` has the conversation.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use base::collections::Catalog;
use base::diagnostic::{self, Context, Diagnostic, Result, deprecate, warn};
use base::open_files;
use base::value::{Map, Value};
use base::yaml;
use jinja::RenderContext;
use protocol::JsonMap;
use serde::Serialize;

use super::embedded;
use super::message::{FromWorker, Question, ToWorker, WorkerSetup};
use super::values::WireValue;

/// The worker's command line. It takes the working folder off the import path, and reads its program from the first
/// line of input.
const START: &str = "import sys; sys.path[:] = filter(None, sys.path); import json; \
    setup = json.loads(sys.stdin.buffer.readline()); exec(setup['files']['errand_start.py'], {'setup': setup})";

/// ansible-core makes a temporary folder when it is imported, and removes it at exit.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);

pub struct Worker {
    process: Child,
    /// Closing it ends the process.
    input: RefCell<Option<ChildStdin>>,
    output: RefCell<BufReader<ChildStdout>>,
}

impl Worker {
    pub fn start(catalog: &Catalog) -> Result<Self> {
        let installation = catalog.installation().ok_or_else(|| {
            Diagnostic::new("This plugin is written in Python, and the controller has none.")
                .hint("Install python3, or name one in ERRAND_ANSIBLE_CORE_PYTHON.")
        })?;
        let mut command = open_files::command(&installation.python);
        // In a group of its own, Ctrl-C reaches errand alone, which then closes its input.
        command.args(["-B", "-c", START]).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut process = command.spawn().context(|| format!("Could not start {}", installation.python.display()))?;
        let (Some(input), Some(output)) = (process.stdin.take(), process.stdout.take()) else { return Err(ended()) };
        let worker = Self { process, input: Some(input).into(), output: BufReader::new(output).into() };
        let stand_in = if installation.core.is_some() { &[] } else { embedded::STAND_IN };
        let files: JsonMap =
            embedded::WORKER.iter().chain(stand_in).map(|(name, text)| ((*name).into(), (*text).into())).collect();
        let (has_core, collection_roots) = (installation.core.is_some(), &catalog.collection_roots());
        worker.send(&WorkerSetup { files, has_core, collection_roots, verbosity: diagnostic::verbosity() })?;
        // It reads the first line through a buffer that it then drops, so nothing may follow until it is ready.
        worker.receive()?;
        Ok(worker)
    }

    fn send(&self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message).map_err(std::io::Error::from)?;
        line.push(b'\n');
        self.input.borrow_mut().as_mut().ok_or_else(ended)?.write_all(&line).map_err(|_| ended())
    }

    fn receive(&self) -> Result<FromWorker> {
        let mut line = String::new();
        self.output.borrow_mut().read_line(&mut line).map_err(|_| ended())?;
        serde_json::from_str(&line).map_err(|_| ended())
    }

    /// Without a context, the plugin's questions about variables are refused.
    pub fn request(&self, request: &ToWorker, context: Option<&dyn RenderContext>) -> Result<Value> {
        self.send(request)?;
        let mut refusal = None;
        loop {
            match self.receive()? {
                FromWorker::Result { value } => return value.into_value(),
                // The controller's own error is returned, since it has its place and its kind.
                FromWorker::Refused => return Err(refusal.unwrap_or_else(ended)),
                FromWorker::Undefined { message } => {
                    return Err(Diagnostic::new(message).with_kind(diagnostic::DiagnosticKind::Undefined));
                }
                FromWorker::Error { message, hint: None } => return Err(Diagnostic::new(message)),
                FromWorker::Error { message, hint: Some(hint) } => return Err(Diagnostic::new(message).hint(hint)),
                FromWorker::Warning { message } => warn(Diagnostic::new(message)),
                FromWorker::Deprecation { message } => deprecate(Diagnostic::new(message)),
                FromWorker::Question { question } => {
                    match answer(question, context).and_then(|value| WireValue::of(&value)) {
                        Ok(value) => self.send(&ToWorker::Answer { value })?,
                        Err(error) => {
                            let is_undefined = error.kind() == diagnostic::DiagnosticKind::Undefined;
                            self.send(&ToWorker::Refusal { message: error.to_string(), is_undefined })?;
                            refusal = Some(error);
                        }
                    }
                }
                FromWorker::Ready => return Err(ended()),
            }
        }
    }
}

fn answer(question: Question, context: Option<&dyn RenderContext>) -> Result<Value> {
    let context = || context.ok_or_else(|| Diagnostic::new("A plugin cannot read variables while it is being loaded."));
    let extra =
        |scope: WireValue| -> Result<Map> { Ok(scope.into_value()?.as_map().cloned().unwrap_or_else(Map::new)) };
    match question {
        Question::Variable { name } => Ok(context()?.resolve(&name)?.unwrap_or_default()),
        Question::HasVariable { name } => Ok(context()?.variables().get(&name)?.is_some().into()),
        Question::VariableNames => Ok(context()?.variables().names().into_iter().collect()),
        Question::Template { text, scope } => context()?.render_with(&text.into_value()?, extra(scope)?),
        Question::Expression { text, scope } => match text.into_value()? {
            Value::Str(text) if text.is_trusted() => context()?.expression_with(&text, extra(scope)?),
            _ => Err(Diagnostic::new("Encountered untrusted template or expression.")),
        },
        Question::FindFile { folder, name } => {
            Ok(context()?.search_path().find_file(&folder, &name).ok().as_deref().into())
        }
        Question::ReadFile { path } => {
            let (content, was_encrypted) = context()?.vault().read_file(&path)?;
            if was_encrypted {
                jinja::note_secret();
            }
            Ok(Value::Bytes(content.into()))
        }
        Question::Yaml { text } => yaml::parse_data(&text),
    }
}

fn ended() -> Diagnostic {
    Diagnostic::new("The Python process that runs plugins has ended.").hint("Its last words are above, if it had any.")
}

impl Drop for Worker {
    fn drop(&mut self) {
        *self.input.get_mut() = None;
        let start = Instant::now();
        while start.elapsed() < TIME_TO_CLEAN_UP && matches!(self.process.try_wait(), Ok(None)) {
            std::thread::sleep(Duration::from_millis(2));
        }
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
