//! Goes through files, plays, blocks and tasks as they are written.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::split_name;
use base::config::settings::base::DEFAULT_NO_LOG;
use base::config::{decode, paths};
use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use base::vault::Vault;
use base::yaml;
use engine::playbook::{ModuleCall, Play, bad_arguments, keywords, short_name};
use jinja::{Environment, FileOptions};

use super::checks::{LintedTask, TaskPlacement, acts_as_a_handler};
use super::declarations::{self, Declaration, Suspect};
use super::discovery::{self, ContentKind};
use super::inputs::RunInputs;
use super::noqa::EntryLines;
use super::policy::LintPolicy;
use super::rules::{ARGS, FQCN, LOAD_FAILURE, Profile, SYNTAX_CHECK};
use super::templates::{Skipped, Templates};
use super::{Finding, LintReport, Violation, back_ends, misspellings, names, portability};

const SKIP_TAG: &str = "skip_ansible_lint";

/// For each task, by its real file and its first line. `None` if it has the tag that skips all rules.
pub type SkippedByTask = HashMap<(PathBuf, u32), Option<Skipped>>;

pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.into())
}

/// A file that is still to be read.
pub struct PendingFile {
    pub path: PathBuf,
    /// `None` for a file that no playbook or role refers to.
    pub content: Option<ContentKind>,
    pub playbook_dir: Option<PathBuf>,
}

pub struct File<'a> {
    pub path: &'a Path,
    real_path: &'a Path,
    lines: &'a [&'a str],
    pub playbook_dir: Option<&'a Path>,
}

pub struct Walker<'a> {
    pub policy: &'a LintPolicy,
    pub environment: &'a Environment,
    pub here: &'a Path,
    pub pending: VecDeque<PendingFile>,
    /// Files by their real paths, each with the ways that it has been read.
    seen: HashSet<(PathBuf, ContentKind)>,
    /// Those whose files have been added to `pending`.
    pub folders: HashSet<PathBuf>,
    /// The real paths of the YAML files that were read, and of those among them that cannot be loaded whole.
    pub files: HashSet<PathBuf>,
    pub malformed_files: HashSet<PathBuf>,
    pub playbooks: BTreeSet<PathBuf>,
    /// The real paths of the playbooks that another imports.
    pub imported: HashSet<PathBuf>,
    /// The folders of all roles, and the real paths of those that a playbook leads to.
    pub role_homes: BTreeSet<PathBuf>,
    pub roles_in_plays: HashSet<PathBuf>,
    pub templates: Templates,
    pub template_files: HashSet<PathBuf>,
    /// Any template in these may be used.
    pub template_folders: Vec<PathBuf>,
    pub skipped_by_task: SkippedByTask,
    /// What the `collections` keyword lists anywhere.
    pub listed_collections: BTreeSet<String>,
    pub suspects: Vec<Suspect>,
    findings: Vec<Finding>,
}

