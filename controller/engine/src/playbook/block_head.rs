//! The keywords by which a block loops, retries or rolls, which only errand has.
//!
//! They are kept in a task, the block's *head*. For a loop it runs like an include, whose items then bring in the block.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Text, Value};

use super::action::{Action, ModuleCall};
use super::inherited::Inherited;
use super::keywords::{Keyword, Keywords, is_own_block_keyword};
use super::steps::{Block, BlockHead, Step};
use super::task::{Loop, Task};

const SECTIONS: [&str; 3] = ["block", "rescue", "always"];

impl BlockHead {
    /// `inherited` has the block's own keywords. `None` for a block that Ansible could run.
    pub(super) fn read(entry: &Map, inherited: &Arc<Inherited>) -> Result<Option<Self>> {
        let Some((first, _)) = entry.named().find(|(name, _)| is_own_block_keyword(name)) else { return Ok(None) };
        let refuse = |name: &str, why: &str, hint: &str| {
            Err(Diagnostic::parse(format!("'{name}' {why}.")).at(entry.key_origin(name)).hint(hint))
        };
        if inherited.in_handler {
            let hint = "Put the block in a file, and let a handler run that with include_tasks.";
            return refuse(first, "cannot be used on a block of handlers", hint);
        } else if entry.contains("loop_control") && Loop::keys(entry).next().is_none() {
            return refuse("loop_control", "does nothing on a block without a loop", "Add 'loop', or remove it.");
        } else if entry.contains("delay") && !entry.contains("retries") && !entry.contains("until") {
            return refuse("delay", "does nothing on a block that is not repeated", "Add 'retries' or 'until'.");
        }
        // The others, such as `delegate_to`, may need an item, and are for the tasks inside.
        let Keywords { any_errors_fatal, delay, loop_control, name, no_log, retries, serial, until, when, .. } =
            Keywords::clone(&inherited.keywords);
        let keywords = Keywords {
            any_errors_fatal,
            delay,
            loop_control,
            name,
            no_log,
            retries,
            serial,
            until,
            when,
            ..Keywords::default()
        };
        let mut call = ModuleCall::read(&Map::new().with("include_tasks", Value::None), &inherited.catalog)?;
        call.written = Text::from("block");
        let mut own = entry.clone();
        own.retain(|key, _| !key.as_str().is_some_and(|key| SECTIONS.contains(&key)));
        let of_head = Inherited { keywords: keywords.into(), ..Inherited::clone(inherited) };
        let mut task = Task::new(own, Action::IncludeTasks(call.clone()), &call, of_head, inherited)?;
        task.heads_block = true;
        let control = task.repetition.as_mut().map(|it| &mut it.control);
        let between = control.map(|it| (std::mem::take(&mut it.pause), std::mem::take(&mut it.break_when)));
        let (pause, break_when) = between.unwrap_or_default();
        Ok(Some(Self { task: task.into(), pause, break_when }))
    }

    /// Leaves a head for the block's run with one item, and gives it as it was.
    pub fn take_loop(&mut self) -> Self {
        let whole = self.clone();
        let task = Arc::make_mut(&mut self.task);
        task.repetition = None;
        Arc::make_mut(&mut task.keywords).serial = Keyword::default();
        whole
    }
}

impl Block {
    /// A copy in which `change` has been applied to what each task inherits.
    pub fn changed(&self, change: &dyn Fn(&mut Inherited)) -> Self {
        let [body, rescue, always] = self.sections().map(|steps| changed_steps(steps, change));
        let head = self.head.as_ref().map(|head| BlockHead { task: changed_task(&head.task, change), ..head.clone() });
        Self { path: self.path.clone(), keywords: self.keywords.clone(), head, body, rescue, always }
    }
}

fn changed_steps(steps: &[Step], change: &dyn Fn(&mut Inherited)) -> Vec<Step> {
    let changed = |step: &Step| match step {
        Step::Task(task) => Step::Task(changed_task(task, change)),
        Step::Block(block) => Step::Block(block.changed(change)),
        Step::Role(role, steps) => Step::Role(role.clone(), changed_steps(steps, change)),
    };
    steps.iter().map(changed).collect()
}

fn changed_task(task: &Task, change: &dyn Fn(&mut Inherited)) -> Arc<Task> {
    let mut task = task.clone();
    change(Arc::make_mut(&mut task.inherited));
    change(Arc::make_mut(&mut task.surroundings));
    task.into()
}
