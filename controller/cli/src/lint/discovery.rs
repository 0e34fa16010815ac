//! Which files there are to check, and what each of them holds.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use base::collections::split_name;
use base::config::paths::{children, list};
use base::diagnostic::Result;
use base::open_files;
use base::value::{Map, Value};
use engine::playbook::short_name;

use super::checks::TaskPlacement;
use super::policy::LintPolicy;
use super::word_list::is_listed;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ContentKind {
    Plays,
    Tasks(TaskPlacement),
    RoleMetadata,
    Variables,
    /// Any other YAML, which only has to parse.
    Data,
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// The YAML files below `folder`, in order.
pub fn files_below(folder: &Path, policy: &LintPolicy) -> Result<Vec<PathBuf>> {
    let ignored = ignored_by_git(folder);
    let (mut files, mut folders, mut seen) = (Vec::new(), vec![folder.to_owned()], HashSet::new());
    while let Some(folder) = folders.pop() {
        // Links may lead in a circle.
        if !seen.insert(folder.canonicalize().unwrap_or(folder.clone())) {
            continue;
        }
        for path in list(&folder)? {
            if name_of(&path).starts_with('.') || ignored.contains(&path) || policy.excludes(&path) {
                continue;
            } else if path.is_dir() {
                folders.extend((!holds_other_things(&path)).then_some(path));
            } else if path.extension().is_some_and(|ending| ending == "yml" || ending == "yaml") {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}

/// Without following links to folders, which may lead in a circle.
pub fn templates_below(path: &Path) -> Vec<PathBuf> {
    match path.symlink_metadata().is_ok_and(|status| status.is_dir()) {
        true => children(path).iter().flat_map(|child| templates_below(child)).collect(),
        false => Vec::from_iter(path.extension().is_some_and(|ending| ending == "j2").then(|| path.into())),
    }
}

fn holds_other_things(folder: &Path) -> bool {
    let is_payload = is_listed(name_of(folder), "files templates node_modules") && !folder.join("tasks").is_dir();
    is_payload || folder.join("pyvenv.cfg").exists()
}

/// Empty outside a repository, without git, and where the folder itself is ignored.
fn ignored_by_git(folder: &Path) -> HashSet<PathBuf> {
    let mut git = open_files::command("git");
    git.args(["-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--ignored", "--exclude-standard"]);
    let listed = git.arg("--directory").current_dir(folder).stdin(Stdio::null()).output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    listed.split(|byte| *byte == 0).map(|name| folder.join(OsStr::from_bytes(name))).collect()
}

/// What a file holds by its place in a role or project.
pub fn by_place(path: &Path) -> Option<ContentKind> {
    let is_project =
        |folder: &Path| [".git", "ansible.cfg", ".ansible-lint"].iter().any(|name| folder.join(name).exists());
    path.ancestors().skip(1).take(3).take_while(|folder| !is_project(folder)).find_map(|folder| match name_of(folder) {
        "tasks" => Some(ContentKind::Tasks(TaskPlacement::default())),
        "handlers" => Some(ContentKind::Tasks(TaskPlacement { is_handler: true, is_conditional: false })),
        "meta" if path.file_stem().is_some_and(|stem| stem == "main") => Some(ContentKind::RoleMetadata),
        "defaults" | "vars" | "group_vars" | "host_vars" => Some(ContentKind::Variables),
        "meta" => Some(ContentKind::Data),
        _ => None,
    })
}

/// Guesses the kind of a file that no playbook or role refers to.
pub fn guess(path: &Path, document: &Value) -> ContentKind {
    let entries = || document.as_list().unwrap_or_default().iter().filter_map(Value::as_map);
    let starts_a_play =
        |key: &str| is_listed(short_name(key), "hosts import_playbook tasks pre_tasks post_tasks roles");
    let lacks_its_dash = |play: &Map| play.contains("hosts") && (play.contains("tasks") || play.contains("roles"));
    let names_an_action = |key: &str| {
        is_listed(key, "block action local_action") || sdk::find(key).is_some() || split_name(key).is_some()
    };
    match by_place(path) {
        _ if entries().any(|entry| entry.contains("hosts")) => ContentKind::Plays,
        Some(content) => content,
        None if entries().flat_map(Map::named).any(|(key, _)| starts_a_play(key)) => ContentKind::Plays,
        None if document.as_map().is_some_and(lacks_its_dash) => ContentKind::Plays,
        None if entries().flat_map(Map::named).any(|(key, _)| names_an_action(key)) => {
            ContentKind::Tasks(TaskPlacement::default())
        }
        None => ContentKind::Data,
    }
}