impl<'a> Walker<'a> {
    pub fn new(policy: &'a LintPolicy, environment: &'a Arc<Environment>, here: &'a Path) -> Self {
        Self {
            policy,
            environment,
            here,
            pending: VecDeque::new(),
            seen: HashSet::new(),
            folders: HashSet::new(),
            files: HashSet::new(),
            malformed_files: HashSet::new(),
            playbooks: BTreeSet::new(),
            imported: HashSet::new(),
            role_homes: BTreeSet::new(),
            roles_in_plays: HashSet::new(),
            templates: Templates::new(environment.clone()),
            template_files: HashSet::new(),
            template_folders: Vec::new(),
            skipped_by_task: SkippedByTask::new(),
            listed_collections: BTreeSet::new(),
            suspects: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn run(mut self, targets: &[PathBuf], inputs: &RunInputs) -> Result<LintReport> {
        let catalog = &self.environment.catalog;
        catalog.add_playbook_folder(self.here);
        let targets = Vec::from_iter(targets.iter().map(|target| paths::absolute(target)));
        for target in &targets {
            let files =
                if target.is_dir() { discovery::files_below(target, self.policy)? } else { vec![target.clone()] };
            self.pending.extend(files.into_iter().map(|path| PendingFile { path, content: None, playbook_dir: None }));
        }
        // A role's modules serve every other file too.
        for folder in self.pending.iter().flat_map(|visit| visit.path.ancestors().skip(1).take(2)) {
            catalog.add_role_folder(folder);
        }
        while let Some(visit) = self.pending.pop_front() {
            if !self.policy.excludes(&visit.path)
                && let Err(error) = self.read(&visit)
            {
                let violation = Violation::from_error(LOAD_FAILURE, &error);
                self.report(
                    &visit.path,
                    if visit.path.exists() { violation } else { violation.detail("not-found") },
                    &[],
                );
            }
        }
        for folder in BTreeSet::from_iter(std::mem::take(&mut self.template_folders)) {
            for path in discovery::templates_below(&folder) {
                self.read_template(&path, &FileOptions::default(), &[]);
            }
        }
        self.judge_suspects(&targets, inputs);
        self.findings
            .iter_mut()
            .for_each(|it| names::withdraw_unsafe_fix(&mut it.violation, &self.listed_collections, catalog));
        Ok(LintReport { findings: self.findings, files: self.files.len() })
    }

    /// Reports what can be told only once all files have been read.
    fn judge_suspects(&mut self, targets: &[PathBuf], inputs: &RunInputs) {
        let mut suspects = std::mem::take(&mut self.suspects);
        suspects.extend(self.forecasts(inputs));
        let given = inputs.variable_names();
        self.templates.defined.extend(given.iter().cloned());
        suspects.extend(misspellings::variables(&self.templates));
        suspects.extend(misspellings::plugins(&self.templates, &self.environment.catalog, &self.policy.mock_filters));

        let folder_of =
            |path: &PathBuf| if path.is_dir() { Some(path.clone()) } else { path.parent().map(PathBuf::from) };
        let places = targets.iter().chain(&self.playbooks).chain(&self.role_homes).filter_map(folder_of).collect();
        let declared = declarations::find(suspects.iter().filter_map(|it| it.unless.clone()).collect(), &places);
        for Suspect { mut violation, skipped, unless } in suspects {
            match unless {
                Some(Declaration::Variable(name)) if given.contains(&name) => continue,
                Some(role @ Declaration::Role(_)) => violation.is_only_a_warning = declared.contains(&role),
                Some(other) if declared.contains(&other) => continue,
                _ => {}
            }
            let Some(path) = violation.origin.map(|origin| self.here.join(&*origin.source.name())) else { continue };
            if !self.policy.excludes(&path) {
                self.report(&path, violation.on_its_own_line(), &Vec::from_iter(skipped.iter().map(String::as_str)));
            }
        }
    }

    fn shown<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.here).unwrap_or(path)
    }

    pub fn report(&mut self, path: &Path, violation: Violation, skipped: &[&str]) {
        if violation.rule.profile == Profile::Min {
            self.malformed_files.insert(real_path(path));
        }
        if let Some(level) = self.policy.level(&violation, path, skipped) {
            self.findings.push(Finding { path: self.shown(path).into(), violation, level });
        }
    }

    fn malformed(&mut self, file: &File, error: &Diagnostic, origin: Option<Origin>) {
        self.report(file.path, Violation::from_error(SYNTAX_CHECK, error).detail("malformed").at(origin), &[]);
    }

