//! For tasks such as `package`, which stand for whichever module suits the host.

use base::value::{Map, Value};
use protocol::Request;
use transport::session::{Call, SessionError};

use super::{Outcome, Task};
use crate::playbook::{self, Inherited};

/// The task's arguments without `use`, and the back end which that names, unless it is `auto`.
pub fn split_use(task: &Task) -> (Map, Option<String>) {
    let mut args = task.args.clone();
    let chosen = args.remove("use").filter(|name| !name.is_none()).map(|name| name.to_string());
    (args, chosen.filter(|name| name != "auto"))
}

/// The fact `name`, such as `pkg_mgr`, of the host that the task runs on, which is the delegate if there is one.
/// A missing fact is gathered, and as in Ansible not kept. `name` must also be the name of its subset.
pub fn fact(task: &Task, name: &str) -> Result<Option<String>, SessionError> {
    let facts = task.target_templar.resolve("ansible_facts")?;
    if let Some(known) = facts.as_ref().and_then(|facts| facts.as_map()?.get(name)).filter(|fact| fact.is_truthy()) {
        return Ok(Some(known.to_string()));
    }
    let key = format!("ansible_{name}");
    let subsets: Value = ["!all", "!min", name].into_iter().collect();
    let args = Map::new().with("gather_subset", subsets).with("filter", key.as_str());
    // Only the back end may become a background job.
    let request = Request { internal: Default::default(), ..task.request("setup", args.to_json()?) };
    let result = task.send(Call::new(request))?;
    if result.flag("failed") {
        let why = result.get("msg").map(Value::to_string).unwrap_or_default();
        let error = task.refuse("use", format!("Failed to fetch {key} to determine the back end: {why}"));
        return Err(error.hint("Name the back end with 'use'.").into());
    }
    Ok(result.get("ansible_facts").and_then(|facts| facts.as_map()?.get(&key)).map(Value::to_string))
}

/// Runs the resolved `module` with its own `module_defaults` under `args`.
pub fn call(task: &Task, module: &str, args: &Map) -> Outcome {
    let mut all = (task.defaults_of)(module)?;
    all.update(args);
    super::run_module(task, module, &all)
}

/// A back end may also be a module of the user's own, or of a collection.
pub fn resolve(task: &Task, back_end: &str) -> base::diagnostic::Result<String> {
    playbook::resolve(&back_end.into(), &Inherited::new(&task.templar.environment().catalog))
}
