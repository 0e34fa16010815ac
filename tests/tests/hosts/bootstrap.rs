//! Getting a runner to start on awkward hosts, and doing without one.

use std::path::Path;

use errand_tests::hosts::{Controller, Machine, skip};
use errand_tests::{build_folder, require, test_program};

pub const FALLBACK: &str = "Using --exec-mode shell for web";

pub fn mount(machine: &Machine, options: &str, folders: &str) {
    machine.run(&format!("for folder in {folders}; do /bin/mount -t tmpfs -o {options} tmpfs $folder; done"));
}

#[test]
fn each_step_is_traced_and_nothing_stays() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    for (mode, uploads) in [("resident", 1), ("oneshot", 3)] {
        let pings = controller.tasks("- ping:\n- ping:\n- ping:").mode(mode);
        let report = pings.args(&["-vvv", "-e", "errand_look_ahead=false"]).run().succeeds();
        report.says_times(1, "CONNECT").says_times(uploads, "PUT the").says_times(3, "REQUEST").says_times(3, "RESULT");
        assert_eq!(machine.temporary_files(), [] as [&Path; 0]);
        machine.assert_nothing_stays();
    }
}

#[test]
fn every_login_shell_starts_it_however_chatty() {
    require!("zsh", "tcsh", "fish", "sudo");
    let (machine, controller) = (Machine::full(), Controller::default());
    machine.write("/etc/sudoers.test", "Defaults requiretty\nALL ALL=(ALL) NOPASSWD: ALL\n");
    for (user, script) in
        [("clerk", ".bashrc"), ("zed", ".zshenv"), ("seashell", ".tcshrc"), ("angler", ".config/fish/config.fish")]
    {
        machine.write(
            &format!("/home/{user}/{script}"),
            "printf 'Welcome, with no line end:'; sh -c 'echo warning >&2'\n",
        );
        controller.add(user, &machine, &format!("ansible_user={user}"));
    }
    let tasks = "- {command: id -un, register: plain}\n- {command: id -un, become: true, register: raised}\n\
                 - assert: {that: [plain.stdout == ansible_user, raised.stdout == 'root', plain.stderr == '']}";
    controller.tasks(tasks).run().succeeds();
    controller.tasks(tasks).mode("shell").run().succeeds();
    // As on the hosts whose /bin/sh is bash.
    machine.run("ln -s /bin/bash /srv/sh");
    for mode in ["resident", "shell"] {
        controller
            .tasks(tasks)
            .mode(mode)
            .var("ansible_shell_executable", "/srv/sh")
            .args(&["-l", "zed"])
            .run()
            .succeeds();
    }
}

#[test]
fn a_login_script_that_reads_stdin_is_given_up_on() {
    require!();
    let machine = Machine::full();
    machine.write("/home/clerk/.bashrc", "cat >/dev/null\n");
    let controller = Controller::logging_in("clerk", &machine);
    let ping = controller.ping().var("errand_silence_timeout", "6").args(&["-T", "6"]);
    ping.run().is_unreachable().says("did not start a shell");
    machine.assert_nothing_stays();
}

#[test]
fn noexec_and_full_folders_are_passed_over() {
    require!();
    let machine = Machine::busybox();
    mount(&machine, "noexec", "/tmp");
    mount(&machine, "size=100k", "/var/tmp");
    let controller = Controller::of(&machine);
    let report = controller.ping().args(&["-vvv"]).run().succeeds();
    report.never_says("runner in /tmp/").says("could not be written").says("runner in /dev/shm/").never_says(FALLBACK);
    machine.assert_nothing_stays();
}

#[test]
fn remote_tmp_is_tried_first_and_stays_text() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let ping = controller.ping().var("ansible_remote_tmp", "~/$USER's $(touch x)").args(&["-vvv"]);
    ping.run().succeeds().says("runner in /root/root's $(touch x)/errand-");
    assert_eq!(machine.run("ls /root"), "root's $(touch x)");
}

/// A static glibc crashes when it loads a name service.
#[test]
fn name_services_neither_crash_the_runner_nor_hide_a_user() {
    require!();
    let machine = Machine::full();
    machine.write("/etc/nsswitch.conf", "passwd: files systemd\ngroup: files systemd\nhosts: systemd files\n");
    // Only the systemd service knows this user, as only LDAP knows others.
    if machine.run("getent passwd nobody; :").is_empty() {
        skip("libnss-systemd is not installed");
        return;
    }
    machine.run("touch /srv/orphan; chown 7777:7777 /srv/orphan");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let tasks = "- {stat: {path: /srv/orphan}, register: it, failed_when: it.stat.uid != 7777}\n\
                 - file: {path: /srv/orphan, owner: nobody}\n\
                 - wait_for: {host: test-machine, port: '{{ port }}', timeout: 60}";
    let controller = Controller::of(&machine);
    controller.tasks(&tasks.replace("{{ port }}", &server.local_addr().unwrap().port().to_string())).run().succeeds();
    assert_eq!(machine.run("stat -c %u /srv/orphan"), "65534");
}

#[test]
fn where_every_folder_is_noexec_the_shell_mode_takes_over_with_one_warning() {
    require!();
    let machine = Machine::busybox();
    mount(&machine, "noexec", "/tmp /var/tmp /dev/shm /root");
    let controller = Controller::of(&machine);
    controller.write("greet", "#!/bin/sh -e\necho \"hello $1\" >/srv/greeting\n");
    let tasks =
        "- script: greet 'dear world'\n- copy: {dest: /srv/note, content: text}\n- meta: reset_connection\n- ping:";
    controller.tasks(tasks).run().succeeds().says_times(1, FALLBACK).says("no temporary folder allows");
    assert_eq!(machine.read("/srv/greeting") + &machine.read("/srv/note"), "hello dear world\ntext");
    for task in ["- {command: 'true', async: 5}", "- wait_for: {path: /srv}"] {
        controller.tasks(task).run().fails().says("needs errand's runner");
    }
    machine.assert_nothing_stays();
}

