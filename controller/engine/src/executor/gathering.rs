//! `gather_facts`, which stands for `setup` or for the modules in `ansible_facts_modules`.

use base::config::settings::plugins::FACTS_MODULES;
use base::value::{Map, Value};

use super::Status;
use super::execution::{Abort, Prepared};
use super::job::TaskContext;
use super::results::TaskResult;
use crate::playbook::{keywords, short_name};

const ONLY_FOR_SETUP: [&str; 3] = ["fact_path", "filter", "gather_subset"];

impl TaskContext<'_> {
    /// The modules run one after another, whatever `parallel` says, and their facts are merged.
    pub fn gather_facts(&self, prepared: &Prepared) -> Result<TaskResult, Abort> {
        let chosen = prepared.templar.resolve(FACTS_MODULES.vars[0])?;
        let names = keywords::items(chosen.as_ref().unwrap_or(self.batch.run.config().value(&FACTS_MODULES)));
        let mut gathered: Option<TaskResult> = None;
        for name in
            names.iter().flat_map(|names| Vec::from_iter(names.to_string().split(',').map(str::trim).map(Value::from)))
        {
            let module = self.task.inherited.module_search().resolve(&if name.as_str() == Some("smart") {
                "setup".into()
            } else {
                name
            })?;
            let mut args = prepared.args.clone();
            args.remove("parallel");
            if short_name(&module) != "setup" {
                args.retain(|key, _| !key.as_str().is_some_and(|key| ONLY_FOR_SETUP.contains(&key)));
            }
            let outcome = self.attempt_on_host(prepared, &module, args, None)?;
            match &mut gathered {
                _ if outcome.status() == Status::Failed => return Ok(outcome),
                Some(so_far) if so_far.status() != Status::Skipped => {
                    so_far.result.merge(&Map::from_iter(
                        outcome.result.get("ansible_facts").map(|it| ("ansible_facts", it.clone())),
                    ));
                    so_far.var_updates.extend(outcome.var_updates);
                }
                _ => gathered = Some(outcome),
            }
        }
        Ok(gathered.unwrap_or_else(|| crate::action::local::Done::default().into()))
    }
}
