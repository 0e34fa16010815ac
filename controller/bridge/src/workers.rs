//! The pool of workers.
//!
//! Ansible runs each task in a fork of its own, and plugins rely on that. So a worker stays with its task, and ends
//! with it, unless it is known to be unchanged (`state.py` tells which). A task runs on one thread, which is how the pool
//! knows it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use base::collections::Catalog;
use base::config::Config;
use base::config::settings::base::DEFAULT_FORKS;
use base::diagnostic::{self, Diagnostic, Result};
use base::value::Map;
use base::vault::Vault;
use parking_lot::{Condvar, Mutex};
use protocol::Json;
use serde::Deserialize;

use super::message::{Request, ServerSettings, ToServer};
use super::server::Server;
use super::surroundings::Surroundings;
use super::worker::{Caller, Worker};
use super::{embedded, values};

pub struct Workers {
    surroundings: Arc<Surroundings>,
    lack_of_core: OnceLock<Option<Diagnostic>>,
    command_line: Mutex<Map>,
    config_text: Option<Arc<str>>,
    /// Lets a run without Python pass the locks by.
    is_in_use: AtomicBool,
    /// How many templates may be in a plugin at once.
    limit: usize,
    /// An error is kept only if the time ran out.
    replies: Mutex<HashMap<String, Result<Json>>>,
    has_room: Condvar,
    // Workers are dropped before their server, which waits for them.
    pool: Mutex<Pool>,
    forking: Mutex<Forking>,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Arc<Worker>>,
    tasks: HashMap<ThreadId, TaskState>,
    templates_served: usize,
}

#[derive(Default)]
struct TaskState {
    worker: Option<Arc<Worker>>,
    /// How many of its requests are open, one inside the other.
    depth: usize,
    time_limit: Option<Duration>,
    /// Set once a plugin has used up that time.
    overdue: Option<Diagnostic>,
}

#[derive(Default)]
struct Forking {
    /// Forked ahead of need, so that a task does not wait for that.
    spare: Option<Worker>,
    server: Option<Server>,
    preloaded: HashSet<String>,
}

/// A request whose reply is left as JSON.
#[derive(serde::Serialize)]
struct Unread<'a, R>(&'a R);

impl<R: Request> Request for Unread<'_, R> {
    const FUNCTION: &'static str = R::FUNCTION;
    type Reply = Json;
}

/// What a task wants a worker for.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// A filter, test or lookup.
    Template,
    /// The task itself. It holds one of the `forks`, so it does not count against the pool's limit.
    Task,
}

fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

fn key_of<R: Request>(request: &R) -> String {
    format!("{} {}", R::FUNCTION, serde_json::to_string(request).unwrap_or_default())
}

impl Workers {
    pub fn new(catalog: Arc<Catalog>, config: &Config, vault: Vault) -> Arc<Self> {
        _ = values::VAULT.set(vault.clone());
        Arc::new(Self {
            surroundings: Surroundings::new(catalog, vault),
            lack_of_core: OnceLock::new(),
            command_line: Mutex::default(),
            config_text: config.file_text().cloned(),
            is_in_use: AtomicBool::new(false),
            limit: config.integer(&DEFAULT_FORKS).and_then(|forks| forks.try_into().ok()).unwrap_or(1).max(1),
            replies: Mutex::default(),
            has_room: Condvar::new(),
            pool: Mutex::default(),
            forking: Mutex::default(),
        })
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.surroundings.catalog
    }

    fn lack_of_core(&self) -> Option<&Diagnostic> {
        self.lack_of_core.get_or_init(|| self.surroundings.lack_of_core()).as_ref()
    }

    /// Fails unless a supported ansible-core is installed. `what` begins the message: "The vars plugin 'x'".
    pub fn require_core(&self, what: &str) -> Result<()> {
        let Some(lack) = self.lack_of_core() else { return Ok(()) };
        Err(lack.advice().into_iter().fold(Diagnostic::new(format!("{what} {lack}")), Diagnostic::hint))
    }

