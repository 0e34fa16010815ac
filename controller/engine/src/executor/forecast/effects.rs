//! What a task leaves for the later ones: variables, facts, hosts, files, and the chance that the host has stopped.

use std::path::{Path, PathBuf};

use base::collections::PluginType;
use base::config::paths;
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use sdk::Feature;

use super::includes::{files_like, literal_parts};
use super::probe::Probe;
use super::walk::Walk;
use super::{Given, Reach};
use crate::playbook::{Action, Meta, ModuleCall, Task, keywords};

impl Walk<'_> {
    pub fn note_effects(&mut self, probe: &mut Probe) {
        let task = probe.task;
        let call = match &task.action {
            Action::Meta(Ok(Meta::RefreshInventory)) => return self.knowledge.given = Given::Nothing,
            Action::Meta(Ok(Meta::EndHost | Meta::EndPlay | Meta::EndBatch | Meta::EndRole)) => {
                // What follows may count on the condition being false.
                let ceiling = if probe.reach == Reach::Never { Reach::Certain } else { Reach::Doubtful };
                return self.lower_ceiling(if probe.reach == Reach::Open { Reach::Open } else { ceiling });
            }
            Action::Module(call) => call,
            _ => return,
        };
        match call.module.as_deref() {
            Some("add_host" | "group_by") => self.knowledge.given = Given::Nothing,
            Some("include_vars") => self.note_included_vars(probe, call),
            Some("fail") if matches!(probe.reach, Reach::Certain | Reach::Doubtful) => self.lower_ceiling(Reach::Open),
            Some("assert") if probe.reach > Reach::Never => {
                let before = probe.reach;
                let that = keywords::list(&call.args, "that");
                // A list of conditions that a template gives is not one condition.
                let is_listed = |it: &&Value| !it.as_text().is_some_and(|text| text.is_template());
                that.iter().filter(is_listed).for_each(|condition| _ = probe.condition(condition));
                if probe.reach < Reach::Open {
                    self.lower_ceiling(Reach::Open);
                }
                probe.reach = before;
            }
            _ => self.note_variables(task),
        }
        let is_local = task.keywords.delegate_to.written().is_some()
            || task.keywords.connection.written().is_some()
            || self.play.keywords.hosts.written().is_some_and(|hosts| hosts.to_string().contains("localhost"));
        let runs_a_program = call.declares(Feature::FreeForm) || call.module.as_deref().and_then(sdk::find).is_none();
        self.knowledge.has_run_programs |= is_local && runs_a_program && probe.reach > Reach::Never;
        let writes = ![Feature::Local, Feature::OnlyReads, Feature::GathersFacts].iter().any(|it| call.declares(*it));
        let fetches = matches!(call.module.as_deref(), Some("fetch" | "synchronize"));
        self.knowledge.may_have_written_here |= (fetches || (is_local && writes)) && probe.reach > Reach::Never;
    }

    fn lower_ceiling(&mut self, reach: Reach) {
        self.knowledge.ceiling = self.knowledge.ceiling.min(reach);
    }

    /// Those that follow from the task's text alone.
    fn note_variables(&mut self, task: &Task) {
        let Some(call) = task.call() else { return };
        self.knowledge.has_facts |= call.declares(Feature::GathersFacts);
        self.knowledge.is_open_ended |= match call.module.as_deref() {
            Some("set_fact") => {
                call.args.named().for_each(|(name, _)| self.knowledge.note_set(name));
                !call.splats.is_empty() || call.args.keys().filter_map(Value::as_text).any(|name| name.is_template())
            }
            Some(module) if sdk::find(module).is_some() => {
                if module.ends_with("_facts") || ["getent", "hostname"].contains(&module) {
                    self.knowledge.note_set("ansible_facts");
                }
                false
            }
            Some(module) => self.may_set_facts(module),
            None => true,
        };
    }

    fn may_set_facts(&self, module: &str) -> bool {
        let catalog = self.vars.files.catalog();
        let file = |kind| Some(catalog.find(kind, module).ok()??.1);
        let files = Vec::from_iter([PluginType::Action, PluginType::Module].into_iter().filter_map(file));
        let names_facts =
            |file: &PathBuf| std::fs::read_to_string(file).map_or(true, |it| it.contains("ansible_facts"));
        module.contains("fact") || files.iter().any(names_facts)
    }

    pub fn note_handlers_effects(&mut self, first: usize) {
        for handler in self.handlers.clone().into_iter().skip(first) {
            handler.register.iter().for_each(|(name, _)| self.knowledge.note_set(&name.to_string()));
            self.note_variables(&handler);
        }
    }

    /// An entry of `vars_files` that depends on facts is left out of the scope.
    pub fn note_vars_files(&mut self) {
        let folders = [self.vars.dir.join("vars"), self.vars.dir.to_path_buf()];
        for entry in self.play.keywords.vars_files.iter().flat_map(keywords::items) {
            let name = entry.to_string();
            let files = files_like(&name, &folders);
            if literal_parts(&name).len() > 1 || files.is_empty() {
                self.note_files(&files);
            }
        }
    }

    fn note_included_vars(&mut self, probe: &Probe, call: &ModuleCall) {
        if let Some(name) = call.args.get("name") {
            return match probe.attempt(|templar| templar.render(name)) {
                Some(Ok(name)) => self.knowledge.note_set(&name.to_string()),
                _ => self.knowledge.is_open_ended = true,
            };
        }
        let Some(written) = call.args.get("file").or(call.args.get(RAW_PARAMS)).or(call.args.get("dir")) else {
            return self.knowledge.is_open_ended = true;
        };
        let name = probe.attempt(|templar| templar.render(written)).and_then(Result::ok);
        let name = name.as_ref().unwrap_or(written).to_string();
        let bases = probe.search_folders();
        let folders = Vec::from_iter(bases.iter().flat_map(|base| [base.join("vars"), base.clone()]));
        let files = match literal_parts(&name).concat().is_empty() {
            // The name is all template, as with `first_found`. Where that looks elsewhere, it says so with a slash.
            true if !points_elsewhere(&probe.task.entry) => bases.iter().map(|base| base.join("vars")).collect(),
            true => Vec::new(),
            false => files_like(name.trim(), &folders),
        };
        self.note_files(&Vec::from_iter(files.iter().flat_map(|path| files_below(path))));
    }

    /// One of these files of variables is loaded. With none, it is one that is not here.
    fn note_files(&mut self, files: &[PathBuf]) {
        self.knowledge.is_open_ended |= files.is_empty();
        for file in files {
            match self.vars.files.load_mappings(file) {
                Ok(vars) => vars.named().for_each(|(name, _)| self.knowledge.note_set(name)),
                Err(_) => self.knowledge.is_open_ended = true,
            }
        }
    }

    pub fn note_arguments(&mut self, task: &Task) {
        for (_, value) in task.call().iter().flat_map(|call| call.args.named()).filter(|(name, _)| *name != "src") {
            self.earlier_arguments.extend([value.as_str().unwrap_or_default(), "\n"]);
        }
    }
}

fn points_elsewhere(task: &Map) -> bool {
    let text = Value::from(task.clone()).to_string();
    text.replace("vars/", "").replace("/vars", "").contains('/') || (text.contains("paths") && !text.contains("vars'"))
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match path.symlink_metadata() {
        Ok(status) if status.is_dir() => paths::children(path).iter().flat_map(|child| files_below(child)).collect(),
        _ => Vec::from_iter(path.is_file().then(|| path.into())),
    }
}
