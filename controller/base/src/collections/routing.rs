//! Redirects, removals and action groups.

use indexmap::IndexSet;

use super::{BUILTIN, Catalog, PluginType, moved, split_name};
use crate::diagnostic::{Diagnostic, Result, deprecate};
use crate::value::Map;
use crate::value::Value;

impl Catalog {
    /// Follows redirects from `full_name` to the final name. It stops early at a name that `is_native`.
    pub fn follow(&self, kind: PluginType, full_name: &str, is_native: impl Fn(&str) -> bool) -> Result<String> {
        self.follow_and_report(kind, full_name, is_native, deprecate)
    }

    /// Like [`Catalog::follow`], and `report` hears of each deprecated name on the way.
    pub fn follow_and_report(
        &self,
        kind: PluginType,
        full_name: &str,
        is_native: impl Fn(&str) -> bool,
        report: fn(Diagnostic),
    ) -> Result<String> {
        let mut way = IndexSet::from([full_name.to_owned()]);
        loop {
            let current = way.last().cloned().unwrap_or_default();
            let next = if is_native(&current) { None } else { self.redirect(kind, &current, report)? };
            let Some(next) = next else { return Ok(current) };
            if !way.insert(next) {
                let error = Diagnostic::new(format!(
                    "plugin redirect loop resolving {full_name} (path: {})",
                    Value::from_iter(&way)
                ));
                return Err(error.hint(format!("Correct meta/runtime.yml for '{current}'.")));
            }
        }
    }

    fn redirect(&self, kind: PluginType, full_name: &str, report: fn(Diagnostic)) -> Result<Option<String>> {
        let Some((collection_name, name)) = split_name(full_name) else { return Ok(None) };
        let Some(collection) = self.collection(collection_name) else {
            let home = if collection_name == BUILTIN { moved::home_of(self, kind, name) } else { None };
            return Ok(home.map(|home| format!("{home}.{name}")));
        };
        collection.check_version(&self.config)?;
        // A module may be redirected together with its action plugin, under that kind alone.
        let by_action =
            || if kind == PluginType::Module { collection.route(PluginType::Action, name) } else { Ok(None) };
        let route = match collection.route(kind, name)? {
            None if collection.file(kind, name).is_none() => by_action()?,
            route => route,
        };
        let Some(route) = route else { return Ok(None) };
        let sentence = |text: &Value| format!(" {}.", text.to_string().trim_end().trim_end_matches('.'));
        let advice = |notice: &Value| notice.get("warning_text").map(sentence).unwrap_or_default();
        if let Some(notice) = route.get("tombstone") {
            let end = removal(Some(collection_name), notice.get("removal_version"), notice.get("removal_date"));
            let message = format!(
                "The '{full_name}' {} has been removed.{} This feature was removed{end}.",
                kind.noun(),
                advice(notice)
            );
            return Err(Diagnostic::new(message));
        }
        if let Some(notice) = route.get("deprecation") {
            let subject = match kind {
                PluginType::Filter => format!("Filter \"{full_name}\""),
                PluginType::Test => format!("Test \"{full_name}\""),
                _ => full_name.into(),
            };
            let message = format!("{subject} has been deprecated.{}", advice(notice));
            report(Diagnostic::new(with_removal(
                &message,
                Some(collection_name),
                notice.get("removal_version"),
                notice.get("removal_date"),
            )));
        }
        match route.get("redirect").map(Value::to_string) {
            Some(target) if split_name(&target).is_none() && collection_name != BUILTIN => {
                Err(Diagnostic::parse(format!(
                    "Collection {collection_name} contains invalid redirect for {full_name}: {target}. Redirects must use fully qualified collection names."
                )))
            }
            target => Ok(target),
        }
    }

    /// Whether a lookup of this short name is the user's own, or has moved to a collection.
    pub fn may_have_lookup(&self, name: &str) -> bool {
        let has_moved =
            || !matches!(self.redirect(PluginType::Lookup, &format!("{BUILTIN}.{name}"), deprecate), Ok(None));
        self.local_plugins(PluginType::Lookup).contains_key(name) || has_moved()
    }

    /// The action plugin that a collection's module needs on the controller, by its full name.
    pub fn action_plugin_of(&self, module: &str) -> Option<String> {
        let (collection_name, name) = split_name(module)?;
        let routed = || {
            let collection = self.collection(collection_name)?;
            let route = |kind, key| Some(collection.route(kind, name).ok()??.get(key)?.to_string());
            route(PluginType::Module, "action_plugin").or_else(|| route(PluginType::Action, "redirect"))
        };
        if self.file(PluginType::Action, module).is_some() { Some(module.to_owned()) } else { routed() }
    }

