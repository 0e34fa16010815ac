//! Callback plugins in Python.
//!
//! Each has a worker of its own, which prints straight to errand's standard output. errand waits for it at every event,
//! so its output stays in order, and the times that it takes are those of the run. The worker never learns a secret:
//! all that it gets has passed `shown.rs`.

mod messages;
mod objects;
mod search;
mod shown;
mod translate;
mod variables;
mod watchdog;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use base::config::settings::output::PYTHON_CALLBACK_TIMEOUT;
use base::diagnostic::{Diagnostic, Result, warn};
use bridge::{Caller, Request, Worker};
use engine::executor::{Event, EventListener};
use engine::vars::Store;
use messages::{Fault, Hear, Load, Message};
use objects::Objects;
use parking_lot::Mutex;
pub use search::{Found, PluginFile, beside, callback_plugins, for_stdout, native_name};
use watchdog::Watchdog;

use super::Screen;

pub struct CallbackPlugin {
    file: PluginFile,
    is_stdout: bool,
    screen: Arc<Screen>,
    worker: Worker,
    watchdog: Arc<Watchdog>,
    /// The `v2_*` methods that it has.
    methods: HashSet<String>,
    objects: Mutex<Objects>,
    /// Whether its process has crashed, or was killed for hanging.
    is_lost: AtomicBool,
    /// Set when it has called `sys.exit`, which under Ansible ends the run.
    exit_status: OnceLock<u8>,
}

impl CallbackPlugin {
    /// `None` for one that turns out not to run: it waits to be enabled, is for standard output, or cannot be loaded.
    pub fn start(file: PluginFile, is_stdout: bool, screen: &Arc<Screen>, store: &Arc<Store>) -> Result<Option<Self>> {
        let mut plugin = Self {
            worker: store.inputs.workers.fork_with_own_output()?,
            watchdog: Watchdog::start(screen.clone(), store.config().integer(&PYTHON_CALLBACK_TIMEOUT).unwrap_or(0)),
            screen: screen.clone(),
            methods: HashSet::new(),
            objects: Objects::new(store).into(),
            is_lost: false.into(),
            exit_status: OnceLock::new(),
            file,
            is_stdout,
        };
        let loaded = plugin.call(&Load {
            name: &plugin.file.name,
            is_stdout,
            is_enabled: plugin.file.is_enabled,
            extra_vars: variables::extra_vars(store).into(),
            has_colours: screen.has_colours(),
            prints_to_stderr: screen.is_reserved(),
        });
        let failure = format!("Failed to load callback plugin '{}'", plugin.file.name);
        match loaded {
            Ok(messages::Loaded::Active { methods }) => plugin.methods = methods,
            Ok(messages::Loaded::Idle) => return Ok(None),
            Ok(messages::Loaded::Exited { error }) => {
                return Err(plugin.worker.diagnose(error, plugin.caller()).context(failure));
            }
            Err(error) if is_stdout => return Err(error.context(failure)),
            Err(error) => {
                warn(error.context(failure));
                return Ok(None);
            }
        }
        Ok(Some(plugin))
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed) || self.exit_status.get().is_some()
    }

    fn caller(&self) -> Caller<'_> {
        Caller { plugin: Some(&self.file.path), interrupt: Some(&self.watchdog.has_run_out), ..Caller::default() }
    }

    fn call<R: Request>(&self, request: &R) -> Result<R::Reply> {
        let mut answer = |question| variables::answer(question, &mut self.objects.lock());
        self.watchdog.watch(|| self.worker.call_answering(request, self.caller(), &mut answer))
    }

    fn tell(&self, event: Message) {
        let ends_run = matches!(event, Message::Stats { .. } | Message::End { .. });
        let heard = self.call(&Hear { event });
        // A plugin that writes to a closed pipe fails at every event. The run stops, and says so itself.
        if !matches!(&heard, Ok(faults) if faults.is_empty()) && !self.screen.is_blocked() && self.screen.is_closed() {
            return;
        }
        match heard {
            Ok(faults) => faults.into_iter().for_each(|fault| self.report(fault, ends_run)),
            Err(error) if self.worker.has_ended() => self.give_up(error),
            Err(error) => warn(error.context(format!("The callback plugin '{}' missed an event", self.file.name))),
        }
    }

    fn report(&self, Fault { method, error, exit_status }: Fault, ends_run: bool) {
        let (name, error) = (&self.file.name, self.worker.diagnose(error, self.caller()));
        match exit_status {
            None => warn(error.context(format!("Callback dispatch '{method}' failed for plugin '{name}'"))),
            Some(0) if ends_run => {}
            // A run that was cut short must not pass for a success.
            Some(status) => {
                _ = self.exit_status.set(status.max(1));
                self.screen
                    .error(&error.context(format!("The callback plugin '{name}' ended the run in {method}")), true);
            }
        }
    }

    fn give_up(&self, error: Diagnostic) {
        self.is_lost.store(true, Ordering::Relaxed);
        let sequel = if self.is_stdout { "with errand's own report" } else { "without it" };
        warn(error.context(format!("The callback plugin '{}' is lost, and the run goes on {sequel}", self.file.name)));
    }
}

impl EventListener for CallbackPlugin {
    fn observe(&self, event: &Event) {
        // One that has called `exit` still gets to close its files.
        let is_over = self.exit_status.get().is_some() && !matches!(event, Event::RunEnded);
        if is_over || self.is_lost.load(Ordering::Relaxed) {
            return;
        }
        match event {
            Event::CutShort(_) | Event::Abandoned { .. } => {}
            Event::RunEnded => self.tell(Message::End { was_signalled: self.screen.is_hurried() }),
            // Under Ansible an interrupted run has no totals, so a plugin that records runs would take it for complete.
            Event::Recap(stats) if stats.is_interrupted && !self.is_stdout => {}
            _ => {
                let wants = |method: &str| self.methods.contains(method) || self.methods.contains("v2_on_any");
                let messages = translate::messages(event, &mut self.objects.lock(), &wants);
                for message in messages {
                    if !self.is_lost() {
                        self.tell(message);
                    }
                }
            }
        }
    }

    fn stop_status(&self) -> Option<u8> {
        self.exit_status.get().copied()
    }
}
