//! `loop`, `with_*` and `loop_control`.

use base::diagnostic::{Diagnostic, Kind, Result, warn};
use base::value::{Map, Value};
use jinja::{Templar, literal_eval};

use super::execution::judge_conditions;
use super::interrupt::seconds;
use super::job::TaskContext;
use super::results::{CENSORED_LABEL, TaskResult};
use super::{Event, Status};
use crate::action::local::{Console, Done};
use crate::inventory::{Layer, Level, Name};
use crate::playbook::Loop;
use crate::playbook::keywords::{Keyword, LoopControl};
use crate::vars::{Scope, VarUpdate, check_name};

struct Control {
    variable: String,
    index_variable: Option<String>,
    pause: f64,
    extended: bool,
    all_items: bool,
}

/// A loop's rendered items.
pub struct Items {
    all: Value,
    control: Control,
}

/// Where a loop stands.
pub struct Position<'a> {
    pub items: &'a Items,
    pub index: usize,
    /// Without the item's variables.
    pub scope: &'a Scope,
}

impl Items {
    pub fn read(repetition: &Loop, templar: &Templar) -> Result<Self> {
        Ok(Self { all: items(repetition, templar)?, control: Control::read(&repetition.control, templar)? })
    }

    pub fn len(&self) -> usize {
        self.all.as_list().map_or(0, <[Value]>::len)
    }

    pub fn vars(&self, index: usize) -> Map {
        self.control.item_vars(&self.all, index)
    }
}

impl Control {
    fn read(control: &LoopControl, templar: &Templar) -> Result<Self> {
        let name = |keyword: &Keyword<Value>| -> Result<Option<String>> {
            let Some(name) = keyword.get(templar)? else { return Ok(None) };
            Ok(Some(check_name(&name).map_err(|error| error.at(keyword.origin()))?.into()))
        };
        Ok(Self {
            variable: name(&control.loop_var)?.unwrap_or_else(|| "item".into()),
            index_variable: name(&control.index_var)?,
            pause: control.pause.get(templar)?.unwrap_or(0.0),
            extended: control.extended.get(templar)?.unwrap_or(false),
            all_items: control.extended_allitems.get(templar)?.unwrap_or(true),
        })
    }

    fn item_vars(&self, all: &Value, index: usize) -> Map {
        let items = all.as_list().unwrap_or_default();
        let mut vars = Map::new().with("ansible_loop_var", &self.variable).with(&self.variable, items[index].clone());
        if let Some(name) = &self.index_variable {
            vars = vars.with("ansible_index_var", name).with(name, index);
        }
        if self.extended {
            let (length, remaining) = (items.len(), items.len() - index);
            let mut details = Map::new().with("index", index + 1).with("index0", index).with("first", index == 0);
            details = details
                .with("last", remaining == 1)
                .with("length", length)
                .with("revindex", remaining)
                .with("revindex0", remaining - 1);
            self.all_items.then(|| details.insert("allitems", all.clone()));
            items.get(index + 1).map(|next| details.insert("nextitem", next.clone()));
            index.checked_sub(1).map(|previous| details.insert("previtem", items[previous].clone()));
            vars.insert("ansible_loop", details);
        }
        vars
    }
}

