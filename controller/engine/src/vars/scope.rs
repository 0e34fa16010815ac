//! The variables in force at one place: a stack of shared layers.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base::config::settings::base::{DEFAULT_HASH_BEHAVIOUR, INJECT_FACTS_AS_VARS};
use base::diagnostic::Diagnostic;
use base::diagnostic::Result;
use base::diagnostic::{deprecate, deprecation};
use base::value::{HashedName, Map, Object, Value};
use indexmap::IndexSet;
use jinja::{RenderControl, Templar, Variables};

use super::runtime::{Rehearsed, RuntimeVars, without_prefixes};
use super::{Store, VarUpdate};
use crate::inventory::{Layer, Level, Name, name_value, split_pattern};

/// It is built from the weakest layer to the strongest, and a name is searched from the strongest down.
#[derive(Clone)]
pub struct Scope {
    store: Arc<Store>,
    pub(super) layers: Vec<Layer>,
    merges_maps: bool,
    /// The layers from before [`Self::preview`] first added facts.
    before_facts: Option<Arc<[Layer]>>,
    /// For every templar that is made from this scope or a clone of it.
    control: RenderControl,
    /// Takes the place of what the store has for that host.
    rehearsed: Option<Rehearsed>,
}

impl Scope {
    pub fn new(store: &Arc<Store>) -> Self {
        let merges_maps = store.config().text(&DEFAULT_HASH_BEHAVIOUR) == Some("merge");
        Self {
            store: store.clone(),
            layers: Vec::with_capacity(16),
            merges_maps,
            before_facts: None,
            control: RenderControl::default(),
            rehearsed: None,
        }
    }

    pub fn with_control(self, control: &RenderControl) -> Self {
        Self { control: control.clone(), ..self }
    }

    /// Call it before any layer is added.
    pub fn with_rehearsed(self, rehearsed: &Option<Rehearsed>) -> Self {
        Self { rehearsed: rehearsed.clone(), ..self }
    }

    fn runtime_vars(&self, host: &Name) -> RuntimeVars {
        match self.rehearsed.as_deref() {
            Some((name, vars)) if name == host => vars.clone(),
            _ => self.store.runtime_vars(host),
        }
    }

    pub fn control(&self) -> &RenderControl {
        &self.control
    }

    /// What `hostvars[host]` holds.
    pub fn of_host(store: &Arc<Store>, host: &Name) -> Result<Self> {
        Self::new(store).filled_for(host)
    }

    fn filled_for(mut self, host: &Name) -> Result<Self> {
        self.push_host(host, None)?;
        self.push_runtime_vars(host);
        self.push_command_line();
        Ok(self)
    }

    pub fn push(&mut self, layer: Layer) {
        if !layer.vars.is_empty() {
            self.layers.push(layer);
        }
    }

    pub fn extend(&mut self, layers: &[Layer]) {
        layers.iter().for_each(|layer| self.push(layer.clone()));
    }

    /// Inventory variables and facts.
    pub fn push_host(&mut self, host: &Name, playbook_dirs: Option<&[&Path]>) -> Result<()> {
        self.extend(&self.store.inventory_layers(host, playbook_dirs)?);
        let runtime = self.runtime_vars(host);
        self.store.check_fact_cache()?;
        self.push(Layer::new(Level::Facts, runtime.namespace));
        self.push(Layer::new(Level::Facts, self.injected(runtime.facts)));
        Ok(())
    }

    fn injected(&self, facts: Map) -> Map {
        match self.store.config().flag(&INJECT_FACTS_AS_VARS) {
            true => facts,
            false => facts.get("ansible_local").map(|local| ("ansible_local", local.clone())).into_iter().collect(),
        }
    }

    /// What `include_vars`, `set_fact` and `register` gave the host.
    pub fn push_runtime_vars(&mut self, host: &Name) {
        let runtime = self.runtime_vars(host);
        runtime.included.iter().for_each(|vars| self.push(Layer::new(Level::IncludeVars, vars.clone())));
        self.push(Layer::new(Level::SetFact, runtime.set));
    }

    /// Extra vars, and the magic variables that describe the run.
    pub fn push_command_line(&mut self) {
        self.layers.extend(self.store.inputs.extra_vars.iter().map(|vars| Layer::new(Level::ExtraVars, vars.clone())));
        self.layers.push(Layer::new(Level::Magic, self.store.run_vars()));
    }

