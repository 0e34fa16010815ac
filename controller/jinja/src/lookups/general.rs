//! The lookups of the `community.general` collection that roles commonly use.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::value::{Map, Value};
use base64::Engine;
use foldhash::HashSet;
use pycompat::regex::{Flags, Regex};

use super::options::{LookupOptions, text_terms};
use super::password::character_set;
use super::{Lookup, impure, lists, pure};
use crate::call::FunctionCall;
use crate::data::{self, access};
use crate::filters::regex::{compile, describe};
use crate::filters::sequences::flatten;
use crate::stdlib::methods;
use crate::stdlib::os;
use crate::stdlib::random::Random;

/// These were part of Ansible once, and keep their short names.
pub(super) const REDIRECTED_LOOKUPS: &[Lookup] =
    &[pure("cartesian", cartesian), pure("flattened", flattened), impure("filetree", filetree)];
pub(super) const LOOKUPS: &[Lookup] =
    &[pure("merge_variables", merge_variables), impure("random_string", random_string)];

fn cartesian(call: &mut FunctionCall) -> Result<Vec<Value>> {
    lists::combinations(&lists::columns(call, "cartesian")?)
}

fn flattened(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let mut flat = flatten(&call.take_positional().into(), None, false)?;
    flat.retain(|item| !matches!(item.as_str(), Some("None" | "null")));
    Ok(flat)
}

fn filetree(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let excluded = LookupOptions::take(call, &["exclude"])?
        .text("exclude")
        .map(|pattern| compile(&pattern, Flags::default()))
        .transpose()?;
    let (mut entries, mut seen) = (Vec::new(), HashSet::default());
    for term in text_terms(call)? {
        if let Some(root) = call.context.search_path().try_find_file("files", &term)? {
            walk(&root, &root, excluded.as_deref(), &mut entries)
                .context(|| format!("Unable to list '{}'", root.display()))?;
        }
    }
    // A path that an earlier tree has hides the same path in a later one.
    entries.retain(|entry: &Value| seen.insert(entry.get("path").cloned()));
    Ok(entries)
}

/// A folder's own entries, its folders first, and then what is below each of those.
fn walk(root: &Path, folder: &Path, excluded: Option<&Regex>, entries: &mut Vec<Value>) -> std::io::Result<()> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if let Some(pattern) = excluded {
        let is_kept = |path: &Path| pattern.match_start(&name(path)).map(|found| found.is_none());
        let kept = paths.into_iter().filter_map(|path| is_kept(&path).map(|keep| keep.then_some(path)).transpose());
        paths = kept.collect::<std::result::Result<_, _>>().map_err(std::io::Error::other)?;
    }
    paths.sort_by_cached_key(|path| !path.is_dir());
    for path in &paths {
        let status = path.symlink_metadata()?;
        let entry = Map::new().with("root", root).with("path", path.strip_prefix(root).unwrap_or(path));
        let entry = match status.file_type() {
            kind if kind.is_symlink() => entry.with("state", "link").with("src", path.read_link()?.as_path()),
            kind if kind.is_dir() => entry.with("state", "directory"),
            kind if kind.is_file() => entry.with("state", "file").with("src", path.as_path()),
            _ => continue,
        };
        let (uid, gid) = (u64::from(status.uid()), u64::from(status.gid()));
        let entry = entry
            .with("uid", uid)
            .with("gid", gid)
            .with("owner", os::user_name(status.uid()).map_or(uid.into(), Value::from))
            .with("group", os::group_name(status.gid()).map_or(gid.into(), Value::from))
            .with("mode", format!("0{:03o}", status.mode() & 0o7777))
            .with("size", status.size())
            .with("mtime", status.mtime() as f64 + status.mtime_nsec() as f64 / 1e9)
            .with("ctime", status.ctime() as f64 + status.ctime_nsec() as f64 / 1e9);
        entries.push(entry.into());
    }
    paths
        .iter()
        .filter(|path| path.is_dir() && !path.is_symlink())
        .try_for_each(|path| walk(root, path, excluded, entries))
}

fn merge_variables(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let unsupported = ["dict_merge", "list_merge", "default_merge", "type_conflict_merge", "list_transformations"];
    if let Some(name) = unsupported.into_iter().find(|name| call.keyword(name).given().is_some()) {
        return Err(Diagnostic::new(format!("errand does not support the option '{name}'")));
    }
    let options = LookupOptions::take(call, &["initial_value", "override", "pattern_type", "groups"])?;
    let (on_conflict, how) = (
        options.choice("override", &["error", "warn", "ignore"])?,
        options.choice("pattern_type", &["regex", "prefix", "suffix"])?,
    );
    let mut results = Vec::new();
    for term in text_terms(call)? {
        let matches = |name: &str| match how {
            "prefix" => Ok(name.starts_with(&*term)),
            "suffix" => Ok(name.ends_with(&*term)),
            _ => compile(&term, Flags::default())?.is_found(name).map_err(describe),
        };
        let mut merged = options.get("initial_value").cloned();
        for (name, value) in matching_variables(call, &options.list("groups"), &matches)? {
            if !matches!(value, Value::List(_) | Value::Map(_))
                || merged.as_ref().is_some_and(|old| old.type_name() != value.type_name())
            {
                return Err(Diagnostic::new(format!(
                    "'{name}' cannot be merged: the variables must be all lists or all dictionaries"
                )));
            }
            merged = Some(merged.map_or_else(|| Ok(value.clone()), |old| merge(&old, &value, &name, on_conflict))?);
        }
        results.push(merged.into());
    }
    Ok(results)
}

