//! The names in templates that nothing answers to: plugins that do not exist, and variables with a slip in them.

use std::collections::HashMap;
use std::path::PathBuf;

use base::collections::{BUILTIN, Catalog, PluginType, split_name};
use base::config::paths;
use base::diagnostic::Diagnostic;
use engine::executor::forecast::usual_names;
use engine::playbook::short_name;
use jinja::PluginKind;
use pycompat::spelling::slip_of;

use super::Violation;
use super::declarations::{Declaration, Suspect};
use super::rules::{JINJA, UNDEFINED_VARIABLE};
use super::templates::{Templates, Usage};

/// A variable that no file defines may come from outside. It is reported here only if it nearly is one that they do.
pub fn variables(templates: &Templates) -> Vec<Suspect> {
    let usual = Vec::from_iter(usual_names());
    let facts = usual.iter().filter_map(|name| Some(format!("ansible_facts.{}", name.strip_prefix("ansible_")?)));
    let mut known = templates.defined.clone();
    known.extend(facts.chain(usual.iter().cloned()));
    let mut meant = HashMap::new();
    let suspect = |usage: &Usage| {
        let name = &*usage.name;
        let meant = (*meant.entry(usage.name.clone()).or_insert_with(|| slip_of(name, &known)))?;
        let violation =
            Violation::new(UNDEFINED_VARIABLE, format!("'{name}' is undefined."), format!("Did you mean '{meant}'?"));
        Some(usage.suspect(violation, Declaration::Variable(name.trim_start_matches("ansible_facts.").into())))
    };
    templates.reads.iter().filter(|usage| !known.contains(&*usage.name)).filter_map(suspect).collect()
}

pub fn plugins(templates: &Templates, catalog: &Catalog, mocked: &[String]) -> Vec<Suspect> {
    let mut verdicts = HashMap::new();
    let suspect = |(kind, usage): &(PluginKind, Usage)| {
        let name = &*usage.name;
        let exists = || mocked.iter().any(|it| it == name) || may_exist(*kind, name, catalog);
        if *verdicts.entry((kind.noun(), usage.name.clone())).or_insert_with(exists) {
            return None;
        }
        let (names, detail) = match kind {
            PluginKind::Filter => (jinja::filter_names(), "unknown-filter"),
            PluginKind::Test => (jinja::test_names(), "unknown-test"),
            PluginKind::Lookup => (jinja::lookup_names(), "unknown-lookup"),
        };
        let last = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
        let spelt = |full: &String| {
            if name.contains('.') || jinja::native_name(*kind, &last(full)).is_none() {
                full.clone()
            } else {
                last(full)
            }
        };
        let error = Diagnostic::new(format!("There is no {} '{name}'.", kind.noun()));
        let error = match names.iter().find(|full| last(full) == name) {
            Some(full) => error.hint(format!("Did you mean '{full}'?")),
            None => error.suggest(name, names.iter().map(spelt)),
        };
        let error = error.hint("Check its spelling, and give a collection's plugin its full name.");
        Some(usage.suspect(Violation::from_error(JINJA, &error).detail(detail), Declaration::Plugin(last(name))))
    };
    templates.plugins.iter().filter_map(suspect).collect()
}

impl Usage {
    fn suspect(&self, violation: Violation, unless: Declaration) -> Suspect {
        Suspect { violation: violation.at(Some(self.origin)), skipped: self.skipped.clone(), unless: Some(unless) }
    }
}

/// Only Python could tell what a file of filters defines, so it is enough that the name stands in one.
fn may_exist(kind: PluginKind, name: &str, catalog: &Catalog) -> bool {
    let (short, plugin_type) = (short_name(name), PluginType::from(kind));
    let full_name = if split_name(short).is_some() { short.into() } else { format!("{BUILTIN}.{short}") };
    let Ok(followed) = catalog.follow_and_report(plugin_type, &full_name, |_| false, drop) else { return false };
    if jinja::native_name(kind, name).is_some()
        || followed != full_name
        || catalog.file(plugin_type, &full_name).is_some()
    {
        return true;
    }
    let (files, last): (Vec<PathBuf>, _) = match split_name(short) {
        Some((collection, last)) => match catalog.collection(collection) {
            Some(collection) => (paths::children(&collection.folder(plugin_type)), last),
            None => return true,
        },
        None if catalog.local_plugins(plugin_type).contains_key(short) => return true,
        None => (catalog.local_plugins(plugin_type).values().cloned().collect(), short),
    };
    let is_in = |file: &PathBuf| std::fs::read(file).is_ok_and(|text| String::from_utf8_lossy(&text).contains(last));
    last.contains('.') || (kind != PluginKind::Lookup && files.iter().any(is_in))
}
