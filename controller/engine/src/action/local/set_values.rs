//! `set_fact` and `set_stats`.

use base::value::{Map, Value};

use super::{Done, Halt, LocalTask};
use crate::vars::{Lesson, check_name};

pub struct CustomStats {
    pub data: Map,
    pub per_host: bool,
    pub aggregate: bool,
}

pub fn set_fact(task: &LocalTask) -> Result<Done, Halt> {
    let mut facts = task.args.clone();
    facts.remove("cacheable");
    if facts.is_empty() {
        return Err(task.refuse("", "No key/value pairs provided, at least one is required for this action to succeed"));
    }
    facts.keys().try_for_each(|name| check_name(name).map(drop))?;
    let cached = task.option("cacheable")?.unwrap_or(false).then(|| Lesson::Facts(facts.clone()));
    let lessons = cached.into_iter().chain([Lesson::Set(facts.clone())]).collect();
    Ok(Done { lessons, ..Map::new().with("ansible_facts", facts).into() })
}

pub fn set_stats(task: &LocalTask) -> Result<Done, Halt> {
    task.expect_only(&["aggregate", "data", "per_host"])?;
    let data = match task.args.get("data") {
        Some(Value::Map(data)) => data.clone(),
        None => Map::new(),
        Some(_) => return Err(task.refuse("data", "The 'data' option needs to be a dictionary/hash")),
    };
    let named = |(name, value): (&Value, &Value)| {
        let name = task.templar.render(name)?;
        check_name(&name)?;
        Ok((name, value.clone()))
    };
    let data: Map = data.iter().map(named).collect::<Result<_, Halt>>()?;
    let (per_host, aggregate) = (task.option("per_host")?.unwrap_or(false), task.option("aggregate")?.unwrap_or(true));
    let shown = Map::new().with("data", data.clone()).with("per_host", per_host).with("aggregate", aggregate);
    Ok(Done {
        stats: Some(CustomStats { data, per_host, aggregate }),
        ..Map::new().with("ansible_stats", shown).into()
    })
}
