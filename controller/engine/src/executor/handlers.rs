//! Finds the handlers that a notification means, and runs them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base::config::settings::base::ERROR_ON_MISSING_HANDLER;
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Value;
use indexmap::IndexMap;

use super::Event;
use super::batch::Batch;
use super::flow::Recovery;
use super::member::{BatchHost, hosts_where};
use super::strategy::Strategy;
use crate::playbook::{Task, TaskInstance};

struct Handler {
    task: Arc<Task>,
    /// Its own name first, then that behind its role's.
    names: Vec<String>,
    topics: Vec<String>,
}

/// In the order in which they run.
#[derive(Default)]
pub struct Handlers {
    all: Vec<Handler>,
    groups: usize,
    by_name: HashMap<String, Choice>,
    by_topic: HashMap<String, HashMap<Subscriber, Choice>>,
}

/// Of the listeners with one name, only one counts.
#[derive(PartialEq, Eq, Hash)]
enum Subscriber {
    Named(String),
    Nameless(TaskInstance),
}

#[derive(Clone)]
struct Choice {
    group: usize,
    task: TaskInstance,
}

impl Choice {
    /// Within a group the first handler has a name, and a later group takes it over.
    fn stake<K: Eq + std::hash::Hash>(&self, claims: &mut HashMap<K, Self>, key: K) {
        let held = claims.entry(key).or_insert_with(|| self.clone());
        if held.group < self.group {
            *held = self.clone();
        }
    }
}

impl Handlers {
    fn has_twin_of(&self, task: &Task) -> bool {
        let identity = |task: &Task| (task.origin, task.inherited.role().map(|role| role.identity.clone()));
        self.all.iter().any(|handler| identity(&handler.task) == identity(task))
    }

    /// To the latest group.
    fn add(&mut self, handler: Handler) {
        let claim = Choice { group: self.groups, task: TaskInstance::of(&handler.task) };
        handler.names.iter().for_each(|name| claim.stake(&mut self.by_name, name.clone()));
        for topic in &handler.topics {
            let listener =
                handler.names.first().cloned().map_or(Subscriber::Nameless(claim.task.clone()), Subscriber::Named);
            claim.stake(self.by_topic.entry(topic.clone()).or_default(), listener);
        }
        self.all.push(handler);
    }

    /// The one handler of that name, and all that listen to it, in no order.
    fn matching(&self, notification: &str) -> impl Iterator<Item = TaskInstance> {
        let listening = self.by_topic.get(notification).into_iter().flat_map(HashMap::values);
        self.by_name.get(notification).into_iter().chain(listening).map(|claim| claim.task.clone())
    }
}

