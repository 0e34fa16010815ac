//! Goes through plays, blocks and tasks, and on to the files and roles that they name.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::{Catalog, split_name};
use base::config::settings::base::DEFAULT_ROLES_PATH;
use base::config::{Config, decode, paths};
use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use base::vault::Vault;
use base::yaml;
use engine::playbook::{ModuleCall, Play, keywords, short_name};

use super::checks::{LintedTask, TaskPlacement, acts_as_a_handler};
use super::discovery::{self, ContentKind};
use super::noqa::EntryLines;
use super::policy::LintPolicy;
use super::rules::{FQCN, LOAD_FAILURE, SYNTAX_CHECK};
use super::{Finding, LintReport, Violation, names};

const SKIP_TAG: &str = "skip_ansible_lint";

/// A file that is still to be read.
struct PendingFile {
    path: PathBuf,
    /// `None` for a file that no playbook or role refers to.
    content: Option<ContentKind>,
    playbook_dir: Option<PathBuf>,
}

struct File<'a> {
    path: &'a Path,
    lines: &'a [&'a str],
    playbook_dir: Option<&'a Path>,
}

impl File<'_> {
    /// Where the names in it may start from, best first.
    fn bases(&self) -> impl Iterator<Item = &Path> {
        let mut folders = self.path.ancestors().skip(1);
        folders.next().into_iter().chain(self.role()).chain(self.playbook_dir).chain(folders)
    }

    fn role(&self) -> Option<&Path> {
        let is_part = |folder: &&Path| ["tasks", "handlers", "meta"].iter().any(|part| folder.ends_with(part));
        self.path.ancestors().find(is_part)?.parent()
    }
}

pub struct Walker<'a> {
    policy: &'a LintPolicy,
    config: &'a Config,
    here: &'a Path,
    catalog: Arc<Catalog>,
    pending: VecDeque<PendingFile>,
    /// Files by their real paths, each with the ways that it has been read.
    seen: HashSet<(PathBuf, ContentKind)>,
    roles: HashSet<PathBuf>,
    files: HashSet<PathBuf>,
    findings: Vec<Finding>,
}

impl<'a> Walker<'a> {
    pub fn new(policy: &'a LintPolicy, config: &'a Config, here: &'a Path) -> Self {
        let (catalog, (pending, seen, roles, files, findings)) = (Catalog::new(config).into(), Default::default());
        Self { policy, config, here, catalog, pending, seen, roles, files, findings }
    }

