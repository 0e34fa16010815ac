//! A rendered task as a Python worker gets it, and the outcome that the worker gives back. `tasks.py` is the other end.

use std::path::{Path, PathBuf};

use base::collections::BUILTIN;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use bridge::{PythonError, Wire};
use serde::{Deserialize, Serialize};

use super::context::TaskContext;
use super::prepare::ReadyTask;
use crate::action::HostTask;
use crate::action::local::{CustomStats, Done};
use crate::executor::results::{TaskResult, from_host};
use crate::playbook::keywords;
use crate::vars::VarUpdate;

#[derive(Serialize)]
pub struct TaskDescription<'a> {
    /// As the author wrote it.
    action: &'a str,
    resolved_action: String,
    args: Wire,
    takes_raw_params: bool,
    /// By the names of the attributes of Ansible's `Task`.
    keywords: Wire,
    host: &'a str,
    play: String,
    playbook_folder: &'a Path,
    search_path: Wire,
    role: Option<RoleDescription<'a>>,
    origin: Option<Place>,
}

#[derive(Serialize)]
struct RoleDescription<'a> {
    name: &'a str,
    path: &'a Path,
    collection: Option<&'a str>,
}

#[derive(Serialize)]
struct Place {
    path: PathBuf,
    line: u32,
}

impl<'a> TaskDescription<'a> {
    pub fn new(context: &'a TaskContext, ready: &'a ReadyTask, task: &'a HostTask) -> Result<Self> {
        let (source, templar) = (context.task, task.templar);
        let written = &source.keywords;
        let environment: Map = task.environment.iter().map(|(name, value)| (name, value)).collect();
        let name = source.name.as_ref().and_then(|name| templar.render(&name.clone().into()).ok());
        let mut keywords = Map::new()
            .with("name", name.unwrap_or_else(|| "".into()))
            .with("check_mode", task.check)
            .with("diff", task.diff)
            .with("no_log", task.no_log)
            .with("environment", Value::from_iter([environment]))
            .with("async_val", task.async_limit.unwrap_or(0))
            .with("tags", Value::from_iter(&source.inherited.tags))
            .with("collections", Value::from_iter(&source.inherited.collections))
            .with("delegate_to", ready.destination.is_delegate().then_some(&*ready.destination.name))
            .with("timeout", ready.timeout)
            .with("delegate_facts", ready.delegates_facts)
            .with("notify", Some(ready.notifications.clone()).filter(|all| !all.is_empty()))
            .with("register", written.register.given().cloned())
            .with("connection", written.connection.get(templar)?)
            .with("remote_user", written.remote_user.get(templar)?)
            .with("port", written.port.get(templar)?)
            .with("poll", written.poll.get(templar)?)
            .with("run_once", written.run_once.get(templar)?)
            .with("ignore_errors", written.ignore_errors.get(templar)?)
            .with("become", written.r#become.get(templar)?)
            .with("become_user", written.become_user.get(templar)?)
            .with("become_method", written.become_method.get(templar)?)
            .with("become_flags", written.become_flags.get(templar)?)
            .with("become_exe", written.become_exe.get(templar)?);
        keywords.retain(|_, value| !value.is_none());
        let variable = |name| templar.resolve(name).map(Option::unwrap_or_default);
        Ok(Self {
            action: task.invoked_as,
            resolved_action: match sdk::find(task.module) {
                _ if task.module.contains('.') => base::collections::without_legacy(task.module).into(),
                Some(native) => native.full_name(),
                None => format!("{BUILTIN}.{}", task.module),
            },
            args: task.args.clone().into(),
            takes_raw_params: ready.call.takes_raw_params(),
            keywords: keywords.into(),
            host: task.host,
            play: variable("ansible_play_name")?.to_string(),
            playbook_folder: &context.batch.play.vars.dir,
            search_path: variable("ansible_search_path")?.into(),
            role: source.inherited.role().map(|role| RoleDescription {
                name: role.short_name(),
                path: &role.path,
                collection: role.collection.as_deref(),
            }),
            origin: source.origin.map(|origin| Place { path: origin.source.name().as_ref().into(), line: origin.line }),
        })
    }
}

#[derive(Deserialize)]
pub struct PluginOutcome {
    pub result: Wire,
    updates: Updates,
    /// A plugin may turn these two on for its task.
    diff: bool,
    no_log: bool,
    /// The exception by which the plugin ended its task. `failed_when` and `until` do not judge such a result.
    pub error: Option<PythonError>,
}

/// Variables that travel beside the result. Unless `facts` is there, those are the result's `ansible_facts`.
#[derive(Deserialize)]
struct Updates {
    facts: Option<Wire>,
    included: Option<Wire>,
    set: Option<Wire>,
}

impl PluginOutcome {
    pub fn into_result(self, args: &Map, error: Option<Diagnostic>) -> TaskResult {
        let (mut result, Updates { facts, included, set }) = (self.result.into_map(), self.updates);
        let (always_shown, no_log) =
            (result.flag("_ansible_verbose_always"), self.no_log || result.flag("_ansible_no_log"));
        make_flags_plain(&mut result);
        let stats = result.get("ansible_stats").and_then(|stats| {
            let is = |name, by_default| stats.get(name).map_or(by_default, Value::is_truthy);
            Some(CustomStats {
                data: stats.get("data")?.as_map()?.clone(),
                per_host: is("per_host", true),
                aggregate: is("aggregate", false),
            })
        });
        // Only facts are held to what a host may set. Other variables are the author's.
        let shown_facts = facts.as_ref().and_then(|_| result.remove("ansible_facts"));
        let mut done = from_host(result, args);
        done.result.update(&shown_facts.map(|facts| ("ansible_facts", facts)).into_iter().collect());
        let given = |vars: Option<Wire>| vars.map(Wire::into_map).filter(|vars| !vars.is_empty());
        done.var_updates.extend(given(facts).map(VarUpdate::Facts));
        done.var_updates.extend(given(included).map(VarUpdate::Included));
        done.var_updates.extend(given(set).map(VarUpdate::Set));
        TaskResult {
            diff: self.diff,
            was_raised: error.is_some(),
            ..Done { error: error.or(done.error), stats, always_shown, no_log, ..done }.into()
        }
    }
}

/// As in Ansible, they count by Python's rules, so that even `"no"` is true.
fn make_flags_plain(result: &mut Map) {
    for flag in ["changed", "failed", "skipped", "unreachable"] {
        let Some(value) = result.get(flag).filter(|value| !matches!(value, Value::Bool(_))).cloned() else { continue };
        if !value.is_none() {
            let warning = format!("Value for result key '{flag}' of type {} was converted to bool.", value.type_name());
            result.insert("warnings", [keywords::list(result, "warnings"), vec![warning.into()]].concat());
        }
        _ = if value.is_truthy() { result.insert(flag, true) } else { result.remove(flag) };
    }
}
