//! What a task does: its module's name and arguments, in all the ways that they can be written.

use base::collections::Catalog;
use base::diagnostic::{Diagnostic, Result};
use base::diagnostic::{deprecate, deprecation};
use base::value::key_value::{self, RAW_PARAMS};
use base::value::{Map, Text, Value};
use sdk::Feature;

use super::built_in::built_in;
use super::keywords::{Holder, Keywords};
use super::resolve::ModuleSearch;

#[derive(Clone)]
pub enum Action {
    Module(ModuleCall),
    /// An unknown one is an error when a host reaches it.
    Meta(Result<Meta>),
    IncludeTasks(ModuleCall),
    IncludeRole(ModuleCall),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meta {
    ClearFacts,
    ClearHostErrors,
    EndBatch,
    EndHost,
    EndPlay,
    EndRole,
    FlushHandlers,
    Noop,
    RefreshInventory,
    ResetConnection,
}

const METAS: [(&str, Meta); 10] = [
    ("clear_facts", Meta::ClearFacts),
    ("clear_host_errors", Meta::ClearHostErrors),
    ("end_batch", Meta::EndBatch),
    ("end_host", Meta::EndHost),
    ("end_play", Meta::EndPlay),
    ("end_role", Meta::EndRole),
    ("flush_handlers", Meta::FlushHandlers),
    ("noop", Meta::Noop),
    ("refresh_inventory", Meta::RefreshInventory),
    ("reset_connection", Meta::ResetConnection),
];

impl Meta {
    pub(super) fn parse(call: &ModuleCall) -> Result<Self> {
        let name = call.args.get(RAW_PARAMS).unwrap_or(&Value::None).to_string();
        let names = METAS.map(|(name, _)| name);
        let found = METAS.into_iter().find(|(known, _)| *known == name.trim() && call.args.len() == 1);
        found.map(|(_, meta)| meta).ok_or_else(|| {
            let error = Diagnostic::new(format!("invalid meta action requested: {name}")).at(call.written.origin());
            error.suggest(&name, names).hint(format!("Use one of {}.", names.join(", ")))
        })
    }

    pub fn name(self) -> &'static str {
        METAS.into_iter().find(|(_, meta)| *meta == self).map_or("", |(name, _)| name)
    }
}

/// Nothing in it is rendered yet.
#[derive(Clone)]
pub struct ModuleCall {
    /// The module's name as the author wrote it.
    pub written: Text,
    /// The short name of a builtin or native module, and the full name of any other. `None` if it is a template.
    pub module: Option<String>,
    declaration: Option<&'static sdk::Module>,
    pub args: Map,
    /// Templates that give whole mappings of arguments, which `args` overrides.
    pub splats: Vec<Value>,
}

impl ModuleCall {
    /// The action of a task or handler outside any play. Its module need not be there.
    pub fn read(entry: &Map, catalog: &Catalog) -> Result<Self> {
        let keywords = Keywords::parse(entry, Holder::Handler, &Keywords::default());
        Self::parse(
            entry,
            Holder::Handler,
            &keywords,
            ModuleSearch { allows_missing: true, ..ModuleSearch::new(catalog) },
        )
    }

    /// Finds the action in a task: the one key that is none of its `keywords`.
    pub(super) fn parse(entry: &Map, holder: Holder, keywords: &Keywords, search: ModuleSearch) -> Result<Self> {
        let is_keyword = |name: &str| holder.takes(name) || name.starts_with("with_");
        let names_an_action =
            |key: &Value| key.as_str().is_none_or(|name| !is_keyword(name) || name.ends_with("action"));
        let (key, value) = match entry.iter().filter(|(key, _)| names_an_action(key)).collect::<Vec<_>>()[..] {
            [action] => action,
            [] => {
                return Err(Diagnostic::parse("no module/action detected in task.")
                    .at(entry.keys().find_map(Value::origin))
                    .hint("Name a module, and check that it is indented like the task's other keys."));
            }
            _ if entry.contains("action") && entry.contains("local_action") => {
                return Err(Diagnostic::parse("action and local_action are mutually exclusive")
                    .at(entry.key_origin("local_action")));
            }
            ref several => return Err(conflict(&several.iter().map(|(key, _)| *key).collect::<Vec<_>>(), holder)),
        };
        let (written, given) = match key.as_text() {
            Some(name) if matches!(name.as_str(), "action" | "local_action") => {
                if value.as_map().is_some() {
                    deprecate(
                        deprecation("Using a mapping for `action` is deprecated.", "2.23")
                            .at(key.origin())
                            .hint("Use a string value for `action`."),
                    );
                }
                split_action(value).map_err(|error| error.at(key.origin()))?
            }
            Some(name) => (name.clone(), vec![value.clone()]),
            None => return Err(holder.unknown(key)),
        };
        let module = if written.is_template() { None } else { Some(search.resolve(&written.clone().into())?) };
        let declaration = module.as_deref().and_then(sdk::find);
        let mut call = Self { written, module, declaration, args: Map::new(), splats: Vec::new() };
        match keywords.args.written() {
            Some(Value::Str(text)) if text.is_template() => call.splats.push(text.clone().into()),
            Some(Value::Map(args)) => call.args = args.clone(),
            None => {}
            Some(Value::None) => deprecate(
                deprecation("Ignoring empty task `args` keyword.", "2.23")
                    .at(keywords.args.origin())
                    .hint("Remove it."),
            ),
            Some(_) => {
                return Err(Diagnostic::parse("The value of the task `args` keyword is invalid.")
                    .at(keywords.args.origin())
                    .hint("Give it a mapping, or a template that gives one."));
            }
        }
        if keywords.args.given().is_some()
            && let [Value::Str(line)] = &given[..]
        {
            call.warn_of_merging(line);
        }
        given.iter().try_for_each(|arguments| call.add(arguments)).map_err(|error| error.at(key.origin()))?;
        Ok(call)
    }

