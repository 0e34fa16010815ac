//! The declaration of a setting, and its conversion from text.

use std::path::Path;

use super::paths;
use crate::value::{Text, Value};

#[derive(Clone, Copy, Debug)]
pub enum SettingKind {
    Text,
    /// Text that may hold a template, and is trusted as the author's.
    Template,
    /// A command line, whose quotes stay.
    Command,
    Choice(&'static [&'static str]),
    Flag,
    Integer,
    Float,
    /// Separated by commas.
    List,
    /// Relative to the file that sets it.
    Path,
    /// Separated by colons.
    PathSpec,
    /// Separated by commas.
    PathList,
}

/// Among `env`, `ini` and `vars`, a later name beats an earlier one, as in Ansible.
#[derive(Debug)]
pub struct Setting {
    pub name: &'static str,
    /// Its doc comment.
    pub about: &'static str,
    pub kind: SettingKind,
    pub env: &'static [&'static str],
    /// `section.key`
    pub ini: &'static [&'static str],
    /// Host variables that override it.
    pub vars: &'static [&'static str],
    pub default: Option<&'static str>,
}

/// Declares settings, and `ALL` with every one of them:
/// `NAME: SettingKind, env [..], ini [..] [, vars [..]] [, default ".."];`
macro_rules! settings {
    ($($(#[doc = $doc:literal])* $name:ident: $kind:expr, env $env:expr, ini $ini:expr
        $(, vars $vars:expr)? $(, default $default:literal)?;)*) => {
        $($(#[doc = $doc])* pub static $name: $crate::config::Setting = $crate::config::Setting {
            name: stringify!($name),
            about: concat!($($doc),*),
            kind: { use $crate::config::SettingKind::*; $kind },
            env: &$env,
            ini: &$ini,
            vars: [$(&$vars as &[&str],)? &[] as &[&str]][0],
            default: [$(Some($default),)? None][0],
        };)*
        pub static ALL: &[&$crate::config::Setting] = &[$(&$name),*];
    };
}
pub(crate) use settings;

impl SettingKind {
    /// The typed value, or what was expected instead. Paths start at `base`.
    pub fn convert(self, text: &str, base: &Path) -> Result<Value, String> {
        let path = |text: &str| {
            let in_working_folder = text.strip_prefix("{{CWD}}").map(|rest| paths::from_here(&format!(".{rest}")));
            Value::from(in_working_folder.unwrap_or_else(|| paths::resolve(text, base)).as_path())
        };
        // Quotes may stand around the whole list, or around each of its parts.
        let list = Some(unquote(text)).filter(|inner| !inner.contains(['"', '\''])).unwrap_or(text);
        let parts = |separator| list.split(separator).map(|part| unquote(part.trim())).filter(|part| !part.is_empty());
        let value = Value::from(unquote(text));
        match self {
            Self::Text => Ok(value),
            Self::Command => Ok(text.into()),
            Self::Template => Ok(Text::authored(unquote(text), None).into()),
            Self::Choice(choices) if choices.contains(&unquote(text)) => Ok(value),
            Self::Choice(choices) => Err(format!("one of {}", choices.join(", "))),
            Self::Flag if text.is_empty() => Ok(false.into()),
            Self::Flag => value.to_bool().map(Value::from).ok_or_else(|| "true or false".into()),
            Self::Integer => value.to_int().map(Value::from).ok_or_else(|| "a whole number".into()),
            Self::Float => value.to_float().map(Value::from).ok_or_else(|| "a number".into()),
            Self::List => Ok(parts(',').collect()),
            Self::Path if text.is_empty() => Ok(Value::None),
            Self::Path => Ok(path(unquote(text))),
            Self::PathSpec => Ok(parts(':').map(path).collect()),
            Self::PathList => Ok(parts(',').map(path).collect()),
        }
    }

    /// The value of a switch whose word is followed by a comment.
    pub fn switch_before_comment(self, text: &str) -> Option<bool> {
        if !matches!(self, Self::Flag) {
            return None;
        }
        let (word, _) = text.split_once(['#', ';'])?;
        Value::from(unquote(word.trim_end())).to_bool()
    }
}

pub fn unquote(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}
