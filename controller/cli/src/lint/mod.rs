//! Finds mistakes in playbooks and roles. It reads files as they are written, and renders and runs nothing.
//!
//! `discovery.rs` finds the files, `walk.rs` goes through them, and `checks.rs` looks at each task. A `Violation`
//! becomes a `Finding` once `policy.rs` has given it a severity, and `formats.rs` prints it.

mod appending;
mod checks;
mod discovery;
pub mod formats;
mod names;
mod noqa;
pub mod policy;
pub mod rules;
mod walk;
mod word_list;

use std::path::{Path, PathBuf};

use base::config::Config;
use base::diagnostic::{Diagnostic, Origin, Result};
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
}

impl Violation {
    fn new(rule: &'static LintRule, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { rule, detail: None, message: message.into(), hint: hint.into(), origin: None }
    }

    fn from_error(rule: &'static LintRule, error: &Diagnostic) -> Self {
        let hint = error.advice().unwrap_or("Correct it, or list the file under exclude_paths.");
        Self::new(rule, error.to_string(), hint).at(error.origin())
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
        self.rule.profile != rules::Profile::Min || self.detail == Some("missing-file") || self.is_only_a_warning()
    }

    /// The file or role may well be right, but it cannot be looked at here.
    fn is_only_a_warning(&self) -> bool {
        matches!(self.detail, Some("encrypted" | "missing-role"))
    }

    /// Whether an entry of a list of rules means this.
    fn is_named(&self, name: &str) -> bool {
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
pub fn check(targets: &[PathBuf], policy: &LintPolicy, config: &Config, here: &Path) -> Result<LintReport> {
    let mut outcome = walk::Walker::new(policy, config, here).run(targets)?;
    let key = |finding: &Finding| (finding.path.clone(), finding.line(), finding.violation.id(), finding.column());
    outcome.findings.sort_by_cached_key(key);
    outcome.findings.dedup_by_key(|finding| key(finding));
    Ok(outcome)
}
