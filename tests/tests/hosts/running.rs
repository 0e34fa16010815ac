//! Commands and transfers on a healthy host, in each mode.

use errand_tests::hosts::{Controller, Machine, eventually};
use errand_tests::require;

use crate::{CLIENTS, MODES};

#[test]
fn exit_code_255_is_not_a_lost_connection() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let tasks = "- {shell: exit 255, register: it, failed_when: it.rc != 255}\n\
                 - {raw: exit 255, register: it, failed_when: it.rc != 255}";
    for client in CLIENTS {
        controller.tasks(tasks).client(client).run().succeeds();
        controller.tasks(tasks).client(client).mode("shell").var("ansible_ssh_use_tty", "false").run().succeeds();
    }
    controller.tasks(tasks).client("openssh").var("ansible_ssh_args", "-o ControlMaster=no").run().succeeds();
}

#[test]
fn raw_has_a_terminal_as_in_ansible_unless_told_otherwise() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let tasks = "- {raw: echo out; echo error >&2, register: it}\n- debug: {msg: '{{ it.stdout }}'}";
    for client in CLIENTS {
        controller.tasks(tasks).client(client).run().succeeds().says(r#""out\r\nerror\r\n""#);
        controller.tasks(tasks).client(client).var("ansible_ssh_use_tty", "no").run().succeeds().says(r#""out\n""#);
    }
}

#[test]
fn much_output_on_both_streams_does_not_stall() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let flood = "head -c 2500000 /dev/zero | tr '\\0' e >&2; head -c 2500000 /dev/zero | tr '\\0' o";
    let check = "  register: it\n  failed_when: it.stdout | length != 2500000 or it.stderr | length != 2500000";
    let tasks = format!("- shell: {flood}\n{check}\n- raw: {flood}\n{check}");
    for mode in ["resident", "shell"] {
        controller.tasks(&tasks).mode(mode).var("ansible_ssh_use_tty", "no").run().succeeds();
    }
}

#[test]
fn large_files_arrive_whole_in_both_directions() {
    require!();
    // New keys every megabyte, so that key exchanges fall in the middle of transfers.
    let machine = Machine::busybox_with("RekeyLimit 1M");
    let controller = Controller::of(&machine);
    for (client, mode) in [("ssh2", "resident"), ("openssh", "resident"), ("ssh2", "shell")] {
        controller.shell("head -c 12000000 /dev/urandom >large");
        let tasks = "- copy: {src: large, dest: /srv/large}\n- fetch: {src: /srv/large, dest: back, flat: true}";
        controller.tasks(tasks).client(client).mode(mode).run().succeeds().counts("web", "changed=2");
        controller.shell("cmp large back");
    }
}

#[test]
fn a_daemon_that_holds_the_output_lives_on_and_holds_up_nothing() {
    require!();
    for mode in MODES {
        let machine = Machine::busybox();
        let controller = Controller::of(&machine);
        let tasks =
            "- {shell: '/bin/sleep 600 & echo started', register: it, failed_when: it.stdout != 'started'}\n- ping:";
        controller.tasks(tasks).mode(mode).run().succeeds();
        let only_the_daemon = || matches!(&machine.processes()[..], [(_, line)] if line.contains("sleep 600"));
        assert!(eventually(only_the_daemon), "{mode}: {:?}", machine.processes());
    }
}

#[test]
fn the_timeout_keyword_stops_the_command_and_the_play_goes_on() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let tasks = |module| {
        format!(
            "- ping:\n- {{{module}: 'sleep 600 & sleep 600', timeout: 2, register: it, ignore_errors: true}}\n\
             - shell: for i in $(seq 300); do ps | grep -q 'sleep 60[0]' || exit 0; sleep 0.1; done; exit 1\n\
             - assert: {{that: it is timedout}}"
        )
    };
    controller.tasks(&tasks("shell")).run().succeeds();
    controller.tasks(&tasks("shell")).mode("shell").run().succeeds();
    controller.tasks(&tasks("raw")).run().succeeds();
    controller.tasks(&tasks("raw")).var("ansible_ssh_use_tty", "no").run().succeeds();
    machine.assert_nothing_stays();
}

