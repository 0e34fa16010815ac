//! Other people's roles, run twice by each tool in twin containers, must print the same and leave the same behind.
//!
//! Each playbook in tests/compare applies one role, and `ROLES` chooses among them. The tools run inside the containers, since roles also act on
//! their controller.

use std::path::{Path, PathBuf};

use errand_tests::hosts::Debian;
use errand_tests::{cache_folder, errand_binary, workspace_root};
use regex_lite::Regex;

use crate::tools::{Tool, Tools, changed_lines, entries, gist};

/// Roles ask for the host's domain, and DebOps for a group named after the role.
const PREPARE: &str = r#"echo '127.0.1.1 debian.example.test debian' >>/etc/hosts
    apt-get -qq update 2>/dev/null
    mkdir /run/project
    printf '%s\n' '[debops_all_hosts]' debian "[debops_service_$role]" debian '[all:vars]' ansible_connection=local \
        ansible_python_interpreter=/usr/bin/python3 errand_look_ahead=always >/run/project/hosts
    touch /run/start"#;

/// The root file system without the tools' own folders, with checksums of /etc and new files; ACLs; services.
const STATE: &str = r#"all() { find / -xdev -mindepth 1 \( -name __pycache__ -o -name .ansible -o -path /var/log/journal \) -prune -o "$@"; }
    all -printf '%p: %y %m %u:%g %l\n'
    all -type f \( -path '/etc/*' -o -cnewer /run/start \) -exec sha1sum {} + | sed -E 's/^(\S+)  (.*)/\2: holds \1/'
    ! command -v getfacl >/dev/null || getfacl --recursive --skip-base --absolute-names --tabular /etc /home /srv /var/local |
        awk '/^# file: / { file = substr($0, 9); next } NF { print file ": acl " $0 }'
    systemctl list-units --type=service --state=running,failed --plain --no-legend | awk '{ print $1 ": " $4 }'"#;

struct Outcome {
    /// What the first and the second run printed.
    runs: [Result<String, String>; 2],
    state: String,
}

pub fn compare(tools: &Tools) -> Vec<String> {
    let (folder, mut differences) = (workspace_root().join("tests/compare"), Vec::new());
    let varying = varying(&folder.join("varying.txt"));
    println!("| Role | Tasks | Changed in the first run | In the second | Checksums | Differences |");
    println!("|---|---|---|---|---|---|");
    for playbook in entries(&folder).iter().filter(|file| file.extension().is_some_and(|it| it == "yml")) {
        let role = playbook.file_stem().unwrap_or_default().to_string_lossy();
        if std::env::var("ROLES").is_ok_and(|chosen| !chosen.split_whitespace().any(|it| it == role)) {
            continue;
        }
        let [theirs, ours] = std::thread::scope(|scope| {
            let twins = [Tool::Ansible, Tool::Errand].map(|tool| {
                let (role, varying) = (&role, &varying);
                scope.spawn(move || apply(tools, tool, role, playbook, varying))
            });
            twins.map(|twin| twin.join().expect("the container works"))
        });
        let found = differences_of(&theirs, &ours);
        let [first, second] = ours.runs.each_ref().map(|run| run.as_deref().unwrap_or_default());
        println!(
            "| {role} | {} | {} | {} | {} | {} |",
            first.matches("\nTASK [").count(),
            changes(first),
            changes(second),
            ours.state.matches(": holds ").count(),
            found.len()
        );
        differences.extend(found.into_iter().map(|difference| format!("{role}: {difference}")));
    }
    differences
}

fn apply(tools: &Tools, tool: Tool, role: &str, playbook: &Path, varying: &Regex) -> Outcome {
    let (binary, ansible) = (errand_binary(), cache_folder().join("ansible/bin"));
    let debian = Debian::roles(&[&cache_folder(), &binary, playbook]);
    debian.run(&format!("role={role}\n{PREPARE}"));
    let program: Vec<PathBuf> = match tool {
        Tool::Ansible => vec![ansible.join("ansible-playbook")],
        Tool::Errand => vec![binary, "playbook".into()],
    };
    let settings = [
        "LANG=C.UTF-8".into(),
        "ANSIBLE_PIPELINING=true".into(),
        // DebOps has conditions that are not booleans.
        "ANSIBLE_ALLOW_BROKEN_CONDITIONALS=true".into(),
        format!("ANSIBLE_COLLECTIONS_PATH={}", tools.collections_setting().display()),
        format!("ERRAND_ANSIBLE_CORE_PYTHON={}", ansible.join("python").display()),
    ];
    let run = || {
        let mut docker = std::process::Command::new("docker");
        docker.args(["exec", "--workdir=/run/project", &debian.name, "env"]).args(&settings).args(&program);
        let output = docker.args(["-i", "hosts"]).arg(playbook).output().expect("docker runs");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if output.status.success() { Ok(stdout) } else { Err(gist(&(stdout + &stderr)).into()) }
    };
    let runs = [run(), run()];
    let state = debian.run(STATE);
    let mut lines: Vec<&str> = state.lines().filter(|line| !varying.is_match(line)).collect();
    lines.sort_unstable();
    Outcome { runs, state: lines.join("\n") + "\n" }
}

fn differences_of(theirs: &Outcome, ours: &Outcome) -> Vec<String> {
    let mut differences = Vec::new();
    for (ordinal, runs) in ["first", "second"].into_iter().zip(theirs.runs.iter().zip(&ours.runs)) {
        differences.extend(match runs {
            (Err(output), _) => Some(format!("Ansible's {ordinal} run failed:\n{output}")),
            (_, Err(output)) => Some(format!("errand's {ordinal} run failed:\n{output}")),
            (Ok(theirs), Ok(ours)) if theirs == ours => None,
            (Ok(theirs), Ok(ours)) => Some(format!("the {ordinal} runs differ:\n{}", changed_lines(theirs, ours))),
        });
    }
    if theirs.state != ours.state {
        differences.push(format!("the containers differ:\n{}", changed_lines(&theirs.state, &ours.state)));
    }
    differences
}

/// The lines of the state that may differ.
fn varying(file: &Path) -> Regex {
    let text = std::fs::read_to_string(file).expect("the list is there");
    let patterns: Vec<&str> = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    Regex::new(&format!("^(?:{})", patterns.join("|"))).expect("the patterns are valid")
}

fn changes(output: &str) -> &str {
    output.split_whitespace().rev().find_map(|word| word.strip_prefix("changed=")).unwrap_or("?")
}
