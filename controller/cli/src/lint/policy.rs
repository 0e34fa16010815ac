//! What a project wants checked: its .ansible-lint and its ignore file.

use std::path::{Path, PathBuf};

use base::config::{lines, paths, read_text};
use base::diagnostic::{Context, Diagnostic, Origin, Result, warn};
use base::yaml::SideFile;
use clap::ValueEnum;
use protocol::Json;
use pycompat::fnmatch;
use pycompat::json::{repr, to_str};
use pycompat::text::parse_bool;

use super::rules::{self, Profile};
use super::word_list::is_listed;
use super::{Severity, Violation};

const SETTINGS_FILES: [&str; 5] = [
    ".ansible-lint",
    ".ansible-lint.yml",
    ".ansible-lint.yaml",
    ".config/ansible-lint.yml",
    ".config/ansible-lint.yaml",
];
const IGNORE_FILES: [&str; 2] = [".ansible-lint-ignore", ".config/ansible-lint-ignore.txt"];
const KEYS: &str = "enable_list exclude_paths mock_filters mock_roles profile skip_list strict tags warn_list";
/// Keys that need no handling: errand fetches nothing, and no module has to be installed.
const MET_KEYS: &str = "mock_modules offline skip_action_validation";
const LACKING_KEYS: &str = "display_relative_path extra_vars kinds loop_var_prefix max_block_depth max_tasks \
    only_builtins_allow_collections only_builtins_allow_modules parseable progressive project_dir quiet rules \
    rulesdir sarif_file supported_ansible_also task_name_prefix use_default_rules var_naming_pattern verbosity \
    write_exclude_list write_list";

#[derive(Default)]
pub struct LintPolicy {
    /// The folder that the paths in the settings and the ignore file start from.
    pub root: PathBuf,
    pub profile: Option<Profile>,
    pub skip_list: Vec<String>,
    pub warn_list: Vec<String>,
    pub enable_list: Vec<String>,
    /// If there are any, only these rules apply.
    pub tags: Vec<String>,
    pub mock_filters: Vec<String>,
    pub mock_roles: Vec<String>,
    pub strict: bool,
    excluded: Vec<Exclusion>,
    ignored: Vec<Ignored>,
}

/// A pattern as in .gitignore.
struct Exclusion {
    base: PathBuf,
    parts: Vec<String>,
    takes_back: bool,
}

struct Ignored {
    path: PathBuf,
    rule: String,
    is_hidden: bool,
}

