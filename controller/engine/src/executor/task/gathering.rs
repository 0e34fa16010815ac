//! `gather_facts`, which stands for `setup` or for the modules in `ansible_facts_modules`.

use base::config::settings::plugins::FACTS_MODULES;
use base::value::{Map, Value};
use transport::session::Endpoint;

use super::action_call::{self, Abort};
use super::context::TaskContext;
use super::prepare::{Invocation, ReadyTask};
use crate::action::local::Done;
use crate::executor::event::Status;
use crate::executor::results::TaskResult;
use crate::playbook::{keywords, short_name};

/// The module that `smart` means. Only it takes these options.
const SETUP: &str = "setup";
const ONLY_FOR_SETUP: [&str; 3] = ["fact_path", "filter", "gather_subset"];

/// The modules run one after another, whatever `parallel` says, and their facts are merged.
pub fn run(context: &TaskContext, ready: &ReadyTask, endpoint: &Endpoint) -> Result<TaskResult, Abort> {
    let chosen = ready.templar.resolve(FACTS_MODULES.vars[0])?;
    let lists = keywords::items(chosen.as_ref().unwrap_or(context.run().config().value(&FACTS_MODULES)));
    let lists: Vec<String> = lists.iter().map(Value::to_string).collect();
    let mut gathered: Option<TaskResult> = None;
    for name in lists.iter().flat_map(|names| names.split(',')).map(str::trim) {
        let name = if name == "smart" { SETUP } else { name };
        let module = &context.task.inherited.module_search().resolve(&name.into())?;
        let mut args = ready.args.clone();
        args.remove("parallel");
        if short_name(module) != SETUP {
            args.retain(|key, _| !key.as_str().is_some_and(|key| ONLY_FOR_SETUP.contains(&key)));
        }
        let result =
            action_call::on_host(context, ready, Invocation { endpoint, module, args, async_limit: None }, None)?;
        match &mut gathered {
            _ if result.status() == Status::Failed => return Ok(result),
            Some(so_far) if so_far.status() != Status::Skipped => {
                if let Some(facts) = result.fields.get("ansible_facts") {
                    so_far.fields.merge(&Map::new().with("ansible_facts", facts.clone()));
                }
                so_far.var_updates.extend(result.var_updates);
            }
            _ => gathered = Some(result),
        }
    }
    Ok(gathered.unwrap_or_else(|| Done::default().into()))
}
