//! Settings from ansible.cfg and the environment.
//!
//! Each setting is declared once, in `settings/`, with its type and its names. `Config` reads and converts them all
//! when it is loaded, taking the environment before the file, and remembers where each value came from. Flags override
//! values afterwards, through `Config::set`.

pub mod accounts;
mod deprecated;
pub mod exact_file;
mod ini;
pub mod paths;
mod setting;
pub mod settings;
mod text_file;
mod unsupported;

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use ini::{comment_in_value, read as read_settings_file};
pub use setting::{Setting, SettingKind};
use settings::template::DEFAULT_MANAGED_STR;
use settings::tools::{ANSIBLE_HOME, GALAXY_SERVER_LIST};
pub use text_file::{decode, lines, not_text, read_text, without_comment_line};

use crate::diagnostic::{self, Diagnostic, Origin, Result, warn};
use crate::value::Value;

/// The keys of a section `[galaxy_server.NAME]`.
pub const SERVER_OPTIONS: [&str; 10] = [
    "url",
    "username",
    "password",
    "token",
    "auth_url",
    "api_version",
    "validate_certs",
    "client_id",
    "client_secret",
    "timeout",
];

/// Ansible takes a misspelt or empty switch for false. For these that would do harm unnoticed, so errand refuses it.
const GUARDS: [&str; 16] = [
    "ANY_ERRORS_FATAL",
    "DEFAULT_BECOME",
    "DEFAULT_FORCE_HANDLERS",
    "DEFAULT_NO_LOG",
    "DEFAULT_NO_TARGET_SYSLOG",
    "DEFAULT_PRIVATE_ROLE_VARS",
    "DEFAULT_VAULT_ID_MATCH",
    "ERROR_ON_MISSING_HANDLER",
    "GALAXY_DISABLE_GPG_VERIFY",
    "GALAXY_IGNORE_CERTS",
    "HOST_KEY_CHECKING",
    "INJECT_FACTS_AS_VARS",
    "INVENTORY_ANY_UNPARSED_IS_FAILED",
    "INVENTORY_UNPARSED_IS_FAILED",
    "KUBECTL_VALIDATE_CERTS",
    "MASK_SECRETS",
];

const COMMENT_HINT: &str = "'#' starts a comment only on a line of its own. After a value, use ' ;'.";

