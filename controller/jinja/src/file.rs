//! Template files, and the search for files that tasks name.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base::config::paths;
use base::config::settings::template::DEFAULT_MANAGED_STR;
use base::diagnostic::{Context, Diagnostic, Result};
use base::value::{Map, Text, Value};

use super::control::unknown_yet;
use super::python::{datetime, os};
use super::syntax::{Role, Syntax};
use super::{Templar, data, eval, secrecy, tracking};

/// The options of the `template` module and lookup. `None` means Jinja's default.
#[derive(Clone, Debug)]
pub struct FileOptions {
    pub block_start_string: Option<String>,
    pub block_end_string: Option<String>,
    pub variable_start_string: Option<String>,
    pub variable_end_string: Option<String>,
    pub comment_start_string: Option<String>,
    pub comment_end_string: Option<String>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    /// `\n`, `\r` or `\r\n`, as control characters or spelled with backslashes.
    pub newline_sequence: Option<String>,
    /// The file's name as the task gave it, for `template_path`.
    pub name: Option<String>,
    /// For `template_destpath`.
    pub dest: Option<String>,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self {
            block_start_string: None,
            block_end_string: None,
            variable_start_string: None,
            variable_end_string: None,
            comment_start_string: None,
            comment_end_string: None,
            trim_blocks: true,
            lstrip_blocks: false,
            newline_sequence: None,
            name: None,
            dest: None,
        }
    }
}

impl FileOptions {
    fn syntax(&self) -> Result<Syntax> {
        let mut syntax =
            Syntax { trim_blocks: self.trim_blocks, lstrip_blocks: self.lstrip_blocks, ..Syntax::default() };
        let newline = self.newline_sequence.as_ref().map(|text| text.replace("\\r", "\r").replace("\\n", "\n"));
        for (name, text) in [
            ("block_start_string", &self.block_start_string),
            ("block_end_string", &self.block_end_string),
            ("variable_start_string", &self.variable_start_string),
            ("variable_end_string", &self.variable_end_string),
            ("comment_start_string", &self.comment_start_string),
            ("comment_end_string", &self.comment_end_string),
            ("newline_sequence", &newline),
        ] {
            if let Some(text) = text {
                syntax.set(name, &text.into())?;
            }
        }
        Ok(syntax)
    }
}

impl Templar {
    /// The text that the `template` module writes.
    pub fn render_file(&self, path: &Path, options: &FileOptions) -> Result<Text> {
        self.outermost(|| {
            let mut bases = self.search_path()?;
            bases.extend(path.parent().map(Path::to_owned));
            let extra = Map::new().with("ansible_search_path", bases.iter().map(PathBuf::as_path).collect::<Value>());
            let result = self.evaluate_file(path, options, &extra, &with_templates(bases).collect::<Vec<_>>())?;
            let text = match data::finish::finish(&result)? {
                Value::None | Value::Omit => "".into(),
                other => data::text(&other)?,
            };
            Ok(text.with_trust(false))
        })
    }

    /// What the `template` lookup gives. Unlike the module, it looks for includes beside the file first.
    pub(super) fn look_up_file(&self, path: &Path, options: &FileOptions, extra: &Map) -> Result<Value> {
        let folders: Vec<_> =
            path.parent().map(Path::to_owned).into_iter().chain(with_templates(self.search_path()?)).collect();
        self.evaluate_file(path, options, extra, &folders)
    }

    /// A file's result with its native type. `extra` overrides all other variables.
    fn evaluate_file(&self, path: &Path, options: &FileOptions, extra: &Map, folders: &[PathBuf]) -> Result<Value> {
        let _level = tracking::descend()?;
        let template = self.environment().compile_file(path, Role::Main, &options.syntax()?)?;
        let mut variables = file_variables(path, options)?;
        if self.variables().get("ansible_managed")?.is_none() {
            variables.insert("ansible_managed", self.managed_notice(&variables)?);
        }
        variables.update(extra);
        let result = eval::run(&self.with_vars(variables), &template, folders).and_then(data::into_defined)?;
        Ok(if template.is_secret {
            secrecy::wholly_secret(&result.map_text(&|text| text.clone().with_origin(None)))
        } else {
            result
        })
    }

    fn managed_notice(&self, file: &Map) -> Result<Value> {
        let Value::Str(pattern) = self.environment().config.value(&DEFAULT_MANAGED_STR) else {
            return Ok("Ansible managed".into());
        };
        // The file's name reaches the notice as a variable, so that it is never read as a template.
        let mut notice = pattern.to_string();
        for (field, variable) in [("{host}", "template_host"), ("{uid}", "template_uid"), ("{file}", "template_path")] {
            notice = notice.replace(field, &format!("{{{{{{{{ {variable} }}}}}}}}"));
        }
        notice = notice.replace("{{", "{").replace("}}", "}");
        if let Some(Value::DateTime(modified)) = file.get("template_mtime") {
            notice = datetime::strftime(&notice, modified);
        }
        Ok(pattern.derive(&notice).into())
    }