impl Batch<'_> {
    pub fn add_handlers(&self, groups: &[Vec<Arc<Task>>]) -> Result<()> {
        for tasks in groups {
            // Hosts that run freely include a role one by one, and must not each bring its handlers again.
            if self.strategy != Strategy::Linear
                && tasks.first().is_some_and(|task| self.handlers.read().has_twin_of(task))
            {
                continue;
            }
            let names = tasks.iter().map(|task| self.handler_names(task)).collect::<Result<Vec<_>>>()?;
            let mut handlers = self.handlers.write();
            handlers.groups += 1;
            for (task, names) in tasks.iter().zip(names) {
                let topics = task.keywords.listen.iter().map(Value::to_string).collect();
                handlers.add(Handler { task: task.clone(), names, topics });
            }
        }
        Ok(())
    }

    /// A name is the same for all hosts, so it cannot use their variables.
    fn handler_names(&self, task: &Task) -> Result<Vec<String>> {
        let Some(written) = &task.name else { return Ok(Vec::new()) };
        let name = match written.is_template() {
            true => self.scope(&task.inherited, None)?.into_templar().render(&written.clone().into()),
            false => Ok(written.clone().into()),
        };
        let name = match name {
            Ok(name) => name.to_string(),
            Err(error) => {
                if !task.keywords.listen.is_written() {
                    warn(
                        error
                            .context("A handler is unusable because its name cannot be rendered")
                            .hint("Give it a plain name, or a 'listen' topic."),
                    );
                }
                return Ok(Vec::new());
            }
        };
        let roles = task.inherited.role().into_iter().flat_map(|role| [role.short_name(), &role.name]);
        Ok(std::iter::once(name.clone()).chain(roles.map(|role| format!("{role} : {name}"))).collect())
    }

    pub fn notify(&self, host: &BatchHost, notification: &Value) -> Result<()> {
        let (name, handlers) = (notification.to_string(), self.handlers.read_recursive());
        if handlers.matching(&name).next().is_some() {
            host.state().notifications.push(name);
            return Ok(());
        }
        let known = handlers.all.iter().flat_map(|handler| handler.names.iter().chain(&handler.topics));
        let message = format!(
            "The requested handler '{name}' was not found in either the main handlers list nor in the listening handlers list"
        );
        let missing = Diagnostic::new(message)
            .at(notification.origin())
            .suggest(&name, known)
            .hint("Define it under 'handlers:'.");
        if self.run.config().flag(&ERROR_ON_MISSING_HANDLER) {
            return Err(missing);
        }
        warn(missing);
        Ok(())
    }

    /// The titles of the handlers that the host has notified, or that are among `due`, in their order.
    fn notified_titles(&self, host: &BatchHost, mut due: HashSet<TaskInstance>) -> Vec<String> {
        let handlers = self.handlers.read_recursive();
        due.extend(host.state().notifications.iter().flat_map(|name| handlers.matching(name)));
        let title = |handler: &Handler| handler.task.title(handler.names.first().map(String::as_str));
        let notified = handlers.all.iter().filter(|handler| due.contains(&TaskInstance::of(&handler.task)));
        notified.map(|handler| base::diagnostic::secrets::hide_distinct(&title(handler)).into()).collect()
    }

    fn announce_notifications(&self, host: &BatchHost) {
        for handler in &self.notified_titles(host, HashSet::new()) {
            self.run.emit(Event::Notified { handler, host: &host.name });
        }
    }

    /// After an interrupt. The next run will find nothing to change, and so notify nobody.
    pub fn warn_of_pending_handlers(&self) {
        let mut hosts_by_handler: IndexMap<String, Vec<&str>> = IndexMap::new();
        for host in &self.members {
            let due = host.state().handlers_due.clone();
            for title in self.notified_titles(host, due) {
                hosts_by_handler.entry(title).or_default().push(&host.name);
            }
        }
        for (title, hosts) in hosts_by_handler {
            let message = format!("The handler [{title}] was notified on {}, and may not have run.", hosts.join(", "));
            warn(Diagnostic::new(message).hint("Do its work by hand: the next run will not notify it again."));
        }
    }

    /// One pass in the order of definition. A handler that notifies an earlier one leaves it for the next flush.
    pub fn flush_handlers(&self, hosts: &[&BatchHost], place: Recovery) -> Result<()> {
        let hosts = hosts_where(hosts, |state| !state.notifications.is_empty() || !state.handlers_due.is_empty());
        hosts.iter().for_each(|host| self.announce_notifications(host));
        for position in 0.. {
            let handlers = self.handlers.read_recursive();
            let Some(task) = handlers.all.get(position).map(|handler| handler.task.clone()) else { break };
            let due = hosts_where(&hosts, |state| {
                for name in state.notifications.drain(..) {
                    state.handlers_due.extend(handlers.matching(&name));
                }
                !state.failing && state.is_present() && state.handlers_due.remove(&TaskInstance::of(&task))
            });
            drop(handlers);
            if !self.run.interrupt.is_raised() {
                self.run_task(&task, &due, place)?;
            }
            if self.run.interrupt.is_raised() {
                due.iter().for_each(|host| _ = host.state().handlers_due.insert(TaskInstance::of(&task)));
                break;
            }
        }
        Ok(())
    }
}
