//! The options that a Python plugin documents, and the value that each gets from variables, environment and ansible.cfg.

use std::path::Path;

use base::collections::PluginType;
use base::config::{Config, SettingKind};
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::{documentation, is_computed, sections};
use crate::plugins::Plugins;

pub struct PluginOption {
    pub name: String,
    /// As the documentation has it.
    pub definition: Map,
}

/// Empty for a plugin without documentation.
pub fn plugin_options(plugins: &Plugins, kind: PluginType, full_name: &str, file: &Path) -> Result<Vec<PluginOption>> {
    if sections(file).is_ok_and(|[doc, ..]| doc.is_none()) && !is_computed(file) {
        return Ok(Vec::new());
    }
    let page = documentation(plugins, kind, full_name, file)?;
    let options = page.get("doc").and_then(|doc| doc.get("options")?.as_map());
    let option = |(name, definition): (&str, &Value)| {
        Some(PluginOption { name: name.into(), definition: definition.as_map()?.clone() })
    };
    Ok(options.into_iter().flat_map(Map::named).filter_map(option).collect())
}

impl PluginOption {
    pub fn find(plugins: &Plugins, kind: PluginType, plugin: &str) -> Result<Option<Vec<Self>>> {
        plugins
            .catalog()
            .find(kind, plugin)?
            .map(|(full_name, file)| plugin_options(plugins, kind, &full_name, &file))
            .transpose()
    }

    /// The entries under `vars`, `env` or `ini`, the strongest first.
    pub fn entries(&self, source: &str) -> impl Iterator<Item = &Value> {
        self.definition.get(source).and_then(Value::as_list).unwrap_or_default().iter().rev()
    }

    pub fn names(&self, source: &str) -> impl Iterator<Item = &str> {
        self.entries(source).filter_map(|entry| entry.get("name")?.as_str())
    }

    /// Each section with its key.
    pub fn keys(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries("ini").filter_map(|entry| Some((entry.get("section")?.as_str()?, entry.get("key")?.as_str()?)))
    }

    pub fn type_name(&self) -> &str {
        self.definition.get("type").and_then(Value::as_str).unwrap_or("string")
    }

    /// Its value and where that comes from, in `ansible-config`'s words. `None` if it is required and nothing sets it.
    pub fn value(
        &self,
        config: &Config,
        variable: &dyn Fn(&str) -> Result<Option<Value>>,
    ) -> Result<Option<(Value, String)>> {
        let here = Path::new("");
        for name in self.names("vars") {
            if let Some(value) = variable(name)?.filter(|value| !value.is_none()) {
                return Ok(Some((self.convert(&value, here)?, format!("var: {name}"))));
            }
        }
        if let Some((name, text)) = self.names("env").find_map(|name| Some((name, std::env::var(name).ok()?))) {
            return Ok(Some((self.convert(&text.into(), here)?, format!("env: {name}"))));
        }
        if let Some((text, file)) =
            self.keys().find_map(|(section, key)| config.written(section, key)).zip(config.file())
        {
            return Ok(Some((self.convert(&text.into(), file.parent().unwrap_or(here))?, file.display().to_string())));
        }
        if self.definition.flag("required") {
            return Ok(None);
        }
        Ok(Some((self.convert(self.definition.get("default").unwrap_or(&Value::None), here)?, "default".into())))
    }

    /// Paths start at `base`.
    fn convert(&self, value: &Value, base: &Path) -> Result<Value> {
        let kind = match self.type_name() {
            _ if value.is_none() => return Ok(Value::None),
            "bool" | "boolean" => return Ok(value.to_bool().unwrap_or(false).into()),
            "int" | "integer" => SettingKind::Integer,
            "float" => SettingKind::Float,
            "list" => SettingKind::List,
            "path" | "tmppath" | "temppath" | "tmp" => SettingKind::Path,
            "pathspec" => SettingKind::PathSpec,
            "pathlist" => SettingKind::PathList,
            "str" | "string" if self.definition.contains("type") && value.is_number_or_date() => {
                return Ok(value.to_string().into());
            }
            _ => return Ok(value.inert()),
        };
        if matches!(value, Value::List(_) | Value::Map(_)) {
            return Ok(value.inert());
        }
        // The value may be a password, so the message leaves it out.
        let refusal = |expected| Diagnostic::new(format!("The option '{}' must be {expected}.", self.name));
        let converted = kind.convert(&value.to_string(), base).map_err(refusal)?;
        Ok(converted.map_text(&|text| text.clone().with_vault_mark(value.holds_secret())))
    }
}
