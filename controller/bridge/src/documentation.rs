//! The documentation that a module or plugin carries.

use std::path::Path;

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType, split_name};
use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::value::{Map, Value};
use base::yaml;

use super::source;

/// `doc`, `examples`, `return` and `metadata`, as `ansible-doc --json` has them.
pub fn documentation(catalog: &Catalog, path: &Path) -> Result<Map> {
    let [doc, examples, returned] =
        sections(path).context(|| format!("Could not read the documentation of {}", path.display()))?;
    let Value::Map(mut doc) = doc else {
        return Err(Diagnostic::new(format!("{} has no documentation.", path.display()))
            .hint("Give it a DOCUMENTATION string, or a .yml file of the same name that has that key."));
    };
    let fragments = doc.remove("extends_documentation_fragment").unwrap_or_default();
    let names = fragments
        .as_list()
        .map_or_else(|| Vec::from_iter(fragments.as_str()), |all| all.iter().filter_map(Value::as_str).collect());
    for name in names {
        match fragment(catalog, name)? {
            Some(fragment) => doc = extend(fragment, &doc),
            None => warn(Diagnostic::new(format!("The documentation fragment '{name}' was not found."))),
        }
    }
    doc.insert("filename", path);
    Ok(Map::new().with("doc", doc).with("examples", examples).with("metadata", Value::None).with("return", returned))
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
fn fragment(catalog: &Catalog, name: &str) -> Result<Option<Map>> {
    let file_of = |name: &str| match split_name(name) {
        Some(_) => {
            catalog.file(PluginType::DocFragments, &catalog.follow(PluginType::DocFragments, name, |_| false).ok()?)
        }
        None => [LEGACY, BUILTIN]
            .iter()
            .find_map(|definition| catalog.file(PluginType::DocFragments, &format!("{definition}.{name}"))),
    };
    let part = || name.rsplit_once('.').and_then(|(file, part)| Some((file_of(file)?, part.to_uppercase())));
    let Some((file, constant)) = file_of(name).map(|file| (file, "DOCUMENTATION".into())).or_else(part) else {
        return Ok(None);
    };
    let text = source::constant(&base::config::read_text(&file)?, &constant);
    Ok(text.map(|text| yaml::parse_data(&text)).transpose()?.and_then(|value| value.as_map().cloned()))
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