/// Every setting is checked when this is loaded, so reading one cannot fail.
#[derive(Clone, Debug)]
pub struct Config {
    file: Option<PathBuf>,
    file_text: Option<Arc<str>>,
    entries: Vec<ini::IniEntry>,
    values: HashMap<&'static str, (Value, Provenance), foldhash::fast::RandomState>,
}

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Provenance {
    Default,
    File,
    Environment(&'static str),
    CommandLine,
}

impl Default for Config {
    /// The defaults alone, whatever the environment says.
    fn default() -> Self {
        let default = |setting: &&Setting| {
            let value = setting.default.and_then(|text| setting.kind.convert(text, Path::new("")).ok());
            (setting.name, (value.unwrap_or_default(), Provenance::Default))
        };
        Self { file: None, file_text: None, entries: Vec::new(), values: settings::all().map(default).collect() }
    }
}

impl Config {
    pub fn load() -> Result<Self> {
        Self::load_from(find_file())
    }

    pub fn load_from(file: Option<PathBuf>) -> Result<Self> {
        let mut config = Self { file, file_text: None, entries: Vec::new(), values: HashMap::default() };
        if let Some(path) = &config.file {
            refuse_other_formats(path)?;
            let text = ini::read(path)?;
            config.entries = ini::parse(&text, path)
                .map_err(|error| error.context(format!("Error reading config file ({})", path.display())))?;
            config.file_text = Some(text.into());
        }
        // ANSIBLE_HOME goes first, since the defaults of other settings depend on it.
        for setting in [&ANSIBLE_HOME].into_iter().chain(settings::all().copied()) {
            let found = config.read(setting, |_| true, warn)?;
            config.keep(setting, found);
        }
        for setting in settings::unused() {
            config.keep(setting, config.read_leniently(setting, |_| true));
        }
        config.warn_of_unsupported();
        Ok(config)
    }

    fn keep(&mut self, setting: &Setting, found: Option<(Value, Provenance)>) {
        let found = found.unwrap_or_else(|| (self.default_of(setting), Provenance::Default));
        self.values.insert(setting.name, found);
    }

    pub fn default_of(&self, setting: &Setting) -> Value {
        let Some(text) = setting.default else { return Value::None };
        let moved = match (setting.kind, text.strip_prefix("~/.ansible/"), self.text(&ANSIBLE_HOME)) {
            (SettingKind::Path | SettingKind::PathSpec, Some(rest), Some(home)) => Some(format!("{home}/{rest}")),
            _ => None,
        };
        setting.kind.convert(moved.as_deref().unwrap_or(text), Path::new("")).unwrap_or_default()
    }

    /// Like `read`, but a value of the wrong type is taken as text and nothing is reported.
    pub fn read_leniently(&self, setting: &Setting, counts: impl Fn(&str) -> bool) -> Option<(Value, Provenance)> {
        let read = |setting: &Setting| self.read(setting, &counts, drop);
        read(setting).or_else(|_| read(&Setting { kind: SettingKind::Text, ..*setting })).ok()?
    }

    /// The value from the environment or else the file, looking only at the names that `counts` accepts.
    fn read(
        &self,
        setting: &Setting,
        counts: impl Fn(&str) -> bool,
        report: fn(Diagnostic),
    ) -> Result<Option<(Value, Provenance)>> {
        let best_first = |names: &'static [&'static str]| names.iter().rev().filter(|name| counts(name));
        let is_guard = GUARDS.contains(&setting.name);
        let convert = |name: &str, text: &str, base: &Path, origin: Option<Origin>| {
            let expected = match setting.kind.convert(text, base) {
                Ok(_) if is_guard && text.is_empty() => "true or false".into(),
                Ok(value) => {
                    let is_quoted = setting::unquote(text) != text;
                    let may_hold_anything = is_quoted || setting.name == DEFAULT_MANAGED_STR.name;
                    if !may_hold_anything && let Some(warning) = origin.and_then(|at| comment_in_value(name, text, at))
                    {
                        report(warning);
                    }
                    return Ok(value);
                }
                Err(expected) => expected,
            };
            let is_ansibles_own = !name.starts_with("errand.") && !name.starts_with("ERRAND_");
            // Ansible takes `true # why` for false. So does errand, unless that would turn the check of host keys off.
            let may_differ = !is_ansibles_own || name.ends_with("host_key_checking");
            if let Some(value) = origin.and(setting.kind.switch_before_comment(text)).filter(|on| !on || may_differ) {
                if value && is_ansibles_own {
                    let message =
                        format!("The setting {name} is '{text}', which errand reads as true and Ansible as false.");
                    report(Diagnostic::new(message).at(origin).hint(COMMENT_HINT));
                }
                return Ok(value.into());
            }
            let is_false = matches!(setting.kind, SettingKind::Flag) && is_ansibles_own && !is_guard;
            let fate = if is_false { "which counts as false".into() } else { format!("but must be {expected}") };
            let mut error = Diagnostic::new(format!("The setting {name} is '{text}', {fate}.")).at(origin);
            if origin.is_some() && text.contains('#') {
                error = error.hint(COMMENT_HINT);
            } else if is_false || is_guard {
                error = error.hint("Write true or false.");
            }
            if !is_false {
                let place =
                    origin.and(self.file()).map_or_else(|| format!("env: {name}"), |file| file.display().to_string());
                let error = error.context(format!("Config '{}' from '{place}' has an invalid value", setting.name));
                return Err(error.with_kind(diagnostic::DiagnosticKind::Options));
            }
            report(error);
            Ok(false.into())
        };
        // A number that is set to nothing, as by `ANSIBLE_FORKS=$FORKS`, is not set.
        let is_set =
            |text: &String| !text.is_empty() || !matches!(setting.kind, SettingKind::Integer | SettingKind::Float);
        if let Some((name, text)) =
            best_first(setting.env).find_map(|name| Some((*name, std::env::var(name).ok().filter(is_set)?)))
        {
            return Ok(Some((convert(name, &text, Path::new(""), None)?, Provenance::Environment(name))));
        }
        let Some(entry) = best_first(setting.ini).find_map(|name| self.entry(name)) else { return Ok(None) };
        let folder = self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        Ok(Some((convert(&entry.name, &entry.value, folder, Some(entry.origin))?, Provenance::File)))
    }

    fn entry(&self, name: &str) -> Option<&ini::IniEntry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// What the file says for a key that only a plugin declares.
    pub fn written(&self, section: &str, key: &str) -> Option<&str> {
        self.entry(&format!("{section}.{}", key.to_lowercase())).map(|entry| setting::unquote(&entry.value))
    }

    /// An option of a Galaxy server, and the variable that gave it unless the file did.
    pub fn server_option(&self, server: &str, option: &str) -> Option<(String, Option<String>)> {
        let variable = server_variable(server, option);
        let in_file = || Some((self.entry(&format!("galaxy_server.{server}.{option}"))?.value.clone(), None));
        let (text, variable) = std::env::var(&variable).ok().map(|text| (text, Some(variable))).or_else(in_file)?;
        Some((setting::unquote(&text).into(), variable))
    }

    pub fn server_variables(&self) -> impl Iterator<Item = String> {
        self.list(&GALAXY_SERVER_LIST).flat_map(|server| SERVER_OPTIONS.map(|option| server_variable(server, option)))
    }

    /// The ansible.cfg in use.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Overrides a setting, as a flag does.
    pub fn file_text(&self) -> Option<&Arc<str>> {
        self.file_text.as_ref()
    }

    pub fn set(&mut self, setting: &Setting, value: impl Into<Value>) {
        self.values.insert(setting.name, (value.into(), Provenance::CommandLine));
    }

    /// `Value::None` for a setting that has no value.
    pub fn value(&self, setting: &Setting) -> &Value {
        static UNSET: Value = Value::None;
        self.values.get(setting.name).map_or(&UNSET, |(value, _)| value)
    }

    pub fn provenance(&self, setting: &Setting) -> &Provenance {
        self.values.get(setting.name).map_or(&Provenance::Default, |(_, provenance)| provenance)
    }

    pub fn text(&self, setting: &Setting) -> Option<&str> {
        self.value(setting).as_str()
    }

    pub fn flag(&self, setting: &Setting) -> bool {
        self.value(setting).is_truthy()
    }

    pub fn integer(&self, setting: &Setting) -> Option<i64> {
        self.value(setting).to_int()
    }

    pub fn list(&self, setting: &Setting) -> impl Iterator<Item = &str> {
        self.value(setting).as_list().unwrap_or_default().iter().filter_map(Value::as_str)
    }

    pub fn paths(&self, setting: &Setting) -> impl Iterator<Item = &Path> {
        self.list(setting).map(Path::new)
    }
}

