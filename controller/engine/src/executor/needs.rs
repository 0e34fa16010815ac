//! Stops a run before its first task if an action plugin in it could not run, so that it does not end half-way.

use base::collections::{LEGACY, PluginType};
use base::diagnostic::Result;

use super::run::Run;
use crate::action::plugin;
use crate::playbook::{ContentScan, Play, Step};

/// A collection's action under a condition fails only at its turn, so that a branch for another system stops no play.
pub fn check_action_plugins(run: &Run, plays: &[Play]) -> Result<()> {
    let (catalog, workers) = (&run.store.inputs.environment.catalog, &run.store.inputs.workers);
    let mut needed = Vec::new();
    for play in plays {
        for steps in &play.sections {
            Step::for_each_task(steps, &mut |task| {
                if run.tags.admits(&task.inherited.tags)
                    && let Some(name) = task.module().and_then(|module| plugin::find(catalog, module))
                    && (task.keywords.when.is_empty() || name.starts_with(LEGACY))
                {
                    needed.push((name, task.origin));
                }
            });
        }
    }
    // Following includes takes time, and is worth it only where it could find something.
    if needed.is_empty() && !catalog.local_plugins(PluginType::Action).is_empty() && workers.require_core("").is_err() {
        for play in plays {
            let mut scan = ContentScan::for_run(play.vars.files.clone(), run.tags.clone());
            scan.add_play(play);
            let found = scan.modules.iter().filter_map(|module| plugin::find(catalog, module));
            needed.extend(found.filter(|name| name.starts_with(LEGACY)).map(|name| (name, None)));
        }
    }
    let Some((name, origin)) = needed.first() else { return Ok(()) };
    workers.require_core(&plugin::subject(name)).map_err(|error| error.at(*origin))?;
    workers.start_early();
    Ok(())
}
