//! Finds mistakes in playbooks and roles, and runs nothing.
//!
//! `discovery.rs` finds the files, `walk.rs` goes through them as they are written, and `checks.rs` and `templates.rs` look at
//! each task. Then `forecasts.rs` has the engine go through whole playbooks with their variables. What may have an
//! explanation elsewhere in the project is a `Suspect`, until `declarations.rs` has looked for one. A `Violation` becomes a
//! `Finding` once `policy.rs` has given it a severity, and `formats.rs` prints it.

mod appending;
mod back_ends;
mod checks;
mod declarations;
mod discovery;
pub mod fixes;
mod forecasts;
pub mod formats;
mod inputs;
mod misspellings;
mod names;
mod noqa;
pub mod policy;
mod portability;
mod references;
pub mod rules;
mod templates;
mod walk;
mod word_list;

use std::path::{Path, PathBuf};

use base::diagnostic::secrets::hide;
use base::diagnostic::{Diagnostic, Origin, Result};
use fixes::Fix;
pub use inputs::RunInputs;
use policy::LintPolicy;
use rules::LintRule;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    /// A warning that the ignore file lists. `--strict` lets it pass.
    Ignored,
}

/// What a rule objects to.
pub struct Violation {
    pub rule: &'static LintRule,
    /// Such as the `action-core` of `fqcn[action-core]`.
    pub detail: Option<&'static str>,
    pub message: String,
    pub hint: String,
    /// `None` if it is about the whole task or file.
    pub origin: Option<Origin>,
    /// The file or role may well be right, but it cannot be looked at here.
    is_only_a_warning: bool,
    fix: Option<Fix>,
}

impl Violation {
    fn new(rule: &'static LintRule, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let (message, hint) = (message.into(), hint.into());
        Self { rule, detail: None, message, hint, origin: None, is_only_a_warning: false, fix: None }
    }

    fn from_error(rule: &'static LintRule, error: &Diagnostic) -> Self {
        let hint = error.advice().unwrap_or("Correct it, or list the file under exclude_paths.");
        Self::new(rule, hide(&error.to_string()), hide(hint)).at(error.origin())
    }

    fn detail(self, detail: &'static str) -> Self {
        Self { detail: Some(detail), ..self }
    }

    fn at(self, origin: Option<Origin>) -> Self {
        Self { origin: self.origin.or(origin), ..self }
    }

    pub fn id(&self) -> String {
        self.detail.map_or(self.rule.name.into(), |detail| format!("{}[{detail}]", self.rule.name))
    }

    /// Content that could not be understood has not been checked, so no skip list lets it pass.
    pub fn can_be_skipped(&self) -> bool {
        self.rule.profile != rules::Profile::Min
            || matches!(self.detail, Some("missing-file" | "missing-role" | "encrypted"))
    }

    /// The name that its message quotes first.
    fn subject(&self) -> Option<&str> {
        self.message.split('\'').nth(1)
    }

    /// A text of several lines has one origin. This moves on to the line that has the subject.
    fn on_its_own_line(self) -> Self {
        let later = || {
            let (origin, name) = (self.origin?, self.subject()?.rsplit('.').next()?);
            let text = origin.source.text()?;
            let mut lines = text.lines().enumerate().skip((origin.line as usize).checked_sub(1)?).take(200);
            let (index, line) = lines.find(|(_, line)| declarations::occurrences(line, name).next().is_some())?;
            let column = line[..line.find(name)?].chars().count() + 1;
            (index + 1 > origin.line as usize).then(|| origin.source.at(index + 1, column))
        };
        let is_in_template = [rules::JINJA.name, rules::UNDEFINED_VARIABLE.name].contains(&self.rule.name);
        Self { origin: later().filter(|_| is_in_template).or(self.origin), ..self }
    }

    /// Whether an entry of a list of rules means this.
    pub fn is_named(&self, name: &str) -> bool {
        self.rule.answers_to(name) || name == self.id()
    }
}

pub struct Finding {
    pub violation: Violation,
    /// From the working folder, if it is below that.
    pub path: PathBuf,
    pub level: Severity,
}

impl Finding {
    pub fn line(&self) -> u32 {
        self.violation.origin.map_or(1, |origin| origin.line.max(1))
    }

    pub fn column(&self) -> Option<u32> {
        self.violation.origin.map(|origin| origin.column).filter(|column| *column > 0)
    }
}

pub struct LintReport {
    /// By file and line.
    pub findings: Vec<Finding>,
    pub files: usize,
}

/// Checks `targets`, which are files and folders, and all that they lead to.
pub fn check(targets: &[PathBuf], policy: &LintPolicy, inputs: &RunInputs, here: &Path) -> Result<LintReport> {
    let mut outcome = walk::Walker::new(policy, &inputs.store.inputs.environment, here).run(targets, inputs)?;
    let key = |it: &Finding| {
        // Both passes may find an undefined variable, at different columns.
        let column = it.column().filter(|_| it.violation.rule.name != rules::UNDEFINED_VARIABLE.name);
        (it.path.clone(), it.line(), it.violation.id(), column, it.violation.subject().map(String::from))
    };
    outcome.findings.sort_by_cached_key(key);
    outcome.findings.dedup_by_key(|finding| key(finding));
    Ok(outcome)
}
