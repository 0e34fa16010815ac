//! Every playbook and role that ansible-core loads must load in errand, with the same `--list-tasks`.

use std::path::{Path, PathBuf};

use regex_lite::{Captures, Regex};

use crate::tools::{Tool, Tools, changed_lines, entries, gist};

/// Ansible takes longer to start than to load most playbooks, so it is given many at once.
const BATCH: usize = 32;

#[derive(Default)]
struct Tally {
    same: usize,
    tasks: usize,
    refused_by_both: usize,
    /// The files, each with Ansible's reason.
    refused_by_ansible: Vec<String>,
    differences: Vec<String>,
}

pub fn compare(tools: &Tools) -> Vec<String> {
    let collections: Vec<PathBuf> = (tools.collection_paths.iter())
        .flat_map(|path| entries(&path.join("ansible_collections")))
        .flat_map(|namespace| entries(&namespace))
        .collect();
    let playbooks = collections.iter().flat_map(|collection| yaml_files(&collection.join("playbooks")));
    let roles = collections.iter().flat_map(|collection| entries(&collection.join("roles")));
    let kinds: [(&str, Vec<PathBuf>); 2] = [
        ("Playbooks", playbooks.filter(|file| holds_plays(file)).collect()),
        ("Roles", roles.filter(|role| role.is_dir()).map(|role| playbook_for(&role, tools)).collect()),
    ];
    println!(
        "| | Same listing | Tasks listed | Both refuse | Only Ansible refuses | Differ |\n|---|---|---|---|---|---|"
    );
    let (mut differences, mut notes) = (Vec::new(), Vec::new());
    for (kind, files) in kinds {
        let mut tally = Tally::default();
        files.chunks(BATCH).for_each(|batch| tally.add(batch, tools));
        let Tally { same, tasks, refused_by_both, refused_by_ansible, .. } = tally;
        println!(
            "| {kind} | {same} | {tasks} | {refused_by_both} | {} | {} |",
            refused_by_ansible.len(),
            tally.differences.len()
        );
        differences.extend(tally.differences);
        notes.extend(refused_by_ansible);
    }
    notes.iter().for_each(|note| println!("\n{note}"));
    differences
}

impl Tally {
    fn add(&mut self, files: &[PathBuf], tools: &Tools) {
        let mut loaded = Vec::new();
        for file in files {
            match list(tools, Tool::Errand, &[file]) {
                Ok(listing) => loaded.push((file.as_path(), listing)),
                Err(_) if list(tools, Tool::Ansible, &[file]).is_err() => self.refused_by_both += 1,
                Err(errors) => {
                    self.differences.push(format!("Only errand refuses {}:\n{}", file.display(), gist(&errors)))
                }
            }
        }
        self.confirm(&loaded, tools);
    }

    /// Halves the batch until it has found each file on which Ansible says something else.
    fn confirm(&mut self, loaded: &[(&Path, String)], tools: &Tools) {
        if loaded.is_empty() {
            return;
        }
        let files: Vec<&Path> = loaded.iter().map(|(file, _)| *file).collect();
        let ours: String = loaded.iter().map(|(_, listing)| listing.as_str()).collect();
        match list(tools, Tool::Ansible, &files) {
            Ok(theirs) if theirs == ours => {
                self.same += loaded.len();
                self.tasks += ours.lines().filter(|line| line.starts_with("      ")).count();
            }
            _ if loaded.len() > 1 => loaded.chunks(loaded.len().div_ceil(2)).for_each(|half| self.confirm(half, tools)),
            Err(errors) => {
                let reason = gist(&errors).lines().next().unwrap_or_default();
                self.refused_by_ansible.push(format!("Only Ansible refuses {}: {reason}", files[0].display()));
            }
            Ok(theirs) => {
                let diff = changed_lines(&theirs, &ours);
                self.differences.push(format!("The listings of {} differ:\n{diff}", files[0].display()));
            }
        }
    }
}

/// With sorted tags, since Ansible prints a play's in an order that varies.
fn list(tools: &Tools, tool: Tool, files: &[&Path]) -> Result<String, String> {
    let listing = tools.run(tool, "ansible-playbook", &["-i", "localhost,", "--list-tasks"], files)?;
    let sorted = |found: &Captures| {
        let mut tags: Vec<&str> = found[2].split(',').collect();
        tags.sort();
        format!("{}[{}]", &found[1], tags.join(","))
    };
    let play = Regex::new(r"(?m)^(  play #.*\tTAGS: )\[(.*)\]$").expect("the pattern is valid");
    Ok(play.replace_all(&listing, sorted).into_owned())
}

fn playbook_for(role: &Path, tools: &Tools) -> PathBuf {
    let part = |up: usize| role.ancestors().nth(up).and_then(Path::file_name).unwrap_or_default().display();
    let name = format!("{}.{}.{}", part(3), part(2), part(0));
    tools.write(&format!("{name}.yml"), &format!("- hosts: all\n  roles: [{name}]\n"))
}

/// The folders of playbooks hold variables and tasks too.
fn holds_plays(file: &Path) -> bool {
    let text = String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
    text.contains("hosts:") || text.contains("import_playbook:")
}

fn yaml_files(path: &Path) -> Vec<PathBuf> {
    match path.extension() {
        _ if path.is_dir() => entries(path).iter().flat_map(|entry| yaml_files(entry)).collect(),
        Some(extension) if extension == "yml" || extension == "yaml" => vec![path.into()],
        _ => Vec::new(),
    }
}