    /// The full names of the modules in an action group. A collection that is not installed adds none.
    pub fn group_members(
        &self,
        group: &str,
        stand_ins_of: impl Fn(&str) -> Vec<String>,
        report: fn(Diagnostic),
    ) -> Result<Vec<String>> {
        let first = moved::groups(group).unwrap_or_else(|| vec![group.into()]);
        let (mut groups, mut members, mut next) = (IndexSet::<String>::from_iter(first), Vec::new(), 0);
        let unknown = || {
            Diagnostic::parse(format!(
                "could not resolve the module_defaults group {}{group}",
                if group.contains('.') { "" } else { "ansible.builtin." }
            ))
        };
        while let Some(current) = groups.get_index(next).cloned() {
            next += 1;
            let hint = "Write it as group/NAMESPACE.COLLECTION.GROUP.";
            let (collection_name, name) = split_name(&current).ok_or_else(|| unknown().hint(hint))?;
            let Some(collection) = self.collection(collection_name) else {
                // The collection is not installed, but its main group is named after it. The native modules that stand
                // in for it must still get that group's defaults, such as the account to use.
                if collection_name.ends_with(&format!(".{name}")) {
                    members.extend(stand_ins_of(collection_name));
                }
                continue;
            };
            let entries = collection.runtime()?.get("action_groups").and_then(|groups| groups.get(name)?.as_list());
            if entries.is_none() && current == group {
                return Err(unknown().hint(format!("meta/runtime.yml of {collection_name} has no such action group.")));
            }
            let in_full = |name: &Value| match name.to_string() {
                name if split_name(&name).is_some() => name,
                name => format!("{collection_name}.{name}"),
            };
            for entry in entries.unwrap_or_default() {
                if let Some(fault) = metadata_fault(entry) {
                    report(Diagnostic::new(format!(
                        "Invalid metadata was found for action_group {current} while loading module_defaults. {fault}"
                    )));
                }
                match entry.get("metadata").and_then(|metadata| metadata.get("extend_group")) {
                    Some(Value::List(extended)) => groups.extend(extended.iter().map(in_full)),
                    Some(extended) => _ = groups.insert(in_full(extended)),
                    None if entry.as_str().is_some() => members.push(in_full(entry)),
                    None => {}
                }
            }
        }
        Ok(members)
    }
}

/// Ends the message of a deprecation with when the feature goes, and from which collection.
pub fn with_removal(message: &str, owner: Option<&str>, version: Option<&Value>, date: Option<&Value>) -> String {
    format!("{}. This feature will be removed{}.", message.trim_end_matches(['.', ' ']), removal(owner, version, date))
}

fn removal(owner: Option<&str>, version: Option<&Value>, date: Option<&Value>) -> String {
    let owner = match owner {
        Some(BUILTIN) => " from ansible-core".into(),
        Some(name) => format!(" from collection '{name}'"),
        None => String::new(),
    };
    match [date, version].map(|end| end.filter(|end| end.is_truthy())) {
        [Some(date), _] => format!("{owner} in a release after {date}"),
        [_, Some(version)] if !owner.is_empty() => format!("{owner} version {version}"),
        [_, Some(version)] => format!(" in version {version}"),
        _ => format!("{owner} in a future release"),
    }
}

/// What is wrong with an entry of an action group that is no module's name.
fn metadata_fault(entry: &Value) -> Option<String> {
    let names = |map: &Map, expected| {
        let others = map.keys().filter(|key| key.as_str() != Some(expected));
        Some(Vec::from_iter(others.map(Value::to_string)).join(", ")).filter(|names| !names.is_empty())
    };
    if let Some(keys) = names(entry.as_map()?, "metadata") {
        return Some(format!("The only expected key is metadata, but got keys: {keys}"));
    }
    let metadata = entry.get("metadata")?;
    let Some(settings) = metadata.as_map() else {
        return Some(format!("The metadata is not a dictionary. Got {metadata}"));
    };
    match (names(settings, "extend_group"), settings.get("extend_group")) {
        (Some(keys), _) => Some(format!("The metadata contains unexpected keys: {keys}")),
        (_, None | Some(Value::Str(_) | Value::List(_))) => None,
        _ => Some("The metadata contains unexpected key types: extend_group is expected to be a list".into()),
    }
}
