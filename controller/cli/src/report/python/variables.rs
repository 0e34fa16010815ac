//! Answers a callback plugin that reads variables or the inventory.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use bridge::Wire;
use engine::inventory::{Name, flatten};
use engine::vars::{Scope, Store};

use super::messages::Question;
use super::objects::Objects;
use super::shown::shown_variables;
use crate::report::dump::masked_name;

pub fn answer(question: Question, objects: &mut Objects) -> Result<Wire> {
    Ok(match question {
        Question::Progress => Wire::default(),
        Question::Inventory => {
            let now = inventory(&objects.store);
            if std::mem::replace(&mut objects.inventory, now.clone()) == now { Wire::default() } else { now.into() }
        }
        Question::VariablesOf { play, task, host } => stored(objects, play, task, host.as_deref())?.into(),
    })
}

pub fn extra_vars(store: &Store) -> Map {
    shown_variables(&flatten(store.inputs.extra_vars.iter(), store.config()))
}

pub fn shown_names<'a>(names: impl IntoIterator<Item = &'a Name>) -> Value {
    names.into_iter().map(|name| masked_name(name)).collect()
}

/// Not rendered: the plugin's own templar does that, from values that are hidden already.
fn stored(objects: &Objects, play: Option<usize>, task: Option<usize>, host: Option<&str>) -> Result<Map> {
    let store = &objects.store;
    let resolve = |name: &str| {
        let inventory = store.inventory();
        let masked = || inventory.host_names().find(|host| masked_name(host).as_str() == Some(name)).cloned();
        inventory
            .resolve_host(name)
            .or_else(masked)
            .ok_or_else(|| Diagnostic::new(format!("There is no host '{name}'.")))
    };
    let host = host.map(resolve).transpose()?;
    let task = task.and_then(|number| objects.tasks.get(number));
    let play = play.or(objects.current_play.filter(|_| task.is_some())).and_then(|number| objects.plays.get(number));
    let scope = match (play, &host) {
        (Some(play), _) => {
            play.scope(task.filter(|task| !task.hides_variables).map(|task| &*task.source.inherited), host.as_ref())?
        }
        (None, Some(host)) => Scope::of_host(store, host)?,
        (None, None) => {
            let mut scope = Scope::new(store);
            scope.push_command_line();
            scope
        }
    };
    let groups = store.inventory().groups_value();
    Ok(shown_variables(&scope.all_stored().with("groups", groups)))
}

fn inventory(store: &Store) -> Value {
    let inventory = store.inventory();
    let variables = |maps: &[Map]| shown_variables(&flatten(maps.iter(), store.config()));
    let host = |name: &Name| {
        let host = inventory.host(name)?;
        Some((masked_name(name), Map::new().with("vars", variables(&host.vars)).with("source", host.source.as_deref())))
    };
    let group = |name: &Name| {
        let group = inventory.group(name)?;
        let members =
            Map::new().with("hosts", shown_names(&group.hosts)).with("children", shown_names(&group.children));
        Some((masked_name(name), members.with("vars", variables(&group.vars))))
    };
    Map::new()
        .with("hosts", inventory.host_names().filter_map(host).collect::<Map>())
        .with("groups", inventory.group_names().filter_map(group).collect::<Map>())
        .with("sources", Value::from_iter(&store.inputs.sources))
        .with("limit", store.inputs.limit.as_ref().map(Value::from_iter))
        .into()
}
