//! Inventory plugins that are written in Python.
//!
//! A file names one with its `plugin` key, or one in `enable_plugins` takes the source before or after errand's own
//! readers have their turn.

use std::path::Path;

use base::collections::PluginType;
use base::config::settings::base::{INVENTORY_ENABLED, YAML_FILENAME_EXTENSIONS};
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use base::yaml;
use bridge::{Caller, Request, Wire};
use serde::{Deserialize, Serialize};

use super::{Sources, extension_of, is_executable};
use crate::inventory::Inventory;
use crate::inventory::mirror::Listing;
use crate::inventory::plugin_worker::{PythonPlugin, not_found, origin_in, with_origin};

/// errand decides itself which sources these take, and runs all but `toml` without Python.
const BUILT_IN: [&str; 9] =
    ["advanced_host_list", "auto", "constructed", "generator", "host_list", "ini", "script", "toml", "yaml"];

const NAME_HINT: &str = "The name of a file with a 'plugin' key must end in .yml or .yaml, or as that plugin says.";

#[derive(Serialize)]
struct Accepts<'a> {
    plugin: &'a str,
    source: &'a str,
}

impl Request for Accepts<'_> {
    const FUNCTION: &'static str = "inventory.accepts";
    type Reply = bool;
}

/// Goes to the plugin that has just accepted the source.
#[derive(Serialize)]
struct Parse<'a> {
    source: &'a str,
    earlier_sources: &'a [String],
    inventory: Listing,
    extra_vars: Wire,
    uses_cache: bool,
    may_decline: bool,
}

impl Request for Parse<'_> {
    const FUNCTION: &'static str = "inventory.parse";
    type Reply = Parsed;
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Parsed {
    Read(Listing),
    /// It raised an error before it added anything. `is_foreign`: because the file does not name it.
    Declined {
        reason: String,
        is_foreign: bool,
    },
}

enum Outcome {
    Read,
    Passed,
    /// The source may be another's, or the plugin may have failed on its own.
    InDoubt(Diagnostic),
}

/// Whether the name means errand's own reader, and not a project's plugin of that name.
pub fn is_built_in(name: &str, sources: &Sources) -> bool {
    let short = name.trim_start_matches("ansible.builtin.");
    BUILT_IN.contains(&short) && !sources.environment.catalog.local_plugins(PluginType::Inventory).contains_key(name)
}

/// The mark keeps anyone from reading the source as something else, or going on without its hosts.
pub fn stop(error: Diagnostic) -> Diagnostic {
    error.past_limit()
}

/// Reads a file that names its plugin.
pub fn read_named(inventory: &mut Inventory, source: &str, config: &Map, sources: &Sources) -> Result<()> {
    let (name, origin) = (config.get("plugin").map(Value::to_string).unwrap_or_default(), config.key_origin("plugin"));
    if !sources.is_enabled("auto") {
        return Err(stop(super::disabled(&name).at(origin)));
    }
    let plugin = require(&name, sources).map_err(|error| error.at(origin))?;
    run_through("auto", &plugin, inventory, source, sources)
}

fn require(name: &str, sources: &Sources) -> Result<PythonPlugin> {
    let catalog = &sources.environment.catalog;
    let found = sources.worker.find(catalog, PluginType::Inventory, name).map_err(stop)?;
    found.ok_or_else(|| stop(not_found(catalog, PluginType::Inventory, name)))
}

fn run_through(
    name: &str,
    plugin: &PythonPlugin,
    inventory: &mut Inventory,
    source: &str,
    sources: &Sources,
) -> Result<()> {
    match run(name, plugin, false, inventory, source, sources)? {
        Outcome::Read => Ok(()),
        _ => Err(stop(
            Diagnostic::new(format!("the inventory plugin '{}' does not take a file of this name", plugin.name))
                .hint(NAME_HINT),
        )),
    }
}

