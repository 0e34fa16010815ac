//! The documentation that a module or plugin carries. It is read from the text of the file wherever it can be.

mod computed;
mod listing;
mod options;

use std::path::Path;

use base::collections::{PluginType, split_name, without_legacy};
use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::value::{Map, Value};
use base::yaml;
pub use listing::{documented_file, installed_plugins};
pub use options::{PluginOption, plugin_options};

use super::plugins::Plugins;
use super::source;

/// `doc`, `examples`, `return` and `metadata`, as `ansible-doc --json` has them.
pub fn documentation(plugins: &Plugins, kind: PluginType, full_name: &str, path: &Path) -> Result<Map> {
    let [mut doc, examples, returned] =
        sections(path).context(|| format!("Could not read the documentation of {}", path.display()))?;
    if doc.is_none() && PluginType::CONFIGURABLE.contains(&kind) && is_computed(path) {
        doc = yaml::parse_data(&computed::of_plugin(plugins.workers(), kind, full_name, path)?.unwrap_or_default())?;
    }
    let collection = collection_of(full_name);
    let Value::Map(mut doc) = with_collection(&doc, collection) else {
        return Err(Diagnostic::new(format!("{} has no documentation.", path.display()))
            .hint("Give it a DOCUMENTATION string, or a .yml file of the same name that has that key."));
    };
    let fragments = doc.remove("extends_documentation_fragment").unwrap_or_default();
    let names = fragments
        .as_list()
        .map_or_else(|| Vec::from_iter(fragments.as_str()), |all| all.iter().filter_map(Value::as_str).collect());
    for name in names {
        match fragment(plugins, name)? {
            Some(fragment) => doc = extend(fragment, &doc),
            None => warn(Diagnostic::new(format!("The documentation fragment '{name}' was not found."))),
        }
    }
    doc.insert("filename", path);
    doc.insert("collection", collection);
    doc.insert("plugin_name", without_legacy(full_name));
    let returned = with_collection(&returned, collection);
    Ok(Map::new().with("doc", doc).with("examples", examples).with("metadata", Value::None).with("return", returned))
}

/// What `--list` shows. It needs no fragments.
pub fn short_description(path: &Path) -> Option<String> {
    let [doc, ..] = sections(path).ok()?;
    Some(doc.get("short_description")?.to_string().trim().trim_end_matches('.').into())
}

/// Empty for a project's own plugin.
fn collection_of(full_name: &str) -> &str {
    split_name(without_legacy(full_name)).map_or("", |(collection, _)| collection)
}

/// Says of each version number whose it is, since a fragment may come from another collection.
fn with_collection(part: &Value, collection: &str) -> Value {
    match part {
        Value::List(items) => items.iter().map(|item| with_collection(item, collection)).collect(),
        Value::Map(entries) => {
            // An option may have one of these names too.
            let is_data = |key: &Value, item: &Value| {
                matches!(key.as_str(), Some("default" | "sample" | "choices")) && item.get("description").is_none()
            };
            let inner =
                |key, item: &Value| if is_data(key, item) { item.clone() } else { with_collection(item, collection) };
            let mut marked: Map = entries.iter().map(|(key, item)| (key.clone(), inner(key, item))).collect();
            let has = |key: &str| entries.get(key).is_some_and(|value| value.as_map().is_none());
            let owners = [
                ("version_added_collection", has("version_added")),
                ("removed_from_collection", has("removed_in") || has("removed_at_date")),
                ("collection_name", has("why") && (has("version") || has("date"))),
            ];
            for (key, _) in owners.into_iter().filter(|(key, is_due)| *is_due && !entries.contains(key)) {
                marked.insert(key, collection);
            }
            marked.into()
        }
        other => other.clone(),
    }
}

fn is_computed(path: &Path) -> bool {
    base::config::read_text(path).is_ok_and(|text| text.lines().any(|line| line.starts_with("DOCUMENTATION")))
}

fn sections(path: &Path) -> Result<[Value; 3]> {
    const NAMES: [&str; 3] = ["DOCUMENTATION", "EXAMPLES", "RETURN"];
    let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
    let [doc, examples, returned] = NAMES.map(|name| source::constant(&text, name));
    let sidecar = ["yml", "yaml"].map(|ending| path.with_extension(ending)).into_iter().find(|file| file.is_file());
    if let Some(file) = sidecar
        && doc.is_none()
    {
        let whole = yaml::parse_data(&base::config::read_text(&file)?)?;
        return Ok(NAMES.map(|name| whole.get(name).cloned().unwrap_or_default()));
    }
    let parse = |text: Option<String>| text.map_or(Ok(Value::None), |text| yaml::parse_data(&text));
    Ok([parse(doc)?, examples.into(), parse(returned)?])
}

/// `name` may end in the name of a constant other than DOCUMENTATION.
fn fragment(plugins: &Plugins, name: &str) -> Result<Option<Map>> {
    let file_of = |name: &str| plugins.catalog().find(PluginType::DocFragments, name).ok()?;
    let part = || name.rsplit_once('.').and_then(|(file, part)| Some((file_of(file)?, part.to_uppercase())));
    let Some(((full_name, file), constant)) = file_of(name).map(|file| (file, "DOCUMENTATION".into())).or_else(part)
    else {
        return Ok(None);
    };
    let text = source::constant(&base::config::read_text(&file)?, &constant)
        .or_else(|| computed::of_fragment(plugins.workers(), &full_name, &file, &constant).map_err(warn).ok()?);
    let fragment = text.map(|text| yaml::parse_data(&text)).transpose()?.unwrap_or_default();
    Ok(with_collection(&fragment, collection_of(&full_name)).as_map().cloned())
}

/// Merges a fragment in. Lists such as `notes` are joined, and elsewhere the module's own value wins.
fn extend(mut fragment: Map, doc: &Map) -> Map {
    let joined = doc.named().filter_map(|(key, own)| {
        Some((key, own.as_list()?.iter().chain(fragment.get(key)?.as_list()?).cloned().collect::<Value>()))
    });
    let joined: Map = joined.collect();
    fragment.merge(doc);
    fragment.update(&joined);
    fragment
}
