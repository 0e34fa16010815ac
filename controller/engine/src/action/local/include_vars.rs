//! `include_vars`.

use std::path::{Path, PathBuf};

use base::config::paths;
use base::diagnostic::{Diagnostic, Result};
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use pycompat::regex;

use super::{Done, Halt, LocalTask};
use crate::inventory::load_vars_file;
use crate::playbook::keywords;
use crate::vars::Lesson;

const FILE_OPTIONS: [&str; 2] = ["file", RAW_PARAMS];
const DIR_OPTIONS: [&str; 6] =
    ["depth", "dir", "extensions", "files_matching", "ignore_files", "ignore_unknown_extensions"];

pub fn run(task: &LocalTask) -> Result<Done, Halt> {
    task.expect_only(&[&DIR_OPTIONS[..], &FILE_OPTIONS, &["hash_behaviour", "name"]].concat())?;
    let given = |options: &[&'static str]| options.iter().copied().find(|option| task.args.contains(option));
    if let (Some(option), Some(_)) = (given(&DIR_OPTIONS), given(&FILE_OPTIONS)) {
        return Err(task.refuse(option, "You are mixing file only and dir only arguments, these are incompatible"));
    }
    let merges = match task.option::<String>("hash_behaviour")?.as_deref() {
        None | Some("replace") => false,
        Some("merge") => true,
        Some(other) => {
            return Err(task.refuse(
                "hash_behaviour",
                format!("value of hash_behaviour must be one of: replace, merge, got: {other}"),
            ));
        }
    };
    let files = match (task.option::<String>("dir")?, task.option::<String>("file")?.or(task.option(RAW_PARAMS)?)) {
        (Some(dir), _) => Selection::new(task)?.files(&locate_dir(task, &dir)),
        (None, Some(file)) => task.templar.find_file("vars", file.trim_end_matches('\n')).map(|path| vec![path]),
        (None, None) => return Err(task.refuse("", "include_vars needs a 'file' or a 'dir'")),
    };
    let (files, mut vars) = match files.and_then(|files| Ok((files.clone(), load(task, &files)?))) {
        Ok(loaded) => loaded,
        Err(error) => {
            let mut done = Done::failure(error);
            done.result.insert("message", done.result.get("msg").cloned());
            done.result.update(&outcome(&[], Map::new()));
            return Ok(done);
        }
    };
    // Only an encrypted file gives its keys the mark.
    let no_log = vars.keys().any(Value::holds_secret);
    if let Some(name) = task.option::<Value>("name")?.filter(Value::is_truthy) {
        vars = Map::new().with(name, vars);
    }
    if merges {
        let mut merged = Map::new();
        for (name, _) in vars.named() {
            task.templar.variables().get(name)?.map(|existing| merged.insert(name, existing));
        }
        merged.merge(&vars);
        vars = merged;
    }
    Ok(Done { lessons: vec![Lesson::Included(vars.clone())], no_log, ..outcome(&files, vars).into() })
}

fn outcome(files: &[PathBuf], vars: Map) -> Map {
    let files: Value = files.iter().map(PathBuf::as_path).collect();
    Map::new().with("ansible_included_var_files", files).with("ansible_facts", vars)
}

fn load(task: &LocalTask, files: &[PathBuf]) -> Result<Map> {
    let mut vars = Map::new();
    for file in files {
        vars.update(&load_vars_file(file, &task.templar.environment().vault)?);
    }
    Ok(vars)
}

fn locate_dir(task: &LocalTask, dir: &str) -> PathBuf {
    let dir = paths::expand_home(dir);
    let in_role = task.inherited.role().map(|role| match dir.starts_with("vars") {
        true => role.path.join(&dir),
        false => role.path.join("vars").join(&dir),
    });
    let beside_task = task.inherited.file.as_deref().and_then(Path::parent).map(|folder| folder.join(&dir));
    paths::absolute(&in_role.or(beside_task).unwrap_or(dir))
}

/// Which files of a folder to load.
struct Selection {
    depth: i64,
    extensions: Vec<String>,
    matching: Option<String>,
    ignored: Vec<String>,
    skips_unknown: bool,
}

impl Selection {
    fn new(task: &LocalTask) -> Result<Self, Halt> {
        let words = |name| {
            task.args.get(name).map(|value| match value {
                Value::Str(text) => text.split_whitespace().map(String::from).collect(),
                _ => keywords::items(value).iter().map(Value::to_string).collect(),
            })
        };
        Ok(Self {
            depth: task.option("depth")?.unwrap_or(0),
            extensions: words("extensions").unwrap_or_else(|| ["yaml", "yml", "json"].map(String::from).into()),
            matching: task.option("files_matching")?,
            ignored: words("ignore_files").unwrap_or_default(),
            skips_unknown: task.option("ignore_unknown_extensions")?.unwrap_or(false),
        })
    }

    /// Folders go by their whole paths as text, so `a-b` comes before `a/b`. Within one, files go by name.
    fn files(&self, top: &Path) -> Result<Vec<PathBuf>> {
        if !top.is_dir() {
            let problem = if top.exists() { "is not a directory" } else { "directory does not exist" };
            return Err(Diagnostic::new(format!("{} {problem}", top.display())).hint("Check 'dir'."));
        }
        let (mut listed, mut folders) = (Vec::new(), vec![(top.to_owned(), 1)]);
        while let Some((folder, depth)) = folders.pop() {
            let (below, here): (Vec<_>, Vec<_>) = paths::list(&folder)?.into_iter().partition(|entry| entry.is_dir());
            listed.push((folder.into_os_string(), here));
            if self.depth <= 0 || depth < self.depth {
                folders.extend(below.into_iter().map(|folder| (folder, depth + 1)));
            }
        }
        listed.sort();
        let mut files = Vec::new();
        for file in listed.into_iter().flat_map(|(_, files)| files) {
            files.extend(self.admits(&file)?.then_some(file));
        }
        Ok(files)
    }

    fn admits(&self, file: &Path) -> Result<bool> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_found = |pattern: &str| {
            let found = regex::compile(pattern, regex::Flags::default()).and_then(|pattern| pattern.is_found(&name));
            found.map_err(|error| Diagnostic::new(format!("Invalid regular expression: '{pattern}': {error}")))
        };
        for pattern in &self.ignored {
            if is_found(&format!("{pattern}$"))? {
                return Ok(false);
            }
        }
        if !self.matching.as_deref().map_or(Ok(true), is_found)? {
            return Ok(false);
        }
        let is_known =
            file.extension().is_some_and(|found| self.extensions.iter().any(|known| found == known.as_str()));
        if !is_known && !self.skips_unknown {
            let message = format!("{} does not have a valid extension: {}", file.display(), self.extensions.join(", "));
            return Err(Diagnostic::new(message).hint("Set ignore_unknown_extensions, or list it in ignore_files."));
        }
        Ok(is_known)
    }
}
