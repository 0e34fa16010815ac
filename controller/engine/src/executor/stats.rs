//! The counts of the recap, and what `set_stats` adds.

use std::collections::{BTreeMap, BTreeSet};

use base::value::{Map, Value};

use super::Coverage;
use crate::action::local::CustomStats;
use crate::inventory::Name;

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub ok: usize,
    pub changed: usize,
    pub unreachable: usize,
    pub failed: usize,
    pub skipped: usize,
    pub rescued: usize,
    pub ignored: usize,
}

#[derive(Debug, Default)]
pub struct Stats {
    pub hosts: BTreeMap<Name, Counts>,
    pub custom_by_host: BTreeMap<Name, Map>,
    pub custom: Map,
    /// The custom stats to which a task under `no_log` has added.
    pub hidden_custom: BTreeSet<String>,
    pub coverage: Coverage,
    /// The hosts that are out of the run, also those that another's failure has taken along.
    pub lost: Vec<Name>,
    /// Whether the run was stopped before its end.
    pub is_interrupted: bool,
}

impl Stats {
    pub(super) fn of(&mut self, host: &Name) -> &mut Counts {
        self.hosts.entry(host.clone()).or_default()
    }

    pub(super) fn add_custom(&mut self, host: &Name, stats: &CustomStats, no_log: bool) {
        self.hidden_custom.extend(stats.data.keys().filter(|_| no_log).map(Value::to_string));
        let totals =
            if stats.per_host { self.custom_by_host.entry(host.clone()).or_default() } else { &mut self.custom };
        for (name, value) in &stats.data {
            let total = match totals.get_by_value(name) {
                Some(total) if stats.aggregate => sum(total, value),
                _ => value.clone(),
            };
            totals.insert(name.clone(), total);
        }
    }
}

/// A value of another type than the total leaves it as it is.
fn sum(total: &Value, more: &Value) -> Value {
    match (total, more) {
        (Value::Int(total), Value::Int(more)) => total.saturating_add(*more).into(),
        (Value::Float(total), Value::Float(more)) => (total + more).into(),
        (Value::Bool(total), Value::Bool(more)) => (i32::from(*total) + i32::from(*more)).into(),
        (Value::Str(total), Value::Str(more)) => format!("{total}{more}").into(),
        (Value::List(total), Value::List(more)) => total.iter().chain(more.iter()).cloned().collect(),
        (Value::Map(total), Value::Map(more)) => {
            let mut merged = total.clone();
            merged.merge(more);
            merged.into()
        }
        _ => total.clone(),
    }
}
