//! Other people's roles, run twice by each tool in twin containers, must print the same and leave the same behind.
//!
//! On a host without Python, where only errand can run, they must converge.
//!
//! Each playbook in tests/compare applies one role, and `ROLES` chooses among them. The tools run inside the containers,
//! since roles also act on their controller, and log in over SSH as a user who needs sudo.

use std::path::{Path, PathBuf};

use errand_tests::hosts::Debian;
use errand_tests::{cache_folder, errand_binary, workspace_root};
use regex_lite::Regex;

use crate::tools::{Tool, Tools, changed_lines, entries, gist};

/// Roles ask for the host's domain, and DebOps for a group named after the role. The SSH server is one of its own, since a
/// role sets up the system's.
const PREPARE: &str = r#"echo '127.0.1.1 debian.example.test debian' >>/etc/hosts
    apt-get -qq update 2>/dev/null
    [ -z "$interpreter" ] || apt-get -qq --no-install-recommends install python3-apt python3-debian >/dev/null 2>&1
    mkdir /run/project /run/keys
    cd /run/project
    useradd --system --uid 901 --password '*' --create-home --home-dir /run/steward -K HOME_MODE=0700 steward
    printf 'Defaults:steward umask=0077\nsteward ALL=(ALL:ALL) NOPASSWD: ALL\n' >/etc/sudoers.d/steward
    for key in client server; do ssh-keygen -q -N '' -t ed25519 -f $key; done
    install -m 644 client.pub /run/keys/steward
    echo "* $(cat server.pub)" >known_hosts
    /usr/sbin/sshd -f /dev/null -h /run/project/server -p 2222 -o AuthorizedKeysFile=/run/keys/%u -o PidFile=none \
        -o 'Subsystem sftp internal-sftp'
    login='ansible_host=127.0.0.1 ansible_port=2222 ansible_user=steward ansible_become=true
        ansible_private_key_file=/run/project/client ansible_ssh_common_args=-oUserKnownHostsFile=/run/project/known_hosts'
    printf '%s\n' '[debops_all_hosts]' "debian $(echo $login) $interpreter" "[debops_service_$role]" debian >hosts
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

/// Each role's name and playbook.
fn roles() -> Vec<(String, PathBuf)> {
    let files = entries(&workspace_root().join("tests/compare")).into_iter();
    let playbooks = files.filter(|file| file.extension().is_some_and(|it| it == "yml"));
    let roles = playbooks.map(|file| (file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), file));
    let chosen = std::env::var("ROLES").ok();
    roles.filter(|(role, _)| chosen.as_ref().is_none_or(|all| all.split_whitespace().any(|it| it == role))).collect()
}

pub fn without_python(tools: &Tools) -> Vec<String> {
    let mut differences = Vec::new();
    println!("| Role | Tasks | Changed in the first run | In the second |\n|---|---|---|---|");
    for (role, playbook) in roles() {
        match apply(tools, Tool::Errand, false, &role, &playbook).runs {
            [Ok(first), Ok(second)] => {
                println!(
                    "| {role} | {} | {} | {} |",
                    first.matches("\nTASK [").count(),
                    changes(&first),
                    changes(&second)
                );
                if changes(&second) != "0" {
                    let tasks = second.split("\n\n").filter(|task| task.contains("\nchanged: "));
                    differences.push(format!("{role}: the second run changed:\n{}", Vec::from_iter(tasks).join("\n")));
                }
            }
            [Err(output), _] | [_, Err(output)] => differences.push(format!("{role}: a run failed:\n{output}")),
        }
    }
    differences
}

pub fn compare(tools: &Tools) -> Vec<String> {
    let mut differences = Vec::new();
    println!("| Role | Tasks | Changed in the first run | In the second | Checksums | Differences |");
    println!("|---|---|---|---|---|---|");
    for (role, playbook) in &roles() {
        let [theirs, ours] = std::thread::scope(|scope| {
            let twins =
                [Tool::Ansible, Tool::Errand].map(|tool| scope.spawn(move || apply(tools, tool, true, role, playbook)));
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

fn apply(tools: &Tools, tool: Tool, has_python: bool, role: &str, playbook: &Path) -> Outcome {
    let (binary, ansible) = (errand_binary(), cache_folder().join("ansible/bin"));
    // A debug build has its runner beside it.
    let debian = Debian::roles(&[&cache_folder(), binary.parent().expect("it is in a folder"), playbook]);
    let interpreter = if has_python { "ansible_python_interpreter=/usr/bin/python3" } else { "" };
    debian.run(&format!("role={role} interpreter={interpreter}\n{PREPARE}"));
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
    let (state, varying) = (debian.run(STATE), varying(&workspace_root().join("tests/compare/varying.txt")));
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