    /// Puts a layer below all others.
    pub fn underlay(&mut self, layer: Layer) {
        self.layers.insert(0, layer);
    }

    /// Lets the rest of a task see the variables that its earlier items or attempts set. As in Ansible, that beats even `-e`.
    pub fn preview(&mut self, update: &VarUpdate) {
        let vars = match update {
            VarUpdate::Facts(facts) => {
                self.before_facts.get_or_insert_with(|| self.layers.as_slice().into());
                let mut all = self.stored("ansible_facts").and_then(|all| all.as_map().cloned()).unwrap_or_default();
                all.update(&without_prefixes(facts));
                self.injected(facts.clone()).with("ansible_facts", all)
            }
            VarUpdate::Included(vars) | VarUpdate::Set(vars) => vars.clone(),
        };
        let is_weaker = |layer: &Layer| !matches!(layer.level, Level::Magic | Level::Loop);
        match self.layers.iter().rposition(is_weaker) {
            Some(top) if self.layers[top].level == Level::SetFact => self.layers[top].vars.update(&vars),
            top => self.layers.insert(top.map_or(0, |top| top + 1), Layer::new(Level::SetFact, vars)),
        }
    }

    /// A mapping of its variables, each rendered when it is read.
    pub fn as_value(&self) -> Value {
        ScopeMapping::of(self.clone(), "dict")
    }

    pub fn templar(&self) -> Templar {
        self.clone().into_templar()
    }

    pub fn into_templar(self) -> Templar {
        Self::templar_over(&Arc::new(self))
    }

    pub fn templar_over(scope: &Arc<Self>) -> Templar {
        Templar::new(scope.store.inputs.environment.clone(), scope.clone()).with_control(scope.control.clone())
    }

    /// The value as it is stored.
    pub fn stored(&self, name: &str) -> Option<Value> {
        self.stored_with_level(name).map(|(_, value)| value)
    }

    fn stored_with_level(&self, name: &str) -> Option<(Level, Value)> {
        let name = HashedName::new(name);
        let mut definitions =
            self.layers.iter().rev().filter_map(|layer| Some((layer.level, layer.vars.get_hashed(&name)?)));
        let (level, strongest) = definitions.next()?;
        let mut merged = match strongest {
            Value::Map(map) if self.merges_maps && level != Level::Loop => map.clone(),
            _ => return Some((level, strongest.clone())),
        };
        for weaker in definitions.map_while(|(_, value)| value.as_map()) {
            let stronger = std::mem::replace(&mut merged, weaker.clone());
            merged.merge(&stronger);
        }
        Some((level, merged.into()))
    }

    /// Where its strongest definition comes from.
    pub fn level_of(&self, name: &str) -> Option<Level> {
        let name = HashedName::new(name);
        self.layers.iter().rev().find(|layer| layer.vars.get_hashed(&name).is_some()).map(|layer| layer.level)
    }

    /// Every variable as it is stored, under the name of its strongest definition, with that name's marks.
    pub fn all_stored(&self) -> Map {
        let mut names = Map::new();
        for name in self.layers.iter().flat_map(|layer| layer.vars.keys()) {
            names.insert(name.clone(), Value::None);
        }
        names.keys().filter_map(|name| Some((name.clone(), self.stored(name.as_str()?)?))).collect()
    }

    /// The strongest value that no host has supplied.
    pub fn stored_unless_fact(&self, name: &str) -> Option<Value> {
        let strongest = |layers: &[Layer]| {
            let mut written = layers.iter().rev().filter(|layer| layer.level != Level::Facts);
            written.find_map(|layer| Some((layer.level, layer.vars.get(name)?.clone())))
        };
        let found = match (strongest(&self.layers), &self.before_facts) {
            (Some((Level::SetFact, _)), Some(earlier)) => strongest(earlier),
            (found, _) => found,
        };
        found.map(|(_, value)| value)
    }

    fn stored_names(&self) -> IndexSet<&str> {
        self.layers.iter().flat_map(|layer| layer.vars.named()).map(|(name, _)| name).chain(["groups"]).collect()
    }
}

