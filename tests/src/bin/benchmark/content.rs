//! Work that stays on the controller, beside Ansible's own command for it.

use errand_tests::hosts::{Controller, Invocation};
use errand_tests::{cache_folder, workspace_root};

use crate::stage::{self, median, timed};

const DEBOPS: &str = "content/debops/_data/ansible/collections";

struct Case {
    label: &'static str,
    prepare: fn(&Controller),
    /// Starts with errand's subcommand, which is also the end of the peer's name.
    line: &'static str,
}

const PLAY: &str = "playbook -i hosts.ini site.yml --vault-password-file password";

const CASES: &[Case] = &[
    Case {
        label: "A loop of 200 includes",
        prepare: |project| {
            project.write("each.yml", "- set_fact: {last: '{{ item }}'}\n- assert: {that: last == item}");
            project.tasks("- {include_tasks: each.yml, loop: '{{ range(200) | list }}'}");
        },
        line: PLAY,
    },
    Case {
        label: "A play that uses 200 `!vault` values",
        prepare: |project| {
            let values = Vec::from_iter((0..200).map(|n| format!("secret-number-{n} --name=secret_{n}")));
            let line = format!("vault encrypt_string --vault-password-file password {}", values.join(" "));
            project.shell(&format!(
                "mkdir group_vars; {} {line} >group_vars/all.yml",
                errand_tests::errand_binary().display()
            ));
            project.tasks("- assert: {that: \"q('vars', *q('varnames', '^secret_')) | unique | length == 200\"}");
        },
        line: PLAY,
    },
    Case {
        label: "Encrypting 50 MB",
        prepare: |project| project.write("plain", "A line of ordinary text.\n".repeat(2_000_000)),
        line: "vault encrypt plain --output sealed --vault-password-file password",
    },
    Case {
        label: "Listing 2,000 hosts with `host_vars`",
        prepare: |project| {
            project.write("hosts.ini", "[web]\nweb[1:2000]\n");
            (1..=2000)
                .for_each(|n| project.write(&format!("host_vars/web{n}.yml"), format!("port: {n}\nnames: [a, b]\n")));
        },
        line: "inventory -i hosts.ini --list",
    },
    Case {
        label: "Linting three roles",
        prepare: |project| {
            project.shell(&format!("cp -r '{}'/* .", workspace_root().join("tests/benchmark").display()));
        },
        line: "lint site.yml",
    },
    Case {
        label: "`--list-tasks` of DebOps' common.yml",
        prepare: |_| {},
        line: "playbook -i hosts.ini --list-tasks debops.debops.common",
    },
];

pub fn beside_ansible() {
    let cache = cache_folder();
    stage::table(&["On the controller", "errand", "Ansible", "Times errand"]);
    for Case { label, prepare, line } in CASES {
        let project = Controller::default();
        project.write("hosts.ini", "here ansible_connection=local\n");
        project.write("password", "open sesame");
        prepare(&project);
        let words = Vec::from_iter(line.split(' '));
        let time = |tool: Invocation| {
            let collections = [DEBOPS, "content"].map(|folder| cache.join(folder).display().to_string());
            let tool = tool.env("ANSIBLE_COLLECTIONS_PATH", collections.join(":")).env("LANG", "C.UTF-8");
            let tool = tool.env("PATH", format!("{}:/usr/bin:/bin", cache.join("ansible/bin").display()));
            if words[0] != "lint" {
                return timed(tool).0;
            }
            // Findings give the status 2.
            stage::seconds(|| assert!(matches!(tool.start().wait().code, Some(0 | 2))))
        };
        let peer = match words[0] {
            "lint" => project.program(&cache.join("ansible-tools/bin/ansible-lint")).args(&["--offline"]),
            command => project.program(&cache.join(format!("ansible/bin/ansible-{command}"))),
        };
        let (ours, theirs) = (median(3, || time(project.errand(&words))), time(peer.args(&words[1..])));
        println!("| {label} | {ours:.2} s | {theirs:.1} s | {:.0} |", theirs / ours);
    }
}
