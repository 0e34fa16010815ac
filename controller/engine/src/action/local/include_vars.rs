//! `include_vars`.

use std::path::{Path, PathBuf};

use base::config::paths;
use base::diagnostic::{Diagnostic, Result};
use pycompat::regex;
use sdk::choices;
use sdk::params::Params as _;

use super::prelude::*;
use crate::playbook::keywords;
use crate::vars::VarUpdate;

module! {
    /// Load variables from a file or a folder
    name: "include_vars",
    params: Params,
    features: [Check, Local, LookAhead, BareValue, Irreplaceable],
    returns: {},
    examples: "\n- include_vars: '{{ ansible_facts.os_family }}.yml'\n",
}

params! {
    Params {
        /// The file, looked for in `vars`.
        file: Option<params::Path>,
        /// The same, written straight after the module's name.
        _raw_params: Option<String>,
        /// Put all that is loaded under this one variable.
        name: Option<Verbatim>,
        /// `merge` or `replace`, for mappings that are defined already.
        hash_behaviour: Option<HashBehaviour>,
    }
    include { folder: Selection }
}

choices! { HashBehaviour { Replace = "replace", Merge = "merge" } }

params! {
    /// Which files of a folder to load.
    Selection {
        /// A folder whose files are loaded in the order of their names.
        dir: Option<params::Path>,
        /// How many levels of `dir` to read; 0 is all.
        depth: i64 = 0,
        /// A regular expression that the files' names must match.
        files_matching: Option<String>,
        /// Names of files to pass over.
        ignore_files: Option<Verbatim<Vec<String>>>,
        /// The extensions that the files may have. By default those are `yaml`, `yml` and `json`.
        extensions: Option<Verbatim<Vec<String>>>,
        /// Pass over files with other extensions instead of failing.
        ignore_unknown_extensions: bool = false,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    if let Some(name) = task.unknown_options::<Params>().first() {
        return Err(task.fail(name, format!("{name} is not a valid option in include_vars")));
    }
    for name in ["extensions", "ignore_files"] {
        if task.args.get(name).is_some_and(|value| {
            !matches!(value, Value::List(_) | Value::None) && (name == "extensions" || value.as_str().is_none())
        }) {
            return Err(task.fail(name, format!("The '{name}' option must be a list.")));
        }
    }
    let params: Params = task.params()?;
    if task.args.get("ignore_files").is_some_and(|names| names.as_str().is_some()) {
        let end = "This feature will be removed from action plugin 'include_vars' in ansible-core version 2.24.";
        let notice = Diagnostic::new(format!("Specifying 'ignore_files' as a string is deprecated. {end}"));
        base::diagnostic::deprecate(notice.at(task.args.key_origin("ignore_files")).hint("Write a list."));
    }
    let file = params.file.as_deref().or(params._raw_params.as_deref());
    let for_folders = Selection::SPEC.own_options.iter().find(|option| task.args.contains(option.name));
    if let (Some(option), Some(_)) = (for_folders, file) {
        return Err(task.fail(option.name, "You are mixing file only and dir only arguments, these are incompatible"));
    }
    let files = match (&params.folder.dir, file) {
        (Some(dir), _) => params.folder.files(task, &locate_dir(task, dir)),
        (None, Some(file)) => task.templar.find_file("vars", file.trim_end_matches('\n')).map(|path| vec![path]),
        (None, None) => Err(Diagnostic::new("Could not find file on the Ansible Controller.")
            .hint("Give include_vars a 'file' or a 'dir'.")),
    };
    let load = |files: &[PathBuf]| task.store.files.load(files, task.templar.environment());
    let (files, mut vars) = match files.and_then(|files| Ok((files.clone(), load(&files)?))) {
        Ok(loaded) => loaded,
        Err(error) => {
            let message = error.cause().to_owned();
            let mut done = Done::failure(error);
            done.result.insert("message", message);
            done.result.update(&result(&[], Map::new()));
            return Ok(done);
        }
    };
    vars.keys().filter(|_| params.name.is_none()).for_each(keywords::warn_if_reserved);
    // Only an encrypted file gives its keys the mark.
    let no_log = vars.keys().any(Value::holds_secret);
    if let Some(name) = params.name.map(|given| task.value(&given).clone()).filter(Value::is_truthy) {
        keywords::warn_if_reserved(&name);
        vars = Map::new().with(name, vars);
    }
    if params.hash_behaviour == Some(HashBehaviour::Merge) {
        let mut merged = Map::new();
        for (name, _) in vars.named() {
            if let Some(existing) = task.templar.variables().get(name)? {
                merged.insert(name, existing);
            }
        }
        merged.merge(&vars);
        vars = merged;
    }
    Ok(Done { var_updates: vec![VarUpdate::Included(vars.clone())], no_log, ..result(&files, vars).into() })
}

fn result(files: &[PathBuf], vars: Map) -> Map {
    let files: Value = files.iter().map(PathBuf::as_path).collect();
    Map::new().with("ansible_included_var_files", files).with("ansible_facts", vars)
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

/// A list, or text that is split at its spaces.
fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Str(text) => text.split_whitespace().map(String::from).collect(),
        _ => keywords::items(value).iter().map(Value::to_string).collect(),
    }
}

impl Selection {
    /// Folders go by their whole paths as text, so `a-b` comes before `a/b`. Within one, files go by name.
    fn files(&self, task: &LocalTask, top: &Path) -> Result<Vec<PathBuf>> {
        jinja::note_path(top);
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
        let given = |option: &Option<Verbatim<_>>| option.as_ref().map(|given| words(task.value(given)));
        let extensions = given(&self.extensions).unwrap_or_else(|| ["yaml", "yml", "json"].map(String::from).into());
        let (ignored, mut files) = (given(&self.ignore_files).unwrap_or_default(), Vec::new());
        for file in listed.into_iter().flat_map(|(_, files)| files) {
            if self.admits(&file, &ignored, &extensions)? {
                files.push(file);
            }
        }
        Ok(files)
    }

    fn admits(&self, file: &Path, ignored: &[String], extensions: &[String]) -> Result<bool> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_found = |pattern: &str| {
            let found = regex::compile(pattern, regex::Flags::default()).and_then(|pattern| pattern.is_found(&name));
            found.map_err(|error| Diagnostic::new(format!("Invalid regular expression: '{pattern}': {error}")))
        };
        for pattern in ignored {
            is_found(pattern)?;
            if is_found(&format!("{pattern}$"))? {
                return Ok(false);
            }
        }
        if !self.files_matching.as_deref().map_or(Ok(true), is_found)? {
            return Ok(false);
        }
        let is_known = extensions.iter().any(|known| file.extension().unwrap_or_default() == known.as_str());
        if !is_known && !self.ignore_unknown_extensions {
            let message = format!("'{}' does not have a valid extension: {}", file.display(), extensions.join(", "));
            return Err(Diagnostic::new(message).hint("Set ignore_unknown_extensions, or list it in ignore_files."));
        }
        Ok(is_known)
    }
}
