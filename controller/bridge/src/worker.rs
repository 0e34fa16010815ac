//! One forked Python process, which runs one request at a time. `message.rs` has the conversation.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base::diagnostic::{self, Diagnostic, DiagnosticKind, Result, deprecate, secrets, warn};
use base::value::Value;
use jinja::RenderContext;
use parking_lot::ReentrantMutex;
use protocol::Json;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::derived_secrets::{DerivedSecrets, Following};
use super::failure::{Blame, PythonError};
use super::lazy::{self, Offers};
use super::message::{FromWorker, Question, Request, ToServer, ToWorker};
use super::questions::Answerer;
use super::server::Server;
use super::surroundings::Surroundings;
use super::values::{self, Wire};

/// How often a wait looks at the clock, the interrupt and the process.
const TICK: Duration = Duration::from_millis(50);
/// Of what a plugin prints in one request, so much is shown.
const MOST_OUTPUT: u64 = 1 << 20;

/// On whose behalf a request is made.
#[derive(Clone, Copy, Default)]
pub struct Caller<'a> {
    /// The plugin's file, which is blamed if no line is known.
    pub plugin: Option<&'a Path>,
    /// Without it, the plugin's questions about variables are refused.
    pub context: Option<&'a dyn RenderContext>,
    /// When the worker is killed.
    pub deadline: Option<Instant>,
    /// Kills the worker once it is raised.
    pub interrupt: Option<&'a AtomicBool>,
    /// Under `no_log`: nothing that the plugin prints or warns of is shown.
    pub is_quiet: bool,
    pub following: Following,
}

/// Inode, size and the time of the last change.
type FileVersion = Option<(u64, u64, i64, i64)>;

