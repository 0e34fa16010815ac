//! Gives handlers their names, and keeps track of which hosts have notified them. [`super::flow`] runs them.

use std::collections::HashSet;
use std::sync::Arc;

use base::config::settings::base::ERROR_ON_MISSING_HANDLER;
use base::diagnostic::{Diagnostic, Result, secrets, warn};
use base::value::Value;
use indexmap::IndexMap;

use super::batch::Batch;
use super::event::Event;
use super::handlers::{NamedHandler, handler_names, topics};
use super::host::BatchHost;
use super::resume::undone::Work;
use crate::playbook::{Task, TaskInstance};

pub fn add_handlers(batch: &Batch, groups: &[Vec<Arc<Task>>]) -> Result<()> {
    let named = |task: &Arc<Task>| Ok(NamedHandler { task: task.clone(), names: rendered_names(batch, task)? });
    for tasks in groups {
        // Hosts that run freely include a role one by one, and must not each bring its handlers again.
        if !batch.in_lockstep() && tasks.first().is_some_and(|task| batch.handlers.read().has_copy_of(task)) {
            continue;
        }
        let group = tasks.iter().map(named).collect::<Result<_>>()?;
        batch.handlers.write().add_group(group);
    }
    Ok(())
}

/// A name is the same for all hosts, so it cannot use their variables.
fn rendered_names(batch: &Batch, task: &Task) -> Result<Vec<String>> {
    let name = match &task.name {
        None => return Ok(Vec::new()),
        Some(name) if name.is_template() => {
            batch.scope(&task.inherited, None)?.into_templar().render(&name.clone().into())
        }
        Some(name) => Ok(name.clone().into()),
    };
    let name = match name {
        Ok(name) => name.to_string(),
        Err(error) => {
            if !task.keywords.listen.is_written() {
                let warning = error.context(format!(
                    "Handler '{}' is unusable because it has no listen topics and the name could not be templated \
 (host-specific variables are not supported in handler names). The error",
                    task.name.as_deref().unwrap_or_default()
                ));
                warn(warning.hint("Give it a plain name, or a 'listen' topic."));
            }
            return Ok(Vec::new());
        }
    };
    Ok(handler_names(task, &name))
}

/// A handler's notification takes effect at once, and a task's at the next flush.
pub fn notify(batch: &Batch, host: &BatchHost, notification: &Value, is_from_handler: bool) -> Result<()> {
    let (name, handlers) = (notification.to_string(), batch.handlers.read_recursive());
    if handlers.hears(&name) {
        for handler in handlers.meant_by(&name) {
            batch.run.resumption().undone.add(&host.name, Work::Handler, &bracketed_title(handler));
        }
        if is_from_handler {
            make_due(batch, host, &name);
        } else {
            batch
                .run
                .emit(Event::Verbose(&format!("Notification for handler {} has been saved.", secrets::hide(&name))));
            host.state().notifications.push(name);
        }
        return Ok(());
    }
    let known = handlers.all().iter().flat_map(|handler| handler.names.iter().cloned().chain(topics(&handler.task)));
    let message = format!(
        "The requested handler '{name}' was not found in either the main handlers list nor in the listening handlers list"
    );
    let missing =
        Diagnostic::new(message).at(notification.origin()).suggest(&name, known).hint("Define it under 'handlers:'.");
    if batch.run.config().flag(&ERROR_ON_MISSING_HANDLER) {
        return Err(missing);
    }
    warn(missing);
    Ok(())
}

/// Marks the handlers that a notification means as due for the host, and reports those that were not yet.
pub fn make_due(batch: &Batch, host: &BatchHost, notification: &str) {
    let handlers = batch.handlers.read_recursive();
    for handler in handlers.meant_by(notification) {
        if host.state().handlers_due.insert(TaskInstance::of(&handler.task)) {
            batch.run.emit(Event::Notified { handler: &title(handler), task: &handler.task, host: &host.name });
        }
    }
}

/// For a run that was interrupted. The next run will find nothing to change, and so notify nobody.
pub fn warn_of_pending_handlers(batch: &Batch) {
    let mut hosts_by_handler: IndexMap<String, Vec<&str>> = IndexMap::new();
    for host in &batch.hosts {
        let due = host.state().handlers_due.clone();
        for title in notified_titles(batch, host, due) {
            hosts_by_handler.entry(title).or_default().push(&host.name);
        }
    }
    for (title, hosts) in hosts_by_handler {
        let message = format!("The handler [{title}] was notified on {}, and may not have run.", hosts.join(", "));
        warn(
            Diagnostic::new(message)
                .hint("Resume the run, or do its work by hand: a new run will not notify it again."),
        );
    }
}

/// The titles of the handlers that the host has notified, or that are among `due`, in their order.
fn notified_titles(batch: &Batch, host: &BatchHost, mut due: HashSet<TaskInstance>) -> Vec<String> {
    let handlers = batch.handlers.read_recursive();
    for name in &host.state().notifications {
        due.extend(handlers.meant_by(name).map(|handler| TaskInstance::of(&handler.task)));
    }
    handlers.all().iter().filter(|handler| due.contains(&TaskInstance::of(&handler.task))).map(title).collect()
}

pub fn bracketed_title(handler: &NamedHandler) -> Arc<str> {
    format!("[{}]", title(handler)).into()
}

fn title(handler: &NamedHandler) -> String {
    secrets::hide_distinct(
        &handler.task.title(handler.names.first().map(String::as_str).or(handler.task.name.as_deref())),
    )
    .into()
}
