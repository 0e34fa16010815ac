//! Loads what an include means, or all that it may mean, and goes through it.

use std::path::{Path, PathBuf};

use base::config::paths;
use base::diagnostic::Result;
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use pycompat::fnmatch;

use super::Reach;
use super::probe::{Probe, surveys_of};
use super::walk::Walk;
use crate::playbook::{Action, Loaded, Loader, RoleArgs, TaskFileArgs};

impl Walk<'_> {
    pub fn include(&mut self, probe: &Probe, item: &Map) {
        let task = probe.task;
        let Some(mut args) = task.call().map(|call| call.args.clone()) else { return };
        let apply = args.remove("apply");
        let written = Value::from(args.clone());
        let (mut candidates, reach) = match probe.attempt(|templar| templar.render(&written)) {
            Some(Ok(Value::Map(args))) => (vec![args], probe.reach),
            _ if matches!(task.action, Action::IncludeRole(_)) => (Vec::new(), probe.reach),
            _ => {
                let name = args.get("file").or(args.get(RAW_PARAMS)).map(Value::to_string).unwrap_or_default();
                let beside = task.inherited.file.as_deref().and_then(Path::parent).map(PathBuf::from);
                let in_role = task.inherited.role().map(|role| role.path.join("tasks"));
                // A name that is all template could mean any file, of which only those of a role can be listed.
                let is_bounded = in_role.is_some() || !literal_parts(&name).concat().is_empty();
                let folders = Vec::from_iter(beside.into_iter().chain(in_role).filter(|_| is_bounded));
                let files =
                    files_like(&name, &folders).into_iter().filter(|file| file.is_file() && !self.is_playbook(file));
                let reach = probe.reach.min(probe.reach_behind(&surveys_of(&written, probe.environment)));
                // The pattern may match files that are meant for other places.
                let reach = if name.starts_with("{{") { reach.min(Reach::Doubtful) } else { reach };
                (files.map(|file| Map::new().with("file", file.as_path())).collect(), reach)
            }
        };
        if candidates.is_empty() && probe.reach > Reach::Never {
            self.knowledge.note_unseen_tasks();
        }
        for args in &mut candidates {
            if let Some(apply) = &apply {
                args.insert("apply", apply.clone());
            }
            let loader = Loader::new(self.vars.clone());
            if let Action::IncludeRole(_) = task.action {
                let load = || loader.include_role(task, &RoleArgs::new(args, &task.keywords)?, item);
                self.go_into(Value::from(args.clone()).repr(), load, probe, reach);
            } else if let Ok(wanted) = TaskFileArgs::new(args, &task.inherited, &self.vars.dir) {
                let name = wanted.path.display().to_string();
                self.go_into(name, || loader.include_tasks(task, &wanted, item), probe, reach);
            }
        }
    }

    fn is_playbook(&self, file: &Path) -> bool {
        let is_play = |entry: &Value| entry.get("hosts").is_some() || entry.get("import_playbook").is_some();
        self.vars.files.load(file).is_ok_and(|entries| entries.as_list().unwrap_or_default().iter().any(is_play))
    }

    fn go_into(&mut self, name: String, load: impl FnOnce() -> Result<Loaded>, probe: &Probe, reach: Reach) {
        // A second visit finds more only if variables are checked.
        let is_new = self.included.insert(name.clone());
        if self.including.contains(&name) || (!is_new && reach < Reach::Open) {
            return;
        }
        let files = self.vars.files.clone();
        let loaded = load().map_err(|error| if error.origin().is_some() { error } else { error.at(probe.task.origin) });
        let loaded = files.forgive(loaded).ok().flatten();
        if reach == Reach::Never {
            files.take_forgiven();
        }
        self.knowledge.note_left_out(&files, reach, self.found);
        let Some(loaded) = loaded else { return };
        loaded.roles.iter().for_each(|(role, public)| self.vars.add_role(role, *public));
        let first = self.handlers.len();
        self.handlers.extend(loaded.handlers.concat());
        self.note_handlers_effects(first);
        self.including.push(name);
        self.steps(&loaded.steps, reach);
        self.including.pop();
    }
}

/// What stands around the `{{ }}` of a name.
pub fn literal_parts(name: &str) -> Vec<&str> {
    let mut pieces = name.trim().split("{{");
    pieces.next().into_iter().chain(pieces.map(|piece| piece.rsplit_once("}}").map_or("", |(_, rest)| rest))).collect()
}

/// What a name may mean in these folders, if each of its templates stands for any text.
pub fn files_like(name: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
    let pattern = literal_parts(name).join("*");
    let mut found = if pattern.starts_with('/') { vec![PathBuf::from("/")] } else { folders.to_vec() };
    // A template at the start of a path is mostly the role's or the playbook's folder.
    let below = pattern.strip_prefix("*/");
    if below.is_some() {
        found.extend(folders.iter().filter_map(|folder| folder.parent()).map(PathBuf::from));
    }
    for part in below.unwrap_or(&pattern).split('/').filter(|part| !part.is_empty()) {
        let is_like = |path: &PathBuf| fnmatch::matches(&path.file_name().unwrap_or_default().to_string_lossy(), part);
        let step = |folder: &PathBuf| match part.contains('*') {
            true => paths::children(folder).into_iter().filter(is_like).collect(),
            false => Vec::from_iter(Some(folder.join(part)).filter(|path| path.exists())),
        };
        found = found.iter().flat_map(step).collect();
    }
    found.sort();
    found.dedup();
    found
}