    fn read(&mut self, visit: &PendingFile) -> Result<()> {
        let (path, name) = (&visit.path, self.shown(&visit.path).display().to_string());
        let real = real_path(path);
        if visit.content.is_some_and(|content| self.seen.contains(&(real.clone(), content))) {
            return Ok(());
        }
        self.files.insert(real.clone());
        let (bytes, expected) = (std::fs::read(path)?, visit.content.or(discovery::by_place(path)));
        if Vault::is_encrypted(&bytes) {
            if !matches!(expected, Some(ContentKind::Data | ContentKind::Variables)) {
                let hint = "Keep secrets in a file of variables, or list this one under exclude_paths.";
                let violation =
                    Violation::new(LOAD_FAILURE, format!("{name} is encrypted, and was not checked."), hint);
                self.report(path, Violation { is_only_a_warning: true, ..violation.detail("encrypted") }, &[]);
            }
            return Ok(());
        }
        let text = decode(&bytes).checked(path)?;
        let is_foreign = |all: Vec<Value>| all.iter().all(|it| discovery::guess(path, it) == ContentKind::Data);
        let document = match yaml::load_text(&text, &name, &Vault::default()) {
            // Several documents in one file, as Kubernetes has them.
            Err(_) if expected.is_none() && yaml::parse_all_data(&text).is_ok_and(is_foreign) => return Ok(()),
            document => document?,
        };
        let content = visit.content.unwrap_or_else(|| discovery::guess(path, &document));
        if !self.seen.insert((real.clone(), content)) {
            return Ok(());
        }
        let playbook_dir = if content == ContentKind::Plays { path.parent() } else { visit.playbook_dir.as_deref() };
        let file = File { path, real_path: &real, lines: &text.lines().collect::<Vec<_>>(), playbook_dir };
        if let Some(role) = file.role() {
            self.environment.catalog.add_role_folder(role);
            if content != ContentKind::Plays
                && path.parent().is_some_and(|folder| folder.ends_with("tasks"))
                && path.file_stem().is_some_and(|stem| stem == "main")
            {
                self.role_homes.insert(role.into());
            }
        }
        match content {
            ContentKind::Plays => {
                if let Some(folder) = &playbook_dir {
                    self.environment.catalog.add_playbook_folder(folder);
                }
                self.playbooks.insert(path.clone());
                for play in self.entries(&file, &document, "play", None) {
                    self.play(&file, play);
                }
            }
            ContentKind::Tasks(context) => self.tasks(&file, &document, context, None),
            ContentKind::RoleMetadata => {
                self.note_collections(document.get("collections"));
                self.role_list(&file, document.get("dependencies"))?;
            }
            ContentKind::Variables => self.variables(&file, &document),
            ContentKind::Data => {}
        }
        Ok(())
    }

    fn variables(&mut self, file: &File, document: &Value) {
        self.templates.define(Some(document));
        for (name, value) in document.as_map().into_iter().flatten() {
            let skipped = super::noqa::skipped_on_line(file.lines, name.origin());
            for violation in self.templates.within(&skipped, |templates| templates.value(value)) {
                self.report(file.path, violation, &skipped);
            }
        }
    }

    fn note_collections(&mut self, listed: Option<&Value>) {
        self.listed_collections.extend(listed.map(keywords::items).unwrap_or_default().iter().map(Value::to_string));
    }

