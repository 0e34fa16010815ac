//! Looks at every template as it is written, wherever it stands and whether or not a run would come to it.
//!
//! Its syntax is judged at once. The names in it are kept until all files have been read (`misspellings.rs`).

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use base::config::settings::template::ALLOW_BROKEN_CONDITIONALS;
use base::diagnostic::{Origin, Result};
use base::value::{Map, Value};
use engine::playbook::{ModuleCall, conditions_option, keywords};
use jinja::{Environment, FileOptions, PluginKind, Survey};

use super::Violation;
use super::rules::{CONDITIONAL, JINJA};

const CONDITIONS: [&str; 4] = ["when", "changed_when", "failed_when", "until"];
/// A template that fails in a name or a label stops nothing, and the others hold entries of their own.
const PASSED_OVER: &str = "name loop_control register block rescue always tasks pre_tasks post_tasks handlers roles";

/// The rules that `# noqa` leaves out at some place.
pub type Skipped = Rc<[String]>;

/// A name in a template.
pub struct Usage {
    pub name: Arc<str>,
    pub origin: Origin,
    pub skipped: Skipped,
}

pub struct Templates {
    environment: Arc<Environment>,
    pub reads: Vec<Usage>,
    pub plugins: Vec<(PluginKind, Usage)>,
    /// Every variable that something defines, or allows to be missing.
    pub defined: BTreeSet<String>,
    /// What the templates that were last looked at include, import or extend.
    pub files: Vec<String>,
    violations: Vec<Violation>,
    skipped: Skipped,
}

impl Templates {
    pub fn new(environment: Arc<Environment>) -> Self {
        let (reads, plugins, defined, files, violations, skipped) = Default::default();
        Self { environment, reads, plugins, defined, files, violations, skipped }
    }

    /// Has `look` call the other methods for one entry or file, and gives what is wrong in it.
    pub fn within(&mut self, skipped: &[&str], look: impl FnOnce(&mut Self)) -> Vec<Violation> {
        self.skipped = skipped.iter().map(|name| name.to_string()).collect();
        look(self);
        std::mem::take(&mut self.violations)
    }

    pub fn define(&mut self, vars: Option<&Value>) {
        let maps = vars.map(keywords::items).unwrap_or_default();
        self.defined.extend(maps.iter().filter_map(Value::as_map).flat_map(Map::keys).map(Value::to_string));
    }

    /// The keywords of a play, a role's entry, a block or a task, without the action under `action_key`.
    pub fn keywords(&mut self, entry: &Map, action_key: &str) {
        self.define(entry.get("vars"));
        let control = entry.get("loop_control");
        for names in [
            entry.get("register"),
            control.and_then(|it| it.get("loop_var")),
            control.and_then(|it| it.get("index_var")),
        ] {
            self.define(names);
            self.defined.extend(names.and_then(Value::as_str).map(String::from));
        }
        let prompts = keywords::list(entry, "vars_prompt");
        self.defined.extend(prompts.iter().filter_map(|prompt| prompt.get("name")).map(Value::to_string));
        for (key, value) in entry.named() {
            if let Some((lookup, origin)) = key.strip_prefix("with_").zip(entry.key_origin(key)) {
                self.plugins.push((PluginKind::Lookup, self.usage(lookup.into(), origin)));
            }
            if CONDITIONS.contains(&key) {
                self.conditions(value, entry.key_origin(key));
            } else if key != action_key && !key.ends_with("action") && !PASSED_OVER.split(' ').any(|it| it == key) {
                self.value(value);
            }
        }
    }

    pub fn arguments(&mut self, call: &ModuleCall) {
        let module = call.module.as_deref().unwrap_or_default();
        if module == "set_fact" {
            self.define(Some(&call.args.clone().into()));
        }
        for (key, value) in call.args.named() {
            match value.as_text() {
                // It may give a whole list of conditions.
                Some(text) if text.is_template() => self.value(value),
                _ if conditions_option(module) == Some(key) => self.conditions(value, call.args.key_origin(key)),
                _ => self.value(value),
            }
        }
        call.splats.iter().for_each(|splat| self.value(splat));
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Str(text) if text.is_template() => _ = self.take(self.environment.survey_text(text)),
            Value::List(items) => items.iter().for_each(|item| self.value(item)),
            Value::Map(map) => map.values().for_each(|item| self.value(item)),
            _ => {}
        }
    }

    pub fn file(&mut self, path: &Path, options: &FileOptions) {
        match self.environment.survey_file(path, options) {
            // It is encrypted, or cannot be read.
            Err(error) if error.origin().is_none() => {}
            survey => _ = self.take(survey),
        }
    }

    fn conditions(&mut self, conditions: &Value, key: Option<Origin>) {
        for condition in keywords::items(conditions) {
            let mut hint = "Compare the value, or convert it with '| bool', 'is truthy' or '| length > 0'.";
            let other_type = match &condition {
                Value::Str(text) if text.trim().is_empty() => Some("empty"),
                Value::Str(text) if text.is_trusted() => self.take(self.environment.survey_condition(text)),
                Value::Int(_) | Value::Float(_) => Some("a number"),
                Value::Map(_) => {
                    hint = "Quote the whole expression: YAML reads 'a: b' as a mapping.";
                    Some("a mapping")
                }
                _ => None,
            };
            if let Some(other) = other_type.filter(|_| !self.environment.config.flag(&ALLOW_BROKEN_CONDITIONALS)) {
                let message = format!("This conditional is {other}, and has to be true or false.");
                self.violations.push(Violation::new(CONDITIONAL, message, hint).at(condition.origin().or(key)));
            }
        }
    }

    /// Gives the survey's `other_type`.
    fn take(&mut self, survey: Result<Survey>) -> Option<&'static str> {
        let invalid = |error: &base::diagnostic::Diagnostic| {
            let error = error.clone().hint("Correct it. Text that only looks like a template goes into {% raw %}.");
            self.violations.push(Violation::from_error(JINJA, &error).detail("invalid"));
        };
        let survey = survey.inspect_err(invalid).ok()?;
        self.defined.extend(survey.guarded.iter().map(|name| name.to_string()));
        self.files = survey.files;
        for read in survey.reads {
            let Some(origin) = read.origin else { continue };
            let name = match read.key.filter(|_| &*read.name == "ansible_facts") {
                Some(key) => format!("ansible_facts.{key}").into(),
                None => read.name,
            };
            self.reads.push(self.usage(name, origin));
        }
        // `'name' is filter` asks whether there is one.
        if !survey
            .plugins
            .iter()
            .any(|(kind, name, _)| *kind == PluginKind::Test && ["filter", "test"].contains(&&**name))
        {
            for (kind, name, origin) in survey.plugins {
                let usage = origin.map(|origin| (kind, self.usage(name, origin)));
                self.plugins.extend(usage);
            }
        }
        survey.other_type
    }

    fn usage(&self, name: Arc<str>, origin: Origin) -> Usage {
        Usage { name, origin, skipped: self.skipped.clone() }
    }
}
