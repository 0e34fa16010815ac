//! The task debugger: a prompt after a task's result, at which one can change the task and run it again.
//!
//! Ansible's takes Python. This one takes the expressions of templates, in which the usual commands read the same.

use base::config::settings::base::{ENABLE_TASK_DEBUGGER, TASK_DEBUGGER_IGNORE_ERRORS};
use base::diagnostic::{Diagnostic, Result, status_line};
use base::value::{Map, Text, Value};
use jinja::Templar;

use super::{TaskContext, render_call};
use crate::executor::event::{Event, Status};
use crate::executor::prompt::{Command, Line, Prompt};
use crate::executor::results::TaskResult;
use crate::playbook::{Action, Task};
use crate::vars::{Scope, VarUpdate};

const COMMANDS: &[Command] = &[
    Command { names: &["p", "pprint"], help: "Print an expression over task, task_vars, host and result" },
    Command {
        names: &["r", "redo"],
        help: "Run the task again, as after task.args['NAME'] = VALUE or task_vars['NAME'] = VALUE",
    },
    Command { names: &["u", "update_task"], help: "Render the task anew with the variables as they are now" },
    Command { names: &["c", "continue"], help: "Go on with this result" },
    Command { names: &["q", "quit"], help: "End the run" },
];

/// The results that open the debugger.
pub enum Trigger {
    Always,
    Never,
    On(Status),
    /// A failure or a lost host, for a task that does not say.
    Trouble,
}

fn is_on_by_default(context: &TaskContext) -> bool {
    context.batch.settings.is_debugged || context.run().config().flag(&ENABLE_TASK_DEBUGGER)
}

/// Whether somebody may have a say after this task.
pub fn may_stop(context: &TaskContext) -> bool {
    context.task.keywords.debugger.is_written() || is_on_by_default(context)
}

impl Trigger {
    pub fn read(context: &TaskContext, templar: &Templar) -> Result<Self> {
        let keyword = &context.task.keywords.debugger;
        Ok(match keyword.get(templar)?.as_deref() {
            None if is_on_by_default(context) => Self::Trouble,
            None | Some("never") => Self::Never,
            Some("always") => Self::Always,
            Some("on_failed") => Self::On(Status::Failed),
            Some("on_unreachable") => Self::On(Status::Unreachable),
            Some("on_skipped") => Self::On(Status::Skipped),
            Some(other) => {
                let error = Diagnostic::new(format!(
                    "'{other}' is not a valid value for debugger. Must be one of always, on_failed, on_unreachable, \
                     on_skipped, never"
                ));
                return Err(error.at(keyword.origin()).context("Error processing keyword 'debugger'"));
            }
        })
    }

    fn fires(&self, context: &TaskContext, result: &TaskResult) -> bool {
        let status = result.status();
        let is_let_pass =
            status == Status::Failed && result.ignored && context.run().config().flag(&TASK_DEBUGGER_IGNORE_ERRORS);
        match self {
            Self::Always => true,
            Self::Never => false,
            Self::On(wanted) => status == *wanted && !is_let_pass,
            Self::Trouble => matches!(status, Status::Failed | Status::Unreachable) && !is_let_pass,
        }
    }
}

/// Offers the prompt for as long as the task's result asks for it. `run` makes another attempt.
pub fn review(
    context: &TaskContext,
    scope: &mut Scope,
    mut result: TaskResult,
    run: impl Fn(&TaskContext, &mut Scope) -> Option<TaskResult>,
) -> Result<Option<TaskResult>> {
    let mut session = Session { context, task: context.task.clone(), scope, names: Map::new() };
    loop {
        let fires = Trigger::read(context, &session.scope.templar()).is_ok_and(|it| it.fires(context, &result));
        if !fires || !result.inclusions.is_empty() || context.run().interrupt.is_raised() {
            return Ok(Some(result));
        }
        context.run().emit(Event::Result(&result.report(context.info, &context.host.name)));
        if !session.wants_redo(&result)? {
            return Ok(Some(TaskResult { is_reported: true, ..result }));
        }
        match run(&TaskContext { task: &session.task, ..*context }, session.scope) {
            Some(next) => result = next,
            None => return Ok(None),
        }
    }
}

