//! The tree of tasks, blocks and roles that a play runs.

use std::sync::Arc;

use base::diagnostic::Result;

use super::identity::NodePath;
use super::keywords::{Keyword, KeywordList, Keywords};
use super::role::Role;
use super::task::Task;

pub enum Step {
    Task(Arc<Task>),
    Block(Block),
    /// A role's own tasks. Its dependencies are the steps before it.
    Role(Arc<Role>, Vec<Step>),
}

pub struct Block {
    pub path: NodePath,
    /// Its own, and those that it inherits.
    pub keywords: Arc<Keywords>,
    pub head: Option<BlockHead>,
    pub body: Vec<Step>,
    pub rescue: Vec<Step>,
    pub always: Vec<Step>,
}

/// What makes a block loop, retry or roll.
#[derive(Clone)]
pub struct BlockHead {
    pub task: Arc<Task>,
    /// These two of `loop_control` apply between the runs of the block, and not between the head's items.
    pub pause: Keyword<f64>,
    pub break_when: KeywordList,
}

impl Block {
    /// The task that reads its items, if it has a loop.
    pub fn looped_head(&self) -> Option<&Arc<Task>> {
        self.head.as_ref().map(|head| &head.task).filter(|task| task.repetition.is_some())
    }

    pub fn sections(&self) -> [&[Step]; 3] {
        [&self.body, &self.rescue, &self.always]
    }
}

impl Step {
    /// The first task of `steps`, in any section of a block, that `is_wanted`.
    pub fn find<'a>(steps: &'a [Self], is_wanted: &impl Fn(&Task) -> bool) -> Option<&'a Arc<Task>> {
        steps.iter().find_map(|step| match step {
            Self::Task(task) => is_wanted(task).then_some(task),
            Self::Block(block) => {
                let inner = || block.sections().into_iter().find_map(|steps| Self::find(steps, is_wanted));
                block.looped_head().filter(|head| is_wanted(head)).or_else(inner)
            }
            Self::Role(_, steps) => Self::find(steps, is_wanted),
        })
    }

    pub fn contains(steps: &[Self], path: &NodePath) -> bool {
        Self::find(steps, &|task| task.path == *path).is_some()
    }

    /// Calls `visit` with every task of `steps`, in any section of a block.
    pub fn for_each_task(steps: &[Self], visit: &mut impl FnMut(&Task)) {
        for step in steps {
            match step {
                Self::Task(task) => visit(task),
                Self::Block(block) => block.sections().iter().for_each(|steps| Self::for_each_task(steps, visit)),
                Self::Role(_, steps) => Self::for_each_task(steps, visit),
            }
        }
    }

    /// Fails if it cannot be told which of `steps` the tags select.
    pub fn require_tags(steps: &[Self]) -> Result<()> {
        let task = Self::find(steps, &|task| task.inherited.undefined_tags.is_some() && !task.inherited.in_handler);
        task.and_then(|task| task.inherited.undefined_tags.clone()).map_or(Ok(()), Err)
    }

    /// The tasks of `steps` in order, without those under `rescue` and `always`.
    pub fn main_tasks<'a>(steps: &'a [Self]) -> Vec<&'a Arc<Task>> {
        let within = |step: &'a Self| match step {
            Self::Task(task) => vec![task],
            Self::Block(Block { body, .. }) | Self::Role(_, body) => Self::main_tasks(body),
        };
        steps.iter().flat_map(within).collect()
    }
}

/// Steps, and what loading them adds to their play.
#[derive(Default)]
pub struct Loaded {
    pub steps: Vec<Step>,
    /// One group for each file or section. Where names repeat, a later group wins.
    pub handlers: Vec<Vec<Arc<Task>>>,
    /// Each with whether the whole play now sees its variables.
    pub roles: Vec<(Arc<Role>, bool)>,
}