fn server_variable(server: &str, option: &str) -> String {
    format!("ANSIBLE_GALAXY_SERVER_{server}_{option}").to_uppercase()
}

fn refuse_other_formats(path: &Path) -> Result<()> {
    let message = match path.extension().unwrap_or_default().to_string_lossy().as_ref() {
        "cfg" | "ini" => return Ok(()),
        "yml" | "yaml" => "Unsupported configuration file type: yaml".into(),
        "" => format!("Unsupported configuration file extension for {}: ", path.display()),
        other => format!("Unsupported configuration file extension for {}: .{other}", path.display()),
    };
    let error = Diagnostic::new(message).with_kind(diagnostic::DiagnosticKind::Options);
    Err(error.hint("Settings are an INI file whose name ends in .cfg or .ini."))
}

/// The first ansible.cfg that exists among the four places where Ansible looks. Files are never merged.
fn find_file() -> Option<PathBuf> {
    let named = std::env::var("ANSIBLE_CONFIG").ok().map(|text| paths::from_here(&text));
    let named = named.map(|path| if path.is_dir() { path.join("ansible.cfg") } else { path });
    let others = || [paths::expand_home("~/.ansible.cfg"), "/etc/ansible/ansible.cfg".into()];
    named
        .filter(|path| path.is_file())
        .or_else(file_in_working_folder)
        .or_else(|| others().into_iter().find(|path| path.is_file()))
}

fn file_in_working_folder() -> Option<PathBuf> {
    let folder = std::env::current_dir().ok()?;
    let path = Some(folder.join("ansible.cfg")).filter(|path| path.is_file())?;
    if folder.metadata().ok()?.permissions().mode() & 0o002 == 0 {
        return Some(path);
    }
    let message = format!(
        "Ansible is being run in a world writable directory ({}), ignoring it as an ansible.cfg source.",
        folder.display()
    );
    warn(Diagnostic::new(message).hint("Run 'chmod o-w' on the directory, or name the file in ANSIBLE_CONFIG."));
    None
}