pub fn claim_architecture(machine: &Machine, name: &str) {
    machine.write_script(
        "/usr/local/bin/uname",
        &format!("[ \"$1\" = -sm ] && echo Linux {name} || /usr/bin/uname \"$@\""),
    );
}

#[test]
fn an_unknown_architecture_or_a_runner_that_will_not_start_leads_to_the_shell_mode() {
    require!();
    let machine = Machine::full();
    claim_architecture(&machine, "vax");
    let controller = Controller::of(&machine);
    controller.ping().run().succeeds().says_times(1, FALLBACK).says("no runner for Linux vax");
    controller.write("runners/errand-runner-vax", b"\x7fELF\0\0\0 of another machine");
    let report = controller.ping().env("ERRAND_RUNNERS_DIR", "runners").run().succeeds();
    report.says_times(1, FALLBACK).says("the vax runner does not start");
    machine.assert_nothing_stays();
}

/// Makes the machine pass for an ARM one, with the runner and this pack under qemu. `None` skips the test.
fn on_aarch64(machine: &Machine, pack: &str) -> Option<Controller> {
    let controller = Controller::of(machine);
    if !build_folder().join("test-programs/errand-runner-aarch64").exists() {
        skip("there is no aarch64 runner; run `make test-tools test-programs`");
        return None;
    }
    for name in ["errand-runner-aarch64", &format!("errand-pack-{pack}-aarch64")] {
        machine.write(&format!("/usr/local/bin/{name}"), std::fs::read(test_program(name)).unwrap());
        machine.run(&format!("chmod +x /usr/local/bin/{name}"));
        // Registering qemu with the kernel would change this machine, so what is uploaded is a script that starts it.
        let script = format!(r#"exec qemu-aarch64-static -0 "$0" /usr/local/bin/{name} "$@""#);
        controller.write_script(&format!("runners/{name}"), &script);
    }
    claim_architecture(machine, "aarch64");
    Some(controller)
}

#[test]
fn the_aarch64_runner_is_chosen_by_uname_and_works_under_qemu() {
    require!("qemu-aarch64-static", "aarch64-linux-gnu-gcc");
    let machine = Machine::full();
    let Some(controller) = on_aarch64(&machine, "archives") else { return };
    controller.write("note", "arm ".repeat(50_000));
    let tasks = "- copy: {src: note, dest: /srv/note, owner: clerk}\n- lineinfile: {path: /srv/note, line: end}\n\
                 - archive: {path: /srv/note, dest: /srv/note.gz}\n\
                 - {shell: 'tr \"\\0\" \" \" </proc/$PPID/cmdline', register: parent}\n\
                 - assert: {that: \"'qemu-aarch64' in parent.stdout\"}";
    controller.tasks(tasks).env("ERRAND_RUNNERS_DIR", "runners").run().succeeds().never_says(FALLBACK);
    assert_eq!(machine.read("/srv/note"), "arm ".repeat(50_000) + "\nend\n");
    machine.run("gzip -dc /srv/note.gz | cmp - /srv/note");
    machine.assert_nothing_stays();
}

#[test]
fn the_aarch64_http_pack_speaks_tls() {
    require!("qemu-aarch64-static", "openssl", "python3");
    let machine = Machine::full();
    let Some(controller) = on_aarch64(&machine, "http") else { return };
    let serve = "import http.server, ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('cert.pem', 'key.pem')
server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
server.socket, server.timeout = context.wrap_socket(server.socket, server_side=True), 120
print(server.server_port, flush=True)
server.handle_request()";
    controller.write("serve.py", serve);
    let port = controller.shell(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost 2>/dev/null
         python3 serve.py >port 2>/dev/null &
         until [ -s port ] || ! kill -0 $!; do sleep 0.1; done; cat port",
    );
    machine.write("/srv/cert.pem", controller.shell("cat cert.pem"));
    let task = format!("- uri: {{url: 'https://localhost:{port}/serve.py', ca_path: /srv/cert.pem, dest: /srv/got}}");
    controller.tasks(&task).env("ERRAND_RUNNERS_DIR", "runners").run().succeeds().never_says(FALLBACK);
    assert_eq!(machine.read("/srv/got"), serve);
}

#[test]
fn the_runner_also_runs_one_module_by_itself() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.tasks("- shell: cp /proc/$PPID/exe /srv/runner").run().succeeds();
    machine.write("/srv/args.json", r#"{"path": "/srv/made", "state": "directory", "_ansible_check_mode": true}"#);
    let run = || serde_json::from_str::<serde_json::Value>(&machine.run("/srv/runner file /srv/args.json")).unwrap();
    assert!(run()["changed"] == true && !machine.path("/srv/made").exists());
    machine.write("/srv/args.json", r#"{"path": "/srv/made", "state": "directory"}"#);
    assert!(run()["changed"] == true && run()["changed"] == false && machine.path("/srv/made").is_dir());
    assert!(machine.run("/srv/runner ping /srv/args.json; echo $?").ends_with("}\n1"));
    assert!(machine.run("/srv/runner ping /etc/passwd 2>&1; :").contains("not a JSON object"));
}