/// Offers a source to each enabled plugin in order. `read_natively` stands for errand's own readers.
pub fn read_in_order(
    inventory: &mut Inventory,
    source: &str,
    sources: &Sources,
    read_natively: impl Fn(&mut Inventory) -> Result<()>,
) -> Result<()> {
    let enabled: Vec<&str> = sources.config().list(&INVENTORY_ENABLED).collect();
    if enabled.iter().all(|name| is_built_in(name, sources)) {
        return read_natively(inventory);
    }
    let (reader, named) = native_reader(source, sources);
    let is_reader = |name: &&str| is_built_in(name, sources) && name.ends_with(reader);
    let (before, after) = enabled.split_at(enabled.iter().position(is_reader).unwrap_or(enabled.len()));
    let mut doubt = None;
    let mut offer = |names: &[&str], inventory: &mut Inventory| {
        for plugin in names.iter().filter_map(|name| enabled_plugin(name, sources).transpose()) {
            let plugin = plugin?;
            let is_named =
                named.as_ref().is_some_and(|named| named.rsplit('.').next() == plugin.name.rsplit('.').next());
            match run(&plugin.name, &plugin, !is_named, inventory, source, sources)? {
                Outcome::Read => return Ok(true),
                Outcome::Passed => {}
                Outcome::InDoubt(error) => _ = doubt.get_or_insert(error),
            }
        }
        Ok::<_, Diagnostic>(false)
    };
    if offer(before, inventory)? {
        return Ok(());
    }
    let mut draft = inventory.clone();
    let natively = read_natively(&mut draft);
    if natively.as_ref().is_err_and(|error| !error.is_past_limit()) && offer(after, inventory)? {
        return Ok(());
    }
    // The INI reader makes hosts of nearly any text, and the YAML reader takes a plugin's options for an empty inventory.
    let is_inventory = || {
        let has_usual_name = reader != "ini" || matches!(extension_of(Path::new(source)).as_str(), "" | ".ini");
        let has_added = draft.hosts.len() > inventory.hosts.len() || draft.groups.len() > inventory.groups.len();
        natively.is_ok() && has_usual_name && (has_added || named.is_some())
    };
    if let Some(error) = doubt.filter(|_| !is_inventory()) {
        return Err(stop(error));
    }
    *inventory = draft;
    natively
}

/// Like Ansible, this passes over a name in `enable_plugins` that is no plugin's. A source that needed it then fails.
fn enabled_plugin(name: &str, sources: &Sources) -> Result<Option<PythonPlugin>> {
    if is_built_in(name, sources) {
        return Ok(None);
    }
    let catalog = &sources.environment.catalog;
    let found = sources.worker.find(catalog, PluginType::Inventory, name).map_err(stop)?;
    if found.is_none() {
        warn(
            not_found(catalog, PluginType::Inventory, name)
                .context(format!("Failed to load inventory plugin, skipping {name}")),
        );
    }
    Ok(found)
}

/// The built-in plugin that would read a source, and the plugin that the source names.
pub fn native_reader(source: &str, sources: &Sources) -> (&'static str, Option<String>) {
    let path = Path::new(source);
    let extension = extension_of(path);
    if !path.exists() {
        ("host_list", None)
    } else if is_executable(path) && super::script::looks_like_a_program(path) {
        ("script", None)
    } else if extension == ".toml" {
        ("toml", None)
    } else {
        let is_yaml = sources.config().list(&YAML_FILENAME_EXTENSIONS).any(|valid| valid == extension);
        match yaml::load_file(path, &sources.environment.vault) {
            Ok(Value::Map(data)) if data.contains("plugin") => ("auto", data.get("plugin").map(Value::to_string)),
            Ok(Value::Map(_)) if is_yaml || extension.is_empty() => ("yaml", None),
            _ => ("ini", None),
        }
    }
}

/// `name` is that of `plugin`, or `auto`, which hands the file on to it.
fn run(
    name: &str,
    plugin: &PythonPlugin,
    may_decline: bool,
    inventory: &mut Inventory,
    source: &str,
    sources: &Sources,
) -> Result<Outcome> {
    let failed = |error: Diagnostic| stop(error.context(format!("The inventory plugin '{}' failed", plugin.name)));
    if !sources.worker.call(plugin, &Accepts { plugin: name, source }, Caller::default()).map_err(failed)? {
        return Ok(Outcome::Passed);
    }
    let request = Parse {
        source,
        earlier_sources: &inventory.sources_read,
        inventory: inventory.listing(sources.config()),
        extra_vars: Wire(sources.extra_vars.clone().into()),
        uses_cache: sources.uses_cache,
        may_decline,
    };
    Ok(match sources.worker.call(plugin, &request, Caller::default()).map_err(failed)? {
        Parsed::Read(listing) => {
            let origin = origin_in(Path::new(source));
            let changed = inventory.with_changes(&listing, |vars| with_origin(vars, origin)).map_err(failed)?;
            *inventory = Inventory { sources_read: std::mem::take(&mut inventory.sources_read), ..changed };
            Outcome::Read
        }
        Parsed::Declined { is_foreign: true, .. } => Outcome::Passed,
        Parsed::Declined { reason, .. } => Outcome::InDoubt(failed(Diagnostic::new(reason))),
    })
}