impl TaskContext<'_> {
    /// `None` if the run was interrupted before any item ended. `scope` gains what the items learn.
    pub fn run_loop(&self, repetition: &Loop, scope: &mut Scope) -> Option<TaskResult> {
        let templar = scope.templar();
        let templar = templar.for_module(&self.info.module);
        let items = match Items::read(repetition, &templar) {
            Ok(items) => items,
            Err(error) => return Some(self.without_items(error, &templar)),
        };
        let control = &items.control;
        if scope.stored(&control.variable).is_some() {
            let warning = Diagnostic::new(format!("The variable '{}' is already in use.", control.variable));
            warn(warning.at(repetition.origin).hint("Give this loop another 'loop_var' under 'loop_control'."));
        }
        let mut summary = Summary::default();
        summary.outcome.no_log = self.hides_output(&templar);
        drop(templar);
        for index in 0..items.len() {
            let goes_on = self.batch.run.sleep(seconds(if index > 0 { control.pause } else { 0.0 }));
            if self.has_items_in_doubt() || (!goes_on && !self.has_carried_out_more()) {
                summary.outcome.is_cut_short = true;
                break;
            }
            let vars = items.vars(index);
            let mut item_scope = match summary.results.last().and_then(Value::as_map) {
                Some(previous) => self.with_result(scope, previous, self.projects().then(|| summary.result())),
                None => scope.clone(),
            };
            item_scope.push(Layer::new(Level::Loop, vars.clone()));
            let position = Position { items: &items, index, scope };
            let Some(mut item) = TaskContext { position: Some(&position), ..*self }.execute(&item_scope, &vars) else {
                summary.outcome.is_cut_short = true;
                break;
            };
            item.result.update(&vars);
            drop(item_scope);
            item.var_updates
                .iter()
                .filter(|(delegate, _)| delegate.is_none())
                .for_each(|(_, update)| scope.preview(update));
            item.inclusions.iter_mut().for_each(|inclusion| inclusion.index = Some(index));
            let breaks = self.finish_item(&mut item, repetition, scope, &vars, control);
            if index >= ITEMS_KEPT_WHOLE && self.task.register.is_empty() {
                summary.shed_large_facts();
            }
            summary.add(item);
            if breaks {
                break;
            }
        }
        self.end_loop();
        summary.outcome.result = summary.result();
        if summary.outcome.is_cut_short {
            let done = Some(summary.results.len()).filter(|done| *done > 0)?;
            let message = format!("The loop was stopped after {done} of {} items", items.len());
            warn(Diagnostic::new(format!("{message} on {}.", self.host())).at(repetition.origin));
            summary.outcome.result.insert("msg", message);
        }
        Some(summary.outcome)
    }

    fn projects(&self) -> bool {
        self.task.register.iter().any(|(_, expression)| expression.is_some())
    }

    /// Labels and reports an item, and says whether the loop ends with it.
    fn finish_item(
        &self,
        item: &mut TaskResult,
        repetition: &Loop,
        scope: &Scope,
        vars: &Map,
        control: &Control,
    ) -> bool {
        let templar = || {
            let mut scope = self.with_result(scope, &item.result, None);
            scope.push(Layer::new(Level::Loop, vars.clone()));
            scope.into_templar()
        };
        let label = repetition.control.label.given().filter(|label| label.as_str() != Some("")).map(|label| {
            let complain = |error: Diagnostic| {
                (!item.no_log).then(|| warn(error.context("Failed to template loop_control label")))
            };
            // A label is often there to keep the item out of the output.
            templar().render(label).map_err(complain).unwrap_or_else(|_| label.clone())
        });
        let conditions = &repetition.control.break_when;
        let verdict =
            (!conditions.is_empty()).then(|| judge_conditions(conditions, &templar()).map(|unmet| unmet.is_none()));
        // A lookup may hand on the author's keys, which are rendered only when they are used.
        let rendered = |item: &Value| {
            repetition.lookup.as_ref().and_then(|_| templar().render(item).ok()).unwrap_or_else(|| item.clone())
        };
        item.label = label
            .or_else(|| vars.get(&control.variable).map(rendered))
            .map(|label| label.hidden().without_passwords().to_string());
        let breaks = match verdict {
            None => false,
            Some(Ok(breaks)) => {
                item.result.insert("break_when_result", breaks);
                breaks
            }
            Some(Err(error)) => {
                item.ignored = self.ignores(&self.task.keywords.ignore_errors, &templar());
                item.overrule(error.context("A 'break_when' expression failed"));
                true
            }
        };
        let label =
            item.shown_label().map(|label| if self.has_text_for_no_log() { CENSORED_LABEL.into() } else { label });
        item.inclusions.iter_mut().for_each(|inclusion| inclusion.label.clone_from(&label));
        let report = item.report(self.info, self.host());
        self.emit(if item.inclusions.is_empty() { Event::Item(&report) } else { Event::ItemIncluding(&report) });
        breaks
    }

    /// A list that is undefined does no harm where the task's condition is false without it.
    fn without_items(&self, error: Diagnostic, templar: &Templar) -> TaskResult {
        let unmet = (error.kind() == Kind::Undefined).then(|| judge_conditions(&self.task.keywords.when, templar).ok());
        let mut outcome = match unmet.flatten().flatten() {
            Some(condition) => TaskResult::skipped(condition),
            None if error.cause().starts_with("The `loop` value") => Done::failure(error).into(),
            None => TaskResult::aborted(error),
        };
        outcome.no_log = self.hides_output(templar);
        outcome.ignored =
            outcome.status() == Status::Failed && self.ignores(&self.task.keywords.ignore_errors, templar);
        outcome
    }
}

