//! Turns what a template works with into plain data.

use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::{List, Map, Summary, Value};

use super::lazy::Lazy;
use super::objects::{Blank, Markup, TemplateModule, TimeOfDay};
use super::{downcast, shallow};
use crate::{limits, tracking};

/// The undefined values that were shown as text.
#[derive(Default)]
pub struct Problems(Vec<Diagnostic>);

impl Problems {
    pub fn describe(&mut self, error: &Diagnostic) -> Value {
        self.0.push(error.clone());
        format!("<< error {} - {error} >>", self.0.len()).into()
    }

    pub fn warning(self) -> Option<Diagnostic> {
        let count = self.0.len();
        let heading =
            Diagnostic::new(format!("Encountered {count} template error{}.", if count == 1 { "" } else { "s" }));
        let add = |warning: Diagnostic, (index, error): (usize, &Diagnostic)| {
            warning.note(format!("error {} - {error}", index + 1), error.origin())
        };
        (count > 0).then(|| self.0.iter().enumerate().fold(heading, add))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// For use inside the template: tuples, `omit` and objects stay.
    Inspect,
    /// For joining into text: tuples become lists and `omit` goes.
    Print,
    /// For leaving the template: as for printing, and objects are refused.
    Store,
}

struct Walk<'a> {
    goal: Goal,
    problems: Option<&'a mut Problems>,
    /// A list holds a long string a million times at no cost, until somebody writes it out.
    text_bytes: usize,
}

/// Plain containers all the way down. An undefined part is an error.
pub fn settle(value: &Value) -> Result<Value> {
    Walk { goal: Goal::Inspect, problems: None, text_bytes: 0 }.run(value)
}

pub fn finish_for_print(value: &Value) -> Result<Value> {
    Walk { goal: Goal::Print, problems: None, text_bytes: 0 }.run(value)
}

pub fn finish(value: &Value) -> Result<Value> {
    Walk { goal: Goal::Store, problems: None, text_bytes: 0 }.run(value)
}

pub fn finish_for_display(value: &Value, problems: &mut Problems) -> Result<Value> {
    Walk { goal: Goal::Store, problems: Some(problems), text_bytes: 0 }.run(value)
}