struct Session<'a> {
    context: &'a TaskContext<'a>,
    /// With the changes so far, which hold for this host alone.
    task: Task,
    scope: &'a mut Scope,
    /// What plain assignments have defined.
    names: Map,
}

impl Session<'_> {
    fn wants_redo(&mut self, result: &TaskResult) -> Result<bool> {
        let (run, info) = (self.context.run(), self.context.info);
        // One host has the terminal at a time.
        let (_turn, _hold) = (run.stepping.lock(), status_line::hold());
        let print = |text: &str| run.listener.observe(&Event::Question(text));
        let prompt = Prompt { commands: COMMANDS, print: &print, interrupt: run.interrupt };
        let label = format!("[{}] {}: {} (debug)> ", self.context.host.name, info.kind(), info.title);
        let wants_redo = loop {
            let outcome = match prompt.next(&label)? {
                Line::Command("r", _) => break true,
                Line::Command("c", _) => break false,
                Line::Command("q", _) | Line::End => {
                    run.interrupt.raise();
                    break false;
                }
                Line::Command("p", expression) => self.show(&expression, result).map(|text| prompt.say(&text)),
                // Every attempt renders the task anew.
                Line::Command(..) => Ok(()),
                Line::Other(statement) => self.execute(&statement, result),
            };
            if let Err(error) = outcome {
                prompt.say(&format!("***{}", base::diagnostic::secrets::hide(&error.to_string())));
            }
        };
        // Somebody may have changed a host by hand meanwhile.
        run.epoch.advance();
        Ok(wants_redo)
    }

    fn show(&self, expression: &str, result: &TaskResult) -> Result<String> {
        Ok(match expression {
            "task" => format!("{}: {}", self.context.info.kind(), self.context.info.title),
            "host" => self.context.host.name.to_string(),
            _ => self.evaluate(expression, result)?.repr(),
        })
    }

    fn evaluate(&self, expression: &str, result: &TaskResult) -> Result<Value> {
        let templar = self.scope.templar();
        let args = self.task.call().map(|call| {
            render_call(call, &self.task.inherited, &templar).map_or_else(|_| call.args.clone(), |(_, args)| args)
        });
        let task = self.task.keywords.as_written().with("action", self.task.written_action.clone()).with("args", args);
        let fields = &result.fields;
        let names = Map::new()
            .with("task", Value::from(task).inert())
            .with("task_vars", self.scope.as_value())
            .with("host", Map::new().with("name", &*self.context.host.name))
            .with("result", fields.clone().with("result", fields.clone()).with("_result", fields.clone()));
        templar.with_vars(names.updated(&self.names)).expression(&Text::authored(expression, None))
    }

    /// An assignment, or `del`.
    fn execute(&mut self, statement: &str, result: &TaskResult) -> Result<()> {
        let (target, value) = match (statement.strip_prefix("del"), statement.split_once('=')) {
            (_, Some((target, value))) => (target.trim(), Some(as_typed(&self.evaluate(value.trim(), result)?, value))),
            (Some(target), None) => (target.trim().trim_start_matches('(').trim_end_matches(')'), None),
            _ => return Err(Diagnostic::new("This is no command and no assignment. 'help' lists the commands.")),
        };
        let (name, key) = match target.strip_suffix(']').and_then(|target| target.split_once('[')) {
            Some((name, key)) => (name, Some(self.evaluate(key, result)?)),
            None => (target, None),
        };
        match (name, key, value, &mut self.task.action) {
            ("task.args", Some(key), Some(value), Action::Module(call)) => _ = call.args.insert(key, value),
            ("task.args", Some(key), None, Action::Module(call)) => _ = call.args.remove_by_value(&key),
            ("task.args", None, Some(Value::Map(args)), Action::Module(call)) => {
                (call.args, call.splats) = (args, Vec::new())
            }
            ("task_vars", Some(key), Some(value), _) => {
                self.scope.preview(&VarUpdate::Set(Map::new().with(key, value)))
            }
            (name, None, Some(value), _) if !name.contains('.') => _ = self.names.insert(name, value),
            _ => return Err(Diagnostic::new("Only task.args and task_vars can be changed.")),
        }
        Ok(())
    }
}

/// A string that stands in the `line` is the author's, and may be a template. One from a result never is.
fn as_typed(value: &Value, line: &str) -> Value {
    value.map_text(&|text| text.clone().with_trust(line.contains(text.as_str())))
}
