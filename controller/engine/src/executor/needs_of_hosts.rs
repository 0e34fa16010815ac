//! Stops a run before its first task if a play's hosts need a connection or become plugin, and ansible-core is missing.
//!
//! Nearly all runs need none, so the first look is a cheap one at what is written. It reads `group_vars` and `host_vars`
//! for itself, because the run must find those that an earlier play writes. What only a template, a condition or an
//! include shows is found at its task.

use std::path::Path;

use base::collections::PluginType;
use base::config::Setting;
use base::config::settings::base::YAML_FILENAME_EXTENSIONS;
use base::config::settings::connection::{DEFAULT_BECOME, DEFAULT_BECOME_METHOD, DEFAULT_TRANSPORT, SHELL_TYPE};
use base::diagnostic::Result;
use base::value::Value;
use base::vault::Vault;

use super::run::Run;
use crate::action;
use crate::connection::{is_in_python, is_posix_shell};
use crate::inventory::{Level, Name, VarsFolders, split_pattern};
use crate::playbook::{Play, Step, Task, keywords};

pub fn check(run: &Run, plays: &[Play]) -> Result<()> {
    if run.options.container.is_some() || run.options.start_at_task.is_some() {
        return Ok(());
    }
    let extensions = run.config().list(&YAML_FILENAME_EXTENSIONS).map(String::from).collect();
    let folders = VarsFolders::new(extensions, Vault::default());
    let workers = &run.store.inputs.workers;
    for play in plays {
        let hosts = written_hosts(run, play);
        let mut suspects = hosts.iter().filter(|host| may_name_plugin(run, play, host, &folders));
        let has_keyword = play_may_name_plugin(run, play);
        if !has_keyword && suspects.clone().next().is_none() {
            continue;
        }
        if workers.require_core("").is_ok() {
            workers.start_early();
            return Ok(());
        }
        run.store.set_playbook_dir(&play.vars.dir);
        if has_keyword {
            hosts.iter().try_for_each(|host| check_host(run, play, host))?;
        } else {
            suspects.try_for_each(|host| check_host(run, play, host))?;
        }
    }
    Ok(())
}

/// The play's hosts, unless a template names them.
fn written_hosts(run: &Run, play: &Play) -> Vec<Name> {
    let patterns = play.keywords.hosts.written().map(keywords::items).unwrap_or_default();
    let literal = patterns.iter().filter_map(Value::as_text).filter(|pattern| !pattern.is_template());
    if literal.clone().count() < patterns.len() {
        return Vec::new();
    }
    let terms: Vec<String> = literal.flat_map(|pattern| split_pattern(pattern)).collect();
    let inventory = run.store.inventory();
    let mut hosts = inventory.select(&terms).unwrap_or_default().hosts;
    if let Some(limit) = &run.store.inputs.limit {
        let allowed = inventory.select(limit).unwrap_or_default().hosts;
        hosts.retain(|host| allowed.contains(host));
    }
    run.options.slice.of(hosts.into_iter().collect(), &inventory)
}

/// The first plugin in Python that these settings name.
fn plugin_among(run: &Run, value_of: &dyn Fn(&'static Setting) -> Option<Value>) -> Option<String> {
    let catalog = &run.store.inputs.environment.catalog;
    let text_of = |setting| value_of(setting).filter(|value| value.as_text().is_some_and(|text| !text.is_template()));
    let plugin = |kind: PluginType, setting| {
        let name = text_of(setting).filter(|name| is_in_python(catalog, kind, &name.to_string()))?;
        Some(format!("The {} plugin '{name}'", kind.noun()))
    };
    let shell = || text_of(&SHELL_TYPE).filter(|shell| !is_posix_shell(shell)).map(|it| format!("The shell '{it}'"));
    plugin(PluginType::Connection, &DEFAULT_TRANSPORT)
        .or_else(shell)
        .or_else(|| plugin(PluginType::Become, &DEFAULT_BECOME_METHOD))
}

fn may_name_plugin(run: &Run, play: &Play, host: &Name, folders: &VarsFolders) -> bool {
    let inventory = run.store.inventory();
    let mut layers = inventory.layers(host, None, &[], run.config()).unwrap_or_default();
    let groups = [inventory.groups_of(host), vec!["all".into()]].concat();
    let source = layers
        .iter()
        .find_map(|layer| layer.vars.get("inventory_dir").filter(|dir| !dir.is_none()))
        .map(Value::to_string);
    for dir in source.iter().map(Path::new).chain([&*play.vars.dir]) {
        // A file that cannot be read here, such as an encrypted one, is left to the run.
        for group in groups.chunks(1) {
            _ = folders.add_layers(&mut layers, Level::GroupVars, dir, group);
        }
        _ = folders.add_layers(&mut layers, Level::HostVars, dir, std::slice::from_ref(host));
    }
    layers.iter().any(|layer| plugin_among(run, &|setting| layer.vars.get(setting.vars[0]).cloned()).is_some())
}

/// By what holds for all of its hosts.
fn play_may_name_plugin(run: &Run, play: &Play) -> bool {
    let mut shared = run.store.inputs.extra_vars.iter().chain(play.vars.own_layers().iter().map(|layer| &layer.vars));
    let mut found = plugin_among(run, &|setting| Some(run.config().value(setting).clone())).is_some()
        || shared.any(|vars| plugin_among(run, &|setting| vars.get(setting.vars[0]).cloned()).is_some());
    for steps in play.sections.iter().chain([&play.fact_gathering]) {
        Step::for_each_task(steps, &mut |task| found = found || names_plugin(run, task));
    }
    found
}

fn names_plugin(run: &Run, task: &Task) -> bool {
    plugin_among(run, &|setting| keyword(task, setting)).is_some()
}

fn keyword(task: &Task, setting: &Setting) -> Option<Value> {
    let keywords = &task.keywords;
    match setting.vars[0] {
        "ansible_connection" => keywords.connection.literal().cloned().map(Value::from),
        "ansible_become_method" => keywords.become_method.literal().cloned().map(Value::from),
        "ansible_become" => keywords.r#become.literal().copied().map(Value::from),
        _ => None,
    }
}

/// Looks at the first task that is sure to reach the host, and at those with a plugin or become among their keywords.
fn check_host(run: &Run, play: &Play, host: &Name) -> Result<()> {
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
        let written =
            [&DEFAULT_TRANSPORT, &DEFAULT_BECOME_METHOD, &DEFAULT_BECOME].map(|setting| keyword(task, setting));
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
        if let Some(plugin) = plugin_among(run, &|setting| counts(setting).then(|| value_of(setting))) {
            return run.store.inputs.workers.require_core(&format!("{plugin} of the host {host}"));
        }
    }
    Ok(())
}
