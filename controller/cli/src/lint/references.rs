//! Follows the names of files and roles, as far as they are no templates.

use std::path::{Path, PathBuf};

use base::collections::split_name;
use base::config::paths;
use base::config::settings::base::DEFAULT_ROLES_PATH;
use base::diagnostic::{Diagnostic, Result};
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use engine::playbook::{ModuleCall, keywords, short_name};
use jinja::FileOptions;

use super::Violation;
use super::checks::TaskPlacement;
use super::declarations::{Declaration, Suspect};
use super::discovery::{self, ContentKind};
use super::rules::SYNTAX_CHECK;
use super::walk::{File, PendingFile, Walker, real_path};

impl File<'_> {
    /// Where the names in it may start from, best first.
    fn bases(&self) -> impl Iterator<Item = &Path> {
        let mut folders = self.path.ancestors().skip(1);
        folders.next().into_iter().chain(self.role()).chain(self.playbook_dir).chain(folders)
    }

    pub fn role(&self) -> Option<&Path> {
        let is_part = |folder: &&Path| ["tasks", "handlers", "meta"].iter().any(|part| folder.ends_with(part));
        self.path.ancestors().find(is_part)?.parent()
    }

    /// Every path that `name` may mean, with and without `folder`.
    fn places(&self, folder: &'static str, name: &Value) -> impl Iterator<Item = PathBuf> {
        let written = name.as_str().and_then(|name| literal_path(name.trim()));
        let in_base = move |base: &Path| written.as_ref().map(|name| [base.join(name), base.join(folder).join(name)]);
        self.bases().filter_map(in_base).flatten().map(|path| paths::absolute(&path))
    }
}

