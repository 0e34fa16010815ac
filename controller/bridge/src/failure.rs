//! Says where a plugin failed: the innermost line of a Python stack that belongs to the plugin.

use std::path::{Path, PathBuf};

use base::diagnostic::{Diagnostic, DiagnosticKind};
use serde::Deserialize;

/// A file and a line.
pub type Frame = (PathBuf, usize);

/// An exception, as `describe` in `requests.py` gives it.
#[derive(Deserialize)]
pub struct PythonError {
    pub(super) message: String,
    hint: Option<String>,
    /// Of its class.
    name: String,
    /// From the innermost outwards.
    frames: Vec<Frame>,
    is_undefined: bool,
    /// The plugin did not catch errand's refusal of a question.
    pub is_refusal: bool,
}

/// Tells a plugin's files from those of Python, its libraries and errand.
#[derive(Clone, Copy)]
pub struct Blame<'a> {
    pub import_path: &'a [PathBuf],
    pub plugin: Option<&'a Path>,
}

impl Blame<'_> {
    pub fn exception(&self, error: PythonError) -> Diagnostic {
        let kind = if error.is_undefined { DiagnosticKind::Undefined } else { DiagnosticKind::General };
        let diagnostic = error.hint.into_iter().fold(Diagnostic::new(error.message).with_kind(kind), Diagnostic::hint);
        match self.place(&error.frames) {
            Some(place) => diagnostic.note(format!("Python raised {} in {place}.", error.name), None),
            None => diagnostic,
        }
    }

    /// `what` happened where `trace` ends, which is a stack as Python's `faulthandler` writes it.
    pub fn sudden_end(&self, what: &str, trace: &str) -> Diagnostic {
        let frame = |line: &str| {
            let (file, rest) = line.trim_start().strip_prefix("File \"")?.rsplit_once("\", line ")?;
            Some((PathBuf::from(file), rest.split(' ').next()?.parse().ok()?))
        };
        let cause = trace.lines().find_map(|line| line.strip_prefix("Fatal Python error: "));
        let what = cause.map_or_else(|| what.to_owned(), |cause| format!("{what} ({cause})"));
        Diagnostic::new(match self.place(&trace.lines().filter_map(frame).collect::<Vec<_>>()) {
            Some(place) => format!("{what} in {place}."),
            None => format!("{what}."),
        })
    }

    fn place(&self, frames: &[Frame]) -> Option<String> {
        let is_plugins = |file: &Path| {
            let is_library = self.import_path.iter().any(|folder| file.starts_with(folder));
            let is_in_collection = file.iter().any(|part| part == "ansible_collections");
            Some(file) == self.plugin || (file.is_absolute() && (is_in_collection || !is_library))
        };
        match frames.iter().find(|(file, _)| is_plugins(file)) {
            Some((file, line)) => Some(format!("{}, line {line}", file.display())),
            None => self.plugin.map(|file| file.display().to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_blame_passes_over_libraries_and_errands_own_files() {
        let trace = "Fatal Python error: Segmentation fault\n\nStack (most recent call first):\n  \
            File \"errand_worker/requests.py\", line 3 in exit\n  File \"/lib/python/ctypes.py\", line 5 in at\n  \
            File \"/site/action_plugins/a.py\", line 7 in run\n";
        let blame = Blame { import_path: &["/lib/python".into()], plugin: Some(Path::new("/site/b.py")) };
        let said = |trace| blame.sudden_end("It ended", trace).to_string();
        assert_eq!(said(trace), "It ended (Segmentation fault) in /site/action_plugins/a.py, line 7.");
        assert_eq!(said(""), "It ended in /site/b.py.");
    }
}
