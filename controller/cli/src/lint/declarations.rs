//! Searches a project's text for any sign that a name exists: an inventory, a README or a commented default may have it.
//!
//! It goes by lines and not by syntax, and errs towards finding one, since that only makes the linter say less.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use base::config::paths;

use super::Violation;
use super::templates::Skipped;
use super::word_list::is_listed;

const MAX_FILES: usize = 50_000;
const MAX_FILE_SIZE: u64 = 1 << 20;
/// What stands at the top of a project.
const MARKERS: [&str; 5] = [".git", "ansible.cfg", ".ansible-lint", "galaxy.yml", "MANIFEST.json"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Declaration {
    Variable(String),
    Plugin(String),
    Handler(String),
    /// In a requirements file.
    Role(String),
}

/// A violation that is reported unless the project has a declaration.
pub struct Suspect {
    pub violation: Violation,
    pub skipped: Skipped,
    pub unless: Option<Declaration>,
}

/// Those of `wanted` that are in the projects to which `places` belong.
pub fn find(mut wanted: HashSet<Declaration>, places: &BTreeSet<PathBuf>) -> HashSet<Declaration> {
    let top = |place: &PathBuf| {
        let marked = place.ancestors().find(|folder| MARKERS.iter().any(|name| folder.join(name).exists()));
        marked.unwrap_or(place).to_owned()
    };
    let (mut pending, mut seen, mut found) = (Vec::from_iter(places.iter().map(top)), HashSet::new(), HashSet::new());
    while let Some(path) = pending.pop().filter(|_| !wanted.is_empty() && seen.len() < MAX_FILES) {
        let Ok(status) = path.metadata() else { continue };
        if !seen.insert(path.canonicalize().unwrap_or(path.clone())) {
            continue;
        } else if status.is_dir() {
            let is_hidden =
                |child: &PathBuf| child.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            pending.extend(
                paths::children(&path)
                    .into_iter()
                    .filter(|child| !is_hidden(child) && !child.join("pyvenv.cfg").exists()),
            );
        } else if status.is_file() && status.len() <= MAX_FILE_SIZE {
            let bytes = std::fs::read(&path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            found.extend(wanted.extract_if(|declaration| declaration.is_in(&path, &text)));
        }
    }
    found
}

impl Declaration {
    fn is_in(&self, path: &Path, text: &str) -> bool {
        let ending = path.extension().unwrap_or_default().to_string_lossy();
        match self {
            Self::Variable(name) => occurrences(text, name)
                .any(|(before, after)| is_listed(&ending, "md rst py") || declares_a_variable(before, after)),
            Self::Plugin(name) => ending == "py" && occurrences(text, name).next().is_some(),
            Self::Handler(name) => occurrences(text, name).any(|(before, after)| {
                let is_whole = after.trim_matches(['"', '\'', ' ', '\r']).is_empty();
                before.contains("listen")
                    || (is_whole && (before.contains("name:") || path.iter().any(|it| it == "handlers")))
            }),
            Self::Role(name) => path.to_string_lossy().contains("requirements") && text.contains(name),
        }
    }
}

/// The rest of the line on both sides, for each time that `name` stands as a whole word.
pub fn occurrences<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let sides = |(start, _): (usize, _)| {
        let before = text[..start].rsplit('\n').next().unwrap_or_default();
        (before, text[start + name.len()..].split('\n').next().unwrap_or_default())
    };
    text.match_indices(name)
        .map(sides)
        .filter(move |(before, after)| !before.ends_with(is_in_word) && !after.starts_with(is_in_word))
}

fn declares_a_variable(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_end_matches(['"', '\'', ' ']), after.trim_start_matches(['"', '\'', ']', ' ']));
    let is_assigned = after.starts_with(':') || (after.starts_with('=') && !after.starts_with("=="));
    let is_named = ["register:", "_var:", "name:", " as", "import"].iter().any(|word| before.ends_with(word));
    let is_bound =
        before.contains("macro ") || before.rsplit_once("for ").is_some_and(|(_, rest)| !rest.contains(" in"));
    let rest = after.split("}}").next().unwrap_or_default();
    let is_guarded = ["defined", "default", "|d(", "| d("].iter().any(|word| rest.contains(word));
    is_assigned || is_named || is_bound || is_guarded
}