    /// Whether a plugin has failed because it has only the stand-in.
    pub(super) fn is_for_lack_of_core(&self, error: &Diagnostic) -> bool {
        let advice = self.lack_of_core().and_then(Diagnostic::advice);
        advice.zip(error.advice()).is_some_and(|(advice, given)| given.contains(advice))
    }

    /// What plugins find in `ansible.context.CLIARGS`. It counts only before the first worker.
    pub fn set_command_line(&self, arguments: Map) {
        *self.command_line.lock() = arguments;
    }

    /// Begins to import ansible-core in the background. A failure is reported when a worker is needed.
    pub fn start_early(&self) {
        _ = self.server(&mut self.forking.lock());
    }

    /// A worker for the caller alone. What it prints is shown, masked, on standard error.
    pub fn fork(&self) -> Result<Worker> {
        let mut forking = self.forking.lock();
        let spare = forking.spare.take();
        let worker = spare.map_or_else(|| self.fork_from(&mut forking, true), Ok)?;
        forking.spare = self.fork_from(&mut forking, true).ok();
        Ok(worker)
    }

    fn fork_from(&self, forking: &mut Forking, relays_output: bool) -> Result<Worker> {
        let server = self.server(forking)?;
        match Worker::fork(server, &self.surroundings, relays_output) {
            Err(_) if server.was_stopped() => Worker::fork(self.server(forking)?, &self.surroundings, relays_output),
            other => other,
        }
    }

    /// `worker` once it runs, or else another: a server that is killed takes the forks that it has yet to make with it.
    fn started(&self, worker: Arc<Worker>) -> Result<Arc<Worker>> {
        if worker.await_start().is_ok() {
            return Ok(worker);
        }
        jinja::check_complete()?;
        let worker = self.fork_from(&mut self.forking.lock(), true)?;
        worker.await_start().map(|()| worker.into())
    }

    /// A worker for the caller alone, which prints to errand's own standard output and error.
    pub fn fork_with_own_output(&self) -> Result<Worker> {
        self.fork_from(&mut self.forking.lock(), false)
    }

    /// For a request whose reply never changes. It is made in a worker of its own, and again only if it has failed.
    pub fn call_once<R: Request>(&self, request: &R, caller: Caller, time_limit: Option<Duration>) -> Result<R::Reply> {
        let (key, mut replies) = (key_of(request), self.replies.lock());
        if !matches!(replies.get(&key), Some(Ok(_))) {
            replies.remove(&key);
            let worker = self.started(self.fork()?.into())?;
            let deadline = time_limit.map(|limit| Instant::now() + limit);
            let reply = worker.call(&Unread(request), Caller { deadline, ..caller });
            replies.insert(key.clone(), if has_passed(deadline) { reply } else { Ok(reply?) });
        }
        let reply = replies[&key].as_ref().map_err(Clone::clone)?;
        R::Reply::deserialize(reply).map_err(|error| Diagnostic::new(error.to_string()))
    }

    /// Its error, if the last [`Self::call_once`] of this request ran out of time.
    pub fn overdue_reply<R: Request>(&self, request: &R) -> Option<Diagnostic> {
        self.replies.lock().get(&key_of(request))?.as_ref().err().cloned()
    }

    /// Has the server make a request that only imports, once. Call it after a worker has survived the same imports.
    pub fn preload<R: Request>(&self, request: &R) {
        let (Ok(arguments), mut forking) = (serde_json::to_value(request), self.forking.lock()) else { return };
        if forking.preloaded.insert(format!("{} {arguments}", R::FUNCTION))
            && let Ok(server) = self.server(&mut forking)
        {
            _ = server.send(&ToServer::Preload { function: R::FUNCTION, arguments: &arguments }, &[]);
            forking.spare = None;
        }
    }

