//! The Python process that runs plugins. Each message is one line of JSON.
//!
//! While it works on a request it may ask for a variable, which may in turn need another plugin.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use base::collections::{Catalog, Kind};
use base::diagnostic::{self, Context, Diagnostic, Result, deprecate, warn};
use base::open_files;
use base::value::{Map, Text, Value};
use base::yaml;
use jinja::Templar;
use protocol::{Json, JsonMap};
use serde_json::json;

use super::encoding::{decode, encode};
use super::own;

/// The working folder is no place to import from. The first line of input has the program.
const START: &str = "import sys; sys.path[:] = filter(None, sys.path); import json; \
    setup = json.loads(sys.stdin.buffer.readline()); exec(setup['files']['errand_start.py'], {'setup': setup})";

/// ansible-core makes a temporary folder when it is imported, and removes it at exit.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);

pub struct Helper {
    process: Child,
    /// Closing it ends the process.
    input: RefCell<Option<ChildStdin>>,
    output: RefCell<BufReader<ChildStdout>>,
}

impl Helper {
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
        let helper = Self { process, input: Some(input).into(), output: BufReader::new(output).into() };
        let stand_in = if installation.core.is_some() { &[] } else { own::STAND_IN };
        let files: JsonMap =
            own::HELPER.iter().chain(stand_in).map(|(name, text)| ((*name).into(), (*text).into())).collect();
        helper.send(&json!({
            "files": files,
            "has_core": installation.core.is_some(),
            "collection_roots": catalog.collection_roots(),
            "verbosity": diagnostic::verbosity(),
        }))?;
        // It reads the first line through a buffer that it then drops, so nothing may follow until it is ready.
        helper.receive().map(|_| helper)
    }

    fn send(&self, message: &Json) -> Result<()> {
        let mut input = self.input.borrow_mut();
        input.as_mut().ok_or_else(ended)?.write_all(format!("{message}\n").as_bytes()).map_err(|_| ended())
    }

    fn receive(&self) -> Result<JsonMap> {
        let mut line = String::new();
        self.output.borrow_mut().read_line(&mut line).map_err(|_| ended())?;
        serde_json::from_str(&line).map_err(|_| ended())
    }

    pub fn request(&self, mut request: Json, catalog: &Catalog, templar: Option<&Templar>) -> Result<Value> {
        request["module_utils"] = json!(catalog.local_folders(Kind::ModuleUtils));
        self.send(&request)?;
        let mut refusal = None;
        loop {
            let mut message = self.receive()?;
            let text = |name: &str| message.get(name).and_then(Json::as_str).unwrap_or_default().to_owned();
            let (kind, subject, hint) = (text("kind"), text("text"), text("hint"));
            let content = decode(message.remove("value").unwrap_or_default());
            match kind.as_str() {
                "result" => return content,
                // The error that a question met with has its place and its kind.
                "refused" => return Err(refusal.unwrap_or_else(ended)),
                "undefined" => return Err(Diagnostic::new(subject).with_kind(diagnostic::Kind::Undefined)),
                "error" if hint.is_empty() => return Err(Diagnostic::new(subject)),
                "error" => return Err(Diagnostic::new(subject).hint(hint)),
                "warning" => warn(Diagnostic::new(subject)),
                "deprecation" => deprecate(Diagnostic::new(subject)),
                question => {
                    let answered = content.and_then(|content| answer(question, &subject, &content, templar));
                    self.send(&match answered.and_then(|value| encode(&value)) {
                        Ok(value) => json!({"answer": value}),
                        Err(error) => {
                            let is_undefined = error.kind() == diagnostic::Kind::Undefined;
                            json!({"refusal": refusal.insert(error).to_string(), "is_undefined": is_undefined})
                        }
                    })?;
                }
            }
        }
    }
}

fn answer(question: &str, subject: &str, content: &Value, templar: Option<&Templar>) -> Result<Value> {
    let templar = || templar.ok_or_else(|| Diagnostic::new("A plugin cannot read variables while it is being loaded."));
    let with_content = || Ok::<_, Diagnostic>(templar()?.with_vars(content.as_map().cloned().unwrap_or_else(Map::new)));
    match question {
        "variable" => Ok(templar()?.resolve(subject)?.unwrap_or_default()),
        "has_variable" => Ok(templar()?.variables().get(subject)?.is_some().into()),
        "variable_names" => Ok(templar()?.variables().names().into_iter().collect()),
        "template" => with_content()?.render(&Text::authored(subject, None).into()),
        "expression" => with_content()?.expression(&Text::authored(subject, None)),
        "find_file" => Ok(templar()?.find_file(&content.to_string(), subject).ok().as_deref().into()),
        "read_file" => {
            let (content, was_encrypted) = templar()?.environment().vault.read_file(subject.as_ref())?;
            was_encrypted.then(jinja::note_secret);
            Ok(Value::Bytes(content.into()))
        }
        "yaml" => yaml::parse_data(subject),
        _ => Err(ended()),
    }
}

fn ended() -> Diagnostic {
    Diagnostic::new("The Python process that runs plugins has ended.").hint("Its last words are above, if it had any.")
}

impl Drop for Helper {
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
