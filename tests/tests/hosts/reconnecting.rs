//! Connecting afresh: reset_connection, reboot, wait_for_connection, and jobs that outlive the connection.

use std::thread::sleep;
use std::time::Duration;

use errand_tests::hosts::{Controller, Machine, Proxy, Running, eventually};
use errand_tests::require;

use crate::CLIENTS;

#[test]
fn reset_connection_gives_a_login_with_the_new_groups() {
    require!("sudo");
    let tasks = "\
- {command: id -Gn, register: before}
- {lineinfile: {path: /etc/group, line: 'crew:x:6000:admin'}, become: true}
- meta: reset_connection
- {command: id -Gn, register: after}
- assert: {that: [\"before.stdout == 'admin'\", \"after.stdout == 'admin crew'\"]}";
    for client in CLIENTS {
        let (machine, controller) = (Machine::full(), Controller::default());
        machine.write("/etc/sudoers.test", "admin ALL=(ALL) NOPASSWD: ALL\n");
        controller.add("web", &machine, "ansible_user=admin");
        controller.tasks(tasks).client(client).run().succeeds();
        machine.assert_nothing_stays();
    }
}

#[test]
fn a_connection_that_broke_between_tasks_is_made_again() {
    require!();
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    controller.add("web", &machine, &proxy.variables());
    let tasks = "- shell: echo one >>/srv/log\n\
                 - {shell: 'touch waiting; until rm go 2>&-; do sleep 0.05; done', delegate_to: localhost}\n\
                 - shell: echo two >>/srv/log";
    for (client, mode) in [("ssh2", "resident"), ("openssh", "resident"), ("ssh2", "shell")] {
        let running = controller.tasks(tasks).client(client).mode(mode).start();
        assert!(eventually(|| std::fs::remove_file(controller.path("waiting")).is_ok()));
        proxy.cut();
        machine.assert_nothing_stays();
        controller.write("go", "");
        running.finish().succeeds();
        assert_eq!(machine.run("cat /srv/log; rm /srv/log"), "one\ntwo");
    }
}

/// Both clients, with each way in which a task begins on a link.
const WAYS: [(&str, &str); 5] =
    [("ssh2", "resident"), ("openssh", "resident"), ("ssh2", "oneshot"), ("openssh", "oneshot"), ("ssh2", "shell")];

/// Starts a play on a host for each way, and returns once it waits between two tasks for the file `go`.
fn idle_between_tasks(controller: &Controller, machine: &Machine, proxy: &Proxy, arguments: &[&str]) -> Running {
    for (client, mode) in WAYS {
        let variables = format!("{} errand_ssh_client={client} errand_exec_mode={mode}", proxy.variables());
        controller.add(&format!("{client}-{mode}"), machine, &variables);
    }
    let tasks = "- shell: echo one >>/srv/log\n\
                 - shell: touch waiting; until [ -e go ]; do sleep 0.05; done\n  delegate_to: localhost\n  run_once: true\n\
                 - shell: echo two >>/srv/log";
    let running = controller.tasks(tasks).args(&["-f", "5"]).args(arguments).start();
    assert!(eventually(|| controller.path("waiting").exists()));
    running
}

/// Longer than a link may be idle and still be trusted.
const A_WHILE: Duration = Duration::from_secs(6);

#[test]
fn an_idle_link_that_a_gateway_forgot_is_made_again() {
    require!();
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    let running = idle_between_tasks(&controller, &machine, &proxy, &[]);
    proxy.forget();
    sleep(A_WHILE);
    controller.write("go", "");
    running.finish().succeeds();
    assert_eq!(machine.read("/srv/log"), "one\n".repeat(WAYS.len()) + &"two\n".repeat(WAYS.len()));
}

#[test]
fn a_host_that_stalls_between_tasks_is_waited_for_beyond_the_connect_timeout() {
    require!();
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    let running = idle_between_tasks(&controller, &machine, &proxy, &["-T", "3"]);
    proxy.stall();
    sleep(A_WHILE);
    controller.write("go", "");
    // Longer than the minute after which libssh2 would give up by itself.
    sleep(Duration::from_secs(75));
    // The second new login for each host shows that the first timed out.
    assert!(proxy.connections() >= 3 * WAYS.len() as u64);
    proxy.resume();
    running.finish().succeeds();
    assert_eq!(machine.read("/srv/log").matches("two").count(), WAYS.len());
}

#[test]
fn idle_links_get_keep_alives() {
    require!();
    // This server drops a client from which it hears nothing for 8 seconds.
    let machine = Machine::busybox_with("ClientAliveInterval 4\nClientAliveCountMax 1");
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    let running = idle_between_tasks(&controller, &machine, &proxy, &["--ssh-extra-args=-oServerAliveInterval=2"]);
    sleep(2 * A_WHILE);
    controller.write("go", "");
    running.finish().succeeds();
    assert_eq!(proxy.connections(), WAYS.len() as u64);
}

#[test]
fn the_server_alive_options_say_how_long_silence_is_borne() {
    require!();
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    let hosts = [
        ("ssh2", "errand_ssh_client=ssh2"),
        ("openssh", "errand_ssh_client=openssh"),
        ("matched", "ansible_ssh_extra_args='-F matching'"),
        ("patient-ssh2", "errand_ssh_client=ssh2 errand_silence_timeout=200"),
        ("patient-openssh", "errand_ssh_client=openssh errand_silence_timeout=200"),
    ];
    for (name, variables) in hosts {
        controller.add(name, &machine, &format!("{} {variables}", proxy.variables()));
    }
    controller.write(".ssh/config", "ServerAliveInterval 3\nServerAliveCountMax 1\n");
    controller.write("matching", "Match exec true\n ServerAliveInterval 3s\n ServerAliveCountMax 1\n");
    let task = "- shell: touch /srv/{{ inventory_hostname }}; until [ -e /srv/go ]; do sleep 0.1; done";
    let running = controller.tasks(task).args(&["-f", "5"]).start();
    hosts.iter().for_each(|(name, _)| machine.await_file(&format!("/srv/{name}")));
    proxy.stall();
    hosts[..3].iter().for_each(|(name, _)| running.await_output(&format!("[{name}]: UNREACHABLE")));
    sleep(A_WHILE);
    proxy.resume();
    machine.write("/srv/go", "");
    running.finish().counts("patient-ssh2", "changed=1").counts("patient-openssh", "changed=1");
}

#[test]
fn a_stall_of_half_a_minute_loses_no_task() {
    require!();
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    for client in CLIENTS {
        controller.add(client, &machine, &format!("{} errand_ssh_client={client}", proxy.variables()));
    }
    let task = "- shell: touch /srv/{{ inventory_hostname }}; until [ -e /srv/go ]; do sleep 0.1; done";
    let running = controller.tasks(task).start();
    CLIENTS.iter().for_each(|name| machine.await_file(&format!("/srv/{name}")));
    proxy.stall();
    sleep(Duration::from_secs(35));
    proxy.resume();
    machine.write("/srv/go", "");
    running.finish().succeeds().says_times(2, "changed=1");
}

/// The machine's `shutdown` only notes its arguments, and the test does the restarting.
fn machine_with_shutdown() -> Machine {
    let machine = Machine::full();
    machine.write_script("/srv/bin/shutdown", r#"printf '[%s]' "$@" >/srv/draft; mv /srv/draft /srv/asked"#);
    machine
}

#[test]
fn reboot_waits_for_a_new_boot() {
    require!();
    for client in CLIENTS {
        let mut machine = machine_with_shutdown();
        let controller = Controller::of(&machine);
        let tasks = "\
- {command: cat /proc/sys/kernel/random/boot_id, register: before}
- reboot: {search_paths: [/nowhere, /srv/bin], msg: it's $(time), pre_reboot_delay: 130, test_command: ls /srv/ready}
  register: rebooted
- {command: cat /proc/sys/kernel/random/boot_id, register: after}
- assert: {that: [rebooted.rebooted, rebooted is changed, before.stdout != after.stdout]}";
        let mut running = controller.tasks(tasks).client(client).start();
        machine.await_file("/srv/asked");
        assert_eq!(machine.read("/srv/asked"), "[-r][2][it's $(time)]");
        machine.power_cycle();
        assert!(!running.has_ended());
        machine.write("/srv/ready", "");
        running.finish().succeeds();
    }
}

#[test]
fn reboot_says_when_the_host_did_not_restart() {
    require!();
    let machine = machine_with_shutdown();
    let controller = Controller::of(&machine);
    let reboot = |arguments| controller.tasks(&format!("- reboot: {{{arguments}}}"));
    reboot("search_paths: /srv/bin").args(&["--check"]).run().succeeds().counts("web", "changed=1");
    reboot("search_paths: /nowhere").run().fails().says("Unable to find command");
    reboot("reboot_command: /bin/false").run().fails().says("Reboot command failed");
    assert!(!machine.path("/srv/asked").exists());
    let report = reboot("search_paths: /srv/bin, reboot_timeout: 2").run();
    report.fails().says("Timed out waiting for last boot time check (timeout=2)");
    let local = reboot("reboot_command: /bin/false").var("ansible_connection", "local");
    local.run().fails().says("would reboot the control node");
}

#[test]
fn wait_for_connection_waits_and_then_fails() {
    require!();
    let mut machine = Machine::busybox();
    let controller = Controller::of(&machine);
    machine.power_off();
    let report = controller.tasks("- wait_for_connection: {timeout: 1}").run().fails();
    report.says("timed out waiting for ping module test: Failed to connect").counts("web", "unreachable=0");
    let running = controller.tasks("- wait_for_connection:\n- ping:").args(&["-vvv"]).start();
    running.await_output("CONNECT");
    machine.power_cycle();
    running.finish().succeeds().counts("web", "ok=2");
}

#[test]
fn an_async_job_outlives_the_connection_and_the_controller() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    for (client, mode) in [("ssh2", "resident"), ("openssh", "oneshot")] {
        let start = "- {shell: 'until rm /srv/go 2>&-; do sleep 0.05; done; echo finished', async: 300, poll: 0}";
        controller.tasks(start).client(client).mode(mode).run().succeeds();
        assert!(eventually(|| !machine.processes().iter().any(|(_, line)| line.starts_with("sshd"))));
        assert_eq!(machine.run("cd /root/.ansible_async; stat -c %a . *"), "700\n600");
        machine.write("/srv/go", "");
        machine.assert_nothing_stays();
        let collect = "- {async_status: {jid: '{{ jid }}'}, register: job, failed_when: job.stdout != 'finished'}\n\
                       - async_status: {jid: '{{ jid }}', mode: cleanup}";
        controller.tasks(collect).var("jid", &machine.run("ls /root/.ansible_async")).run().succeeds();
    }
    controller.tasks("- {command: sleep 600, async: 1, poll: 0}").run().succeeds();
    machine.assert_nothing_stays();
    assert!(machine.run("cat /root/.ansible_async/*").contains("Timeout exceeded"));
}