/// Of this host, or of each host in `groups`. Sorted by name within a host.
fn matching_variables(
    call: &FunctionCall,
    groups: &[String],
    matches: &dyn Fn(&str) -> Result<bool>,
) -> Result<Vec<(String, Value)>> {
    let mut found = Vec::new();
    let mut add = |mut names: Vec<String>, read: &dyn Fn(&str) -> Result<Option<Value>>| {
        names.sort();
        for name in names {
            if matches(&name)? {
                found.push((name.clone(), data::settle(&read(&name)?.unwrap_or_default())?));
            }
        }
        Ok::<_, Diagnostic>(())
    };
    if groups.is_empty() {
        add(call.context.variables().names(), &|name| call.context.variable(&name.into()))?;
        return Ok(found);
    }
    let all = call.context.variable(&"hostvars".into())?.unwrap_or_default();
    for host in data::keys(&all).unwrap_or_default() {
        let variables = methods::item(&all, &host)?;
        let own_groups = data::items(&methods::item(&variables, &"group_names".into())?)?;
        if groups.iter().any(|group| group == "all" || own_groups.contains(&group.into())) {
            let names = data::keys(&variables).unwrap_or_default().iter().map(Value::to_string).collect();
            add(names, &|name| Ok(access::lookup(&variables, &name.into())))?;
        }
    }
    Ok(found)
}

fn merge(old: &Value, new: &Value, path: &str, on_conflict: &str) -> Result<Value> {
    match (old, new) {
        (Value::List(old), Value::List(new)) => Ok([&old[..], new].concat().into()),
        (Value::Map(old), Value::Map(new)) => {
            let mut merged = old.clone();
            for (key, value) in new {
                let both = |older| merge(older, value, &format!("{path}.{key}"), on_conflict);
                merged.insert(key.clone(), old.get_by_value(key).map_or_else(|| Ok(value.clone()), both)?);
            }
            Ok(merged.into())
        }
        _ => {
            let conflict = Diagnostic::new(format!(
                "The key with value '{old}' will be overwritten with value '{new}' from '{path}'"
            ));
            match on_conflict {
                "error" => {
                    return Err(conflict.hint("Pass override='warn' or override='ignore' to let the later one win."));
                }
                "warn" => warn(conflict),
                _ => {}
            }
            Ok(new.clone())
        }
    }
}

fn random_string(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let names = &[
        "length",
        "upper",
        "lower",
        "numbers",
        "special",
        "min_upper",
        "min_lower",
        "min_numeric",
        "min_special",
        "override_special",
        "override_all",
        "ignore_similar_chars",
        "similar_chars",
        "base64",
        "seed",
    ];
    let options = LookupOptions::take(call, names)?;
    let mut random = Random::new(options.text("seed").map(Value::from).as_ref())?;
    let similar = if options.flag_or("ignore_similar_chars", false)? {
        options.text_or("similar_chars", "il1LoO0")
    } else {
        String::new()
    };
    let set = |name| character_set(name).replace(|character| similar.contains(character), "");
    let special =
        options.text("override_special").filter(|special| !special.is_empty()).unwrap_or_else(|| set("punctuation"));
    let (digits, lower, upper) = (set("digits"), set("ascii_lowercase"), set("ascii_uppercase"));
    let (mut text, mut alphabet) = (String::new(), options.text_or("override_all", ""));
    if alphabet.is_empty() {
        for (name, characters) in [("upper", &upper), ("lower", &lower), ("numbers", &digits), ("special", &special)] {
            alphabet += if options.flag_or(name, true)? { characters } else { "" };
        }
        for (name, characters) in
            [("min_numeric", &digits), ("min_lower", &lower), ("min_upper", &upper), ("min_special", &special)]
        {
            text += &random.text(characters, options.size_or(name, 0)?)?;
        }
    }
    text += &random.text(&alphabet, options.size_or("length", 8)?.saturating_sub(text.chars().count()))?;
    let mut characters: Vec<char> = text.chars().collect();
    if options.get("seed").is_none() {
        random.shuffle(&mut characters)?;
    }
    let text = String::from_iter(characters);
    Ok(vec![
        if options.flag_or("base64", false)? { base64::engine::general_purpose::STANDARD.encode(text) } else { text }
            .into(),
    ])
}
