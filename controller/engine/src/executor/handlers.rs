//! The handlers of a batch, and which of them a notification means.
//!
//! They come in groups, one for each file or section. Where a name repeats, the first of a group has it, and a later
//! group takes it over.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use crate::playbook::{Task, TaskInstance};

pub struct NamedHandler {
    pub task: Arc<Task>,
    /// Its own rendered name first, then that name behind its role's.
    pub names: Vec<String>,
    /// From `listen`.
    pub topics: Vec<String>,
}

/// What a handler can be notified as, given its rendered name.
pub fn handler_names(task: &Task, name: &str) -> Vec<String> {
    let roles = task.inherited.role().into_iter().flat_map(|role| [role.short_name(), &role.name]);
    std::iter::once(name.into()).chain(roles.map(|role| format!("{role} : {name}"))).collect()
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
#[derive(Clone)]
struct Winner {
    group: usize,
    task: TaskInstance,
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
            let candidate = Winner { group: self.groups, task: TaskInstance::of(&handler.task) };
            for name in &handler.names {
                offer(&mut self.by_name, name.clone(), &candidate);
            }
            for topic in &handler.topics {
                let subscriber = match handler.names.first() {
                    Some(name) => Subscriber::Named(name.clone()),
                    None => Subscriber::Nameless(candidate.task.clone()),
                };
                offer(self.by_topic.entry(topic.clone()).or_default(), subscriber, &candidate);
            }
            self.all.push(handler);
        }
    }

    /// The same as [`Self::matching`], in the order in which they run.
    pub fn meant_by<'a>(&'a self, notification: &str) -> impl Iterator<Item = &'a NamedHandler> + use<'a> {
        let meant: Vec<&TaskInstance> = self.matching(notification).collect();
        self.all.iter().filter(move |handler| meant.contains(&&TaskInstance::of(&handler.task)))
    }

    /// The one handler of that name, and all that listen to it, in no order.
    pub fn matching(&self, notification: &str) -> impl Iterator<Item = &TaskInstance> {
        let listening = self.by_topic.get(notification).into_iter().flat_map(HashMap::values);
        self.by_name.get(notification).into_iter().chain(listening).map(|winner| &winner.task)
    }
}

fn offer<K: Eq + Hash>(winners: &mut HashMap<K, Winner>, key: K, candidate: &Winner) {
    if winners.get(&key).is_none_or(|winner| winner.group < candidate.group) {
        winners.insert(key, candidate.clone());
    }
}
