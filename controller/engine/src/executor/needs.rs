//! Stops a run before its first task if a plugin in it needs ansible-core and that is missing, so that it does not end
//! half-way. Most content has no such plugin, so each costly look comes after a cheap one.

use std::collections::BTreeMap;
use std::path::Path;

use base::collections::{Catalog, LEGACY, PluginType, without_legacy};
use base::config::paths::children;
use base::config::settings::base::DEFAULT_ROLES_PATH;
use base::diagnostic::{Origin, Result};
use base::value::Value;
use jinja::{Environment, PluginKind, native_name};

use super::run::Run;
use crate::action::plugin;
use crate::playbook::{Includes, Play, Step, Task, for_each_reachable_task};

/// The filters, tests and lookups of collections that are not native, each with the first task that uses it. A project's
/// own are left out, since importing one early may have effects.
type Functions = BTreeMap<(PluginKind, String), Option<Origin>>;

/// A collection's plugin under a condition fails only at its turn, so that a branch for another system stops no play.
pub fn check_plugins(run: &Run, plays: &[Play]) -> Result<()> {
    let (environment, workers) = (&run.store.inputs.environment, &run.store.inputs.workers);
    let catalog = &environment.catalog;
    let has_collections = catalog.configured_roots().iter().any(|root| root.is_dir());
    let (mut action, mut functions) = (None, Functions::new());
    let mut visit = |task: &Task, is_certain: bool| {
        if action.is_none() {
            let name = task.module().and_then(|module| plugin::find(catalog, module));
            action = name.filter(|name| is_certain || name.starts_with(LEGACY)).map(|name| (name, task.origin));
        }
        if is_certain && has_collections && task.keywords.ignore_errors.given().is_none() {
            add_functions(environment, task, &mut functions);
        }
    };
    // An included role's plugins must not count before its turn.
    catalog.tentatively(|| {
        for play in plays {
            for_each_reachable_task(play, &run.tags, includes_to_load(run, play, has_collections), &mut visit);
        }
    });
    if let Some((name, origin)) = action {
        workers.require_core(&plugin::subject(&name)).map_err(|error| error.at(origin))?;
        workers.start_early();
    }
    let plugins = bridge::Plugins::new(workers.clone());
    functions
        .iter()
        .try_for_each(|((kind, name), origin)| plugins.check_needs(*kind, name).map_err(|it| it.at(*origin)))
}

fn includes_to_load(run: &Run, play: &Play, has_collections: bool) -> Includes {
    let mut has_includes = false;
    play.sections.iter().for_each(|steps| Step::for_each_task(steps, &mut |task| has_includes |= task.is_include()));
    match has_includes {
        true if has_own_actions(run, play.vars.files.catalog(), &play.vars.dir) => Includes::All,
        true if has_collections => Includes::Unconditional,
        _ => Includes::None,
    }
}

/// Whether the project has any, also in a role that is not loaded yet.
fn has_own_actions(run: &Run, catalog: &Catalog, playbook_dir: &Path) -> bool {
    let beside = playbook_dir.join("roles");
    let folders = [&*beside, playbook_dir].into_iter().chain(run.config().paths(&DEFAULT_ROLES_PATH));
    !catalog.local_plugins(PluginType::Action).is_empty()
        || folders.flat_map(children).any(|role| role.join(PluginType::Action.local_folder()).is_dir())
}

fn add_functions(environment: &Environment, task: &Task, functions: &mut Functions) {
    let mut found =
        Vec::from_iter(task.repetition.iter().filter_map(|it| Some((PluginKind::Lookup, it.lookup.clone()?))));
    let mut pending = Vec::from_iter(task.call().into_iter().flat_map(|call| call.args.values()));
    pending.extend(task.repetition.iter().map(|repetition| &repetition.terms));
    while let Some(value) = pending.pop() {
        match value {
            Value::Str(text) if text.is_template() && may_name_a_collection(text) => {
                found.extend(environment.plugins_in_text(text, false))
            }
            Value::List(items) => pending.extend(items.iter()),
            Value::Map(map) => pending.extend(map.values()),
            _ => {}
        }
    }
    found.retain(|(kind, name)| without_legacy(name).contains('.') && native_name(*kind, name).is_none());
    for (kind, name) in found {
        functions.entry((kind, name)).or_insert(task.origin);
    }
}

fn may_name_a_collection(template: &str) -> bool {
    template.split(|it: char| !it.is_alphanumeric() && !"._".contains(it)).any(|name| name.matches('.').count() > 1)
}
