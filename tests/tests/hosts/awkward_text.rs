//! Names, paths and values stay text: no shell reads them as syntax, and no program as an option.

use errand_tests::hosts::{Container, Controller, Debian, Host, Machine};
use errand_tests::require;
use serde_json::json;

use crate::MODES;

/// A shell that read one of these as syntax would fail, change it, or make a file named `planted`.
const TEXTS: [&str; 4] =
    ["it's \"a\" $(touch planted) `touch planted`; * \\n %s é", "two\ntouch planted #\n", "--help", "-"];

/// It has no spaces, at which some modules would split a name.
const SYNTAX: &str = "a$(>/planted)`>/planted`;>/planted;'$(>/planted)'\"$(>/planted)\"";

/// Each text as a relative path, a link's target, a working folder, an argument, a variable and input.
const WORK: &str = r#"
- {file: {path: '{{ item }}', state: directory, mode: '0750'}, loop: '{{ texts }}'}
- {copy: {dest: '{{ item }}/{{ item }}', content: '{{ item }}'}, loop: '{{ texts }}'}
- {file: {path: '{{ item }}/link', src: '{{ item }}', state: link}, loop: '{{ texts }}'}
- command:
    argv: [sh, -c, 'printf "%s|" "$1" "$TEXT" >seen; cat - link >>seen', sh, '{{ item }}']
    chdir: '{{ item }}'
    stdin: '{{ item }}|'
    stdin_add_newline: false
    expand_argument_vars: false
  environment: {TEXT: '{{ item }}'}
  loop: '{{ texts }}'
- {raw: 'printf %s {{ item | quote }} >./{{ item | quote }}/raw', loop: '{{ texts }}'}"#;

fn arrive_whole(host: &Host, controller: &Controller, home: &str, flags: &[&str]) {
    let entries = || std::fs::read_dir(host.path(home)).unwrap().count();
    let (before, texts) = (entries(), json!({ "texts": TEXTS }).to_string());
    for mode in MODES {
        let play = |tasks| controller.tasks(tasks).args(&["-e", &texts]).args(flags).mode(mode).run().succeeds();
        play(WORK);
        for text in TEXTS {
            assert_eq!(host.read(&format!("{home}/{text}/seen")), [text; 4].join("|"), "{mode}");
            assert_eq!(host.read(&format!("{home}/{text}/raw")), text, "{mode}");
            assert_eq!(std::fs::read_dir(host.path(&format!("{home}/{text}"))).unwrap().count(), 4, "{mode}: {text}");
        }
        play("- {file: {path: '{{ item }}', state: absent}, loop: '{{ texts }}'}");
        assert_eq!(entries(), before, "{mode}");
    }
    assert!(!controller.path("planted").exists());
}

#[test]
fn paths_and_values_arrive_whole_through_openssh_and_sudo() {
    require!("sudo");
    let (machine, controller) = (Machine::full(), Controller::default());
    machine.write("/etc/sudoers.test", "admin ALL=(ALL) NOPASSWD: ALL\n");
    // sudo would leave this behind, and it would count as a stray file.
    machine.write("/home/admin/.sudo_as_admin_successful", "");
    controller.add("web", &machine, "ansible_user=admin errand_ssh_client=openssh ansible_remote_tmp=/tmp");
    arrive_whole(&machine, &controller, "/home/admin", &["--become"]);
}

#[test]
fn paths_and_values_arrive_whole_through_docker_and_busybox() {
    require!("docker");
    let container = Container::docker();
    container.run("mkdir -p /srv");
    let folder = ["-e", "ansible_docker_working_dir=/srv"];
    arrive_whole(&container, &Controller::of(&container), "/srv", &folder);
}

#[test]
fn a_host_or_user_that_would_be_an_option_or_syntax_is_refused() {
    require!("sudo");
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    for program in ["ssh", "docker", "podman", "kubectl", "chroot"] {
        controller.write_script(&format!("bin/{program}"), "touch \"$HOME/started\"");
    }
    let (dash, syntax) = ("does not start with '-'", "would pass to a shell");
    for (connection, variable, value, reason) in [
        ("ssh", "ansible_host", "-V", dash),
        ("docker", "ansible_host", "--privileged", dash),
        ("podman", "ansible_host", "--latest", dash),
        ("kubectl", "ansible_host", "--help", dash),
        ("chroot", "ansible_host", "--help", dash),
        ("ssh", "ansible_user", "-V", dash),
        ("ssh", "ansible_become_user", "--help", dash),
        // A ProxyCommand gets the user, as %r, without quotes.
        ("ssh", "ansible_user", TEXTS[0], syntax),
        ("ssh", "ansible_user", "a -V", syntax),
        ("ssh", "ansible_user", "a \\-V", syntax),
        ("ssh", "ansible_user", "a$IFS-V", syntax),
    ] {
        let ping = controller.ping().client("openssh").var("ansible_connection", connection).args(&["--become"]);
        ping.var(variable, value).run().fails().says(reason);
        assert!(!controller.path("started").exists(), "{connection}: {value}");
    }
    for (method, mode) in ["sudo", "su", "doas"].into_iter().zip(MODES) {
        let ping = controller.ping().client("ssh2").args(&["--become", "--become-method", method]).mode(mode);
        ping.var("ansible_become_user", TEXTS[0]).run().fails().says("Could not become");
    }
    assert!(!machine.path("/root/planted").exists());
}

/// Taken for an option, `--help` would make each of these programs succeed, and do nothing.
#[test]
fn a_name_is_no_option_or_syntax_to_a_package_manager_or_an_account_tool() {
    require!("docker", "debootstrap");
    let host = Debian::tools();
    // Each with what it says of an option, and whether it needs the runner.
    let table = [
        ("apt: {name: NAME}", "No package matching", true),
        ("apt: {deb: NAME}", "No such file", true),
        ("dpkg_selections: {name: NAME, selection: hold}", "Failed to find package", false),
        ("debconf: {name: NAME}", "not a valid name", false),
        ("dnf: {name: NAME}", "looks like an option", false),
        ("zypper: {name: NAME}", "looks like an option", false),
        ("pacman: {name: NAME}", "looks like an option", false),
        ("pip: {name: NAME}", "is an option", true),
        ("user: {name: NAME}", "invalid user name", false),
        ("group: {name: NAME}", "not a valid group name", false),
        ("service: {name: NAME, state: started}", "Could not find the requested service", false),
    ];
    host.controller.write("group_vars/all.json", json!({ "syntax": SYNTAX }).to_string());
    for mode in MODES {
        let tasks = table.map(|(task, reason, needs_runner)| {
            let reason = if needs_runner && mode == "shell" { "driven through its shell" } else { reason };
            let option = task.replace("NAME", "--help");
            format!(
                "- {{{option}, register: it, failed_when: \"it is not failed or '{reason}' not in it.msg\"}}\n\
                 - {{{}, ignore_errors: true}}",
                task.replace("NAME", "'{{ syntax }}'")
            )
        });
        host.controller.tasks(&tasks.join("\n")).mode(mode).run().succeeds().counts("web", "changed=0");
        assert!(!host.path("/planted").exists(), "{mode}");
    }
}
