//! become, with the real sudo, su and doas.

use errand_tests::hosts::{Controller, Invocation, Machine, PASSWORD};
use errand_tests::require;

use crate::CLIENTS;

/// Every byte value goes through a module and a file, and raw has its own way to the user.
const WORK: &str = "\
- {copy: {src: bytes, dest: '/tmp/bytes-{{ expected }}'}, register: copied}
- {shell: 'id -un; echo apart >&2', register: module}
- {raw: 'id -un; echo apart >&2', register: raw}
- file: {path: '/tmp/bytes-{{ expected }}', state: absent}
- assert:
    that:
      - copied.owner == expected
      - module.stdout == expected and module.stderr == 'apart'
      - raw.stdout | trim == expected and raw.stderr | trim == 'apart'";

fn prepare(sudoers: &str) -> (Machine, Controller) {
    let (machine, controller) = (Machine::full(), Controller::default());
    machine.write("/etc/sudoers.test", format!("{sudoers}\n"));
    controller.add("web", &machine, "ansible_user=admin");
    controller.write("bytes", (0..=255).cycle().take(200_000).collect::<Vec<u8>>());
    (machine, controller)
}

fn work_as(controller: &Controller, method: &str, user: &str) -> Invocation {
    controller.tasks(WORK).args(&["-b", "--become-method", method, "--become-user", user]).var("expected", user)
}

/// Checks the method with the right password, a wrong one and none.
fn check_passwords(machine: &Machine, controller: &Controller, method: &str) {
    let with = |password, user| work_as(controller, method, user).var("ansible_become_password", password);
    with(PASSWORD, "root").args(&["-vvv"]).run().succeeds().never_says("$ecret");
    with(PASSWORD, "clerk").client("openssh").run().succeeds();
    with(PASSWORD, "clerk").mode("shell").run().succeeds();
    with("guess", "root").run().fails().says(&format!("Incorrect {method} password"));
    work_as(controller, method, "root").run().fails().says(&format!("Missing {method} password"));
    machine.assert_nothing_stays();
}

#[test]
fn sudo_without_a_password() {
    require!("sudo");
    let (machine, controller) = prepare("admin ALL=(root,clerk) NOPASSWD: ALL");
    work_as(&controller, "sudo", "root").run().succeeds();
    work_as(&controller, "sudo", "clerk").mode("oneshot").run().succeeds();
    work_as(&controller, "sudo", "clerk").var("ansible_become_password", "touch /tmp/typed").run().succeeds();
    assert!(!machine.path("/tmp/typed").exists());
    work_as(&controller, "sudo", "phantom").run().fails().says("unknown user phantom");
    work_as(&controller, "sudo", "x; touch /tmp/injected").run().fails().says("unknown user");
    work_as(&controller, "sudo", "root").var("ansible_become_exe", "/no/sudo").run().fails().says("/no/sudo");
    assert!(!machine.path("/tmp/injected").exists());
    machine.assert_nothing_stays();
}

#[test]
fn sudo_with_a_password() {
    require!("sudo");
    let (machine, controller) = prepare("admin ALL=(ALL) ALL");
    check_passwords(&machine, &controller, "sudo");
    let mut running = work_as(&controller, "sudo", "root").args(&["-K"]).start_on_terminal();
    running.answer("BECOME password: ", PASSWORD, true);
    running.finish().succeeds();
}

#[test]
fn sudo_that_requires_a_terminal() {
    require!("sudo");
    for defaults in ["requiretty", "requiretty, use_pty"] {
        let (machine, controller) = prepare(&format!("Defaults {defaults}\nadmin ALL=(ALL) ALL"));
        check_passwords(&machine, &controller, "sudo");
    }
}

#[test]
fn sudo_that_requires_a_terminal_in_another_language() {
    require!("sudo");
    let (machine, controller) = prepare("Defaults requiretty\nadmin ALL=(ALL) NOPASSWD: ALL");
    // In the C locale nothing is translated.
    machine
        .run("mkdir -p /srv/locales; cp -r /usr/lib/locale/C.utf8 /srv/locales/en_US.utf8; chmod -R a+rX /srv/locales");
    machine.run("mount --bind /srv/locales /usr/lib/locale");
    for (language, word) in [("de", "TTY"), ("sr", "конзолу"), ("zh_CN", "终端"), ("zh_TW", "終端")] {
        machine.write_script(
            "/usr/local/bin/translated",
            &format!("LC_ALL=en_US.utf8 LANGUAGE={language} exec sudo \"$@\""),
        );
        controller.tasks("- shell: /usr/local/bin/translated true").run().fails().says(word);
        work_as(&controller, "sudo", "root").var("ansible_become_exe", "/usr/local/bin/translated").run().succeeds();
    }
}

