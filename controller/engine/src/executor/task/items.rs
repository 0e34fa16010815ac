//! The items of `loop` or `with_*`, rendered, and the variables that `loop_control` makes of each.

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use jinja::{Templar, literal_eval};

use crate::playbook::Loop;
use crate::playbook::keywords::Keyword;
use crate::vars::{Scope, check_name};

pub struct LoopItems {
    pub all: Value,
    /// `item`, unless `loop_var` names another.
    pub variable: String,
    index_variable: Option<String>,
    /// The seconds between two items.
    pub pause: f64,
    extended: bool,
    all_items: bool,
}

/// Where a loop stands.
pub struct LoopPosition<'a> {
    pub items: &'a LoopItems,
    pub index: usize,
    /// Without the item's variables.
    pub scope: &'a Scope,
    /// Whether an earlier item has failed or set a variable. The host's state shows neither until the loop ends.
    pub has_unstored_outcome: bool,
    /// The earlier items, if the task's keywords may ask for them.
    pub summary: Option<&'a Map>,
}

impl LoopItems {
    pub fn read(repetition: &Loop, templar: &Templar) -> Result<Self> {
        Self::with_list(repetition, templar, render_items(repetition, templar)?)
    }

    pub fn with_list(repetition: &Loop, templar: &Templar, all: Value) -> Result<Self> {
        let control = &repetition.control;
        let name = |keyword: &Keyword<Value>| -> Result<Option<String>> {
            let Some(name) = keyword.get(templar)? else { return Ok(None) };
            let invalid = |error: Diagnostic| {
                error.at(keyword.origin()).context(format!("Invalid '{}'", keyword.name().unwrap_or_default()))
            };
            Ok(Some(check_name(&name).map_err(invalid)?.into()))
        };
        Ok(Self {
            all,
            variable: name(&control.loop_var)?.unwrap_or_else(|| "item".into()),
            index_variable: name(&control.index_var)?,
            pause: control.pause.get(templar)?.unwrap_or(0.0),
            extended: control.extended.get(templar)?.unwrap_or(false),
            all_items: control.extended_allitems.get(templar)?.unwrap_or(true),
        })
    }

    pub fn names_one_variable_twice(&self) -> bool {
        self.index_variable.as_ref() == Some(&self.variable)
    }

    pub fn len(&self) -> usize {
        self.all.as_list().map_or(0, <[Value]>::len)
    }

    pub fn item(&self, index: usize) -> &Value {
        &self.all.as_list().unwrap_or_default()[index]
    }

    pub fn vars(&self, index: usize) -> Map {
        let items = self.all.as_list().unwrap_or_default();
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
            if self.all_items {
                details.insert("allitems", self.all.clone());
            }
            if let Some(next) = items.get(index + 1) {
                details.insert("nextitem", next.clone());
            }
            if index > 0 {
                details.insert("previtem", items[index - 1].clone());
            }
            vars.insert("ansible_loop", details);
        }
        vars
    }
}

fn render_items(repetition: &Loop, templar: &Templar) -> Result<Value> {
    let locate = |error: Diagnostic| if error.origin().is_some() { error } else { error.at(repetition.origin) };
    if let Some(lookup) = &repetition.lookup {
        return Ok(templar.lookup(lookup, &repetition.terms).map_err(locate)?.into());
    }
    let value = templar.render(&repetition.terms).map_err(locate)?;
    if let Some(items) = value.as_list() {
        return Ok(items.to_vec().into());
    }
    if let Some(text) = value.as_text()
        && text.is_trusted()
        && let Some(list) = parse_list(text.trim())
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
        Value::Omit => return Err(Diagnostic::new("A template was resolved to an Omit scalar.").at(repetition.origin)),
        Value::Map(_) => {
            "Turn a mapping into a list with '| dict2items'. From a lookup, query() or wantlist=True gives a list."
        }
        _ => "lookup() joins its results into text: use query(), or pass wantlist=True. A variable needs its {{ }}.",
    };
    Err(Diagnostic::new(format!("The `loop` value must resolve to a 'list', not '{}'.", value.type_name()))
        .at(repetition.origin)
        .hint(hint))
}

/// A list in JSON's or in Python's notation.
fn parse_list(text: &str) -> Option<Value> {
    if !text.starts_with('[') {
        return None;
    }
    let parsed = pycompat::json::loads(text).ok().map(Value::from).or_else(|| literal_eval(text));
    parsed.filter(|list| list.as_list().is_some())
}
