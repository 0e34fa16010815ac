//! The variables that tasks have given one host while the run goes on: facts, `include_vars`, `set_fact` and `register`.
//!
//! They are kept apart because each kind has its own rank among the layers.

use std::sync::Arc;

use base::config::Config;
use base::config::settings::base::DEFAULT_HASH_BEHAVIOUR;
use base::value::{Map, Text, Value};

use crate::inventory::{Name, combine};

/// The fact by which `gathering = smart` knows a host, also in a cache that Ansible reads.
pub const FACTS_GATHERED: &str = "_ansible_facts_gathered";

/// Variables that a task sets.
#[derive(Clone, Debug)]
pub enum VarUpdate {
    /// From a module or a cacheable `set_fact`. Play variables override them, and they go into the fact cache.
    Facts(Map),
    /// From `include_vars`.
    Included(Map),
    /// From `set_fact` and `register`.
    Set(Map),
}

impl VarUpdate {
    pub fn vars(&self) -> &Map {
        let (Self::Facts(vars) | Self::Included(vars) | Self::Set(vars)) = self;
        vars
    }

    /// Marks its names as those of an encrypted file are, so that no explanation or callback plugin gets their values.
    pub fn conceal(&mut self) {
        let (Self::Facts(vars) | Self::Included(vars) | Self::Set(vars)) = self;
        *vars = concealed(vars);
    }
}

/// See [`VarUpdate::conceal`].
pub fn concealed(vars: &Map) -> Map {
    let mark = |name: &Value| name.map_text(&|text| text.clone().with_vault_mark(true));
    vars.iter().map(|(name, value)| (mark(name), value.clone())).collect()
}

#[derive(Clone, Debug)]
pub struct RuntimeVars {
    pub facts: Map,
    /// `ansible_facts`, which has the same facts without their prefix.
    pub namespace: Map,
    /// From the weakest to the strongest.
    pub included: Arc<Vec<Map>>,
    pub set: Map,
}

/// A host with the variables that it will have if the tasks that are being rehearsed go as expected.
pub type Rehearsed = Arc<(Name, RuntimeVars)>;

impl Default for RuntimeVars {
    fn default() -> Self {
        Self::with_facts(Map::new())
    }
}

impl RuntimeVars {
    pub fn with_facts(facts: Map) -> Self {
        Self { namespace: namespace(&facts), facts, included: Arc::default(), set: Map::new() }
    }

    pub fn update_vars(&mut self, update: &VarUpdate, config: &Config) {
        match update {
            VarUpdate::Facts(facts) => {
                self.facts.update(facts);
                // `ansible_x` and `x` are one key in `ansible_facts`, where the later fact wins, so that is then built anew.
                let has_twin = |name: &str| match name.strip_prefix("ansible_") {
                    Some(short) if self.facts.contains(short) => true,
                    _ => self.facts.contains(&format!("ansible_{name}")),
                };
                let has_twins = facts.named().any(|(name, _)| has_twin(name));
                match self.namespace.get_mut("ansible_facts") {
                    Some(Value::Map(known)) if !has_twins => known.update(&without_prefixes(facts)),
                    _ => self.namespace = namespace(&self.facts),
                }
            }
            VarUpdate::Included(vars) => self.include(vars, config),
            VarUpdate::Set(vars) => self.set.update(vars),
        }
    }

    /// A large file becomes a layer of its own, so that the hosts go on sharing it.
    fn include(&mut self, vars: &Map, config: &Config) {
        const LARGE: usize = 50;
        const MOST_LAYERS: usize = 16;
        let layers = Arc::make_mut(&mut self.included);
        let replaces = config.text(&DEFAULT_HASH_BEHAVIOUR) != Some("merge");
        if replaces {
            layers.retain(|layer| !layer.is_same(vars));
        }
        let stays_apart = replaces && vars.len() >= LARGE && layers.len() < MOST_LAYERS;
        match layers.last_mut() {
            Some(top) if !stays_apart => combine(top, vars, config),
            _ => layers.push(vars.clone()),
        }
    }

    pub fn forget_facts(&mut self) {
        self.facts = Map::new();
        self.namespace = namespace(&self.facts);
    }
}

fn namespace(facts: &Map) -> Map {
    Map::new().with("ansible_facts", without_prefixes(facts))
}

pub(super) fn without_prefixes(facts: &Map) -> Map {
    let short = |name: &Value| match name.as_str().and_then(|name| name.strip_prefix("ansible_")) {
        Some(short) if short != "local" => Text::from(short).with_vault_mark(name.holds_secret()).into(),
        _ => name.clone(),
    };
    let shown = facts.iter().filter(|(name, _)| name.as_str() != Some(FACTS_GATHERED));
    shown.map(|(name, fact)| (short(name), fact.clone())).collect()
}