impl Walk<'_> {
    fn run(mut self, value: &Value) -> Result<Value> {
        Ok(self.changed(value, 0)?.unwrap_or_else(|| value.clone()))
    }

    /// `None` if the value is right as it is, so that plain data is shared and not copied.
    fn changed(&mut self, value: &Value, depth: usize) -> Result<Option<Value>> {
        Ok(match value {
            Value::Undefined(error) => match &mut self.problems {
                Some(problems) if error.kind() == DiagnosticKind::Undefined => Some(problems.describe(error)),
                _ => return Err((**error).clone()),
            },
            Value::Vaulted(secret) => {
                tracking::note_secret();
                Some(secret.reveal()?.with_trust(false).into())
            }
            Value::Bytes(bytes) if self.goal != Goal::Inspect => str::from_utf8(bytes).ok().map(Value::from),
            Value::List(_) | Value::Map(_) if value.summary().is_finished() => {
                self.pass(value.summary(), depth)?;
                None
            }
            Value::List(items) => self.list(items, depth)?.map(Value::List),
            Value::Tuple(items) if self.goal == Goal::Inspect => self.items(items, depth)?.map(super::tuple),
            Value::Tuple(items) => Some(Value::List(self.list(items, depth)?.unwrap_or_else(|| items.clone()))),
            Value::Map(map) => self.map(map, depth)?.map(Value::Map),
            Value::Object(_) => self.object(value, depth)?,
            Value::Str(text) => {
                if text.is_vaulted() {
                    tracking::note_secret();
                }
                self.count(text.len())?;
                None
            }
            _ => None,
        })
    }

    fn object(&mut self, value: &Value, depth: usize) -> Result<Option<Value>> {
        if let Some(markup) = downcast::<Markup>(value) {
            if markup.0.is_vaulted() {
                tracking::note_secret();
            }
            return Ok(Some(markup.0.clone().into()));
        }
        if let Some(time) = downcast::<TimeOfDay>(value).filter(|_| self.goal != Goal::Inspect) {
            return Ok(Some(time.text.clone().into()));
        }
        if let Some(text) = downcast::<TemplateModule>(value).and_then(|module| module.text.clone()) {
            return Ok(Some(text?.into()));
        }
        if let Some(stored) = downcast::<Lazy>(value).map(Lazy::stored).filter(|stored| super::is_plain(stored)) {
            if depth > 0 {
                self.weigh(stored.summary(), depth)?;
            }
            if stored.holds_secret() {
                tracking::note_secret();
            }
            return Ok(Some(stored.clone()));
        }
        match downcast::<Lazy>(value).map_or_else(|| shallow(value), |lazy| Ok(lazy.opened_in_full()))? {
            Value::Object(_) if self.goal == Goal::Store => Err(unstorable(value)),
            Value::Object(_) => Ok(None),
            container => Ok(Some(self.changed(&container, depth)?.unwrap_or(container))),
        }
    }

    /// Written out, each item has a separator, and may be indented.
    fn enter(&mut self, size: usize, depth: usize) -> Result<()> {
        limits::check_nesting(depth)?;
        self.count(size * (4 + 2 * depth))?;
        tracking::spend(1 + size / 4)
    }

    fn count(&mut self, bytes: usize) -> Result<()> {
        self.text_bytes = self.text_bytes.saturating_add(bytes);
        limits::check_held_text(self.text_bytes)
    }

    /// Plain data needs no change, but a container can hold it many times over.
    fn weigh(&mut self, container: Summary, depth: usize) -> Result<()> {
        limits::check_nesting(depth + container.levels().saturating_sub(1))?;
        self.count(container.text_bytes(depth))
    }

    /// A container that is finished is not walked here. It still counts as work, since whoever gets it may read it all.
    fn pass(&mut self, container: Summary, depth: usize) -> Result<()> {
        if container.holds_secret_value() {
            tracking::note_secret();
        }
        self.weigh(container, depth)?;
        tracking::spend(1 + container.items() / 100)
    }

    fn list(&mut self, list: &List, depth: usize) -> Result<Option<List>> {
        if list.summary().is_finished() {
            return self.pass(list.summary(), depth).map(|()| None);
        }
        let Some((first, second)) = list.halves() else { return Ok(self.items(list, depth)?.map(List::from)) };
        let mut finished = |half: &List| self.list(half, depth).map(|new| new.unwrap_or_else(|| half.clone()));
        Ok(Some(finished(first)?.joined(&finished(second)?)))
    }

    fn map(&mut self, map: &Map, depth: usize) -> Result<Option<Map>> {
        if let Some((old, changes)) = map.halves() {
            self.pass(old.summary(), depth)?;
            let finished = self.entries(changes, depth)?.unwrap_or_else(|| changes.clone());
            let mut updated = old.updated(&finished);
            // `omit` takes the old entry away too.
            for key in changes.keys().filter(|key| finished.get_by_value(key).is_none()) {
                if old.get_by_value(key).is_some() {
                    updated.remove_by_value(key);
                }
            }
            return Ok(Some(updated));
        }
        self.entries(map, depth)
    }

    fn drops(&self, value: &Value) -> bool {
        self.goal != Goal::Inspect && matches!(value, Value::Omit)
    }

    fn items(&mut self, items: &[Value], depth: usize) -> Result<Option<Vec<Value>>> {
        self.enter(items.len(), depth)?;
        let mut copy: Option<Vec<Value>> = None;
        for (index, item) in items.iter().enumerate() {
            let changed = self.changed(item, depth + 1)?;
            if copy.is_none() && changed.is_none() && !self.drops(item) {
                continue;
            }
            let copy = copy.get_or_insert_with(|| items[..index].to_vec());
            copy.extend(Some(changed.unwrap_or_else(|| item.clone())).filter(|item| !self.drops(item)));
        }
        Ok(copy)
    }

    fn entries(&mut self, map: &Map, depth: usize) -> Result<Option<Map>> {
        self.enter(map.len(), depth)?;
        let mut copy: Option<Map> = None;
        for (key, item) in map {
            self.count(key.as_str().map_or(0, str::len))?;
            let counted = self.text_bytes;
            if let Some(changed) = self.changed(item, depth + 1)? {
                copy.get_or_insert_with(|| map.clone()).insert(key.clone(), changed);
            }
            if map.is_shared_by_hosts(key) {
                self.text_bytes = counted;
            }
        }
        if map.values().any(|item| self.drops(item)) {
            copy.get_or_insert_with(|| map.clone()).retain(|_, item| !self.drops(item));
        }
        Ok(copy)
    }
}

fn unstorable(value: &Value) -> Diagnostic {
    let hint = match value.type_name() {
        _ if downcast::<Blank>(value).is_some() => "Give the inline 'if' an 'else'.",
        "range" => "Add '| list'.",
        "builtin_function_or_method" => "Call it with (). For a key that is named like a method, write ['name'].",
        _ => "Convert it, for instance with '| string'.",
    };
    Diagnostic::new(format!("Type '{}' is unsupported for variable storage.", value.type_name()))
        .context("Error rendering template")
        .hint(hint)
}