#[test]
fn tasks_delegated_to_one_host_run_side_by_side_on_one_runner() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.append("hosts.ini", "client[10:21] ansible_connection=local\n");
    controller.shell("head -c 1000000 /dev/urandom >large");
    // Each waits for all the others, and there are more of them than sshd allows sessions.
    let meet = "mkdir -p /srv/$0; touch /srv/$0/{{ inventory_hostname }}; until [ $(ls /srv/$0 | wc -l) = 12 ]; do sleep 0.1; done";
    let tasks = format!(
        "- delegate_to: web\n  block:\n    - shell: {}\n    - raw: {}\n\
         \x20   - copy: {{src: large, dest: '/tmp/{{{{ inventory_hostname }}}}'}}",
        meet.replace("$0", "a"),
        meet.replace("$0", "b")
    );
    controller.tasks(&tasks).args(&["-f", "12", "-l", "!web", "-vvv"]).run().succeeds().says_times(1, "PUT the");
    assert_eq!(
        machine.run("cat /tmp/client* | wc -c; sha1sum /tmp/client* | cut -c1-40 | uniq | wc -l"),
        "12000000\n1"
    );
    machine.assert_nothing_stays();
}

#[test]
fn a_bind_mounted_file_is_written_only_when_that_is_allowed() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    machine.run("touch /srv/source /srv/bound; mount -o bind /srv/source /srv/bound");
    for mode in ["resident", "shell"] {
        machine.write("/srv/source", "old");
        controller.tasks("- copy: {dest: /srv/bound, content: new}").mode(mode).run().fails().says("unsafe_writes");
        assert_eq!(machine.read("/srv/source"), "old");
        controller.tasks("- copy: {dest: /srv/bound, content: new, unsafe_writes: true}").mode(mode).run().succeeds();
        assert_eq!(machine.read("/srv/source"), "new");
        machine.assert_nothing_stays();
    }
}

#[test]
fn no_log_holds_at_full_verbosity_and_for_an_unreachable_host() {
    require!();
    let mut machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let tasks = "- no_log: true\n  block:\n    - raw: echo {{ word }}\n    - command: echo {{ word }}\n\
                 \x20   - copy: {dest: /srv/out, content: '{{ word }}'}";
    controller.write("group_vars/all.yml", "word: classified\n");
    for mode in MODES {
        controller.tasks(tasks).mode(mode).args(&["-vvv", "--diff"]).run().succeeds().never_says("classified");
    }
    machine.power_off();
    controller.tasks(tasks).args(&["-vvv"]).run().is_unreachable().never_says("classified");
}

#[test]
fn a_large_find_takes_little_memory_on_the_host_and_gives_it_back() {
    require!();
    let machine = Machine::busybox();
    machine.run("mkdir /tmp/many; cd /tmp/many; seq 20000 | xargs touch");
    let memory =
        |name| format!("- {{shell: \"awk '/^{name}:/ {{print $2}}' /proc/$PPID/status\", register: {name}}}\n");
    let tasks = [
        &memory("VmRSS"),
        "- set_fact: {before: '{{ VmRSS.stdout | int }}'}\n",
        "- {find: {paths: /tmp/many}, register: found, failed_when: found.files | selectattr('isreg') | length != 20000}\n",
        "- pause: {seconds: 0}\n",
        &memory("VmRSS"),
        &memory("VmHWM"),
        "- assert: {that: [VmHWM.stdout | int < before + 60000, VmRSS.stdout | int < before + 10000]}",
    ];
    Controller::of(&machine).tasks(&tasks.concat()).run().succeeds();
}

#[test]
fn output_beyond_the_limit_is_named_in_the_message() {
    require!();
    let tasks = "- {command: cat /dev/zero, register: it, failed_when: \"'printed more than 256 MiB' not in it.msg\"}";
    let machine = Machine::busybox();
    Controller::of(&machine).tasks(tasks).run().succeeds();
}

#[test]
fn a_job_is_predicted_in_check_mode_and_ended_when_its_time_is_up() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.write_script("library/noisy", "#!/bin/sh\n# WANT_JSON\necho hiss >&2; echo '{}'\n");
    let tasks = "\
- {file: {path: /tmp/never, state: touch}, async: 60, poll: 1, check_mode: true, register: it, failed_when: it is not changed}
- raw: test ! -e /tmp/never
- {noisy: {}, async: 60, poll: 1, register: it, failed_when: it.stderr_lines | join != 'hiss'}
- {command: sleep 600, async: 1, poll: 1, register: it, ignore_errors: true}
- assert: {that: it.msg == 'Timeout exceeded'}";
    controller.tasks(tasks).run().succeeds();
}
