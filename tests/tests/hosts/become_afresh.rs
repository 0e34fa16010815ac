//! Each task under become sees what a fresh sudo would, and costs no further upload.

use errand_tests::hosts::{Controller, Invocation, Machine};
use errand_tests::require;

use crate::{CLIENTS, MODES};

fn prepare(defaults: &str) -> (Machine, Controller) {
    let (machine, controller) = (Machine::full(), Controller::default());
    machine.write("/etc/sudoers.test", format!("{defaults}\nadmin ALL=(ALL:ALL) NOPASSWD: ALL\n"));
    controller.add("web", &machine, "ansible_user=admin");
    (machine, controller)
}

fn under_become(controller: &Controller, tasks: &str) -> Invocation {
    controller.tasks(tasks).args(&["-b"])
}

#[test]
fn new_groups_profiles_limits_and_sudoers_count_from_the_next_task() {
    require!("sudo", "usermod");
    let look = "- {shell: 'echo $(id -Gn) $TOOL $(ulimit -n)', become_user: clerk, become_flags: -i, register: clerk}
- {shell: 'echo $(umask) $LANGUAGE', register: root}
- debug: {msg: '{{ clerk.stdout }}, {{ root.stdout }}'}";
    let tasks = format!(
        "{look}
- user: {{name: clerk, groups: zed, append: true}}
- copy: {{dest: /home/clerk/.profile, content: 'export TOOL=saw', owner: clerk}}
- copy: {{dest: /etc/sudoers.more, content: \"Defaults rlimit_nofile=777, umask=027, umask_override\\n\"}}
{look}"
    );
    for mode in MODES {
        let (machine, controller) = prepare("Defaults rlimit_nofile=555\n@include /etc/sudoers.more");
        machine.write("/etc/sudoers.more", "");
        let report = under_become(&controller, &tasks).mode(mode).run().succeeds();
        report.says("\"clerk 555, 0077\"").says("\"clerk zed saw 777, 0027\"");
        machine.assert_nothing_stays();
    }
}

#[test]
fn a_right_that_is_taken_away_is_gone_however_that_happened() {
    require!("sudo");
    let (machine, controller) = prepare("");
    controller.add("alias", &machine, "");
    let (rules, revoke) = (machine.read("/etc/sudoers.test"), "cp /dev/null /etc/sudoers.test");
    let by_hand = format!("cp /dev/null {}", machine.path("/etc/sudoers.test").display());
    for step in [
        format!("command: {revoke}\n  changed_when: false"),
        format!("raw: {revoke}"),
        format!("command: {revoke}\n  delegate_to: alias"),
        format!("debug: {{msg: \"{{{{ lookup('pipe', '{by_hand}') }}}}\"}}"),
    ] {
        machine.write("/etc/sudoers.test", &rules);
        let report = under_become(&controller, &format!("- ping:\n- {step}\n- ping:")).args(&["-l", "web"]).run();
        report.fails().counts("web", "ok=2").says("Missing sudo password");
    }
    machine.write("/etc/sudoers.test", &rules);
    let running = under_become(&controller, "- ping:\n- pause: {seconds: 3}\n- ping:").args(&["-l", "web"]).start();
    running.await_output("Pausing for");
    controller.shell(&by_hand);
    running.finish().fails().counts("web", "ok=2").says("Missing sudo password");
}

#[test]
fn a_become_user_has_no_process_between_tasks() {
    require!("sudo", "usermod", "pgrep");
    let tasks = "- {ping: , become_user: clerk}
- {command: pgrep -u clerk, register: found, failed_when: found.rc != 1}
- {raw: 'true', become_user: clerk}
- user: {name: clerk, uid: 5500}
- {command: id -u, become_user: clerk, register: new, failed_when: new.stdout != '5500'}
- {raw: userdel clerk, vars: {ansible_user: root}}";
    for mode in MODES {
        let (_machine, controller) = prepare("");
        under_become(&controller, tasks).mode(mode).run().succeeds();
    }
}

#[test]
fn programs_start_though_the_logins_folder_is_closed() {
    require!("sudo");
    let (_machine, controller) = prepare("");
    controller.write_script("where", "pwd");
    let tasks = "- {command: pwd, register: command}\n- {script: where, register: script}
- copy: {dest: /tmp/checked, content: x, validate: grep x %s}
- debug: {msg: '{{ command.stdout }} {{ script.stdout | trim }}'}";
    for mode in MODES {
        let report = under_become(&controller, tasks).args(&["--become-user", "clerk"]).mode(mode).run();
        report.succeeds().says("\"/home/clerk /home/clerk\"");
    }
}

#[test]
fn one_upload_serves_all_users_and_no_task_costs_a_second_round_trip() {
    require!("sudo");
    let (machine, controller) = prepare("");
    let tasks =
        ["root", "clerk", "zed"].map(|user| format!("- {{command: id, become_user: {user}}}\n")).concat().repeat(2);
    let run = || under_become(&controller, &tasks).args(&["-vvv", "-e", "errand_look_ahead=false"]).run().succeeds();
    run().says_times(1, "PUT the").says_times(1, "START ").says_times(6, "REQUEST ");
    // Then nobody can run another's file, and the runner passes itself on through sudo.
    machine.run("for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o noexec,mode=1777 tmpfs $folder; done");
    run().says_times(1, "PUT the").says_times(1, "START ").says_times(6, "REQUEST ");
    machine.assert_nothing_stays();
}

#[test]
fn root_gets_a_runner_where_the_login_user_can_have_none() {
    require!("sudo");
    let (machine, controller) = prepare("");
    machine.run("for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o noexec,mode=1777 tmpfs $folder; done");
    machine.run("mount --bind /home/admin /home/admin; mount -o remount,bind,noexec /home/admin");
    let report = under_become(&controller, "- ping:\n- ping:").args(&["-vvv"]).run().succeeds();
    report.says_times(2, "PUT the").never_says("--exec-mode shell");
    machine.assert_nothing_stays();
}

#[test]
fn a_copy_of_the_runner_that_somebody_replaced_is_not_run() {
    require!("sudo");
    let (machine, controller) = prepare("");
    let swap = "for folder in /tmp/errand-*; do rm -r $folder; install -d -m 755 -o zed $folder; \
                install -m 755 -o zed /bin/false $folder/errand-runner; touch /srv/swapped; done";
    let tasks = format!("- shell: {swap}\n- ping:");
    under_become(&controller, &tasks).args(&["-vvv"]).run().succeeds().says_times(1, "PUT the");
    assert!(machine.path("/srv/swapped").exists());
}

#[test]
fn sudos_input_log_holds_neither_the_runner_nor_an_argument() {
    require!("sudo");
    let (machine, controller) = prepare("Defaults log_input, log_output, !compress_io, iolog_dir=/var/log/io");
    let tasks =
        "- copy: {dest: /tmp/out, content: classified-text}\n- {ping: {data: classified-text}, become_user: clerk}";
    under_become(&controller, tasks).run().succeeds();
    assert_eq!(machine.run("find /var/log/io -name stdin -size +0 | wc -l"), "2");
    assert_eq!(machine.run("grep -rl classified-text /var/log; find /var/log/io -size +20k"), "");
}

#[test]
fn what_a_task_adds_to_the_login_shells_files_holds_for_the_next() {
    require!("bash");
    let (machine, controller) = (Machine::full(), Controller::default());
    controller.add("web", &machine, "ansible_user=clerk");
    let tasks = "- lineinfile: {path: ~/.bashrc, line: export TOOL=saw, create: true}
- {command: printenv TOOL, register: seen}\n- debug: {var: seen.stdout}";
    controller.tasks(tasks).run().succeeds().says("\"saw\"");
    machine.assert_nothing_stays();
}

#[test]
fn where_ansible_logs_in_for_each_task_new_groups_count_and_no_runner_is_in_the_way() {
    require!("sudo", "usermod");
    let tasks = "- ping:
- {user: {name: admin, groups: zed, append: true}, become: true}
- {command: id -Gn, register: seen, failed_when: seen.stdout != 'admin zed'}
- shell: for try in $(seq 100); do pgrep -u admin || exec usermod -u 5500 admin; sleep 0.1; done; false
  vars: {ansible_user: root}";
    for client in CLIENTS {
        let (_machine, controller) = prepare("");
        controller.tasks(tasks).client(client).env("ANSIBLE_SSH_ARGS", "-o ControlMaster=no").run().succeeds();
    }
}

#[test]
fn a_prompt_that_nobody_answers_is_quoted() {
    require!("sudo");
    let (machine, controller) = prepare("");
    machine.write_script("/srv/stuck", "echo Your password has expired >&2; cat >/dev/null");
    let ping = under_become(&controller, "- ping:").var("ansible_become_exe", "/srv/stuck");
    ping.var("errand_silence_timeout", "4").args(&["-T", "4"]).run().is_unreachable().says("Your password has expired");
}
