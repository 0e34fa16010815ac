//! `set_stats`.

use protocol::JsonMap;

use super::prelude::*;
use super::task::CustomStats;
use crate::vars::check_name;

module! {
    /// Record figures for the end of the run
    name: "set_stats",
    params: Params,
    features: [Check, Local, LookAhead, Irreplaceable],
    returns: {},
    examples: "\n- set_stats: {data: {restarted: 1}}\n",
}

params! {
    Params {
        /// The figures, by name.
        data: Option<Verbatim<JsonMap>>,
        /// Keep them for this host, not for the whole run.
        per_host: Option<Verbatim>,
        /// Add to a figure that exists instead of replacing it, which is the default.
aggregate: Option<Verbatim>,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    let Params { data, per_host, aggregate } = task.listed_params()?;
    // As in Ansible, what spells no boolean is false.
    let flag = |option: Option<Verbatim>| {
        option
            .map(|given| task.value(&given))
            .filter(|value| !value.is_none())
            .map(|value| value.to_bool() == Some(true))
    };
    let (per_host, aggregate) = (flag(per_host).unwrap_or(false), flag(aggregate).unwrap_or(true));
    let data = match data.map(|given| task.value(&given)) {
        Some(Value::Map(data)) => data.clone(),
        None => Map::new(),
        Some(_) => {
            return Ok(Map::new()
                .with("failed", true)
                .with("msg", "The 'data' option needs to be a dictionary/hash")
                .into());
        }
    };
    let named = |(name, value): (&Value, &Value)| {
        let name = task.templar.render(name)?;
        check_name(&name)?;
        Ok((name, value.clone()))
    };
    let data: Map = data.iter().map(named).collect::<Result<_, Halt>>()?;
    let shown = Map::new().with("data", data.clone()).with("per_host", per_host).with("aggregate", aggregate);
    Ok(Done {
        stats: Some(CustomStats { data, per_host, aggregate }),
        ..Map::new().with("ansible_stats", shown).into()
    })
}