fn items(repetition: &Loop, templar: &Templar) -> Result<Value> {
    let place = |error: Diagnostic| if error.origin().is_some() { error } else { error.at(repetition.origin) };
    if let Some(lookup) = &repetition.lookup {
        return Ok(templar.lookup(lookup, &repetition.terms).map_err(place)?.into());
    }
    let value = templar.render(&repetition.terms).map_err(place)?;
    if let Some(items) = value.as_list() {
        return Ok(items.to_vec().into());
    }
    let written = value.as_text().filter(|text| text.is_trusted() && text.trim_start().starts_with('['));
    let parse =
        |text: &str| serde_json::from_str::<protocol::Json>(text).ok().map(Value::from).or_else(|| literal_eval(text));
    if let Some((text, list)) =
        written.and_then(|text| Some((text, parse(text.trim())?))).filter(|(_, list)| list.as_list().is_some())
    {
        let warning = Diagnostic::new("The `loop` value is text that looks like a list, and is read as one.")
            .at(repetition.origin);
        warn(
            warning.hint(
                "ansible-core 2.21 refuses this. Pass JSON, as in -e '{\"names\": [\"a\"]}', or add '| from_json'.",
            ),
        );
        return Ok(list.map_text(&|item| item.clone().with_vault_mark(text.is_vaulted())));
    }
    let hint = match value {
        Value::Map(_) => {
            "Turn a mapping into a list with '| dict2items'. From a lookup, query() or wantlist=True gives a list."
        }
        _ => "lookup() joins its results into text: use query(), or pass wantlist=True. A variable needs its {{ }}.",
    };
    Err(Diagnostic::new(format!("The `loop` value must resolve to a 'list', not '{}'.", value.type_name()))
        .at(repetition.origin)
        .hint(hint))
}

/// A loop that appends to a fact has another copy of it in each result, which adds up to the square of its length.
const ITEMS_KEPT_WHOLE: usize = 1000;

/// What a later item sets again is let go at once.
fn add_update(var_updates: &mut Vec<(Option<Name>, VarUpdate)>, (learner, update): (Option<Name>, VarUpdate)) {
    // A cacheable `set_fact` gives two var_updates for each item.
    for (_, earlier) in var_updates.iter_mut().rev().take(2).take_while(|(other, _)| *other == learner) {
        if let (VarUpdate::Facts(vars), VarUpdate::Facts(later)) | (VarUpdate::Set(vars), VarUpdate::Set(later)) =
            (earlier, &update)
        {
            return vars.update(later);
        }
    }
    var_updates.push((learner, update));
}

#[derive(Default)]
struct Summary {
    outcome: TaskResult,
    results: Vec<Value>,
    changed: bool,
    failed: bool,
    unreachable: bool,
    any_ran: bool,
}

impl Summary {
    fn add(&mut self, item: TaskResult) {
        let status = item.status();
        self.changed |= item.flag("changed");
        self.failed |= status == Status::Failed;
        self.unreachable |= status == Status::Unreachable;
        self.any_ran |= status != Status::Skipped;

        let outcome = &mut self.outcome;
        outcome.is_summary = true;
        // As in Ansible, one item whose failure is ignored is enough.
        outcome.ignored |= item.ignored;
        outcome.no_log |= item.no_log;
        item.var_updates.into_iter().for_each(|update| add_update(&mut outcome.var_updates, update));
        outcome.stats.extend(item.stats);
        outcome.inclusions.extend(item.inclusions);
        for notification in item.notifications {
            if !outcome.notifications.contains(&notification) {
                outcome.notifications.push(notification);
            }
        }
        self.results.push(item.result.into());
    }

    /// From the latest item, whose facts have been reported and learned by now.
    fn shed_large_facts(&mut self) {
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

    fn result(&self) -> Map {
        let result = Map::new().with("changed", self.changed).with("failed", self.failed);
        let result = match () {
            () if self.results.is_empty() => result
                .with("skipped", true)
                .with("skip_reason", "No items in the list")
                .with("skipped_reason", "No items in the list"),
            () if self.failed => result.with("msg", "One or more items failed"),
            () if self.unreachable => result.with("msg", "All items completed").with("unreachable", true),
            () if self.any_ran => result.with("msg", "All items completed"),
            () => result.with("skipped", true).with("msg", "All items skipped"),
        };
        result.with("results", self.results.clone())
    }
}
