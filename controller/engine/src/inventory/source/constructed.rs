//! The `constructed` plugin: variables and groups computed from what earlier sources said.

use std::sync::Arc;

use base::config::settings::base::INVENTORY_USE_EXTRA_VARS;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;

use super::{Sources, safe_group_name};
use crate::inventory::{Inventory, Name, Stage, VarsPlugins, flatten};

const OPTIONS: [&str; 8] = [
    "plugin",
    "strict",
    "compose",
    "groups",
    "keyed_groups",
    "leading_separator",
    "use_extra_vars",
    "use_vars_plugins",
];
const KEYED_OPTIONS: [&str; 6] = ["key", "prefix", "separator", "parent_group", "default_value", "trailing_separator"];

struct Rules<'a> {
    options: &'a Map,
    sources: &'a Sources<'a>,
    vars_plugins: Option<VarsPlugins>,
    strict: bool,
}

pub fn read(inventory: &mut Inventory, options: &Map, sources: &Sources) -> Result<()> {
    refuse_unknown(options, &OPTIONS)?;
    let vars_plugins = flag(options, "use_vars_plugins", false)?
        .then(|| sources.vars_plugins_beside(&inventory.sources_read, Stage::All));
    if let Some(plugins) = &vars_plugins {
        plugins
            .prefetch(inventory, &Vec::from_iter(inventory.host_names()), &[], None)
            .map_err(Diagnostic::past_limit)?;
    }
    let rules = Rules { options, sources, vars_plugins, strict: flag(options, "strict", false)? };
    inventory.host_names().cloned().collect::<Vec<_>>().iter().try_for_each(|host| rules.apply(inventory, host))
}

fn refuse_unknown(options: &Map, known: &[&str]) -> Result<()> {
    match options.keys().find(|key| !key.as_str().is_some_and(|key| known.contains(&key))) {
        None => Ok(()),
        Some(key) => Err(Diagnostic::new(format!("'{key}' is not an option of the constructed plugin"))
            .at(key.origin())
            .suggest(&key.to_string(), known)),
    }
}

fn flag(options: &Map, name: &str, default: bool) -> Result<bool> {
    let refusal = || Diagnostic::new(format!("'{name}' must be true or false")).at(options.key_origin(name));
    options.get(name).map_or(Some(default), Value::to_bool).ok_or_else(refusal)
}

fn evaluate(templar: &Templar, expression: &Value) -> Result<Value> {
    expression.as_text().map_or_else(|| Ok(expression.clone()), |text| templar.expression(text))
}

