//! Playbooks, roles and task files as typed trees.
//!
//! A [`Playbook`] holds plays, and a [`Play`] holds steps: tasks, blocks and roles. Loading follows every import and
//! role, and folds into each task what it inherits. An include is loaded in the same way, but only when a host reaches it.
//! Nothing here depends on a host, so a value that may be a template stays as it is written until the task runs.

mod action;
mod block_head;
mod built_in;
mod files;
mod identity;
mod include_args;
mod inherited;
pub mod keywords;
mod literal_check;
mod load_time;
mod loader;
mod module_defaults;
mod play;
mod reachable;
mod resolve;
mod role;
mod role_reader;
mod role_scope;
mod scan;
pub mod statements;
mod steps;
mod tags;
mod task;
mod validation;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use action::{Action, Meta, ModuleCall};
use base::collections::split_name;
use base::config::paths;
use base::diagnostic::{Diagnostic, Result, Source};
use base::value::{Map, Value};
pub use built_in::{declares, short_name};
pub use files::Files;
pub use identity::{Iterations, NodePath, TaskId};
pub use include_args::{RoleArgs, TaskFileArgs};
pub use inherited::Inherited;
use keywords::{Holder, Keywords};
pub use literal_check::bad_arguments;
pub use loader::Loader;
use play::Imports;
pub use play::Play;
pub use reachable::{Includes, for_each_reachable_task};
pub use resolve::{ModuleSearch, conditions_option, local_module};
pub use role::Role;
pub use scan::ContentScan;
pub use steps::{Block, BlockHead, Loaded, Step};
pub use tags::TagFilter;
pub use task::{Loop, Task, TaskInstance};
pub use variables::PlayVars;

use crate::inventory::{Layer, Level};
use crate::vars::Scope;

/// Far more than real content has. It ends a file that includes itself.
pub const MAX_INCLUDE_DEPTH: usize = 1000;

pub struct Playbook {
    /// As it was named on the command line.
    pub name: String,
    pub path: PathBuf,
    pub plays: Vec<Play>,
}

#[derive(Default)]
struct Plays {
    all: Vec<Play>,
    tasks: usize,
}

impl Plays {
    const MAX_PLAYS: usize = 20_000;
    const MAX_TASKS: usize = 250_000;

    fn add(&mut self, play: Play) -> Result<()> {
        self.tasks += play.size;
        self.all.push(play);
        if self.all.len() <= Self::MAX_PLAYS && self.tasks <= Self::MAX_TASKS {
            return Ok(());
        }
        let message = format!("The playbook has more than {} plays or {} tasks.", Self::MAX_PLAYS, Self::MAX_TASKS);
        Err(Diagnostic::parse(message).past_limit().hint("Look for playbooks that are imported many times over."))
    }
}

impl Playbook {
    /// `position` is its place among the playbooks of one run.
    pub fn load(name: &str, position: usize, files: &Arc<Files>) -> Result<Self> {
        let path = Self::locate(name, Path::new(""), files)?;
        let mut plays = Plays::default();
        load_plays(&path, &NodePath::playbook(&path, position), &Imports::default(), files, &mut plays)?;
        Ok(Self { name: name.into(), path, plays: plays.all })
    }

    /// A file, or a collection's playbook by its full name.
    pub fn locate(name: &str, base: &Path, files: &Files) -> Result<PathBuf> {
        let path = paths::absolute(&base.join(paths::expand_home(name)));
        let in_collection = || {
            if path.exists() {
                return None;
            }
            let (collection, short) = split_name(name)?;
            files.catalog().add_collections_beside(base);
            let folder = files.catalog().collection(collection)?.path.join("playbooks");
            playbook_files(short).map(|file| folder.join(file)).find(|path| path.is_file())
        };
        match in_collection() {
            Some(path) => Ok(path),
            None if path.is_dir() => Err(Diagnostic::new(format!("the playbook: {name} does not appear to be a file"))),
            None if path.exists() => Ok(path),
            None => Err(files::not_found(format!("the playbook: {name} could not be found"), &path)),
        }
    }
}

/// What a playbook's name within its collection can mean. Its dots stand for folders, or for themselves.
fn playbook_files(name: &str) -> impl Iterator<Item = String> {
    let (stem, endings) = match name.rsplit_once('.') {
        Some((stem, "yml")) => (stem, &[".yml"][..]),
        Some((stem, "yaml")) => (stem, &[".yaml"][..]),
        _ => (name, &[".yml", ".yaml", ""][..]),
    };
    let stems = [stem.replace('.', "/"), stem.into()];
    stems.into_iter().flat_map(move |stem| endings.iter().map(move |ending| format!("{stem}{ending}")))
}