    /// For `key=value` beside the `args` keyword.
    fn warn_of_merging(&self, line: &Text) {
        let pairs = key_value::parse(line, self.declares(Feature::FreeForm)).unwrap_or_default();
        let mut names = Vec::from_iter(pairs.keys().filter(|name| name.as_str() != Some(RAW_PARAMS)).map(Value::repr));
        names.sort();
        if !names.is_empty() {
            let message = format!("Merging legacy k=v args ({}) into task args.", names.join(", "));
            deprecate(deprecation(message, "2.23").at(self.written.origin()).hint("Put all arguments under `args`."));
        }
    }

    fn add(&mut self, arguments: &Value) -> Result<()> {
        let mut args = match arguments {
            Value::Map(args) => args.clone(),
            Value::Str(text) => key_value::parse(text, self.declares(Feature::FreeForm))
                .map_err(|error| error.context("Error loading tasks"))?,
            Value::None => Map::new(),
            other => {
                return Err(Diagnostic::parse(format!("unexpected parameter type in action: {}", other.class()))
                    .hint("Give the arguments as a mapping, or as text in quotes."));
            }
        };
        if let Some((name, _)) = args.named().find(|(name, _)| name.starts_with("_ansible_")) {
            return Err(Diagnostic::new(format!(
                "Invalid parameter specified beginning with keyword '_ansible_' for action '{}': '{name}'. The prefix '_ansible_' is reserved for internal use only.",
                self.written
            )));
        }
        let is_splat = |raw: &Value| raw.as_text().is_some_and(|text| text.is_template() && text.starts_with('{'));
        if !self.takes_raw_params() && args.get(RAW_PARAMS).is_some_and(is_splat) {
            let trimmed = |raw: Value| raw.map_text(&|text| text.derive(text.trim_end()));
            self.splats.extend(args.remove(RAW_PARAMS).map(trimmed));
        }
        self.args.update(&args);
        Ok(())
    }

    /// False for a module that is not errand's own, or whose name is a template.
    pub fn declares(&self, feature: Feature) -> bool {
        self.declaration.is_some_and(|module| module.has(feature))
    }

    pub fn takes_raw_params(&self) -> bool {
        self.declares(Feature::FreeForm) || self.declares(Feature::BareValue) || self.module.is_none()
    }
}

/// `action: copy src=a` and `action: {module: copy, src: a}`, as a name and groups of arguments.
fn split_action(value: &Value) -> Result<(Text, Vec<Value>)> {
    let mut more = value.as_map().cloned().unwrap_or_default();
    let (line, nested) = (more.remove("module").unwrap_or_else(|| value.clone()), more.remove("args"));
    let refusal =
        || Diagnostic::parse("'action' needs the name of a module.").hint("Write 'action: MODULE key=value'.");
    let line = line.as_text().ok_or_else(|| match value {
        Value::Map(_) => refusal(),
        other => Diagnostic::parse(format!("unexpected parameter type in action: {}", other.class()))
            .hint("Write 'action: MODULE key=value'."),
    })?;
    let words = key_value::split_args(line.trim_start())?;
    let name = words.first().ok_or_else(refusal)?.trim_end();
    let rest = line.trim_start().strip_prefix(name).unwrap_or_default().trim_start();
    Ok((line.derive(name), [more.into(), line.derive(rest).into()].into_iter().chain(nested).collect()))
}

/// Several keys that are no keywords: two modules, or one and a slip.
fn conflict(keys: &[&Value], holder: Holder) -> Diagnostic {
    let is_module = |key: &Value| {
        key.as_str().is_some_and(|name| built_in(name).is_some() || name.contains('.') || name.ends_with("action"))
    };
    match (keys.iter().find(|key| is_module(key)), keys.iter().find(|key| !is_module(key))) {
        (Some(module), Some(stray)) => {
            let options = sdk::find(&module.to_string()).map(|module| module.spec.options()).unwrap_or_default();
            let is_option = options.iter().any(|option| option.names().any(|name| stray.as_str() == Some(name)));
            let message = format!("conflicting action statements: {module}, {stray}");
            match is_option {
                true => {
                    Diagnostic::parse(message).at(stray.origin()).hint(format!("Indent '{stray}' under '{module}'."))
                }
                // Ansible knows these words, and so does not take them for a second module.
                false if matches!(stray.as_str(), Some("listen" | "static")) => holder.unknown(stray),
                false => holder.unknown(stray).context(message),
            }
        }
        _ => {
            let names: Vec<String> = keys.iter().map(|key| key.to_string()).collect();
            Diagnostic::parse(format!("conflicting action statements: {}", names.join(", ")))
                .at(keys.last().and_then(|key| key.origin()))
                .hint("A task runs one module. Start the next task with a dash.")
        }
    }
}
