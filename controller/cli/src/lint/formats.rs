//! Findings as text for people, and in the forms that editors and CI services read.

use std::collections::HashMap;
use std::path::Path;

use base::diagnostic::Diagnostic;
use protocol::Json;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Finding, Severity};

impl Finding {
    fn place(&self) -> String {
        let column = self.column().map(|column| format!(":{column}")).unwrap_or_default();
        format!("{}:{}{column}", self.path.display(), self.line())
    }

    fn remark(&self) -> &'static str {
        match self.level {
            Severity::Error => "",
            Severity::Warning => " (warning)",
            Severity::Ignored => " (ignored)",
        }
    }

    fn advice(&self) -> String {
        format!("{} {}", self.violation.message, self.violation.hint)
    }

    pub fn headline(&self) -> String {
        format!("{}: {}{}", self.violation.id(), self.violation.message.replace('\n', " "), self.remark())
    }

    /// The lines below the headline, each after a line break.
    pub fn details(&self, with_excerpt: bool) -> String {
        let details = match self.violation.origin {
            Some(origin) if with_excerpt => Diagnostic::new("").at(origin),
            _ => Diagnostic::new(format!("\nOrigin: {}", self.place())),
        };
        details.hint(&self.violation.hint).render()
    }

    pub fn pep8(&self) -> String {
        format!("{}: {}", self.place(), self.headline())
    }

    pub fn quiet(&self) -> String {
        format!("{} {}{}", self.violation.id(), self.place(), self.remark())
    }
}

/// The Code Climate form, which GitLab reads.
pub fn code_climate(findings: &[Finding]) -> Json {
    let mut counts = HashMap::new();
    let issue = |finding: &Finding| {
        let (path, line, violation) = (finding.path.to_string_lossy(), finding.line(), &finding.violation);
        // Without the line's number, so that a finding stays the same one when lines are added above it.
        let identity = format!("{path}\0{}\0{}", violation.id(), violation.message);
        let count = counts.entry(identity.clone()).and_modify(|count| *count += 1).or_insert(0);
        let location = match finding.column() {
            Some(column) => json!({"path": path, "positions": {"begin": {"line": line, "column": column}}}),
            None => json!({"path": path, "lines": {"begin": line}}),
        };
        json!({
            "type": "issue",
            "check_name": violation.id(),
            "categories": violation.rule.tags,
            "severity": if finding.level == Severity::Error { "major" } else { "minor" },
            "description": violation.message,
            "fingerprint": hex::encode(Sha256::digest(format!("{identity}\0{count}"))),
            "location": location,
            "content": {"body": violation.hint},
        })
    };
    findings.iter().map(issue).collect()
}

/// SARIF 2.1.0. Relative paths start from `here`.
pub fn sarif(findings: &[Finding], here: &Path) -> Json {
    let mut rules = indexmap::IndexMap::new();
    let result = |finding: &Finding| {
        let (id, rule) = (finding.violation.id(), finding.violation.rule);
        let description = json!({"id": id, "name": id, "shortDescription": {"text": rule.summary}, "properties": {"tags": rule.tags}});
        let (index, _) = rules.insert_full(id.clone(), description);
        let mut region = json!({"startLine": finding.line()});
        if let Some(column) = finding.column() {
            region["startColumn"] = json!(column);
        }
        let artifact = match finding.path.is_absolute() {
            true => json!({"uri": format!("file://{}", uri(&finding.path))}),
            false => json!({"uri": uri(&finding.path), "uriBaseId": "SRCROOT"}),
        };
        json!({
            "ruleId": id,
            "ruleIndex": index,
            "level": if finding.level == Severity::Error { "error" } else { "warning" },
            "message": {"text": finding.advice()},
            "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        })
    };
    let results: Vec<Json> = findings.iter().map(result).collect();
    let rules: Vec<Json> = rules.into_values().collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "errand", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": results,
            "originalUriBaseIds": {"SRCROOT": {"uri": format!("file://{}", uri(&here.join("")))}},
        }],
    })
}

fn uri(path: &Path) -> String {
    pycompat::url::quote(&path.to_string_lossy(), b"/")
}
