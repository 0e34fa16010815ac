//! One task, as it is written. Nothing in it is rendered, so all hosts share it.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use base::diagnostic::{Diagnostic, DiagnosticKind, Origin, Result};
use base::value::{Map, Text, Value};
use jinja::has_lookup;

use super::action::{Action, ModuleCall};
use super::identity::NodePath;
use super::inherited::Inherited;
use super::keywords::{Keyword, Keywords, LoopControl};
use crate::vars::check_name;

#[derive(Clone)]
pub struct Task {
    pub path: NodePath,
    pub name: Option<Text>,
    pub origin: Option<Origin>,
    pub action: Action,
    /// The action's name as the author wrote it.
    pub written_action: Text,
    /// The whole entry, for whatever searches all of a task's text.
    pub entry: Map,
    /// Its own, and those that it inherits.
    pub keywords: Arc<Keywords>,
    /// With the task's own tags and variables.
    pub inherited: Arc<Inherited>,
    /// What surrounds an include. That, and not the include's own keywords, reaches the tasks that it brings in.
    pub(super) surroundings: Arc<Inherited>,
    pub repetition: Option<Loop>,
    /// Each variable with its expression. A plain `register: name` has none.
    pub register: Vec<(Value, Option<Text>)>,
    /// Whether it is that of a [`BlockHead`](super::BlockHead).
    pub heads_block: bool,
}

#[derive(Clone)]
pub struct Loop {
    /// The `NAME` of `with_NAME`.
    pub lookup: Option<String>,
    pub terms: Value,
    pub control: LoopControl,
    pub origin: Option<Origin>,
}

impl Task {
    pub(super) fn new(
        entry: Map,
        action: Action,
        call: &ModuleCall,
        inherited: Inherited,
        surroundings: &Arc<Inherited>,
    ) -> Result<Self> {
        let keywords = inherited.keywords.clone();
        let name = keywords.name.written().filter(|name| name.is_truthy());
        Ok(Self {
            path: inherited.path.clone(),
            name: name.map(|name| name.as_text().cloned().unwrap_or_else(|| name.to_string().into())),
            origin: entry.iter().find_map(|(key, _)| key.origin()),
            repetition: Loop::parse(&entry, &inherited)?,
            register: parse_register(&keywords.register).map_err(|error| {
                error
                    .with_kind(DiagnosticKind::Parse)
                    .at(keywords.register.origin())
                    .context("Invalid 'register' specified")
            })?,
            written_action: call.written.clone(),
            inherited: Arc::new(inherited),
            surroundings: surroundings.clone(),
            heads_block: false,
            keywords,
            action,
            entry,
        })
    }

    pub fn call(&self) -> Option<&ModuleCall> {
        match &self.action {
            Action::Module(call) | Action::IncludeTasks(call) | Action::IncludeRole(call) => Some(call),
            Action::Meta(_) => None,
        }
    }

    /// The short name of the module, if it is known before the task runs.
    pub fn module(&self) -> Option<&str> {
        self.call()?.module.as_deref()
    }

    /// What decides whether it, or an item of it, is skipped. A block leaves that to each task inside.
    pub fn conditions(&self) -> &[Value] {
        if self.heads_block { &[] } else { &self.keywords.when }
    }

    pub fn is_include(&self) -> bool {
        matches!(self.action, Action::IncludeTasks(_) | Action::IncludeRole(_))
    }

    pub fn declares(&self, feature: sdk::Feature) -> bool {
        self.call().is_some_and(|call| call.declares(feature))
    }

    /// What banners and listings call the task, given its rendered name.
    pub fn title(&self, name: Option<&str>) -> String {
        let name = name.filter(|name| !name.is_empty());
        match (&self.action, self.inherited.role(), name) {
            (Action::IncludeRole(_), _, Some(name)) => name.into(),
            (Action::IncludeRole(call), _, None) => {
                let role = call.args.get("name").or(call.args.get("role")).cloned().unwrap_or_default();
                format!("{} : {role}", self.written_action)
            }
            (_, Some(role), _) => format!("{} : {}", role.name, name.unwrap_or(&self.written_action)),
            (_, None, _) => name.unwrap_or(&self.written_action).into(),
        }
    }

    pub fn written_title(&self) -> String {
        self.title(self.name.as_deref())
    }
}

impl Loop {
    /// The keys of a task that give it a loop, with their values.
    pub(super) fn keys(entry: &Map) -> impl Iterator<Item = (&str, &Value)> {
        entry.named().filter(|(key, value)| key.starts_with("with_") || (*key == "loop" && !value.is_none()))
    }

    fn parse(entry: &Map, inherited: &Inherited) -> Result<Option<Self>> {
        let control = match inherited.keywords.loop_control.given() {
            Some(Value::Map(control)) => LoopControl::parse(control)?,
            None => LoopControl::default(),
            Some(_) => {
                return Err(Diagnostic::parse("the `loop_control` value must be specified as a dictionary and cannot be a variable itself (though it can contain variables)").at(inherited.keywords.loop_control.origin()));
            }
        };
        let mut loops = Self::keys(entry);
        let Some((key, terms)) = loops.next() else { return Ok(None) };
        let (lookup, origin) = (key.strip_prefix("with_"), entry.key_origin(key));
        if let Some((second, _)) = loops.next() {
            let error = Diagnostic::new(format!("duplicate loop in task: {}", second.trim_start_matches("with_")))
                .at(entry.key_origin(second));
            return Err(error.hint("Keep one. The product filter combines two lists."));
        }
        let may_exist = |name: &str| has_lookup(name) || name.contains('.') || inherited.catalog.may_have_lookup(name);
        if lookup.is_some_and(|name| !may_exist(name)) && !inherited.allows_missing {
            let known = jinja::lookup_names().into_iter().map(|name| format!("with_{name}"));
            let error = Diagnostic::parse(format!("'{key}' is not a valid attribute for a Task")).at(origin);
            return Err(error.suggest(key, known).hint("What follows 'with_' must name a lookup."));
        }
        if terms.is_none() {
            return Err(Diagnostic::new(format!("you must specify a value when using {key}")).at(origin));
        }
        Ok(Some(Self { lookup: lookup.map(String::from), terms: terms.clone(), control, origin }))
    }
}

fn parse_register(register: &Keyword<Value>) -> Result<Vec<(Value, Option<Text>)>> {
    let projection = |(name, expression): (&Value, &Value)| {
        check_name(name)?;
        let expression = match expression {
            Value::Str(text) => text.clone(),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => Text::authored(&expression.to_string(), name.origin()),
            _ => return Err(Diagnostic::new(format!("The expression for '{name}' must be text.")).at(name.origin())),
        };
        Ok((name.clone(), Some(expression)))
    };
    match register.given() {
        None => Ok(Vec::new()),
        Some(Value::Map(projections)) => projections.iter().map(projection).collect(),
        Some(name) => {
            check_name(name).inspect(|_| super::keywords::warn_if_reserved(name)).map(|_| vec![(name.clone(), None)])
        }
    }
}

/// One loaded copy of a task. Each load of an include makes new ones, which reports show apart as Ansible does, though
/// their paths are the same.
#[derive(Clone)]
pub struct TaskInstance(Weak<Task>);

impl TaskInstance {
    pub fn of(task: &Arc<Task>) -> Self {
        Self(Arc::downgrade(task))
    }
}

impl PartialEq for TaskInstance {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for TaskInstance {}

impl Hash for TaskInstance {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}