    /// The mappings in a list. Anything else is reported.
    fn entries<'v>(&mut self, file: &File, list: &'v Value, noun: &str, origin: Option<Origin>) -> Vec<&'v Map> {
        let items = list.as_list().unwrap_or_default();
        let whole = (list.as_list().is_none() && !list.is_none()).then_some(list);
        for stray in whole.into_iter().chain(items.iter().filter(|item| item.as_map().is_none())) {
            let error =
                Diagnostic::new(format!("A list of {noun}s belongs here, but there is a {}.", stray.type_name()));
            let error = error.hint(format!("Start each {noun} with a dash, followed by its keys."));
            self.malformed(file, &error, stray.origin().or(origin));
        }
        items.iter().filter_map(Value::as_map).collect()
    }

    fn play(&mut self, file: &File, play: &Map) {
        let passage = EntryLines::of(play, file.lines);
        if let Some((_, name)) = play.named().find(|(key, _)| short_name(key) == "import_playbook") {
            let is_in_collection =
                name.as_str().is_some_and(|name| split_name(name).is_some() && !name.ends_with("ml"));
            if !is_in_collection {
                self.follow(file, name, ContentKind::Plays, &passage.skipped_in(play));
            }
            return;
        }
        if let Err(error) = Play::check(play) {
            self.malformed(file, &error, passage.start);
        }
        self.collections_keyword(file, play);
        self.note_collections(play.get("collections"));
        let skipped = passage.skipped_at(None);
        for violation in self.templates.within(&skipped, |templates| templates.keywords(play, "")) {
            self.report(file.path, violation, &skipped);
        }
        if let Err(error) = self.role_list(file, play.get("roles")).and_then(|()| self.follow_play_vars(file, play)) {
            self.report(file.path, Violation::from_error(LOAD_FAILURE, &error).at(passage.start), &[]);
        }
        for section in ["pre_tasks", "tasks", "post_tasks", "handlers"] {
            let context = TaskPlacement { is_handler: section == "handlers", is_conditional: false };
            if let Some(tasks) = play.get(section) {
                self.tasks(file, tasks, context, play.key_origin(section));
            }
        }
    }

    fn collections_keyword(&mut self, file: &File, play: &Map) {
        let Some(origin) = play.key_origin("collections") else { return };
        let (passage, hint) = (EntryLines::of(play, file.lines), "Remove it, and give each module its full name.");
        let violation = Violation::new(FQCN, "With 'collections', a short name may mean several modules.", hint);
        if !has_skip_tag(play) {
            self.report(file.path, violation.detail("keyword").at(passage.start), &passage.skipped_at(Some(origin)));
        }
    }

    fn tasks(&mut self, file: &File, list: &Value, around: TaskPlacement, origin: Option<Origin>) {
        for entry in self.entries(file, list, "task", origin) {
            let passage = EntryLines::of(entry, file.lines);
            let within = TaskPlacement { is_conditional: around.is_conditional || entry.contains("when"), ..around };
            let mut violations = if around.is_handler { Vec::new() } else { Vec::from_iter(acts_as_a_handler(entry)) };
            let sections = ["block", "rescue", "always"].map(|name| entry.get(name));
            let skipped = if sections.iter().any(Option::is_some) {
                for tasks in sections.into_iter().flatten() {
                    self.tasks(file, tasks, within, passage.start);
                }
                let skipped = passage.skipped_at(violations.first().and_then(|violation| violation.origin));
                violations.extend(self.templates.within(&skipped, |templates| templates.keywords(entry, "")));
                violations.extend(portability::of_block(entry));
                skipped
            } else {
                let skipped = passage.skipped_in(entry);
                match ModuleCall::read(entry, &self.environment.catalog) {
                    Ok(call) => {
                        violations.extend(self.task(file, LintedTask { entry, call: &call, context: around }, &skipped))
                    }
                    Err(error) => self.malformed(file, &error, passage.start),
                }
                skipped
            };
            self.note_collections(entry.get("collections"));
            let is_judged = !has_skip_tag(entry);
            if let Some(first) = entry.keys().find_map(Value::origin) {
                let names = is_judged.then(|| skipped.iter().map(|name| name.to_string()).collect());
                self.skipped_by_task.insert((file.real_path.into(), first.line), names);
            }
            for violation in violations.into_iter().filter(|_| is_judged) {
                self.report(file.path, violation.at(passage.start), &skipped);
            }
        }
    }

    fn task(&mut self, file: &File, task: LintedTask, skipped: &[&str]) -> Vec<Violation> {
        let (LintedTask { entry, call, context }, catalog) = (task, &self.environment.catalog);
        let mut violations = Vec::from_iter(names::check(&call.written, catalog).into_iter().chain(task.violations()));
        violations.extend(portability::of_call(call));
        // A finding could quote an argument, and a task whose errors are ignored may be meant to fail.
        if !(entry.contains("no_log")
            || entry.contains("ignore_errors")
            || self.environment.config.flag(&DEFAULT_NO_LOG))
        {
            let errors = [bad_arguments(call, true, catalog), back_ends::bad_arguments(call, catalog)].concat();
            violations.extend(errors.iter().map(|error| Violation::from_error(ARGS, error).detail("module")));
        }
        if !has_skip_tag(entry) {
            violations.extend(self.templates.within(skipped, |templates| {
                templates.keywords(entry, &call.written);
                templates.arguments(call);
            }));
        }
        // A condition that names the file probably asks whether it is there.
        let (when, name) =
            (entry.get("when"), call.args.get("file").or(call.args.get(RAW_PARAMS)).map(Value::to_string));
        let is_named = |when: &Value| name.as_ref().is_some_and(|name| when.to_string().contains(name));
        let is_optional = short_name(&call.written) == "include_tasks"
            && when.is_some_and(|it| it.to_bool() == Some(false) || is_named(it));
        let skipped = &[skipped, if is_optional { &["syntax-check[missing-file]"] } else { &[] }].concat();
        if let Err(error) = self.follow_call(file, call, TaskPlacement { is_conditional: false, ..context }, skipped) {
            violations.push(Violation::from_error(LOAD_FAILURE, &error));
        }
        violations
    }
}

fn has_skip_tag(entry: &Map) -> bool {
    keywords::list(entry, "tags").iter().any(|tags| tags.to_string().split(',').any(|tag| tag.trim() == SKIP_TAG))
}
