//! Renders template files, for the `template` module and lookup.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base::config::paths;
use base::config::settings::template::DEFAULT_MANAGED_STR;
use base::diagnostic::{Context, Result};
use base::value::{Map, Text, Value};

use super::Templar;
use crate::context::RenderContext;
use crate::control::unknown_yet;
use crate::file_options::FileOptions;
use crate::stdlib::strftime;
use crate::stdlib::{datetime, os};
use crate::syntax::{FileRole, Syntax};
use crate::{data, eval, secrecy, tracking};

/// The variables that only a template file has.
pub const FILE_VARIABLES: [&str; 8] = [
    "ansible_managed",
    "template_destpath",
    "template_fullpath",
    "template_host",
    "template_mtime",
    "template_path",
    "template_run_date",
    "template_uid",
];

impl FileOptions {
    pub(crate) fn syntax(&self) -> Result<Syntax> {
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
    /// Looks for a task's file along the search path, with and without `folder`: `files`, `templates` or `vars`.
    pub fn find_file(&self, folder: &str, name: &str) -> Result<PathBuf> {
        self.search_path().find_file(folder, name)
    }

    /// The text that the `template` module writes.
    pub fn render_file(&self, path: &Path, options: &FileOptions) -> Result<Text> {
        self.outermost(|| {
            let mut bases = self.search_path().folders()?;
            bases.extend(path.parent().map(Path::to_owned));
            let extra = Map::new().with("ansible_search_path", bases.iter().map(PathBuf::as_path).collect::<Value>());
            let result = self.evaluate_file(path, options, &extra, &with_templates(bases).collect::<Vec<_>>())?;
            let text = match data::finish::finish(&result)? {
                Value::None => "".into(),
                Value::Omit => return Err(super::omitted()),
                other => data::text(&other)?,
            };
            Ok(text.with_trust(false))
        })
    }

    /// What the `template` lookup gives. Unlike the module, it looks for includes beside the file first.
    pub(super) fn evaluate_for_lookup(&self, path: &Path, options: &FileOptions, extra: &Map) -> Result<Value> {
        let folders: Vec<_> = path
            .parent()
            .map(Path::to_owned)
            .into_iter()
            .chain(with_templates(self.search_path().folders()?))
            .collect();
        self.evaluate_file(path, options, extra, &folders)
    }

    /// A file's result with its native type. `extra` overrides all other variables.
    fn evaluate_file(&self, path: &Path, options: &FileOptions, extra: &Map, folders: &[PathBuf]) -> Result<Value> {
        let _level = tracking::descend()?;
        let template = self.environment().compile_file(path, FileRole::Main, &options.syntax()?)?;
        let mut variables = file_variables(path, options)?;
        if self.variables().get("ansible_managed")?.is_none() {
            variables.insert("ansible_managed", self.managed_notice(&variables)?);
        }
        variables.update(extra);
        let result = eval::run(&self.with_vars(variables), self.environment(), &template, folders)
            .and_then(data::into_defined)?;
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
            notice = strftime::strftime(&notice, modified);
        }
        Ok(pattern.derive(&notice).into())
    }
}

fn with_templates(bases: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    bases.into_iter().flat_map(|base| [base.join("templates"), base])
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