impl Rules<'_> {
    fn apply(&self, inventory: &mut Inventory, host: &Name) -> Result<()> {
        for (name, expression) in &self.mapping("compose")? {
            let value = evaluate(&self.templar(inventory, host)?, expression);
            if let Some(value) = self.tolerate(value, || format!("Could not set {name} for host {host}"))? {
                inventory.set_host_vars(host, &Map::new().with(name.clone(), value));
            }
        }
        let templar = self.templar(inventory, host)?;
        for (name, condition) in &self.mapping("groups")? {
            let holds = templar.condition(condition);
            if self.tolerate(holds, || format!("Could not add host {host} to group {name}"))? == Some(true) {
                inventory.add_host(host, &safe_group_name(&name.to_string()));
            }
        }
        let templar = self.templar(inventory, host)?;
        let keyed = self.options.get("keyed_groups").filter(|keyed| !keyed.is_none());
        let refusal =
            || Diagnostic::new("keyed_groups must be a list of mappings").at(self.options.key_origin("keyed_groups"));
        for rule in keyed.map_or(Some(&[][..]), Value::as_list).ok_or_else(refusal)? {
            self.apply_keyed(inventory, host, rule.as_map().ok_or_else(refusal)?, &templar)?;
        }
        Ok(())
    }

    fn apply_keyed(&self, inventory: &mut Inventory, host: &Name, rule: &Map, templar: &Templar) -> Result<()> {
        refuse_unknown(rule, &KEYED_OPTIONS)?;
        let refusal = |message: &str| Diagnostic::new(message).at(rule.keys().find_map(Value::origin));
        let text = |name| rule.get(name).filter(|value| !value.is_none()).map(Value::to_string);
        let default = text("default_value");
        if default.is_some() && rule.contains("trailing_separator") {
            return Err(refusal(
                "parameters are mutually exclusive for keyed groups: default_value|trailing_separator",
            ));
        }
        let failure =
            || format!("Could not generate group for host {host} from {} entry", text("key").unwrap_or_default());
        let key = evaluate(templar, rule.get("key").ok_or_else(|| refusal("a keyed group needs a key"))?);
        let Some(key) = self.tolerate(key, failure)? else { return Ok(()) };
        let (prefix, separator) = (text("prefix").unwrap_or_default(), text("separator").unwrap_or("_".into()));
        let trailing_separator = flag(rule, "trailing_separator", true)?;
        let is_blank = |value: &Value| value.is_none() || value.as_str() == Some("");
        let word = |value: &Value| match &default {
            Some(default) if is_blank(value) => default.clone(),
            _ => value.to_string(),
        };
        let pair = |(name, value): (&Value, &Value)| match is_blank(value) && !trailing_separator {
            true => name.to_string(),
            false => format!("{name}{separator}{}", word(value)),
        };
        let names: Vec<String> = match &key {
            Value::Map(entries) => entries.iter().map(pair).collect(),
            Value::List(items) => items.iter().map(word).collect(),
            _ if is_blank(&key) && default.is_some() => vec![word(&key)],
            _ if !key.is_truthy() && !self.strict => return Ok(()),
            _ if !key.is_truthy() => {
                let written = text("key").unwrap_or_default();
                return Err(refusal(&format!(
                    "No key or key resulted empty for {written} in host {host}, invalid entry"
                )));
            }
            Value::Str(name) => vec![name.to_string()],
            _ => {
                return Err(refusal("Invalid group name format, expected a string or a list of them or dictionary")
                    .hint("Add '| string' to it."));
            }
        };
        let parent = rule.get("parent_group").map(|parent| templar.render(parent)).transpose();
        let Some(parent) = self.tolerate(parent, failure)? else { return Ok(()) };
        let leading =
            if prefix.is_empty() && !flag(self.options, "leading_separator", true)? { "" } else { &separator };
        for name in names {
            let group = safe_group_name(&format!("{prefix}{leading}{name}"));
            if group.is_empty() {
                return Err(refusal("Invalid empty/false group name provided")
                    .hint("Give the keyed group a 'default_value' or a 'prefix'."));
            }
            inventory.add_host(host, &group);
            if let Some(parent) = parent.as_ref().filter(|parent| parent.is_truthy() && **parent != Value::Omit) {
                inventory.add_child(&safe_group_name(&parent.to_string()), &group)?;
            }
        }
        Ok(())
    }

    fn mapping(&self, name: &str) -> Result<Map> {
        match self.options.get(name) {
            None | Some(Value::None) => Ok(Map::new()),
            Some(Value::Map(map)) => Ok(map.clone()),
            Some(_) => Err(Diagnostic::new(format!("'{name}' must be a mapping")).at(self.options.key_origin(name))),
        }
    }

    fn templar(&self, inventory: &Inventory, host: &Name) -> Result<Templar> {
        let config = self.sources.config();
        let layers = inventory.layers(host, self.vars_plugins.as_ref(), &[], config)?;
        let facts = (self.sources.cached_facts)(host);
        let extra = flag(self.options, "use_extra_vars", config.flag(&INVENTORY_USE_EXTRA_VARS))?;
        let maps =
            layers.iter().map(|layer| &layer.vars).chain([&facts]).chain(extra.then_some(self.sources.extra_vars));
        Ok(Templar::new(self.sources.environment.clone(), Arc::new(flatten(maps, config))))
    }

    /// Without `strict`, a rule that fails for a host does not apply to it.
    fn tolerate<T>(&self, outcome: Result<T>, context: impl FnOnce() -> String) -> Result<Option<T>> {
        match outcome {
            Err(error) if self.strict => Err(error.context(context())),
            _ => Ok(outcome.ok()),
        }
    }
}
