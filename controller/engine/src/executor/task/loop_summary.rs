//! Sums up the results of a loop's items as the result of their task.

use base::value::{List, Map, Value};

use crate::executor::details::ItemDetails;
use crate::executor::event::Status;
use crate::executor::results::TaskResult;
use crate::executor::results::add_notice;
use crate::inventory::Name;
use crate::playbook::keywords;
use crate::vars::VarUpdate;

#[derive(Default)]
pub struct LoopSummary {
    /// Without its fields, which are made at the end.
    total: TaskResult,
    results: Vec<Value>,
    /// The results as `fields` last gave them. A projection asks after each item.
    listed: List,
    changed: bool,
    failed: bool,
    unreachable: bool,
    any_ran: bool,
    /// The `warnings` and `deprecations` of all items.
    notices: Map,
}

impl LoopSummary {
    pub fn new(no_log: bool) -> Self {
        Self { total: TaskResult { no_log, ..TaskResult::default() }, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.results.len()
    }

    /// Whether an item has failed or lost its host, ignored or not.
    pub fn has_failed_item(&self) -> bool {
        self.failed || self.unreachable
    }

    pub fn sets_variables(&self) -> bool {
        !self.total.var_updates.is_empty()
    }

    pub fn latest(&self) -> Option<&Map> {
        self.results.last()?.as_map()
    }

    pub fn add(&mut self, item: TaskResult) {
        let status = item.status();
        self.changed |= item.flag("changed");
        self.failed |= status == Status::Failed;
        self.unreachable |= status == Status::Unreachable;
        self.any_ran |= status != Status::Skipped;

        let total = &mut self.total;
        total.is_summary = true;
        // As in Ansible, one item whose failure is ignored is enough.
        total.ignored |= item.ignored;
        total.no_log |= item.no_log;
        total.was_stopped |= item.was_stopped;
        total.is_in_doubt |= item.is_in_doubt;
        if let Some(details) = item.details {
            let shown = ItemDetails { label: details.label, delegate: item.delegate, always_shown: item.always_shown };
            total.details.get_or_insert_default().items.push(shown);
        }
        item.var_updates.into_iter().for_each(|update| add_update(&mut total.var_updates, update));
        total.stats.extend(item.stats);
        total.inputs.extend(item.inputs);
        total.inclusions.extend(item.inclusions);
        for notification in item.notifications {
            if !total.notifications.contains(&notification) {
                total.notifications.push(notification);
            }
        }
        for kind in ["warnings", "deprecations"] {
            for notice in keywords::list(&item.fields, kind) {
                add_notice(&mut self.notices, kind, notice);
            }
        }
        self.results.push(item.fields.into());
    }

    /// Takes large facts out of the latest item's result. They have been reported and stored by now.
    pub fn drop_large_facts(&mut self) {
        let Some(Value::Map(result)) = self.results.last_mut() else { return };
        let Some(Value::Map(facts)) = result.get_mut("ansible_facts") else { return };
        let is_large = |fact: &Value| match fact {
            Value::List(items) => items.len() > 100,
            Value::Map(map) => map.len() > 100,
            other => other.as_str().is_some_and(|text| text.len() > 4096),
        };
        let shown =
            |fact: &Value| if is_large(fact) { "(left out of a long loop's summary)".into() } else { fact.clone() };
        *facts = facts.iter().map(|(name, fact)| (name.clone(), shown(fact))).collect();
    }

    /// The task's result, were the loop to end here.
    pub fn fields(&mut self) -> Map {
        self.listed = self.listed.joined(&self.results[self.listed.len()..].to_vec().into());
        let fields = Map::new().with("changed", self.changed).with("failed", self.failed);
        let fields = if self.results.is_empty() {
            let reason = "No items in the list";
            fields.with("skipped", true).with("skip_reason", reason).with("skipped_reason", reason)
        } else if self.failed {
            fields.with("msg", "One or more items failed")
        } else if self.unreachable {
            fields.with("msg", "All items completed").with("unreachable", true)
        } else if self.any_ran {
            fields.with("msg", "All items completed")
        } else {
            fields.with("skipped", true).with("msg", "All items skipped")
        };
        fields.with("results", self.listed.clone()).updated(&self.notices)
    }

    pub fn into_result(mut self) -> TaskResult {
        TaskResult { fields: self.fields(), ..self.total }
    }
}

/// Merges an update into the one before where it can, so that a value which a later item sets again is freed at once.
fn add_update(var_updates: &mut Vec<(Option<Name>, VarUpdate)>, (receiver, update): (Option<Name>, VarUpdate)) {
    // A cacheable `set_fact` gives two updates for each item.
    for (_, earlier) in var_updates.iter_mut().rev().take(2).take_while(|(other, _)| *other == receiver) {
        if let (VarUpdate::Facts(vars), VarUpdate::Facts(later)) | (VarUpdate::Set(vars), VarUpdate::Set(later)) =
            (earlier, &update)
        {
            return vars.update(later);
        }
    }
    var_updates.push((receiver, update));
}

/// The `summary` of the earlier items, with the result of one that has yet to be judged.
pub fn with_item(summary: &Map, result: &Map, vars: &Map) -> Map {
    let mut item = result.clone();
    item.update(vars);
    let earlier = match summary.get("results") {
        Some(Value::List(results)) => results.clone(),
        _ => List::default(),
    };
    let flags = Map::from_iter(["changed", "failed"].map(|flag| (flag, summary.flag(flag) || result.flag(flag))));
    flags.with("results", earlier.joined(&vec![item.into()].into()))
}
