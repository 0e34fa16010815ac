//! What many hosts do at the same time.

use std::time::Duration;

use errand_tests::hosts::{Controller, Machine, Proxy};
use errand_tests::require;

fn fleet(machine: &Machine, count: usize, variables: &str) -> Controller {
    let controller = Controller::default();
    (0..count).for_each(|number| controller.add(&format!("web{number}"), machine, variables));
    controller
}

/// Each host is inside from its first item to its last. It stays until five are, or all have been.
const VISIT: &str = "- shell: '{{ item }}'
  loop:
    - touch /srv/inside/{{ inventory_hostname }} /srv/seen/{{ inventory_hostname }}
    - until [ $(ls /srv/inside | wc -l) -ge 5 -o $(ls /srv/seen | wc -l) = 12 ]; do sleep 0.05; done; sleep 0.3
    - ls /srv/inside | wc -l >>/srv/counts; rm /srv/inside/{{ inventory_hostname }}";

#[test]
fn five_hosts_change_at_a_time_unless_forks_is_set() {
    require!();
    let machine = Machine::busybox_with("MaxStartups 100");
    let controller = fleet(&machine, 12, "");
    for strategy in ["linear", "free", "host_pinned"] {
        machine.run("cd /srv; rm -rf *; mkdir inside seen");
        controller.tasks(VISIT).env("ANSIBLE_STRATEGY", strategy).run().succeeds();
        assert_eq!(machine.run("sort -n /srv/counts | tail -n 1"), "5", "{strategy}");
    }
    let meet =
        "- shell: touch /tmp/{{ inventory_hostname }}; until [ $(ls /tmp/web* | wc -l) = 12 ]; do sleep 0.05; done";
    controller.tasks("- assert: {that: ansible_forks == 5}").run().succeeds();
    controller.tasks(meet).args(&["-f", "12"]).run().succeeds();
}

#[test]
fn hosts_log_in_and_are_read_while_others_have_the_forks() {
    require!();
    let machine = Machine::busybox_with("MaxStartups 100");
    let controller = fleet(&machine, 8, "");
    machine.write_script("/srv/hold", "touch /srv/held.$$; until [ -e /srv/go ]; do sleep 0.05; done");
    machine.write("/srv/web7", "x");
    let tasks = "- ping:\n- wait_for: {path: /srv/late}\n  when: inventory_hostname == 'web7'
- copy: {dest: '/srv/{{ inventory_hostname }}', content: x, validate: /srv/hold %s}";
    let running = controller.tasks(tasks).env("ANSIBLE_STRATEGY", "free").start();
    assert!(errand_tests::hosts::eventually(|| machine.run("ls /srv | grep -c held; :").as_str() >= "4"));
    machine.write("/srv/late", "");
    running.await_output_times(3, "ok: [web7]");
    machine.write("/srv/go", "");
    running.finish().succeeds().counts("web7", "ok=3 changed=0").counts("web6", "changed=1");
}

#[test]
fn edits_of_one_file_all_arrive_across_runners() {
    require!("sudo");
    let machine = Machine::full_with("MaxStartups 100");
    machine.write("/etc/sudoers.test", "admin ALL=(ALL) NOPASSWD: ALL\n");
    let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwM{{ 'ABCDEFGHIJ'[number | int] }}";
    let tasks = format!(
        "- lineinfile: {{path: /srv/new/lines, line: '{{{{ inventory_hostname }}}}', create: true}}
- blockinfile: {{path: /srv/link, block: '{{{{ inventory_hostname }}}}', marker: '# {{mark}} {{{{ number }}}}'}}
- ini_file: {{path: /srv/ini, section: all, option: '{{{{ inventory_hostname }}}}', value: x}}
- known_hosts: {{path: /srv/known, name: '{{{{ inventory_hostname }}}}', key: \"{{{{ inventory_hostname }}}} {key}\"}}
- authorized_key: {{user: clerk, path: /srv/keys, manage_dir: false, key: \"{key} {{{{ inventory_hostname }}}}\"}}"
    );
    let delegated = format!("- delegate_to: web0\n  block:\n    {}", tasks.replace('\n', "\n    "));
    let controller = Controller::default();
    for number in 0..10 {
        let login = if number % 2 == 0 { "ansible_user=admin ansible_become=true" } else { "" };
        controller.add(&format!("web{number}"), &machine, &format!("number={number} {login}"));
    }
    for (tasks, mode) in [(&tasks, "resident"), (&delegated, "resident"), (&delegated, "shell")] {
        machine.run("cd /srv; rm -rf *; touch blocks; ln -s blocks link");
        controller.tasks(tasks).mode(mode).args(&["-f", "10"]).run().succeeds();
        let counts = machine.run("cd /srv; grep -ch web new/lines blocks ini known keys | xargs");
        assert_eq!(counts, "10 10 10 10 10", "{mode}");
    }
}

#[test]
fn root_waits_for_the_slow_edit_of_a_plain_user() {
    require!();
    let machine = Machine::full();
    machine.run("install -d -o clerk /srv/desk; install -o clerk /dev/null /srv/desk/list");
    machine.write_script("/srv/hold", "touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.05; done");
    let [clerk, root] = ["clerk", "root"].map(|user| Controller::logging_in(user, &machine));
    let first = clerk.tasks("- lineinfile: {path: /srv/desk/list, line: first, validate: /srv/hold %s}").start();
    machine.await_file("/tmp/held");
    root.tasks("- {lineinfile: {path: /srv/desk/list, line: early}, timeout: 2}").run().fails().says("Timed out");
    let second = root.tasks("- lineinfile: {path: /srv/desk/list, line: second}").start();
    machine.write("/tmp/go", "");
    first.finish().succeeds();
    second.finish().succeeds();
    assert_eq!(machine.read("/srv/desk/list"), "first\nsecond\n");
}

#[test]
fn hosts_get_their_forks_in_order_however_slow_their_logins() {
    require!();
    let machine = Machine::busybox_with("MaxStartups 100");
    let (proxy, controller) = (Proxy::to(machine.address), Controller::default());
    proxy.delay(Duration::from_millis(100));
    for number in 0..8 {
        controller.add(&format!("web{number}"), &machine, &if number < 5 { proxy.variables() } else { String::new() });
    }
    let tasks = "- shell: echo {{ inventory_hostname }} >>/srv/order; until [ $(wc -l </srv/order) -ge 5 ]; do sleep 0.05; done";
    controller.tasks(tasks).run().succeeds();
    assert_eq!(machine.run("head -n 5 /srv/order | sort | xargs"), "web0 web1 web2 web3 web4");
}

#[test]
fn commands_of_lookups_keep_to_the_forks_and_own_modules_edit_in_turn() {
    let project = Controller::default();
    project.write("hosts.ini", "web[1:12] ansible_connection=local\n");
    project.write_script(
        "library/append",
        r#". "$1"; old=$(cat "$path"); sleep 0.1; echo $old x >"$path"; echo '{"changed": true}'"#,
    );
    project.write("list", "");
    let tasks =
        "- set_fact: {x: \"{{ lookup('pipe', 'touch in-$$; sleep 0.3; ls in-* | wc -l >>counts; rm in-$$') }}\"}
- append: {path: '{{ playbook_dir }}/list'}";
    project.tasks(tasks).run().succeeds();
    assert_eq!(project.shell("wc -l <counts; awk '$1 > 5' counts; wc -w <list"), "12\n12");
}
