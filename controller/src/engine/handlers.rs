//! Finds the handlers that a notification means, and runs them.

use std::sync::Arc;

use super::Event;
use super::batch::Batch;
use super::flow::Place;
use super::member::{Member, those};
use super::strategy::Strategy;
use crate::config::settings::base::ERROR_ON_MISSING_HANDLER;
use crate::diagnostic::{Diagnostic, Result, warn};
use crate::playbook::{Task, keywords};
use crate::value::Value;

struct Handler {
    task: Arc<Task>,
    group: usize,
    /// Its own name first, then that behind its role's.
    names: Vec<String>,
    topics: Vec<String>,
}

/// In the order in which they run.
#[derive(Default)]
pub struct Handlers {
    all: Vec<Handler>,
    groups: usize,
}

impl Handlers {
    fn has_twin_of(&self, task: &Task) -> bool {
        let identity = |task: &Task| (task.origin, task.inherited.role().map(|role| role.identity.clone()));
        self.all.iter().any(|handler| identity(&handler.task) == identity(task))
    }

    /// The one handler of that name, and all that listen to it. A later group hides an earlier one's names.
    fn matching(&self, notification: &str) -> Vec<usize> {
        let by_precedence = || self.all.chunk_by(|left, right| left.group == right.group).rev().flatten();
        let named = by_precedence().find(|handler| handler.names.iter().any(|name| name == notification));
        let mut seen = std::collections::HashSet::new();
        let listening = by_precedence()
            .filter(|handler| handler.topics.iter().any(|topic| topic == notification))
            .filter(|handler| handler.names.first().is_none_or(|name| seen.insert(name)));
        named.into_iter().chain(listening).map(|handler| handler.task.id).collect()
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
            let group = handlers.groups;
            for (task, names) in tasks.iter().zip(names) {
                let topics = keywords::list(&task.entry, "listen").iter().map(Value::to_string).collect();
                handlers.all.push(Handler { task: task.clone(), group, names, topics });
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
                if !task.entry.contains("listen") {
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

    pub fn notify(&self, host: &Member, notification: &Value) -> Result<()> {
        let (name, handlers) = (notification.to_string(), self.handlers.read_recursive());
        if !handlers.matching(&name).is_empty() {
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

    fn announce_notifications(&self, host: &Member) {
        let handlers = self.handlers.read_recursive();
        let due: Vec<usize> = host.state().notifications.iter().flat_map(|name| handlers.matching(name)).collect();
        for handler in handlers.all.iter().filter(|handler| due.contains(&handler.task.id)) {
            let title = handler.task.title(handler.names.first().map(String::as_str));
            self.run.emit(Event::Notified { handler: &title, host: &host.name });
        }
    }

    /// One pass in the order of definition. A handler that notifies an earlier one leaves it for the next flush.
    pub fn flush_handlers(&self, hosts: &[&Member], place: Place) -> Result<()> {
        let hosts = those(hosts, |state| !state.notifications.is_empty() || !state.handlers_due.is_empty());
        hosts.iter().for_each(|host| self.announce_notifications(host));
        for position in 0.. {
            let handlers = self.handlers.read_recursive();
            let Some(task) = handlers.all.get(position).map(|handler| handler.task.clone()) else { break };
            let due = those(&hosts, |state| {
                state.handlers_due.extend(state.notifications.drain(..).flat_map(|name| handlers.matching(&name)));
                !state.failing && state.is_present() && state.handlers_due.remove(&task.id)
            });
            drop(handlers);
            if !self.run.interrupt.is_raised() {
                self.run_task(&task, &due, place)?;
            }
        }
        Ok(())
    }
}
