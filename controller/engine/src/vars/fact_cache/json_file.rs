//! The `jsonfile` fact cache, in ansible-core's format: `PREFIX` + `s1_` + host holds `{"__payload__": JSON}`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use base::config::settings::base::*;
use base::diagnostic::{Context, Diagnostic, DiagnosticKind, Result, warn};
use base::value::{JsonStyle, Map, Value};
use base::vault::Vault;
use jinja::Environment;
use protocol::Json;

const PAYLOAD: &str = "__payload__";
const TYPE: &str = "__ansible_type";

pub struct JsonFiles {
    folder: PathBuf,
    prefix: String,
    lifetime: Option<Duration>,
    vault: Vault,
}

impl JsonFiles {
    pub fn open(environment: &Environment) -> Result<Self> {
        let config = &environment.config;
        let folder = PathBuf::from(config.text(&CACHE_PLUGIN_CONNECTION).ok_or_else(|| {
            let error = Diagnostic::new("The jsonfile fact cache has no folder.").with_kind(DiagnosticKind::Options);
            error.hint("Name one in fact_caching_connection.")
        })?);
        std::fs::create_dir_all(&folder).context(|| format!("Unable to create the fact cache {}", folder.display()))?;
        let seconds = config.integer(&CACHE_PLUGIN_TIMEOUT).filter(|seconds| *seconds > 0);
        Ok(Self {
            folder,
            prefix: config.text(&CACHE_PLUGIN_PREFIX).unwrap_or_default().into(),
            lifetime: seconds.map(|seconds| Duration::from_secs(seconds as u64)),
            vault: environment.vault.clone(),
        })
    }

    fn path(&self, host: &str) -> PathBuf {
        self.folder.join(format!("{}s1_{}", self.prefix, host.replace('/', "%2F")))
    }

    /// Empty if the host's file is missing, expired or damaged.
    pub fn read(&self, host: &str) -> Map {
        let path = self.path(host);
        let Ok(modified) = path.metadata().and_then(|metadata| metadata.modified()) else { return Map::new() };
        if self.lifetime.is_some_and(|lifetime| modified.elapsed().unwrap_or_default() > lifetime) {
            return Map::new();
        }
        let parse = || {
            let wrapper: Json = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
            self.untag(pycompat::json::loads(wrapper.get(PAYLOAD)?.as_str()?).ok()?).as_map().cloned()
        };
        parse().unwrap_or_else(|| {
            let message = format!("The cached facts in {} cannot be read, and are left out.", path.display());
            warn(Diagnostic::new(message).hint("Gather facts again, or remove the file."));
            Map::new()
        })
    }

    /// Ansible wraps values with their origin and trust. Both are dropped: a cached fact is never a template.
    fn untag(&self, json: Json) -> Value {
        match json {
            _ if pycompat::json::large_integer(&json).is_some() => json.into(),
            Json::Array(items) => items.into_iter().map(|item| self.untag(item)).collect(),
            Json::Object(mut entries) => {
                let text = |key| entries.get(key).and_then(Json::as_str);
                match (text(TYPE), text("iso8601"), text("value")) {
                    (Some(_), Some(time), _) => base::yaml::resolve_plain(time),
                    (Some("EncryptedString"), _, Some(ciphertext)) => self.vault.inline(ciphertext, None),
                    (Some(_), ..) if entries.contains_key("value") => self.untag(entries["value"].take()),
                    _ => Value::Map(entries.into_iter().map(|(key, item)| (key, self.untag(item))).collect()),
                }
            }
            other => other.into(),
        }
    }

    pub fn write(&self, host: &str, facts: &Map) {
        let style = JsonStyle { sort_keys: false, ..JsonStyle::LINE };
        let text = Value::Map(Map::new().with(PAYLOAD, Value::Map(facts.clone()).json_text(&style))).json_text(&style);
        let mode = if facts.values().any(Value::holds_secret) { 0o600 } else { 0o644 };
        let replace = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(text.as_bytes())?;
            file.as_file().set_permissions(PermissionsExt::from_mode(mode))?;
            file.persist(self.path(host)).map_err(|failure| failure.error)
        };
        if let Err(error) = replace().context(|| format!("Unable to cache facts in {}", self.path(host).display())) {
            warn(error);
        }
    }

    pub fn remove(&self, host: &str) {
        match std::fs::remove_file(self.path(host)) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                warn(Diagnostic::from(error).context(format!("Unable to remove {}", self.path(host).display())));
            }
            _ => {}
        }
    }
}