fn version_of(file: &Path) -> FileVersion {
    file.metadata().ok().map(|found| (found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}

/// Dropping it closes its channel, and the process then ends.
pub struct Worker {
    surroundings: Arc<Surroundings>,
    /// A plugin may read a variable that calls another plugin, on the same thread.
    conversation: ReentrantMutex<Conversation>,
    /// Its standard output and error, unless it has errand's.
    log: Option<File>,
    last_trace: File,
}

struct Conversation {
    channel: RefCell<BufReader<UnixStream>>,
    /// Known once it has said that it runs.
    process: Cell<Option<Pid>>,
    /// That of the `Places` that it knows.
    revision: Cell<usize>,
    offers: RefCell<Offers>,
    log_shown: Cell<u64>,
    is_clean: Cell<bool>,
    /// The plugins' files that it has loaded.
    files: RefCell<Vec<(PathBuf, FileVersion)>>,
    secrets: RefCell<DerivedSecrets>,
    /// Why it takes no more requests.
    end: RefCell<Option<Diagnostic>>,
}

impl Worker {
    /// It does not wait for the fork.
    pub(super) fn fork(server: &mut Server, surroundings: &Arc<Surroundings>, relays_output: bool) -> Result<Self> {
        let ((channel, far_end), last_trace) = (UnixStream::pair()?, tempfile::tempfile()?);
        channel.set_read_timeout(Some(TICK))?;
        let log = relays_output.then(tempfile::tempfile).transpose()?;
        let (stdout, stderr) = (std::io::stdout(), std::io::stderr());
        let [output, errors] = log.as_ref().map_or([stdout.as_fd(), stderr.as_fd()], |log| [log.as_fd(); 2]);
        server.send(&ToServer::Fork { relays_output }, &[far_end.as_fd(), output, errors, last_trace.as_fd()])?;
        let conversation = Conversation {
            channel: BufReader::new(channel).into(),
            process: None.into(),
            revision: server.revision.into(),
            offers: RefCell::default(),
            log_shown: 0.into(),
            is_clean: true.into(),
            files: RefCell::default(),
            secrets: RefCell::default(),
            end: None.into(),
        };
        Ok(Self { surroundings: surroundings.clone(), conversation: conversation.into(), log, last_trace })
    }

    /// Waits until ansible-core is imported and the process runs, so that a time limit need not count that.
    pub fn await_start(&self) -> Result<()> {
        let conversation = self.conversation.lock();
        if conversation.process.get().is_none()
            && let FromWorker::Started { process } = self.receive(Caller::default())?
        {
            conversation.process.set(Pid::from_raw(process));
        }
        Ok(())
    }

    pub fn call<R: Request>(&self, request: &R, caller: Caller) -> Result<R::Reply> {
        self.call_answering(request, caller, &mut |_: IgnoredAny| {
            Err(Diagnostic::new("A plugin cannot ask that here."))
        })
    }

    /// `answer` gets the questions that only this kind of request knows.
    pub fn call_answering<R: Request, Q: DeserializeOwned>(
        &self,
        request: &R,
        caller: Caller,
        answer: &mut dyn FnMut(Q) -> Result<Wire>,
    ) -> Result<R::Reply> {
        let conversation = self.conversation.lock();
        if let Some(end) = &*conversation.end.borrow() {
            return Err(end.clone());
        }
        if conversation.revision.get() != self.surroundings.catalog.revision() {
            let places = self.surroundings.places();
            conversation.revision.set(places.revision);
            self.send::<()>(&ToWorker::Places { places: &places })?;
        }
        self.follow(caller, |secrets| secrets.told(&serde_json::to_value(request).unwrap_or_default(), true));
        self.send(&ToWorker::Request { function: R::FUNCTION, arguments: request })?;
        let reply = self.converse(caller, &mut |question| values::encode(&answer(read(question)?)?.0));
        self.show_log(caller);
        read(reply?)
    }

    /// A template's value for a request to this worker. Its parts are rendered if the plugin reads them.
    pub(super) fn offer(&self, value: &Value) -> Result<Json> {
        let conversation = self.conversation.lock();
        lazy::offer(value, &|container| conversation.offers.borrow_mut().add(container))
    }

    /// An exception that a request's function has caught and described.
    pub fn diagnose(&self, error: PythonError, caller: Caller) -> Diagnostic {
        self.blame(caller).exception(error)
    }

    /// Whether its process has ended, or has been killed.
    pub fn has_ended(&self) -> bool {
        self.conversation.lock().end.borrow().is_some()
    }

    /// Readies it for another task, unless a plugin has changed its process.
    pub(super) fn recycle(&self) -> bool {
        let conversation = self.conversation.lock();
        let is_clean = conversation.is_clean.get() && !self.has_ended();
        if is_clean {
            conversation.offers.borrow_mut().clear();
        }
        is_clean
    }

    /// Readies an unused or recycled worker for a task, unless a plugin that it holds has been rewritten.
    pub(super) fn begin_task(&self) -> bool {
        let conversation = self.conversation.lock();
        conversation.secrets.take();
        conversation.files.borrow().iter().all(|(file, then)| version_of(file) == *then)
    }

    /// For a file that the plugin sends to a host, which may say its content back.
    pub fn examine_file(&self, file: &Path, caller: Caller) {
        self.follow(caller, |secrets| secrets.examine_file(file));
    }

    fn follow(&self, caller: Caller, work: impl FnOnce(&mut DerivedSecrets)) {
        if caller.following != Following::Nothing && secrets::in_use() {
            let conversation = self.conversation.lock();
            let secrets = &mut *conversation.secrets.borrow_mut();
            caller.plugin.inspect(|file| secrets.add_source(file));
            work(secrets);
        }
    }

    fn converse(&self, caller: Caller, answer_own: &mut dyn FnMut(Json) -> Result<Json>) -> Result<Json> {
        let (conversation, mut refusal) = (self.conversation.lock(), None);
        loop {
            let message = self.receive(caller)?;
            self.follow(caller, |secrets| examine(secrets, &message));
            match message {
                FromWorker::Started { process } => conversation.process.set(Pid::from_raw(process)),
                FromWorker::Result { value, is_clean } => {
                    conversation.is_clean.set(is_clean);
                    return Ok(value);
                }
                FromWorker::Error { error, is_clean } => {
                    conversation.is_clean.set(is_clean);
                    // errand's own error has its place and its kind.
                    return Err(refusal.filter(|_| error.is_refusal).unwrap_or_else(|| self.diagnose(error, caller)));
                }
                FromWorker::Holds { files } => {
                    conversation.files.borrow_mut().extend(files.iter().map(|file| (file.clone(), version_of(file))))
                }
                FromWorker::Warning { .. } | FromWorker::Deprecation { .. } | FromWorker::Line { .. }
                    if caller.is_quiet => {}
                FromWorker::Warning { message } => warn(Diagnostic::new(message)),
                FromWorker::Deprecation { message } => deprecate(Diagnostic::new(message)),
                FromWorker::Line { text, is_stderr } => diagnostic::relay(&text, is_stderr),
                FromWorker::Question { question } => {
                    let answer = match Question::deserialize(&question) {
                        Ok(Question::Other) => answer_own(question),
                        Ok(common) => self.answer(common, caller),
                        Err(error) => Err(Diagnostic::new(error.to_string())),
                    };
                    if let Ok(value) = &answer {
                        self.follow(caller, |secrets| secrets.told(value, caller.following == Following::Everything));
                    }
                    self.send::<()>(&match answer {
                        Ok(value) => ToWorker::Answer { value },
                        Err(error) => {
                            let error = refusal.insert(error);
                            let is_undefined = error.kind() == DiagnosticKind::Undefined;
                            ToWorker::Refusal { message: error.to_string(), is_undefined }
                        }
                    })?;
                }
            }
        }
    }

    fn answer(&self, question: Question, caller: Caller) -> Result<Json> {
        let conversation = self.conversation.lock();
        let answerer = Answerer {
            context: caller.context,
            vault: &self.surroundings.vault,
            add_offer: &|container| conversation.offers.borrow_mut().add(container),
            offered: &|number| conversation.offers.borrow().get(number),
        };
        answerer.answer(question)
    }

    /// If the worker has gone, the next wait for it says how.
    fn send<Arguments: Serialize>(&self, message: &ToWorker<Arguments>) -> Result<()> {
        let mut line = serde_json::to_vec(message).map_err(|error| Diagnostic::new(error.to_string()))?;
        line.push(b'\n');
        _ = self.conversation.lock().channel.borrow_mut().get_mut().write_all(&line);
        Ok(())
    }

    fn receive(&self, caller: Caller) -> Result<FromWorker> {
        let (conversation, mut line) = (self.conversation.lock(), Vec::new());
        // A process that the plugin has forked may hold the channel open.
        let is_alive = || conversation.process.get().is_none_or(|process| test_kill_process(process).is_ok());
        loop {
            if let Some(end) = &*conversation.end.borrow() {
                return Err(end.clone());
            }
            if caller.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(self.end("The time limit passed while the plugin was running", caller));
            }
            if caller.interrupt.is_some_and(|it| it.load(Ordering::Relaxed)) || jinja::check_complete().is_err() {
                return Err(self.end("The plugin was stopped", caller));
            }
            let outcome = conversation.channel.borrow_mut().read_until(b'\n', &mut line);
            match outcome {
                Ok(_) if line.ends_with(b"\n") => break,
                Err(error) if error.kind() == ErrorKind::WouldBlock && is_alive() => {}
                _ => return Err(self.end("The plugin's Python process ended", caller)),
            }
        }
        serde_json::from_slice(&line)
            .map_err(|error| self.end(&format!("The plugin's answer could not be read ({error})"), caller))
    }

    /// Kills the worker and the programs that it has started, and says where it was.
    fn end(&self, what: &str, caller: Caller) -> Diagnostic {
        let conversation = self.conversation.lock();
        let trace = || String::from_utf8_lossy(&read_from(&self.last_trace, 0)).into_owned();
        if let Some(process) = conversation.process.get() {
            // It answers this signal by writing its stack, and then dies of it.
            let deadline = Instant::now() + Duration::from_millis(500);
            if kill_process(process, Signal::USR1).is_ok() {
                while Instant::now() < deadline && test_kill_process(process).is_ok() {
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
            _ = kill_process_group(process, Signal::KILL);
        }
        _ = conversation.channel.borrow().get_ref().shutdown(std::net::Shutdown::Both);
        conversation.end.borrow_mut().insert(self.blame(caller).sudden_end(what, &trace())).clone()
    }

    fn blame<'a>(&'a self, caller: Caller<'a>) -> Blame<'a> {
        let installation = self.surroundings.catalog.installation();
        Blame { import_path: installation.map_or(&[], |found| &found.import_path), plugin: caller.plugin }
    }

    /// What a plugin prints goes to standard error, where it cannot be taken for the report.
    fn show_log(&self, caller: Caller) {
        let (Some(log), conversation) = (&self.log, self.conversation.lock()) else { return };
        let length = log.metadata().map_or(0, |metadata| metadata.len());
        let shown = conversation.log_shown.replace(length);
        if length > shown && !caller.is_quiet {
            let text = String::from_utf8_lossy(&read_from(log, shown)).into_owned();
            self.follow(caller, |secrets| secrets.examine_text(&text));
            diagnostic::relay(text.trim_end_matches('\n'), true);
        }
    }
}

/// Looks through whatever may be shown, or may come back from a host.
fn examine(secrets: &DerivedSecrets, message: &FromWorker) {
    /// These only name something, or hold what is secret already.
    const HARMLESS: [&str; 6] = ["part", "stored", "variable", "has_variable", "decrypt", "secret"];
    match message {
        FromWorker::Result { value, .. } => secrets.examine(value),
        FromWorker::Error { error, .. } => secrets.examine_text(&error.message),
        FromWorker::Warning { message: text }
        | FromWorker::Deprecation { message: text }
        | FromWorker::Line { text, .. } => secrets.examine_text(text),
        FromWorker::Question { question } if !HARMLESS.iter().any(|about| question["about"] == *about) => {
            let fields = question.as_object().into_iter().flatten();
            fields.filter(|(name, _)| *name != "about").for_each(|(_, field)| secrets.examine(field));
        }
        _ => {}
    }
}

/// The worker shares the file's position, so this leaves that alone.
fn read_from(file: &File, start: u64) -> Vec<u8> {
    let length = file.metadata().map_or(0, |metadata| metadata.len()).saturating_sub(start).min(MOST_OUTPUT);
    let mut content = vec![0; length as usize];
    _ = file.read_exact_at(&mut content, start);
    content
}

fn read<T: DeserializeOwned>(json: Json) -> Result<T> {
    serde_json::from_value(json).map_err(|error| Diagnostic::new(error.to_string()))
}
