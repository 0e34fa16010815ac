//! Containers whose parts a worker fetches only if its plugin reads them. `lazy.py` is the other end.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use jinja::{Outline, Variables};
use protocol::Json;
use serde_json::json;

use super::values::{self, KIND};

/// The containers that one worker has been offered, by their numbers.
#[derive(Default)]
pub struct Offers {
    containers: Vec<Container>,
    /// Numbers are never used twice, so that a plugin that has kept a container cannot get parts of another.
    first_number: usize,
}

#[derive(Clone)]
pub enum Container {
    /// Its parts are rendered.
    Value(Value),
    /// A task's variables as they are written, for a plugin that renders them itself.
    Stored(Arc<dyn Variables>),
}

/// Adds a container to a worker's [`Offers`], and gives its number. Rendering may call that worker again, so its offers
/// cannot be borrowed meanwhile.
pub type AddOffer<'a> = &'a dyn Fn(Container) -> usize;

impl Offers {
    pub fn add(&mut self, container: Container) -> usize {
        self.containers.push(container);
        self.first_number + self.containers.len() - 1
    }

    pub fn get(&self, number: usize) -> Result<Container> {
        let found = number.checked_sub(self.first_number).and_then(|index| self.containers.get(index));
        found.cloned().ok_or_else(|| Diagnostic::new("The plugin has kept a value from an earlier call."))
    }

    pub fn clear(&mut self) {
        self.first_number += std::mem::take(&mut self.containers).len();
    }
}

impl Container {
    /// A list that holds the part, or an empty one if there is none.
    pub fn part(&self, key: &Value, add: AddOffer) -> Result<Json> {
        let part = match self {
            Self::Value(container) => jinja::part(container, key)?.map(|part| offer(&part, add)),
            Self::Stored(variables) if key.as_str() == Some("vars") => Some(Ok(offer_variables(variables, add))),
            Self::Stored(variables) => variables.get(&key.to_string())?.map(|stored| offer_stored(&stored, add)),
        };
        part.into_iter().collect()
    }

    /// The variables of one host, each as it is written.
    pub fn stored(&self, add: AddOffer) -> Json {
        let Self::Value(Value::Object(object)) = self else { return Json::Null };
        let Some(stored) = object.stored() else { return Json::Null };
        let names = stored.names().into_iter().map(Json::from).collect();
        lazy_mapping(add(Self::Stored(Arc::new(stored))), names, Vec::new(), "dict")
    }
}

/// A template's value. Nothing in it is rendered yet.
pub fn offer(value: &Value, add: AddOffer) -> Result<Json> {
    offer_below(value, add, 0)
}

fn offer_below(value: &Value, add: AddOffer, depth: usize) -> Result<Json> {
    jinja::check_nesting(depth)?;
    let known = |parts: &mut dyn Iterator<Item = &Option<Value>>| -> Result<Vec<(usize, Json)>> {
        let present = parts.enumerate().filter_map(|(index, part)| Some((index, part.as_ref()?)));
        present.map(|(index, part)| Ok((index, offer_below(part, add, depth + 1)?))).collect()
    };
    let number = || add(Container::Value(value.clone()));
    Ok(match jinja::outline(value)? {
        Outline::Data(data) => values::encode(&data)?,
        Outline::List(items) => match known(&mut items.iter())? {
            known if known.len() == items.len() => known.into_iter().map(|(_, item)| item).collect(),
            known => json!({KIND: "lazy_list", "container": number(), "length": items.len(), "known": known}),
        },
        Outline::Mapping(entries) => {
            let keys = entries.iter().map(|(key, _)| values::encode_key(key)).collect::<Result<Vec<_>>>()?;
            let known = known(&mut entries.iter().map(|(_, part)| part))?;
            if known.len() == keys.len() && value.type_name() != "HostVars" {
                values::mapping(keys.into_iter().zip(known.into_iter().map(|(_, item)| item)).collect())
            } else {
                lazy_mapping(number(), keys, known, value.type_name())
            }
        }
    })
}

/// All of a task's variables, each as it is written.
pub fn offer_variables(variables: &Arc<dyn Variables>, add: AddOffer) -> Json {
    let names = variables.names().into_iter().chain(["vars".to_owned()]).map(Json::from).collect();
    lazy_mapping(add(Container::Stored(variables.clone())), names, Vec::new(), "dict")
}

fn offer_stored(stored: &Value, add: AddOffer) -> Result<Json> {
    match stored {
        Value::Object(_) => offer(stored, add),
        _ => {
            if stored.as_text().is_some_and(|text| text.is_vaulted()) {
                jinja::note_secret();
            }
            values::encode_with(stored, &mut |part| offer_stored(part, add))
        }
    }
}

fn lazy_mapping(number: usize, keys: Vec<Json>, known: Vec<(usize, Json)>, type_name: &str) -> Json {
    json!({KIND: "lazy_dict", "container": number, "keys": keys, "known": known, "type": type_name})
}