#[test]
fn sudo_that_logs_input_and_output() {
    require!("sudo");
    let (machine, controller) =
        prepare("Defaults log_input, log_output, iolog_dir=/var/log/io\nadmin ALL=(ALL) NOPASSWD: ALL");
    work_as(&controller, "sudo", "clerk").run().succeeds();
    assert!(machine.path("/var/log/io").exists());
}

#[test]
fn su_with_and_without_a_password() {
    require!("su");
    let (machine, controller) = prepare("");
    check_passwords(&machine, &controller, "su");
    for client in CLIENTS {
        work_as(&controller, "su", "clerk").var("ansible_user", "root").client(client).run().succeeds();
    }
}

#[test]
fn doas_with_and_without_a_password() {
    require!("doas");
    let (machine, controller) = prepare("");
    machine.write("/etc/doas.conf", "permit admin\n");
    check_passwords(&machine, &controller, "doas");
    machine.write("/etc/doas.conf", "permit nopass admin as clerk\n");
    work_as(&controller, "community.general.doas", "clerk").run().succeeds();
    work_as(&controller, "doas", "root").run().fails().says("Could not become 'root' with doas");
}

#[test]
fn become_flags_reach_the_program() {
    require!("sudo", "su");
    let (machine, controller) = prepare("admin ALL=(ALL:ALL) NOPASSWD: ALL");
    machine.write("/home/clerk/.profile", "export GREETING=hello\n");
    let tasks = "- {shell: echo $GREETING $(id -gn) $PWD, register: seen}\n- debug: {var: seen.stdout}";
    let run =
        |flags| controller.tasks(tasks).args(&["-b", "--become-user", "clerk"]).var("ansible_become_flags", flags);
    run("-i").run().succeeds().says("\"hello clerk /home/clerk\"");
    run("-H -g admin").run().succeeds().says("\"admin /home/clerk\"");
    let through_su = run("-l").var("ansible_become_method", "su").var("ansible_become_password", PASSWORD);
    through_su.run().succeeds().says("\"hello clerk /home/clerk\"");
}

#[test]
fn no_password_or_argument_shows_in_a_process_list_log_or_readable_file() {
    require!("sudo");
    let (machine, controller) = prepare("admin ALL=(ALL) ALL");
    controller.shell("rm .ssh/id_ed25519");
    // The validator holds the task open while the test looks around.
    machine.write_script("/srv/hold", "touch /tmp/held; until rm /tmp/go 2>&-; do sleep 0.05; done");
    let password = format!("{PASSWORD}\n");
    controller.write("password", &password);
    for (client, mode) in [("ssh2", "resident"), ("openssh", "oneshot"), ("ssh2", "shell")] {
        let tasks = "- copy: {dest: /srv/out, content: classified-text, mode: '600', validate: /srv/hold %s}";
        let files = ["-b", "-vvv", "--connection-password-file", "password", "--become-password-file", "password"];
        let running = controller.tasks(tasks).client(client).mode(mode).args(&files).start();
        machine.await_file("/tmp/held");
        let processes = |proc| std::fs::read_dir(proc).unwrap().flatten().map(|entry| entry.path());
        // On this side, errand and what it started are the processes that work in its home.
        let own = processes("/proc".into()).filter(|it| it.join("cwd").read_link().ok() == Some(controller.path("")));
        let own: Vec<_> = own.collect();
        assert!(!own.is_empty());
        for process in processes(machine.path("/proc")).chain(own) {
            let seen = ["cmdline", "environ"].map(|name| std::fs::read(process.join(name)).unwrap_or_default());
            let seen = String::from_utf8_lossy(&seen.concat()).into_owned();
            assert!(!seen.contains("$ecret") && !seen.contains("classified-text"), "{seen}");
        }
        let search = "grep -rlsF -e '$ecret' -e classified-text";
        assert_eq!(machine.run(&format!("{search} /var/log; setpriv --reuid 5401 --clear-groups --regid 5401 {search} /tmp /var /srv /home /dev/shm; :")), "");
        machine.write("/tmp/go", "");
        running.finish().succeeds().never_says("$ecret");
        machine.run("rm /tmp/held /srv/out");
    }
}
