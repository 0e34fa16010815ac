//! Answers an action plugin that reads its task, role or play as they are written. `definitions.py` is the other end.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use bridge::Wire;

use super::context::TaskContext;
use super::prepare::ReadyTask;
use crate::action::plugin::Definition;
use crate::executor::details::rendered_keywords;
use crate::inventory::flatten;
use crate::vars::Scope;

pub fn answer(context: &TaskContext, ready: &ReadyTask, wanted: Definition) -> Result<Value> {
    let (task, play, store) = (context.task, context.batch.play, &context.run().store);
    Ok(match wanted {
        Definition::Task => {
            let mut keywords = task.keywords.as_written();
            keywords.update(&rendered_keywords(&task.keywords, &ready.templar));
            if let Some(repetition) = &task.repetition {
                keywords.insert("loop", repetition.terms.clone());
                keywords.insert("loop_with", repetition.lookup.as_ref());
            }
            Map::new().with("keywords", keywords).with("entry", task.entry.clone()).into()
        }
        Definition::TaskVars => task.inherited.task_vars().into(),
        Definition::Play => {
            let mut keywords = play.keywords.as_written();
            keywords
                .retain(|name, _| !matches!(name.as_str(), Some("pre_tasks" | "tasks" | "post_tasks" | "handlers")));
            keywords.update(&rendered_keywords(&play.keywords, &ready.templar));
            let roles: Value = play.roles.iter().map(|(role, _)| role.as_written()).collect();
            Map::new().with("keywords", keywords).with("roles", roles).into()
        }
        Definition::Roles => task.inherited.roles.iter().map(|role| role.as_written()).collect(),
        Definition::ExtraVars => flatten(store.inputs.extra_vars.iter(), store.config()).into(),
        Definition::Inventory => {
            let listing = serde_json::to_value(store.inventory().listing(store.config()))
                .and_then(serde_json::from_value::<Wire>)
                .map_err(|error| Diagnostic::new(error.to_string()))?;
            Map::new()
                .with("listing", listing.0)
                .with("sources", Value::from_iter(&store.inputs.sources))
                .with("limit", store.inputs.limit.as_ref().map(Value::from_iter))
                .with("batch", context.batch.hosts.iter().map(|host| &*host.name).collect::<Value>())
                .into()
        }
        Definition::Variables { host, of_play, of_task } => variables(context, host, of_play, of_task)?.into(),
    })
}

fn variables(context: &TaskContext, host: Option<String>, of_play: bool, of_task: bool) -> Result<Map> {
    let (batch, store) = (context.batch, &context.run().store);
    let resolve = |name: String| {
        store.inventory().resolve_host(&name).ok_or_else(|| Diagnostic::new(format!("There is no host '{name}'.")))
    };
    let scope = match host.map(resolve).transpose()? {
        host if of_task => batch.scope(&context.task.inherited, host.as_ref())?,
        host if of_play => batch.scope(&batch.play.inherited, host.as_ref())?,
        Some(host) => Scope::of_host(store, &host)?,
        None => {
            let mut scope = Scope::new(store);
            scope.push_command_line();
            scope
        }
    };
    let mut stored = scope.all_stored();
    stored.retain(|_, value| !matches!(value, Value::Object(_) | Value::Undefined(_)));
    Ok(stored.with("groups", store.inventory().groups_value()))
}
