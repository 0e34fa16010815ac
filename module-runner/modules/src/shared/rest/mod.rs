//! Resources behind a JSON API: calling it, listing all that it has, and telling whether something exists already.

mod client;
pub mod compare;
mod paging;

pub use client::{ApiAnswer, ApiCall, ApiClient, Connection, below, segment, with_query};
pub use paging::Paging;
use sdk::prelude::*;

params! {
    Creation {
        /// The top-level attributes by which an existing resource is recognised. By default all that the task gives
        /// count. A nested name is ignored, with a warning. For creation only.
        key_by: Option<Vec<String>>,
        /// Create a resource without looking for one that exists. For creation only.
        force_create: bool = false,
    }
}

impl Creation {
    /// The attributes that an existing resource must have to stand for the wanted one. `None` if none may.
    pub fn key(&self, target: &Target, attributes: &JsonMap) -> Result<Option<JsonMap>> {
        self.check()?;
        if self.force_create {
            return Ok(None);
        }
        let mut key = JsonMap::new();
        for name in self.key_by.iter().flatten() {
            if let Some(value) = attributes.get(name) {
                key.insert(name.clone(), value.clone());
            } else if name.contains('.') || attributes.values().any(|value| mentions(value, name)) {
                target.warn(format!("key_by takes only top-level attributes, so '{name}' is ignored."));
            } else {
                return Err(failure!("key_by names '{name}', to which the task gives no value.").parameter("key_by"));
            }
        }
        if attributes.is_empty() {
            return Err(failure!("The task gives no attribute by which to recognise the resource.")
                .hint("Give its attributes, or its id."));
        }
        let key = if key.is_empty() { attributes.clone() } else { key };
        refuse_blank(&key).map(|()| Some(key))
    }

    pub fn check(&self) -> Result<()> {
        if self.force_create && self.key_by.is_some() {
            return Err(failure!("parameters are mutually exclusive: key_by|force_create").parameter("key_by"));
        }
        Ok(())
    }

    /// Warns of options for creating a resource, in a task that creates nothing.
    pub fn warn_if_given(&self, target: &Target) {
        if self.force_create || self.key_by.is_some() {
            let name = if self.force_create { "force_create" } else { "key_by" };
            target.warn(format!("{name} applies only to creation, so it has no effect on this task."));
        }
    }
}

/// A key without a value would match resources that have nothing to do with the task.
pub fn refuse_blank(key: &JsonMap) -> Result<()> {
    fn is_blank(value: &Json) -> bool {
        value.is_null() || value.as_object().is_some_and(|map| map.values().all(is_blank))
    }
    if key.values().all(is_blank) {
        return Err(failure!("The attributes that are to tell whether the resource exists have no value to compare.")
            .hint("Name others in key_by, such as the resource's name."));
    }
    Ok(())
}

fn mentions(value: &Json, name: &str) -> bool {
    match value {
        Json::Object(map) => map.contains_key(name) || map.values().any(|inner| mentions(inner, name)),
        Json::Array(items) => items.iter().any(|inner| mentions(inner, name)),
        _ => false,
    }
}

/// The value under a name, or under a path such as `meta.next`.
pub fn field<'j>(value: &'j Json, path: &str) -> Option<&'j Json> {
    value.get(path).or_else(|| path.split('.').try_fold(value, |inner, name| inner.get(name)))
}

/// `diff`, if the task asks for one.
pub fn diff(target: &Target, before: &JsonMap, after: &JsonMap) -> JsonMap {
    if target.diff_mode() {
        fields! { diff: fields! { before: before, after: after } }
    } else {
        JsonMap::new()
    }
}

/// The attributes of `resource` that have these names.
pub fn pick(resource: &JsonMap, names: &[&str]) -> JsonMap {
    let mut picked = resource.clone();
    picked.retain(|name, _| names.contains(&name.as_str()));
    picked
}
