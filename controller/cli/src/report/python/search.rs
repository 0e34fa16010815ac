//! Which callbacks a run has, and whether each is errand's own or a file of Python.
//!
//! A run whose callbacks are all errand's own must start no Python, so a plugin's source says whether it could run unasked.

use std::path::{Path, PathBuf};

use base::collections::{Catalog, PluginType, without_legacy};
use base::config::Config;
use base::config::settings::output::{CALLBACKS_ENABLED, DEFAULT_STDOUT_CALLBACK};
use base::diagnostic::{Diagnostic, Result, warn};
use bridge::Workers;

const FOR_STDOUT: [&str; 5] = ["default", "minimal", "oneline", "json", "yaml"];
const BESIDE_STDOUT: [&str; 4] = ["junit", "profile_tasks", "timer", "tree"];

#[derive(PartialEq)]
pub enum Found {
    Native(&'static str),
    Plugin(PluginFile),
}

pub struct PluginFile {
    pub name: String,
    pub path: PathBuf,
    /// Whether a setting names it.
    pub is_enabled: bool,
}

impl PartialEq for PluginFile {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

/// The short name under which errand has this callback itself.
pub fn native_name(name: &str) -> Option<&'static str> {
    let collections = ["ansible.builtin.", "ansible.legacy.", "ansible.posix.", "community.general."];
    let short = collections.iter().find_map(|collection| name.strip_prefix(collection)).unwrap_or(name);
    FOR_STDOUT.into_iter().chain(BESIDE_STDOUT).find(|native| *native == short)
}

fn find(catalog: &Catalog, name: &str) -> Result<Option<Found>> {
    let short = without_legacy(name);
    let plugin = |path| Found::Plugin(PluginFile { name: short.into(), path, is_enabled: true });
    if let Some(path) = catalog.local_plugins(PluginType::Callback).get(short) {
        return Ok(Some(plugin(path.clone())));
    }
    if let Some(native) = native_name(name) {
        return Ok(Some(Found::Native(native)));
    }
    let found = catalog.find(PluginType::Callback, short)?;
    Ok(found.map(|(last, path)| native_name(&last).map_or_else(|| plugin(path), Found::Native)))
}

fn require_core(workers: &Workers, name: &str, other_way: &str) -> Result<()> {
    let refusal = |error: Diagnostic| error.note(format!("To run without it, {other_way}."), None);
    workers.require_core(&format!("The callback plugin '{name}'")).map_err(refusal)
}

pub fn for_stdout(workers: &Workers, name: &str) -> Result<Found> {
    let found = find(workers.catalog(), name)?;
    if !matches!(found, Some(Found::Native(_))) {
        require_core(workers, name, &format!("set stdout_callback to one of {}", FOR_STDOUT.join(", ")))?;
    }
    found.ok_or_else(|| {
        let hint = format!("Install its collection, or set stdout_callback to one of {}.", FOR_STDOUT.join(", "));
        Diagnostic::new(format!("Could not load '{name}' callback plugin.")).hint(hint)
    })
}

/// The callbacks that run beside the one for standard output, in the order in which they hear of an event.
pub fn beside(workers: &Workers, config: &Config) -> Result<Vec<Found>> {
    let missing = |name: &str| {
        let warning = Diagnostic::new(format!("Skipping callback plugin '{name}', unable to load"));
        warn(warning.hint("Install its collection, or take it out of callbacks_enabled."));
    };
    let found = search_beside(workers.catalog(), config, missing)?;
    for found in &found {
        match found {
            Found::Plugin(file) if file.is_enabled => {
                require_core(workers, &file.name, "take it out of callbacks_enabled")?
            }
            Found::Plugin(file) => require_core(workers, &file.name, &format!("remove {}", file.path.display()))?,
            Found::Native(_) => {}
        }
    }
    Ok(found)
}

/// The Python callbacks that a playbook run would start.
pub fn callback_plugins(catalog: &Catalog, config: &Config) -> Vec<PluginFile> {
    let stdout = config.text(&DEFAULT_STDOUT_CALLBACK).and_then(|name| find(catalog, name).ok()?);
    let all = stdout.into_iter().chain(search_beside(catalog, config, |_| ()).unwrap_or_default());
    all.filter_map(|found| if let Found::Plugin(file) = found { Some(file) } else { None }).collect()
}

fn search_beside(catalog: &Catalog, config: &Config, missing: impl Fn(&str)) -> Result<Vec<Found>> {
    let is_enabled = |name: &str| config.list(&CALLBACKS_ENABLED).any(|enabled| without_legacy(enabled) == name);
    let mut local = Vec::from_iter(catalog.local_plugins(PluginType::Callback).as_ref().clone());
    local.sort();
    let local = local.into_iter().map(|(name, path)| PluginFile { is_enabled: is_enabled(&name), name, path });
    let mut all: Vec<Found> = local.map(Found::Plugin).collect();
    for name in config.list(&CALLBACKS_ENABLED) {
        match find(catalog, name)? {
            Some(found) if all.contains(&found) => {}
            Some(found) => all.push(found),
            None => missing(name),
        }
    }
    let stdout = config.text(&DEFAULT_STDOUT_CALLBACK).map(without_legacy);
    all.retain(|found| match found {
        Found::Plugin(file) => Some(&*file.name) != stdout && may_run_beside(&read(&file.path), file.is_enabled),
        Found::Native(_) => true,
    });
    Ok(all)
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

/// False only where the plugin's class says so in plain words. Anything else is left to Python.
fn may_run_beside(source: &str, is_enabled: bool) -> bool {
    let lines = source.lines().map(|line| line.trim_start_matches('\u{feff}'));
    let body = lines.skip_while(|line| !line.starts_with("class CallbackModule")).skip(1);
    let rules_out = |line: &str| {
        let statement = line.split('#').next().unwrap_or_default().replace([' ', '\t'], "").replace('"', "'");
        let waits = ["CALLBACK_NEEDS_ENABLED=True", "CALLBACK_NEEDS_WHITELIST=True"].contains(&statement.as_str());
        statement == "CALLBACK_TYPE='stdout'" || (waits && !is_enabled)
    };
    (is_enabled || source.contains("CallbackModule"))
        && !body.take_while(|line| !line.starts_with("class ")).any(rules_out)
}

#[cfg(test)]
mod tests {
    use super::may_run_beside;

    #[test]
    fn only_a_statement_in_the_plugins_class_rules_it_out() {
        let class = |body: &str| format!("class CallbackModule(CallbackBase):\r\n    {body}\r\n");
        assert!(!may_run_beside(&class("CALLBACK_NEEDS_ENABLED = True  # opt in"), false));
        assert!(may_run_beside(&class("CALLBACK_NEEDS_ENABLED = True"), true));
        assert!(!may_run_beside(&class("CALLBACK_TYPE = \"stdout\""), true));
        assert!(may_run_beside(&class("# CALLBACK_NEEDS_ENABLED = True"), false));
        assert!(may_run_beside(&(class("pass") + "class Other:\n    CALLBACK_NEEDS_ENABLED = True\n"), false));
        assert!(may_run_beside("from acme import CallbackModule\n", false));
        assert!(!may_run_beside("def helper(): pass\n", false));
    }
}
