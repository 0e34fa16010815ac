//! One task, as it is written.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base::diagnostic::{Diagnostic, Kind, Origin, Result};
use base::value::{Map, Text, Value};
use jinja::has_lookup;

use super::keywords::{self, Names};
use super::{Action, Inherited, ModuleCall};
use crate::vars::check_name;

pub struct Task {
    /// Each reading of a task gets its own.
    pub id: usize,
    pub name: Option<Text>,
    pub origin: Option<Origin>,
    pub action: Action,
    /// The action's name as the author wrote it.
    pub written_action: Text,
    /// The whole entry, for the keywords that are not inherited.
    pub entry: Map,
    /// With the task's own keywords and variables.
    pub inherited: Arc<Inherited>,
    /// What surrounds an include. That, and not the include's own keywords, reaches the tasks that it brings in.
    pub(super) surroundings: Arc<Inherited>,
    pub repetition: Option<Loop>,
    /// Each variable with its expression. A plain `register: name` has none.
    pub register: Vec<(Value, Option<Text>)>,
}

pub struct Loop {
    /// The `NAME` of `with_NAME`.
    pub lookup: Option<String>,
    pub terms: Value,
    pub control: Map,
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
        let name = entry.get("name").filter(|name| name.is_truthy());
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name: name.map(|name| name.as_text().cloned().unwrap_or_else(|| name.to_string().into())),
            origin: entry.keys().find_map(Value::origin),
            repetition: Loop::parse(&entry, &inherited)?,
            register: parse_register(&entry)
                .map_err(|error| error.with_kind(Kind::Parse).at(entry.key_origin("register")))?,
            written_action: call.written.clone(),
            inherited: Arc::new(inherited),
            surroundings: surroundings.clone(),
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

    /// Checks that only `valid` keywords stand beside the action.
    pub(super) fn refuse_beyond(entry: &Map, call: &ModuleCall, valid: Names, holder: &str) -> Result<()> {
        let is_valid = |name: &str| valid.contains(&name) || name.starts_with("with_") || name == call.written.as_str();
        match entry.keys().find(|key| !key.as_str().is_some_and(is_valid)) {
            Some(key) => Err(Diagnostic::parse(format!("'{key}' is not a valid attribute for a {holder}"))
                .at(key.origin())
                .hint("Put it under 'apply:' among the arguments, or on a block around the include.")),
            None => Ok(()),
        }
    }
}

impl Loop {
    fn parse(entry: &Map, inherited: &Inherited) -> Result<Option<Self>> {
        let is_loop = |(key, value): &(&str, &Value)| key.starts_with("with_") || (*key == "loop" && !value.is_none());
        let mut loops = entry.named().filter(is_loop);
        let control = match entry.get("loop_control") {
            Some(Value::Map(control)) => control.clone(),
            None | Some(Value::None) => Map::new(),
            Some(_) => {
                return Err(Diagnostic::parse("the `loop_control` value must be specified as a dictionary")
                    .at(entry.key_origin("loop_control"))
                    .hint("It cannot be a template itself, though its values can."));
            }
        };
        keywords::refuse_unknown(&control, &[keywords::LOOP_CONTROL], "LoopControl")?;
        let Some((key, terms)) = loops.next() else { return Ok(None) };
        let (lookup, origin) = (key.strip_prefix("with_"), entry.key_origin(key));
        if let Some((second, _)) = loops.next() {
            let error = Diagnostic::new(format!("duplicate loop in task: {second}")).at(entry.key_origin(second));
            return Err(error.hint("Keep one. The product filter combines two lists."));
        }
        let may_exist = |name: &str| has_lookup(name) || name.contains('.') || inherited.catalog.may_have_lookup(name);
        if lookup.is_some_and(|name| !may_exist(name)) && !inherited.is_survey {
            let known = jinja::lookup_names().into_iter().map(|name| format!("with_{name}"));
            let error = Diagnostic::parse(format!("'{key}' is not a valid attribute for a Task")).at(origin);
            return Err(error.suggest(key, known).hint("What follows 'with_' must name a lookup."));
        }
        if terms.is_none() {
            return Err(Diagnostic::parse(format!("you must specify a value when using {key}")).at(origin));
        }
        Ok(Some(Self { lookup: lookup.map(String::from), terms: terms.clone(), control, origin }))
    }
}

fn parse_register(entry: &Map) -> Result<Vec<(Value, Option<Text>)>> {
    let projection = |(name, expression): (&Value, &Value)| {
        check_name(name)?;
        let refusal = || Diagnostic::new(format!("The expression for '{name}' must be text.")).at(name.origin());
        Ok((name.clone(), Some(expression.as_text().ok_or_else(refusal)?.clone())))
    };
    match entry.get("register") {
        None | Some(Value::None) => Ok(Vec::new()),
        Some(Value::Map(projections)) => projections.iter().map(projection).collect(),
        Some(name) => check_name(name).map(|_| vec![(name.clone(), None)]),
    }
}