/// `parent` is the playbook itself, or the entry that imports it.
fn load_plays(path: &Path, parent: &NodePath, imports: &Imports, files: &Arc<Files>, plays: &mut Plays) -> Result<()> {
    let document = files.load(path)?;
    let start = || document.origin().unwrap_or_else(|| Source::file(path, None).at(0, 0));
    let refuse =
        |message: String| Diagnostic::parse(message).at(start()).hint("Start each play with '- hosts: PATTERN'.");
    let entries = match &document {
        Value::List(entries) if !entries.is_empty() => entries,
        Value::List(_) => return Err(refuse(format!("A playbook must contain at least one play: {}", path.display()))),
        Value::None => return Err(refuse(format!("Empty playbook, nothing to do: {}", path.display()))),
        other => {
            return Err(refuse(format!(
                "A playbook must be a list of plays, got a {} instead: {}",
                other.class(),
                path.display()
            )));
        }
    };
    for (index, entry) in entries.iter().enumerate() {
        let node = parent.entry("plays", index);
        let entry = entry.as_map().ok_or_else(|| {
            refuse("playbook entries must be either valid plays or 'import_playbook' statements".into())
        })?;
        if let Some((key, _)) = entry.named().find(|(key, _)| short_name(key) == "import_playbook") {
            files.forgive(import_playbook(entry, key, &node, path, imports, files, plays))?;
        } else if let Some(play) = files.forgive(Play::load(entry, node, path, imports, files))? {
            plays.add(play).map_err(|error| error.at(start()))?;
        }
    }
    Ok(())
}

fn import_playbook(
    entry: &Map,
    key: &str,
    node: &NodePath,
    from: &Path,
    outer: &Imports,
    files: &Arc<Files>,
    plays: &mut Plays,
) -> Result<()> {
    let (mut entry, origin) = (entry.clone(), entry.key_origin(key));
    let target = entry.remove(key).unwrap_or_default();
    if let Some((other, _)) = entry.named().find(|(other, _)| short_name(other) == "import_playbook") {
        return Err(Diagnostic::new(format!("Found conflicting import_playbook actions: {other}, {key}")).at(origin));
    }
    entry.retain(|key, _| {
        let is_idle = key.as_str().is_some_and(|name| {
            Holder::Play.takes(name) && Holder::Task.takes(name) && !Holder::PlaybookImport.takes(name)
        });
        if is_idle {
            base::diagnostic::warn(
                Diagnostic::new(format!("'{key}' has no effect on import_playbook."))
                    .at(key.origin())
                    .hint("Put it on the plays."),
            );
        }
        !is_idle
    });
    Holder::PlaybookImport.refuse_unknown(&entry)?;
    let mut imports = outer.clone();
    imports.keywords = Keywords::parse(&entry, Holder::PlaybookImport, &outer.keywords);
    imports.vars = imports.keywords.checked_vars("PlaybookInclude")?;
    imports.vars.update(&outer.vars);
    imports.tags.extend(imports.keywords.tags.written().cloned());
    imports.chain.push(from.into());
    let folder = from.parent().unwrap_or(from);
    files.store.set_playbook_dir(folder);
    files.catalog().add_playbook_folder(folder);
    let mut scope = Scope::new(&files.store).with_control(&files.control);
    scope.push(Layer::new(Level::PlayVars, imports.vars.clone()));
    scope.push_command_line();
    let name = scope.into_templar().render(&target).map_err(|error| {
        error.with_kind(base::diagnostic::DiagnosticKind::Parse).context("Error processing keyword 'import_playbook'")
    })?;
    let name = name.as_str().ok_or_else(|| {
        let fault = match &name {
            Value::None => "is required but was not set.".into(),
            other => {
                format!("is supposed to be a string type, however the incoming data structure is a {}", other.class())
            }
        };
        Diagnostic::parse(format!("The field 'import_playbook' {fault}"))
            .at(origin)
            .hint("Give it the name of a playbook.")
    })?;
    let missing = |error| files.load(&paths::absolute(&folder.join(name.trim()))).err().unwrap_or(error);
    let path = Playbook::locate(name.trim(), folder, files).map_err(|error| missing(error).at(origin))?;
    if imports.chain.contains(&path) {
        return Err(Diagnostic::parse(format!("{} imports itself.", path.display()))
            .at(origin)
            .hint("Remove this import."));
    }
    load_plays(&path, node, &imports, files, plays)
}