    /// `ansible_search_path`, then the playbook's folder.
    pub(super) fn search_path(&self) -> Result<Vec<PathBuf>> {
        let listed = self.variables().get("ansible_search_path")?.unwrap_or_default();
        let mut folders: Vec<PathBuf> =
            listed.as_list().unwrap_or_default().iter().filter_map(Value::as_str).map(PathBuf::from).collect();
        let base = self.base_folder()?;
        if !folders.contains(&base) {
            folders.push(base);
        }
        Ok(folders)
    }

    pub(super) fn base_folder(&self) -> Result<PathBuf> {
        let folder = self.variables().get("playbook_dir")?;
        Ok(paths::absolute(Path::new(folder.as_ref().and_then(Value::as_str).unwrap_or("."))))
    }

    /// Every place where a lookup may find the file `name`, best first.
    pub(super) fn candidates(&self, folder: &str, name: &str) -> Result<Vec<PathBuf>> {
        self.places(folder, name, self.variables().get("role_path")?.is_some())
    }

    /// With `looks_above`, a folder right below a role's tasks folder stands for that too, as it does for lookups.
    fn places(&self, folder: &str, name: &str, looks_above: bool) -> Result<Vec<PathBuf>> {
        if name.starts_with(['/', '~']) {
            return Ok(vec![paths::resolve(name, Path::new("/"))]);
        }
        let repeats_folder = name.split('/').next() == Some(folder);
        let with_folder = |parent: &Path| (!repeats_folder).then(|| parent.join(folder).join(name));
        let mut places = Vec::new();
        for base in self.search_path()? {
            let mut nearby = base.ancestors().take(if looks_above { 2 } else { 1 });
            // A role's tasks folder stands for the role too.
            if let Some(tasks) = nearby.find(|it| it.ends_with("tasks") && is_role_tasks(it)) {
                places.extend(tasks.parent().and_then(with_folder));
                places.extend((tasks != base).then(|| tasks.join(name)));
            }
            places.extend(with_folder(&base));
            places.push(base.join(name));
        }
        Ok(places)
    }

    pub(super) fn try_find_file(&self, folder: &str, name: &str) -> Result<Option<PathBuf>> {
        let found = self.candidates(folder, name)?.into_iter().find(|path| path.exists());
        Ok(found.filter(|_| !name.is_empty()))
    }

    /// Looks for a task's file along the search path, with and without `folder`: `files`, `templates` or `vars`.
    pub fn find_file(&self, folder: &str, name: &str) -> Result<PathBuf> {
        let places = self.places(folder, name, false)?;
        if let Some(path) = places.iter().find(|path| path.exists() && !name.is_empty()) {
            return Ok(path.clone());
        }
        let tried: String = places.iter().map(|path| format!("\n\t{}", path.display())).collect();
        Err(Diagnostic::new(format!(
            "Could not find or access '{name}'\nSearched in:{tried} on the Ansible Controller."
        )))
    }
}

fn with_templates(bases: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    bases.into_iter().flat_map(|base| [base.join("templates"), base])
}

fn is_role_tasks(folder: &Path) -> bool {
    ["main.yml", "main.yaml", "main", "../meta/main.yml", "../meta/main.yaml"]
        .iter()
        .any(|file| folder.join(file).exists())
}

fn file_variables(path: &Path, options: &FileOptions) -> Result<Map> {
    let status = path.metadata().context(|| format!("Unable to read '{}'", path.display()))?;
    let modified = datetime::from_timestamp(status.mtime() as f64 + status.mtime_nsec() as f64 / 1e9, false)?;
    Ok(Map::new()
        .with("template_host", rustix::system::uname().nodename().to_string_lossy().as_ref())
        .with("template_path", options.name.as_ref().map_or_else(|| Value::from(path), Value::from))
        .with("template_mtime", Value::DateTime(modified))
        .with("template_uid", os::user_name(status.uid()).map_or_else(|| u64::from(status.uid()).into(), Value::from))
        .with(
            "template_run_date",
            if tracking::is_ahead() { unknown_yet() } else { Value::DateTime(datetime::now(false)) },
        )
        .with("template_destpath", options.dest.as_ref())
        .with("template_fullpath", paths::absolute(path).as_path()))
}
