//! Stops a run before its first task if a play's hosts need a connection or become plugin, and ansible-core is missing.
//!
//! Nearly all runs need none, so the first look is a cheap one at what is written. What only a template, a condition or an
//! include shows is found at its task.

use base::config::Setting;
use base::config::settings::connection::{DEFAULT_BECOME, DEFAULT_BECOME_METHOD, DEFAULT_TRANSPORT, SHELL_TYPE};
use base::diagnostic::Result;

use super::run::Run;
use crate::action;
use crate::connection::{WrittenPlugins, keyword};
use crate::inventory::Name;
use crate::playbook::{Play, Step};

pub fn check(run: &Run, plays: &[Play]) -> Result<()> {
    if run.options.container.is_some() || run.options.start_at_task.is_some() {
        return Ok(());
    }
    let (written, workers) = (WrittenPlugins::new(&run.store), &run.store.inputs.workers);
    for play in plays {
        let hosts = run.options.slice.of(written.hosts(play), &run.store.inventory());
        let mut suspects = hosts.iter().filter(|host| !written.of_host(play, host).is_empty());
        let has_keyword = !written.of_play(play).is_empty();
        if !has_keyword && suspects.clone().next().is_none() {
            continue;
        }
        if workers.require_core("").is_ok() {
            workers.start_early();
            return Ok(());
        }
        run.store.set_playbook_dir(&play.vars.dir);
        if has_keyword {
            hosts.iter().try_for_each(|host| check_host(run, &written, play, host))?;
        } else {
            suspects.try_for_each(|host| check_host(run, &written, play, host))?;
        }
    }
    Ok(())
}

/// Looks at the first task that is sure to reach the host, and at those with a plugin or become among their keywords
/// or variables.
fn check_host(run: &Run, plugins: &WrittenPlugins, play: &Play, host: &Name) -> Result<()> {
    let gathering = Some(&play.fact_gathering).filter(|_| play.keywords.gather_facts.literal() != Some(&false));
    let tasks = gathering.into_iter().chain(&play.sections).flat_map(|steps| Step::main_tasks(steps));
    let reach_host = tasks.filter(|task| {
        task.module().is_some_and(|module| action::find_local(module).is_none())
            && task.keywords.when.is_empty()
            && task.keywords.delegate_to.written().is_none()
            && run.tags.admits(&task.inherited.tags)
    });
    let mut seen = Vec::new();
    for task in reach_host {
        let written = [&DEFAULT_TRANSPORT, &SHELL_TYPE, &DEFAULT_BECOME_METHOD, &DEFAULT_BECOME]
            .map(|setting| keyword(task, setting));
        if seen.contains(&written) {
            continue;
        }
        seen.push(written);
        let Ok(scope) = play.vars.scope(Some(&task.inherited), Some(host)) else { return Ok(()) };
        let value_of = |setting: &'static Setting| {
            let given = scope.stored_unless_fact(setting.vars[0]).or_else(|| keyword(task, setting));
            given.unwrap_or_else(|| run.config().value(setting).clone())
        };
        let becomes = value_of(&DEFAULT_BECOME).to_bool() == Some(true);
        let counts = |setting: &Setting| becomes || setting.name != DEFAULT_BECOME_METHOD.name;
        if let Some((kind, name)) = plugins.among(&|setting| counts(setting).then(|| value_of(setting))).first() {
            return run
                .store
                .inputs
                .workers
                .require_core(&format!("The {} plugin '{name}' of the host {host}", kind.noun()));
        }
    }
    Ok(())
}