    pub fn run(mut self, targets: &[PathBuf]) -> Result<LintReport> {
        self.catalog.add_playbook_folder(self.here);
        for target in targets.iter().map(|target| paths::absolute(target)) {
            let files = if target.is_dir() { discovery::files_below(&target, self.policy)? } else { vec![target] };
            self.pending.extend(files.into_iter().map(|path| PendingFile { path, content: None, playbook_dir: None }));
        }
        // A role's modules serve every other file too.
        for folder in self.pending.iter().flat_map(|visit| visit.path.ancestors().skip(1).take(2)) {
            self.catalog.add_role_folder(folder);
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
        Ok(LintReport { findings: self.findings, files: self.files.len() })
    }

    fn shown<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.here).unwrap_or(path)
    }

    fn report(&mut self, path: &Path, violation: Violation, skipped: &[&str]) {
        if let Some(level) = self.policy.level(&violation, path, skipped) {
            self.findings.push(Finding { path: self.shown(path).into(), violation, level });
        }
    }

    fn malformed(&mut self, file: &File, error: &Diagnostic, origin: Option<Origin>) {
        self.report(file.path, Violation::from_error(SYNTAX_CHECK, error).detail("malformed").at(origin), &[]);
    }

    fn read(&mut self, visit: &PendingFile) -> Result<()> {
        let (path, name) = (&visit.path, self.shown(&visit.path).display().to_string());
        let real = path.canonicalize().unwrap_or(path.clone());
        if visit.content.is_some_and(|content| self.seen.contains(&(real.clone(), content))) {
            return Ok(());
        }
        self.files.insert(real.clone());
        let (bytes, expected) = (std::fs::read(path)?, visit.content.or(discovery::by_place(path)));
        if Vault::is_encrypted(&bytes) {
            if expected != Some(ContentKind::Data) {
                let hint = "Keep secrets in a file of variables, or list this one under exclude_paths.";
                let violation =
                    Violation::new(LOAD_FAILURE, format!("{name} is encrypted, and was not checked."), hint);
                self.report(path, violation.detail("encrypted"), &[]);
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
        if !self.seen.insert((real, content)) {
            return Ok(());
        }
        let playbook_dir = if content == ContentKind::Plays { path.parent() } else { visit.playbook_dir.as_deref() };
        let file = File { path, lines: &text.lines().collect::<Vec<_>>(), playbook_dir };
        if let Some(role) = file.role() {
            self.catalog.add_role_folder(role);
        }
        match content {
            ContentKind::Plays => {
                if let Some(folder) = &playbook_dir {
                    self.catalog.add_playbook_folder(folder);
                }
                for play in self.entries(&file, &document, "play", None) {
                    self.play(&file, play);
                }
            }
            ContentKind::Tasks(context) => self.tasks(&file, &document, context, None),
            ContentKind::RoleMetadata => self.role_list(&file, document.get("dependencies"))?,
            ContentKind::Data => {}
        }
        Ok(())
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
        if let Err(error) = self.role_list(file, play.get("roles")) {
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
                passage.skipped_at(violations.first().and_then(|violation| violation.origin))
            } else {
                let skipped = passage.skipped_in(entry);
                match ModuleCall::read(entry, &self.catalog) {
                    Ok(call) => {
                        violations.extend(names::check(&call.written, &self.catalog));
                        violations.extend(LintedTask { entry, call: &call, context: around }.violations());
                        if let Err(error) =
                            self.include(file, &call, TaskPlacement { is_conditional: false, ..around }, &skipped)
                        {
                            violations.push(Violation::from_error(LOAD_FAILURE, &error));
                        }
                    }
                    Err(error) => self.malformed(file, &error, passage.start),
                }
                skipped
            };
            if !has_skip_tag(entry) {
                for violation in violations {
                    self.report(file.path, violation.at(passage.start), &skipped);
                }
            }
        }
    }

    fn include(&mut self, file: &File, call: &ModuleCall, around: TaskPlacement, skipped: &[&str]) -> Result<()> {
        let argument = |names: [&str; 2]| names.iter().find_map(|name| call.args.get(name));
        match (short_name(&call.written), argument(["file", RAW_PARAMS]), argument(["name", "role"])) {
            ("include_tasks" | "import_tasks", Some(name), _) => {
                self.follow(file, name, ContentKind::Tasks(around), skipped)
            }
            ("include_role" | "import_role", _, Some(name)) => self.role(file, name)?,
            _ => {}
        }
        Ok(())
    }

    fn follow(&mut self, file: &File, name: &Value, content: ContentKind, skipped: &[&str]) {
        let Some(written) = name.as_str().and_then(|name| literal_path(name.trim())) else { return };
        let candidates = file.bases().flat_map(|base| [base.join(&written), base.join("tasks").join(&written)]);
        match candidates.map(|path| paths::absolute(&path)).find(|path| path.is_file()) {
            Some(path) => self.pending.push_back(PendingFile {
                path,
                content: Some(content),
                playbook_dir: file.playbook_dir.map(PathBuf::from),
            }),
            None => {
                let violation =
                    Violation::new(SYNTAX_CHECK, format!("There is no file '{name}'."), "Correct the path.");
                self.report(file.path, violation.detail("missing-file").at(name.origin()), skipped);
            }
        }
    }

    fn role_list(&mut self, file: &File, list: Option<&Value>) -> Result<()> {
        let items = list.and_then(Value::as_list).unwrap_or_default();
        for item in items.iter() {
            self.role(file, item.get("role").or(item.get("name")).unwrap_or(item))?;
        }
        Ok(())
    }

    fn role(&mut self, file: &File, name: &Value) -> Result<()> {
        let Some(written) = name.as_str().and_then(literal_path) else { return Ok(()) };
        let beside = file.bases().take(3).map(|base| base.join("roles"));
        let configured = self.config.paths(&DEFAULT_ROLES_PATH).map(PathBuf::from);
        let others = file.role().and_then(Path::parent).into_iter().chain(file.playbook_dir).chain([self.here]);
        let folders = beside.chain(configured).chain(others.map(PathBuf::from));
        let found = folders.map(|folder| paths::absolute(&folder.join(&written))).find(|path| path.is_dir());
        let found = if written.as_os_str().is_empty() { None } else { found };
        let Some(role) = found else {
            let name_text = name.to_string();
            if split_name(&name_text).is_none() && !self.policy.mock_roles.contains(&name_text) {
                let message = format!("The role '{name}' was not found, and so was not checked.");
                let violation = Violation::new(SYNTAX_CHECK, message, "Install it, or list it under mock_roles.");
                self.report(file.path, violation.detail("missing-role").at(name.origin()), &[]);
            }
            return Ok(());
        };
        self.catalog.add_role_folder(&role);
        let is_installed =
            role.components().any(|part| part.as_os_str() == ".ansible") && !file.path.starts_with(&role);
        if !is_installed && self.roles.insert(role.clone()) {
            let parts = ["tasks", "handlers", "meta", "defaults", "vars"].map(|part| role.join(part));
            for folder in parts.iter().filter(|folder| folder.is_dir()) {
                for path in discovery::files_below(folder, self.policy)? {
                    self.pending.push_back(PendingFile {
                        path,
                        content: None,
                        playbook_dir: file.playbook_dir.map(Into::into),
                    });
                }
            }
        }
        Ok(())
    }
}

fn has_skip_tag(entry: &Map) -> bool {
    keywords::list(entry, "tags").iter().any(|tags| tags.to_string().split(',').any(|tag| tag.trim() == SKIP_TAG))
}

/// `None` if only a run can tell. The role's and the playbook's folder are searched anyway.
fn literal_path(name: &str) -> Option<PathBuf> {
    let below =
        |variable| name.strip_prefix("{{")?.trim_start().strip_prefix(variable)?.trim_start().strip_prefix("}}/");
    let name = below("role_path").or(below("playbook_dir")).unwrap_or(name);
    (!name.contains("{{") && !name.contains("{%")).then(|| paths::expand_home(name))
}