impl Variables for Scope {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        Ok(match name {
            "groups" => Some(self.store.groups()),
            "hostvars" => Some(Value::Object(Arc::new(HostVars(self.store.clone(), self.rehearsed.clone())))),
            "vars" => Some(self.as_value()),
            _ => self.stored(name),
        })
    }

    fn read(&self, name: &str) -> Result<Option<Value>> {
        match name {
            "groups" | "hostvars" => {}
            "vars" => deprecate(
                deprecation("The internal \"vars\" dictionary is deprecated.", "2.24")
                    .hint("Use the `vars` and `varnames` lookups instead."),
            ),
            "play_hosts" => deprecate(
                deprecation("The `play_hosts` magic variable is deprecated.", "2.23")
                    .hint("Use `ansible_play_batch` instead."),
            ),
            "_task" if self.stored(name).is_none() => {
                let empty = |property| (property, unavailable(property, "No task result has been recorded."));
                return Ok(Some(Value::Map(
                    ["result", "loop_result", "polymorphic_result"].into_iter().map(empty).collect(),
                )));
            }
            _ => {
                let found = self.stored_with_level(name);
                if matches!(found, Some((Level::Facts, _))) && !matches!(name, "ansible_facts" | "ansible_local") {
                    self.store.warn_of_injected_fact(name);
                }
                return Ok(found.map(|(_, value)| value));
            }
        }
        self.get(name)
    }

    fn names(&self) -> Vec<String> {
        self.stored_names().into_iter().chain(["hostvars"]).map(String::from).collect()
    }

    fn inventory_hostnames(&self, pattern: &str) -> Result<Vec<String>> {
        // A wrong subscript selects nothing, as in Ansible. A regular expression that fails must not.
        let selection = match self.store.inventory().select(&split_pattern(pattern)) {
            Err(error) if pattern.contains('~') => return Err(error),
            other => other.unwrap_or_default(),
        };
        selection.unmatched.iter().for_each(|term| {
            self.control.warn(Diagnostic::new(format!("Could not match supplied host pattern, ignoring: {term}")))
        });
        Ok(selection.hosts.iter().map(Name::to_string).collect())
    }
}

/// Stands for a property of `_task` that has no value.
pub fn unavailable(property: &str, why: &str) -> Value {
    let error = Diagnostic::new(format!("The _task.{property} property is unavailable: {why}"));
    Value::Undefined(error.with_kind(base::diagnostic::DiagnosticKind::Undefined).into())
}

struct HostVars(Arc<Store>, Option<Rehearsed>);

impl Object for HostVars {
    fn type_name(&self) -> &'static str {
        "HostVars"
    }

    fn keys(&self) -> Option<Vec<Value>> {
        Some(self.0.inventory().host_names().cloned().map(name_value).collect())
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        let host = key.as_str().and_then(|name| self.0.inventory().resolve_host(name));
        host.iter().for_each(jinja::note_host);
        let scope = host.map(|host| Scope::new(&self.0).with_rehearsed(&self.1).filled_for(&host)).transpose()?;
        Ok(scope.map(|scope| ScopeMapping::of(scope, "HostVarsVars")))
    }
}

/// A scope as a mapping, whose values are rendered in that scope.
struct ScopeMapping {
    type_name: &'static str,
    scope: Arc<Scope>,
    templar: Templar,
    /// A host's entry in `hostvars` does not list that again.
    has_hostvars: bool,
}

impl ScopeMapping {
    fn of(scope: Scope, type_name: &'static str) -> Value {
        let scope = Arc::new(scope);
        let templar = Scope::templar_over(&scope);
        Value::Object(Arc::new(Self { type_name, scope, templar, has_hostvars: type_name == "dict" }))
    }
}

impl Object for ScopeMapping {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn keys(&self) -> Option<Vec<Value>> {
        let hostvars = self.has_hostvars.then_some("hostvars");
        Some(self.scope.stored_names().into_iter().chain(hostvars).map(Value::from).collect())
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        key.as_str().filter(|name| *name != "vars").map_or(Ok(None), |name| self.templar.lazy(name))
    }

    fn stored(&self) -> Option<Map> {
        Some(self.scope.all_stored().with("groups", self.scope.store.groups()))
    }
}

impl fmt::Debug for HostVars {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.type_name())
    }
}

impl fmt::Debug for ScopeMapping {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.type_name())
    }
}