    /// The running server, which knows where plugins are by now.
    fn server<'a>(&self, forking: &'a mut Forking) -> Result<&'a mut Server> {
        if let Some(mut server) = forking.server.take_if(|server| !server.is_running()) {
            *forking = Forking::default();
            if !server.was_stopped() {
                return Err(server.ended());
            }
        }
        let places = self.surroundings.places();
        let server = match &mut forking.server {
            Some(server) => server,
            none => none.insert(self.start_server()?),
        };
        if server.revision < places.revision {
            server.send(&ToServer::Places { places: &places }, &[])?;
            server.revision = places.revision;
        }
        Ok(server)
    }

    fn start_server(&self) -> Result<Server> {
        let installation = self.catalog().installation().ok_or_else(|| {
            Diagnostic::new("This plugin is written in Python, and the controller has none.")
                .hint("Install python3, or name one in ERRAND_ANSIBLE_CORE_PYTHON.")
        })?;
        let lack = self.lack_of_core();
        let files = embedded::WORKER.iter().chain(if lack.is_some() { embedded::STAND_IN } else { &[] });
        let settings = ServerSettings {
            files: files.map(|(name, text)| ((*name).into(), (*text).into())).collect(),
            lack_of_core: lack.map(|lack| format!("The plugin {lack} {}", lack.advice().unwrap_or_default())),
            places: &self.surroundings.places(),
            verbosity: diagnostic::verbosity(),
            command_line: base::value::Value::from(self.command_line.lock().clone()).to_json()?,
            config_text: self.config_text.as_deref(),
        };
        Server::start(&installation.python, &settings)
    }

    /// Lends `request` the worker of this thread's task, and the time at which a template's plugin has to be done.
    pub fn for_task<T>(&self, work: Work, request: impl FnOnce(&Worker, Option<Instant>) -> Result<T>) -> Result<T> {
        self.is_in_use.store(true, Ordering::Relaxed);
        let (thread, mut pool) = (std::thread::current().id(), self.pool.lock());
        let task = pool.tasks.entry(thread).or_default();
        let (own, time_limit) = (task.worker.take(), task.time_limit);
        let counts = task.depth == 0 && work != Work::Task;
        task.depth += 1;
        if counts {
            self.has_room.wait_while(&mut pool, |pool| pool.templates_served >= self.limit);
            pool.templates_served += 1;
        }
        let at_hand = own.or_else(|| std::iter::from_fn(|| pool.idle.pop()).find(|worker| worker.begin_task()));
        drop(pool);

        let worker = at_hand.map_or_else(|| self.started(self.fork()?.into()).inspect(|it| _ = it.begin_task()), Ok);
        self.pool.lock().tasks.entry(thread).or_default().worker = worker.clone().ok();
        let deadline = time_limit.map(|limit| Instant::now() + limit);
        let outcome = worker.and_then(|worker| request(&worker, deadline));

        let pool = &mut *self.pool.lock();
        let task = pool.tasks.entry(thread).or_default();
        task.depth -= 1;
        if has_passed(deadline) {
            task.overdue = outcome.as_ref().err().cloned();
        }
        if task.depth == 0 {
            task.worker.take_if(|worker| worker.has_ended());
            pool.idle.extend(task.worker.take_if(|worker| worker.recycle()));
        }
        if counts {
            pool.templates_served -= 1;
            self.has_room.notify_one();
        }
        outcome
    }

    /// Limits each call that the templates of this thread's task make from now on.
    pub fn limit_task(&self, time_limit: Duration) {
        self.is_in_use.store(true, Ordering::Relaxed);
        let mut pool = self.pool.lock();
        let task = pool.tasks.entry(std::thread::current().id()).or_default();
        (task.time_limit, task.overdue) = (Some(time_limit), None);
    }

    /// The error of a call that has used up the time of this thread's task.
    pub(super) fn overdue(&self) -> Option<Diagnostic> {
        self.pool.lock().tasks.get(&std::thread::current().id())?.overdue.clone()
    }

    /// Ends the worker that this thread has used, if it has one.
    pub fn end_task(&self) {
        if self.is_in_use.load(Ordering::Relaxed) {
            let task = self.pool.lock().tasks.remove(&std::thread::current().id());
            drop(task);
        }
    }
}