impl LintPolicy {
    /// Without a `file`, the nearest one counts, up to the top of the repository.
    pub fn load(file: Option<&Path>, here: &Path) -> Result<Self> {
        let in_folder = |folder: &Path| SETTINGS_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file());
        let top = here.ancestors().find(|folder| in_folder(folder).is_some() || folder.join(".git").exists());
        let file = file.map(paths::absolute).or_else(|| in_folder(top?));
        let folder = file.as_deref().filter(|file| file.is_file()).and_then(Path::parent);
        let root = folder.and_then(|folder| if folder.ends_with(".config") { folder.parent() } else { Some(folder) });
        let mut policy = Self { root: root.or(top).unwrap_or(here).into(), ..Self::default() };
        let Some(file) = file else { return Ok(policy) };
        let settings = SideFile::read(&file)?;
        for (key, value) in settings.data.as_object().into_iter().flatten() {
            let origin = settings.origin_of(key);
            policy.set(key, value, origin).map_err(|error| error.at(origin))?;
        }
        Ok(policy)
    }

    fn set(&mut self, key: &str, value: &Json, origin: Origin) -> Result<()> {
        let refusal = |expected: &str| Diagnostic::new(format!("{key} must be {expected}, not {}.", repr(value)));
        let list = || match value {
            Json::Null => Ok(Vec::new()),
            Json::Array(items) if items.iter().all(|item| matches!(item, Json::String(_) | Json::Number(_))) => {
                Ok(items.iter().map(to_str).collect())
            }
            _ => Err(refusal("a list of names").hint("Start each entry with a dash.")),
        };
        match key {
            "skip_list" => self.skip_list = list()?,
            "warn_list" => self.warn_list = list()?,
            "enable_list" => self.enable_list = list()?,
            "tags" => self.tags = list()?,
            "mock_filters" => self.mock_filters = list()?,
            "mock_roles" => self.mock_roles = list()?,
            "exclude_paths" => list()?.iter().for_each(|pattern| self.exclude(pattern, &self.root.clone())),
            "strict" => self.strict = parse_bool(&to_str(value)).ok_or_else(|| refusal("true or false"))?,
            "profile" if value.is_null() => {}
            "profile" => {
                let refuse = |_| refusal("min, basic, moderate, safety, shared or production");
                self.profile = Some(Profile::from_str(&to_str(value), false).map_err(refuse)?);
            }
            name if is_listed(name, MET_KEYS) => {}
            name if is_listed(name, LACKING_KEYS) => {
                let place = origin.file_and_line();
                warn(Diagnostic::new(format!("{place}: errand lint has no setting '{name}', so it has no effect.")));
            }
            name => {
                let error = Diagnostic::new(format!("'{name}' is not a lint setting.")).suggest(name, KEYS.split(' '));
                return Err(error.hint(format!("There are {}.", KEYS.replace(' ', ", "))));
            }
        }
        Ok(())
    }

    /// A selection without any rule would let everything pass.
    pub fn refuse_unknown_tags(&self) -> Result<()> {
        let is_known = |tag: &&String| match tag.strip_prefix("fqcn[").and_then(|rest| rest.strip_suffix(']')) {
            Some(detail) => ["action-core", "action", "canonical", "keyword"].contains(&detail),
            None => rules::ALL.iter().any(|rule| rule.answers_to(tag.split('[').next().unwrap_or(tag))),
        };
        let Some(tag) = self.tags.iter().find(|tag| !is_known(tag)) else { return Ok(()) };
        Err(Diagnostic::new(format!("errand lint has no rule or tag '{tag}'."))
            .suggest(tag, rules::ALL.iter().map(|rule| rule.name))
            .hint("'errand lint -L' lists them."))
    }

    pub fn ignore_file(&self) -> PathBuf {
        let [usual, other] = IGNORE_FILES.map(|name| self.root.join(name));
        if !usual.exists() && other.exists() { other } else { usual }
    }

    pub fn read_ignore_file(&mut self, file: &Path) -> Result<()> {
        let text = read_text(file).context(|| "Unable to read the ignore file")?;
        for (index, line) in lines(&text).enumerate() {
            let line = line.split('#').next().unwrap_or_default().trim();
            let (entry, is_hidden) = line.strip_suffix(" skip").map_or((line, false), |entry| (entry.trim_end(), true));
            match entry.rsplit_once(char::is_whitespace) {
                Some((path, rule)) => {
                    let path = paths::absolute(&self.root.join(path.trim_end()));
                    self.ignored.push(Ignored { path, rule: rule.into(), is_hidden });
                }
                None if entry.is_empty() => {}
                None => {
                    let error = Diagnostic::new(format!("{}:{}: '{line}' names no rule.", file.display(), index + 1));
                    return Err(error.hint("Write 'PATH RULE', or 'PATH RULE skip'."));
                }
            }
        }
        Ok(())
    }

    pub fn exclude(&mut self, pattern: &str, base: &Path) {
        let (pattern, takes_back) = pattern.strip_prefix('!').map_or((pattern, false), |rest| (rest, true));
        let pattern = pattern.trim_end_matches('/');
        let (mut base, mut parts) = (base.to_owned(), Vec::new());
        if pattern.starts_with('/') && Path::new(pattern).starts_with(&self.root) {
            base = "/".into();
        } else if !pattern.contains('/') {
            parts.push("**".into());
        }
        for part in pattern.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." && parts.is_empty() { _ = base.pop() } else { parts.push(part.into()) }
        }
        self.excluded.extend((!pattern.is_empty()).then_some(Exclusion { base, parts, takes_back }));
    }

    pub(super) fn excludes(&self, path: &Path) -> bool {
        let applies = |exclusion: &&Exclusion| {
            let names = |below: &Path| below.iter().map(|name| name.to_string_lossy().into()).collect::<Vec<String>>();
            path.strip_prefix(&exclusion.base).is_ok_and(|below| starts_like(&names(below), &exclusion.parts))
        };
        self.excluded.iter().rev().find(applies).is_some_and(|exclusion| !exclusion.takes_back)
    }

    /// `None` if it is not to be shown. `skipped` are the names in its `# noqa` comments.
    pub(super) fn level(&self, violation: &Violation, path: &Path, skipped: &[&str]) -> Option<Severity> {
        if !violation.can_be_skipped() {
            return Some(Severity::Error);
        }
        let is_in = |list: &[String]| list.iter().any(|name| violation.is_named(name));
        let is_selected = match self.tags[..] {
            [] if violation.rule.answers_to("opt-in") => false,
            [] => self.profile.is_none_or(|profile| violation.rule.profile <= profile),
            _ => is_in(&self.tags),
        };
        let is_skipped = is_in(&self.skip_list) || skipped.iter().any(|name| violation.is_named(name));
        match self.ignored.iter().find(|entry| entry.path == path && violation.is_named(&entry.rule)) {
            _ if is_skipped || !(is_selected || is_in(&self.enable_list)) => None,
            Some(entry) => (!entry.is_hidden).then_some(Severity::Ignored),
            None if is_in(&self.warn_list) || violation.is_only_a_warning => Some(Severity::Warning),
            None => Some(Severity::Error),
        }
    }
}

/// Whether the pattern matches the path, or one of its folders.
fn starts_like(names: &[String], pattern: &[String]) -> bool {
    match pattern.split_first() {
        None => true,
        Some((part, rest)) if part == "**" => (0..names.len()).any(|skip| starts_like(&names[skip..], rest)),
        Some((part, rest)) => {
            names.split_first().is_some_and(|(name, below)| fnmatch::matches(name, part) && starts_like(below, rest))
        }
    }
}
