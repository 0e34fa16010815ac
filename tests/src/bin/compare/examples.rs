//! The EXAMPLES of the builtin modules must pass `--syntax-check` in errand wherever they do in ansible-core.

use serde_json::Value;

use crate::tools::{Tool, Tools, gist};

pub fn compare(tools: &Tools) -> Vec<String> {
    let ask = |flags: &[&str]| -> serde_json::Map<String, Value> {
        let json = tools.run(Tool::Ansible, "ansible-doc", flags, &[]).expect("ansible-doc works");
        serde_json::from_str(&json).expect("it prints an object")
    };
    let names = ask(&["--json", "--list", "ansible.builtin"]);
    let pages = ask(&["--json"].into_iter().chain(names.keys().map(String::as_str)).collect::<Vec<_>>());
    let (mut passed, mut refused_by_both, mut differences) = (0, 0, Vec::new());
    for (name, page) in &pages {
        for (index, example) in entries(page["examples"].as_str().unwrap_or_default()).iter().enumerate() {
            let file = tools.write(&format!("{name}-{index}.yml"), &as_playbook(example));
            let check = |tool| tools.run(tool, "ansible-playbook", &["-i", "localhost,", "--syntax-check"], &[&file]);
            match check(Tool::Errand) {
                Ok(_) => passed += 1,
                Err(_) if check(Tool::Ansible).is_err() => refused_by_both += 1,
                Err(errors) => {
                    differences.push(format!("Only errand refuses an example of {name}:\n{}", gist(&errors)))
                }
            }
        }
    }
    println!("| Modules | Examples that errand accepts | Both refuse | Differ |\n|---|---|---|---|");
    println!("| {} | {passed} | {refused_by_both} | {} |", pages.len(), differences.len());
    differences
}

/// Each on its own, so that one that imports a missing file hides no other.
fn entries(examples: &str) -> Vec<String> {
    examples.split("\n- ").skip(1).map(|entry| format!("- {entry}\n")).collect()
}

fn as_playbook(example: &str) -> String {
    let is_play =
        example.contains("\n  hosts:") || example.starts_with("- hosts:") || example.contains("import_playbook:");
    if is_play { example.into() } else { format!("- hosts: all\n  tasks:\n  {}", example.replace('\n', "\n  ")) }
}
