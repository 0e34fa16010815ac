//! ARA, Molecule and ansible-lint, as their makers publish them, with errand's links first on the PATH.

use std::path::PathBuf;

use errand_tests::hosts::{Controller, Invocation};
use errand_tests::{ansible_tools, errand_links, supported_cores};

struct Workplace {
    files: Controller,
    tools: PathBuf,
}

impl Workplace {
    fn new() -> Option<Self> {
        let (files, tools) = (Controller::default(), ansible_tools()?);
        errand_links(&files.path("bin"));
        Some(Self { files, tools })
    }

    fn on_core(&self, command: Invocation) -> Invocation {
        command
            .env("ERRAND_ANSIBLE_CORE_PYTHON", self.tools.join("bin/python"))
            .env("NO_COLOR", "1")
            .env("LANG", "C.UTF-8")
    }

    fn tool(&self, name: &str, arguments: &[&str]) -> Invocation {
        self.on_core(self.files.program(&self.tools.join("bin").join(name)).args(arguments))
    }
}

#[test]
fn ara_records_a_run_and_lists_it() {
    let Some(place) = Workplace::new() else { return };
    place.files.write("hosts.ini", "one ansible_connection=local\ntwo ansible_connection=local\n");
    let folder = place.tool("python", &["-m", "ara.setup.callback_plugins"]).run().succeeds().output;
    let tasks = "- {name: greet, command: 'echo hello {{ inventory_hostname }}'}
- {name: hush, command: 'echo {{ \"c\" }}anary', no_log: true}
- {name: only one, assert: {that: inventory_hostname == 'one'}}";
    let run = place.on_core(place.files.tasks(tasks)).env("ANSIBLE_CALLBACK_PLUGINS", folder.trim());
    run.var("ara_playbook_name", "rounds").run().exits(2).never_says("WARNING");

    let list = |what: &str, columns: &[&str]| {
        let columns = Vec::from_iter(columns.iter().map(|column| format!("--column={column}")));
        place.tool("ara", &[what, "list", "--long", "--format=value"]).args(&columns).run().succeeds()
    };
    list("playbook", &["status", "name", "tasks", "results", "hosts"]).says("failed rounds 3 6 2");
    list("host", &["name", "changed", "failed", "ok"]).says("one 2 0 3").says("two 2 1 2");
    let shown = |id| place.tool("ara", &["result", "show", id, "--with-content"]).run().succeeds();
    shown("1").says("hello ");
    shown("3").says("no_log: true").never_says("canary");
}

const ROLE: [(&str, &str); 5] = [
    (
        "tasks/main.yml",
        "---
- name: Write the greeting
  ansible.builtin.copy:
    content: \"{{ motd_text }}\"
    dest: \"{{ lookup('env', 'HOME') }}/greeting\"
    mode: \"0644\"
",
    ),
    ("defaults/main.yml", "---\nmotd_text: hello\n"),
    (
        "meta/main.yml",
        "---
galaxy_info:
  author: acme
  namespace: acme
  role_name: motd
  description: Writes a greeting
  license: MIT
  min_ansible_version: \"2.19\"
",
    ),
    (
        "molecule/default/molecule.yml",
        "---
driver:
  name: default
  options:
    managed: false
    ansible_connection_options:
      ansible_connection: local
platforms:
  - name: here
",
    ),
    ("molecule/default/converge.yml", "---\n- name: Converge\n  hosts: all\n  roles:\n    - acme.motd\n"),
];

#[test]
fn molecule_goes_through_its_whole_test_sequence() {
    let Some(place) = Workplace::new() else { return };
    ROLE.iter().for_each(|(name, text)| place.files.write(&format!("motd/{name}"), text));
    for step in ["create", "prepare", "side_effect", "verify", "cleanup", "destroy"] {
        let task = format!("ansible.builtin.shell: echo {step} $(cat ~/greeting) >> ~/steps");
        place.files.write(
            &format!("motd/molecule/default/{step}.yml"),
            format!("- hosts: all\n  gather_facts: false\n  tasks:\n    - {task}\n"),
        );
    }
    let molecule = |command: &str| {
        let script = format!("cd motd && exec {}/bin/molecule {command}", place.tools.display());
        place.on_core(place.files.program("/bin/sh".as_ref()).args(&["-c", &script])).run()
    };
    molecule("test").succeeds().says("idempotence: Executed: Successful").never_says("[WARNING]");
    let steps = "cleanup\ndestroy\ncreate\nprepare\nside_effect hello\nverify hello\ncleanup hello\ndestroy hello";
    assert_eq!(place.files.shell("cat steps").trim(), steps);

    place.files.append("motd/tasks/main.yml", "- name: Restless\n  ansible.builtin.command: 'true'\n");
    assert_ne!(molecule("test").says("Idempotence test failed").says("Restless").code, Some(0));
}

#[test]
fn ansible_lint_passes_good_content_and_places_errands_errors() {
    let Some(place) = Workplace::new() else { return };
    ROLE[..3].iter().for_each(|(name, text)| place.files.write(&format!("roles/motd/{name}"), text));
    let play = |rest: &str| format!("---\n- name: Greet\n  hosts: all\n{rest}");
    place
        .files
        .write("good.yml", play("  become: true\n  become_method: ansible.builtin.runas\n  roles:\n    - motd\n"));
    place.files.write("module.yml", play("  tasks:\n    - name: Try\n      no_such_module:\n"));
    place.files.write("role.yml", play("  roles:\n    - absent\n"));
    let lint = |files: &[&str]| place.tool("ansible-lint", &["--offline", "--format=pep8"]).args(files).run();
    lint(&["good.yml", "roles/motd"]).succeeds().says("0 failure(s), 0 warning(s)");
    let report = lint(&["module.yml", "role.yml"]).exits(2);
    report.says("module.yml:6:7: syntax-check[unknown-module]").says("role.yml:5:7: syntax-check[specific]");

    // It compares this line with the ansible-core that it imports.
    for (release, python) in supported_cores() {
        let version = place.files.program(&place.files.path("bin/ansible")).args(&["--version"]);
        version.env("ERRAND_ANSIBLE_CORE_PYTHON", python).run().succeeds().says(&format!("ansible [core {release}."));
    }
}
