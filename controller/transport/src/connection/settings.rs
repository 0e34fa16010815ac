//! One host's view of the settings: variable, then keyword, then flag, environment, ansible.cfg and default.

use std::time::Duration;

use base::config::{Config, Provenance, Setting, SettingKind};
use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
pub use protocol::Secret;
use pycompat::shlex;

pub struct HostSettings<'a> {
    pub variable: &'a dyn Fn(&str) -> Result<Option<Value>>,
    pub config: &'a Config,
}

/// A setting's value, under the name by which it was given.
pub struct SettingValue {
    name: &'static str,
    value: Value,
}

impl HostSettings<'_> {
    pub fn get(&self, setting: &'static Setting) -> Result<SettingValue> {
        self.first(&[setting], None::<Value>)
    }

    /// `settings` are names for one thing, the most specific first.
    pub fn first(&self, settings: &[&'static Setting], keyword: Option<impl Into<Value>>) -> Result<SettingValue> {
        for setting in settings {
            for name in setting.vars.iter().rev() {
                if let Some(value) = (self.variable)(name)?.filter(|value| !matches!(value, Value::None | Value::Omit))
                {
                    return SettingValue { name, value }.among_choices(setting);
                }
            }
        }
        let name = settings.last().map_or("", |setting| setting.vars.first().unwrap_or(&setting.name));
        if let Some(keyword) = keyword {
            return Ok(SettingValue { name: name.trim_start_matches("ansible_"), value: keyword.into() });
        }
        let rank = |setting: &&&Setting| match self.config.provenance(setting) {
            Provenance::CommandLine => 0,
            Provenance::Environment(_) => 1,
            Provenance::File => 2,
            Provenance::Default => 3 + u8::from(setting.default.is_none()),
        };
        let Some(setting) = settings.iter().min_by_key(rank) else {
            return Ok(SettingValue { name, value: Value::None });
        };
        let name =
            if let Provenance::Environment(name) = self.config.provenance(setting) { name } else { setting.name };
        SettingValue { name, value: self.config.value(setting).clone() }.among_choices(setting)
    }
}

impl SettingValue {
    fn among_choices(self, setting: &Setting) -> Result<Self> {
        match setting.kind {
            SettingKind::Choice(choices) if !self.value.is_none() && !choices.contains(&self.as_str()) => {
                Err(self.refuse(&format!("one of {}", choices.join(", "))))
            }
            _ => Ok(self),
        }
    }

    pub fn refuse(&self, expected: &str) -> Diagnostic {
        let shown = if self.value.holds_secret() { "a vaulted value".into() } else { self.value.repr() };
        self.error(format!("{} is {shown}, but must be {expected}.", self.name))
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(self.value.origin())
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Empty unless the value is a string.
    pub fn as_str(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }

    /// Empty text counts as not set.
    pub fn text(&self) -> Result<Option<String>> {
        match &self.value {
            Value::None => Ok(None),
            Value::Map(_) | Value::List(_) | Value::Tuple(_) => {
                Err(self.error(format!("{} must be text, not a {}.", self.name, self.value.type_name())))
            }
            value => match value.to_string() {
                text if text.contains('\0') => Err(self.error(format!("{} holds a NUL character.", self.name))),
                text => Ok(Some(text).filter(|text| !text.is_empty())),
            },
        }
    }

    /// `None` unless the value is a mapping.
    pub fn mapping_as_json(&self) -> Result<Option<String>> {
        self.value.as_map().map(|_| Ok(self.value.to_json()?.to_string())).transpose()
    }

    pub fn secret(&self) -> Result<Option<Secret>> {
        Ok(self.text()?.map(Secret::from))
    }

    /// A name that goes on another program's command line, and so must not look like an option.
    pub fn operand(&self) -> Result<Option<String>> {
        match self.text()? {
            Some(text) if text.starts_with('-') => Err(self.refuse("a name that does not start with '-'")),
            text => Ok(text),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        self.value.to_bool().ok_or_else(|| self.refuse("true or false"))
    }

    pub fn count(&self) -> Result<u32> {
        self.value.to_int().and_then(|number| number.try_into().ok()).ok_or_else(|| self.refuse("a whole number"))
    }

    /// A time limit. Zero means none, and is returned as a year.
    pub fn seconds(&self) -> Result<Duration> {
        Ok(Duration::from_secs(Some(self.count()?).filter(|count| *count > 0).map_or(365 * 86_400, u64::from)))
    }

    pub fn port(&self) -> Result<Option<u16>> {
        if self.value.is_none() {
            return Ok(None);
        }
        let port = self.value.to_int().and_then(|number| u16::try_from(number).ok()).filter(|port| *port > 0);
        port.map(Some).ok_or_else(|| self.refuse("a port number from 1 to 65535"))
    }

    /// Split as a shell would.
    pub fn words(&self) -> Result<Vec<String>> {
        let Some(text) = self.text()? else { return Ok(Vec::new()) };
        shlex::split(&text).map_err(|_| self.refuse("words with balanced quotes"))
    }

    pub fn list(&self) -> Result<Vec<String>> {
        match self.value.as_list() {
            Some(items) => Ok(items.iter().map(Value::to_string).collect()),
            None => Ok(self.text()?.iter().flat_map(|text| text.split(',')).map(|item| item.trim().into()).collect()),
        }
    }

    pub fn environment(&self) -> Result<Vec<(String, String)>> {
        match &self.value {
            Value::None => Ok(Vec::new()),
            Value::Map(map) => Ok(map.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()),
            _ => Err(self.error(format!("{} must be a dictionary of environment variables.", self.name))),
        }
    }
}
