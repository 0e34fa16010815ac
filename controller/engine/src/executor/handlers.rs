//! The handlers of a batch, and which of them a notification means.
//!
//! They come in groups, one for each file or section. Where a name repeats, the first of a group has it, and a later
//! group takes it over.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use crate::playbook::{Task, TaskInstance};

pub struct NamedHandler {
    pub task: Arc<Task>,
    /// Its own rendered name first, then that name behind its role's.
    pub names: Vec<String>,
}

/// What a handler can be notified as, given its rendered name or a topic.
pub fn handler_names(task: &Task, name: &str) -> Vec<String> {
    let roles = task.inherited.role().into_iter().flat_map(|role| [role.short_name(), &role.name]);
    std::iter::once(name.into()).chain(roles.map(|role| format!("{role} : {name}"))).collect()
}

/// The topics that a handler listens to, also behind its role's name.
pub fn topics(task: &Task) -> impl Iterator<Item = String> {
    task.keywords.listen.iter().flat_map(|topic| handler_names(task, &topic.to_string()))
}

/// All that notifies a handler. `name` is its rendered name, if it has one.
pub fn notifications_of(task: &Task, name: Option<&str>) -> Vec<String> {
    name.into_iter().flat_map(|name| handler_names(task, name)).chain(topics(task)).collect()
}

#[derive(Default)]
pub struct Handlers {
    all: Vec<NamedHandler>,
    groups: usize,
    by_name: HashMap<String, Winner>,
    by_topic: HashMap<String, HashMap<Subscriber, Winner>>,
}

/// Of the handlers with one name that listen to a topic, only one counts.
#[derive(PartialEq, Eq, Hash)]
enum Subscriber {
    Named(String),
    Nameless(TaskInstance),
}

/// The handler that has a name so far.
#[derive(Clone, Copy)]
struct Winner {
    group: usize,
    /// Its place among all handlers.
    position: usize,
}

impl Handlers {
    /// In the order in which they run.
    pub fn all(&self) -> &[NamedHandler] {
        &self.all
    }

    /// Whether it has another loaded copy of `task`, from the same use of the same role.
    pub fn has_copy_of(&self, task: &Task) -> bool {
        let identity = |task: &Task| (task.origin, task.inherited.role().map(|role| role.identity.clone()));
        self.all.iter().any(|handler| identity(&handler.task) == identity(task))
    }

    pub fn add_group(&mut self, group: Vec<NamedHandler>) {
        self.groups += 1;
        for handler in group {
            let candidate = Winner { group: self.groups, position: self.all.len() };

            for name in &handler.names {
                offer(&mut self.by_name, name.clone(), candidate);
            }
            for topic in topics(&handler.task) {
                let subscriber = match handler.names.first() {
                    Some(name) => Subscriber::Named(name.clone()),
                    None => Subscriber::Nameless(TaskInstance::of(&handler.task)),
                };
                offer(self.by_topic.entry(topic).or_default(), subscriber, candidate);
            }
            self.all.push(handler);
        }
    }

    /// The one handler of that name, and all that listen to it, in the order in which they run.
    pub fn meant_by<'a>(&'a self, notification: &str) -> impl Iterator<Item = &'a NamedHandler> + use<'a> {
        let listening = self.by_topic.get(notification).into_iter().flat_map(HashMap::values);
        let winners = self.by_name.get(notification).into_iter().chain(listening);
        BTreeSet::from_iter(winners.map(|winner| winner.position)).into_iter().map(|position| &self.all[position])
    }

    pub fn hears(&self, notification: &str) -> bool {
        self.by_name.contains_key(notification) || self.by_topic.contains_key(notification)
    }
}

fn offer<K: Eq + Hash>(winners: &mut HashMap<K, Winner>, key: K, candidate: Winner) {
    if winners.get(&key).is_none_or(|winner| winner.group < candidate.group) {
        winners.insert(key, candidate);
    }
}