impl Walker<'_> {
    fn enqueue(&mut self, file: &File, path: PathBuf, content: Option<ContentKind>) {
        self.pending.push_back(PendingFile { path, content, playbook_dir: file.playbook_dir.map(PathBuf::from) });
    }

    pub fn follow_call(
        &mut self,
        file: &File,
        call: &ModuleCall,
        around: TaskPlacement,
        skipped: &[&str],
    ) -> Result<()> {
        let argument = |names: [&str; 2]| names.iter().find_map(|name| call.args.get(name));
        match (short_name(&call.written), argument(["file", RAW_PARAMS]), argument(["name", "role"])) {
            ("include_tasks" | "import_tasks", Some(name), _) => {
                self.follow(file, name, ContentKind::Tasks(around), skipped)
            }
            ("include_role" | "import_role", _, Some(name)) => self.role(file, name, skipped)?,
            ("include_vars", Some(name), _) => self.follow_vars(file, name),
            ("template", ..) => self.follow_template(file, &call.args, skipped),
            _ => {}
        }
        Ok(())
    }

    pub fn follow(&mut self, file: &File, name: &Value, content: ContentKind, skipped: &[&str]) {
        let places = Vec::from_iter(file.places("tasks", name));
        if let Some(path) = places.iter().find(|path| path.is_file()) {
            self.imported.extend((content == ContentKind::Plays).then(|| real_path(path)));
            self.enqueue(file, path.clone(), Some(content));
        } else if let Some(wanted) = places.first().and_then(|path| path.file_name()) {
            let folders = places.iter().take(6).filter_map(|path| path.parent());
            let error = Diagnostic::new(format!("There is no file '{name}'.")).at(name.origin());
            let error = error.suggest(&wanted.to_string_lossy(), names_in(folders)).hint("Correct the path.");
            self.report(file.path, Violation::from_error(SYNTAX_CHECK, &error).detail("missing-file"), skipped);
        }
    }

    /// The files of variables that a play names, and those that lie beside it.
    pub fn follow_play_vars(&mut self, file: &File, play: &Map) -> Result<()> {
        for name in keywords::list(play, "vars_files").iter().flat_map(keywords::items) {
            self.follow_vars(file, &name);
        }
        for folder in ["group_vars", "host_vars"].map(|name| file.path.with_file_name(name)) {
            if folder.is_dir() && self.folders.insert(folder.clone()) {
                for path in discovery::files_below(&folder, self.policy)? {
                    self.enqueue(file, path, Some(ContentKind::Variables));
                }
            }
        }
        Ok(())
    }

    fn follow_vars(&mut self, file: &File, name: &Value) {
        if let Some(path) = file.places("vars", name).take(6).find(|path| path.is_file() && path.starts_with(self.here))
        {
            self.enqueue(file, path, Some(ContentKind::Variables));
        }
    }

    fn follow_template(&mut self, file: &File, args: &Map, skipped: &[&str]) {
        let (Some(name), Some(options)) = (args.get("src"), FileOptions::of_literal_arguments(args)) else { return };
        let files = match (name.as_text().filter(|name| name.is_template()), file.role()) {
            // Which of the role's templates it means, only a run can tell. They are read last, after those with options.
            (Some(_), Some(role)) if options.variable_start_string.is_none() => {
                return self.template_folders.push(role.join("templates"));
            }
            _ => file.places("templates", name).take(6).filter(|path| path.is_file()),
        };
        // With the folder, a name is found first.
        let files = Vec::from_iter(files);
        if let Some(path) = files.iter().find(|path| path.iter().any(|part| part == "templates")).or(files.first()) {
            self.read_template(path, &options, skipped);
        }
    }

    pub fn read_template(&mut self, path: &Path, options: &FileOptions, skipped: &[&str]) {
        if !self.policy.excludes(path) && self.template_files.insert(real_path(path)) {
            for violation in self.templates.within(skipped, |templates| templates.file(path, options)) {
                self.report(path, violation, skipped);
            }
            for name in std::mem::take(&mut self.templates.files) {
                let folders = path.ancestors().skip(1).take(5);
                let mut places = folders.flat_map(|folder| [folder.join(&name), folder.join("templates").join(&name)]);
                if let Some(inner) = places.find(|place| place.is_file()) {
                    self.read_template(&inner, options, skipped);
                }
            }
        }
    }

    pub fn role_list(&mut self, file: &File, list: Option<&Value>) -> Result<()> {
        for item in list.and_then(Value::as_list).unwrap_or_default() {
            self.templates.define(Some(item));
            if let Some(entry) = item.as_map() {
                for violation in self.templates.within(&[], |templates| templates.keywords(entry, "role")) {
                    self.report(file.path, violation, &[]);
                }
            }
            self.role(file, item.get("role").or(item.get("name")).unwrap_or(item), &[])?;
        }
        Ok(())
    }

    fn role(&mut self, file: &File, name: &Value, skipped: &[&str]) -> Result<()> {
        let Some(written) = name.as_str().and_then(literal_path) else { return Ok(()) };
        // Further up are the roles of a collection's playbook, and of the tests inside a role.
        let is_top = |base: &&Path| file.path.starts_with(base.join("roles")) || base.join("playbooks").is_dir();
        let catalog = &self.environment.catalog;
        let listed =
            self.listed_collections.iter().filter_map(|name| Some(catalog.collection(name)?.path.join("roles")));
        let beside =
            file.bases().take(3).chain(file.bases().filter(is_top)).map(|base| base.join("roles")).chain(listed);
        let configured = self.environment.config.paths(&DEFAULT_ROLES_PATH).map(PathBuf::from);
        let others = file.role().and_then(Path::parent).into_iter().chain(file.playbook_dir).chain([self.here]);
        let folders = Vec::from_iter(beside.chain(configured).chain(others.map(PathBuf::from)));
        let found = folders.iter().map(|folder| paths::absolute(&folder.join(&written))).find(|path| path.is_dir());
        let Some(role) = found.filter(|_| !written.as_os_str().is_empty()) else {
            self.missing_role(file, name, &folders, skipped);
            return Ok(());
        };
        self.environment.catalog.add_role_folder(&role);
        self.roles_in_plays.extend(file.playbook_dir.map(|_| real_path(&role)));
        let is_installed = role.iter().any(|part| part == ".ansible") && !file.path.starts_with(&role)
            || role.iter().any(|part| part == "ansible_collections") && !role.starts_with(self.here);
        if !is_installed && self.folders.insert(role.clone()) {
            let parts = ["tasks", "handlers", "meta", "defaults", "vars"].map(|part| role.join(part));
            for folder in parts.iter().filter(|folder| folder.is_dir()) {
                for path in discovery::files_below(folder, self.policy)? {
                    self.enqueue(file, path, None);
                }
            }
        }
        Ok(())
    }

    /// It is only a warning where the role may just not be installed.
    fn missing_role(&mut self, file: &File, name: &Value, folders: &[PathBuf], skipped: &[&str]) {
        let text = name.to_string();
        self.malformed_files.insert(real_path(file.path));
        if split_name(&text).is_some() || self.policy.mock_roles.contains(&text) {
            return;
        }
        let is_role = |path: &PathBuf| path.join("tasks").is_dir();
        let roles = folders.iter().flat_map(|folder| paths::children(folder)).filter(is_role);
        let error =
            Diagnostic::new(format!("The role '{name}' was not found, and so was not checked.")).at(name.origin());
        let error = error.suggest(&text, roles.filter_map(|role| Some(role.file_name()?.to_str()?.to_owned())));
        let is_own = !text.contains('.') && (error.advice().is_some() || file.role().is_none());
        let error = error.hint("Install it, or list it under mock_roles.");
        let violation = Violation::from_error(SYNTAX_CHECK, &error).detail("missing-role");
        let skipped = skipped.iter().map(|name| name.to_string()).collect();
        let unless = Some(Declaration::Role(text)).filter(|_| is_own);
        self.suspects.push(Suspect {
            violation: Violation { is_only_a_warning: !is_own, ..violation },
            skipped,
            unless,
        });
    }
}

fn names_in<'a>(folders: impl Iterator<Item = &'a Path>) -> impl Iterator<Item = String> {
    folders.flat_map(paths::children).filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
}

/// `None` if only a run can tell. The role's and the playbook's folder are searched anyway.
fn literal_path(name: &str) -> Option<PathBuf> {
    let below =
        |variable| name.strip_prefix("{{")?.trim_start().strip_prefix(variable)?.trim_start().strip_prefix("}}/");
    let name = below("role_path").or(below("playbook_dir")).unwrap_or(name);
    (!name.contains("{{") && !name.contains("{%")).then(|| paths::expand_home(name))
}
