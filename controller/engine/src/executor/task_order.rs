//! Which tasks follow which, across blocks and roles, for look-ahead.
//!
//! The walk through the steps is recursive, so a task does not know what comes after its block. The outermost list of
//! steps is therefore flattened when the walk enters it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::playbook::{Step, Task, TaskInstance};

type Sequence = Arc<[Arc<Task>]>;

/// For each task, the flat list that it is in and its index there.
#[derive(Default)]
pub struct TaskOrder(RwLock<HashMap<TaskInstance, (Sequence, usize)>>);

impl TaskOrder {
    /// Says whether these steps are new, and not part of a longer list.
    pub fn add(&self, steps: &[Step]) -> bool {
        if Step::find(steps, &|_| true).is_none_or(|first| self.0.read().contains_key(&TaskInstance::of(first))) {
            return false;
        }
        let tasks: Sequence = Step::main_tasks(steps).into_iter().cloned().collect();
        let entries = tasks.iter().enumerate().map(|(index, task)| (TaskInstance::of(task), (tasks.clone(), index)));
        self.0.write().extend(entries);
        true
    }

    pub fn remove(&self, steps: &[Step]) {
        let mut known = self.0.write();
        for task in Step::main_tasks(steps) {
            known.remove(&TaskInstance::of(task));
        }
    }

    pub fn find(&self, task: &TaskInstance) -> Option<(Sequence, usize)> {
        self.0.read().get(task).cloned()
    }
}
