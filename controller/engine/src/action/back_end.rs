//! For tasks such as `package`, which stand for whichever module suits the host.

use base::diagnostic::Result;
use base::value::{Map, Value};
use transport::session::SessionError;

use super::prepared::{Sender, result_of};
use super::{HostTask, Prepared, module};
use crate::playbook::ModuleSearch;

sdk::params! {
    Choice {
        /// The module to run, such as `apt`.
        r#use: String = "auto",
    }
}

/// The task's arguments without `use`, and the back end which that names, unless it is `auto`.
pub fn split_use(task: &HostTask) -> Result<(Map, Option<String>)> {
    let mut args = task.args.clone();
    let own = Map::from_iter(args.remove("use").filter(|name| !name.is_none()).map(|name| ("use", name)));
    let choice: Choice =
        sdk::params::parse(task.invoked_as, own.to_json()?).map_err(|failure| task.diagnose(failure))?;
    Ok((args, Some(choice.r#use).filter(|name| name != "auto")))
}

/// Goes on with the fact `name`, such as `pkg_mgr`, of the host that the task runs on, which is the delegate if there
/// is one. A missing fact is gathered, and as in Ansible not kept. `name` must also be the name of its subset.
pub fn with_fact(
    task: &HostTask,
    name: &'static str,
    go_on: impl FnOnce(&HostTask, Option<String>) -> Result<Prepared> + 'static,
) -> Result<Prepared> {
    let facts = task.target_templar.resolve("ansible_facts")?;
    if let Some(known) = facts.as_ref().and_then(|facts| facts.as_map()?.get(name)).filter(|fact| fact.is_truthy()) {
        return go_on(task, Some(known.to_string()));
    }
    Ok(Prepared::dialogue(move |task, sender| sender.carry_out(task, go_on(task, gather(task, sender, name)?)?)))
}

fn gather(task: &HostTask, sender: &Sender, name: &str) -> Result<Option<String>, SessionError> {
    let key = format!("ansible_{name}");
    let subsets: Value = ["!all", "!min", name].into_iter().collect();
    let mut call = task.call("setup", &Map::new().with("gather_subset", subsets).with("filter", key.as_str()))?;
    // Only the back end may become a background job.
    call.job = None;
    let result = result_of(sender.send(task, call)?);
    if result.flag("failed") {
        let why = result.get("msg").map(Value::to_string).unwrap_or_default();
        let error = task.refuse("use", format!("Failed to fetch {key} to determine the back end: {why}"));
        return Err(error.hint("Name the back end with 'use'.").into());
    }
    Ok(result.get("ansible_facts").and_then(|facts| facts.as_map()?.get(&key)).map(Value::to_string))
}

/// The request for the resolved `module` with its own `module_defaults` under `args`.
pub fn prepare(task: &HostTask, name: &str, args: &Map) -> Result<Prepared> {
    let mut all = (task.defaults_of)(name)?;
    all.update(args);
    module::prepare(task, name, &all)
}

/// A back end may also be a module of the user's own, or of a collection.
pub fn resolve(task: &HostTask, back_end: &str) -> Result<String> {
    ModuleSearch::new(&task.templar.environment().catalog).resolve(&back_end.into())
}
