//! Which servers are trusted.

use errand_tests::hosts::{Controller, Machine, PASSWORD, client_key};
use errand_tests::require;

use crate::CLIENTS;

fn fingerprint(controller: &Controller, machine: &Machine) -> String {
    controller.write("key.pub", machine.public_key("ed25519"));
    controller.shell("ssh-keygen -lf key.pub | cut -d' ' -f2")
}

fn name(machine: &Machine) -> String {
    format!("[{}]:{}", machine.address.ip(), machine.address.port())
}

#[test]
fn unknown_changed_and_revoked_keys_are_refused_with_fingerprint_and_remedy() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let (key, fingerprint) = (machine.public_key("ed25519"), fingerprint(&controller, &machine));
    for (known_hosts, problem, remedy) in [
        (String::new(), "is not known", "ssh-keyscan"),
        (format!("{} {}", name(&machine), client_key().1), "has changed", "ssh-keygen"),
        (format!("{} {key}@revoked * {key}", name(&machine)), "is revoked", "a new key"),
    ] {
        controller.write(".ssh/known_hosts", &known_hosts);
        for client in ["auto", "openssh"] {
            for strictness in ["ask", "yes"] {
                let ping = controller.ping().client(client).var("ansible_password", PASSWORD).args(&["-vvv"]);
                let report =
                    ping.var("ansible_ssh_extra_args", &format!("-o StrictHostKeyChecking={strictness}")).run();
                report.is_unreachable().says(&fingerprint).says(problem).says(remedy).says_times(1, "CONNECT");
            }
        }
        assert_eq!(controller.shell("cat .ssh/known_hosts"), known_hosts.trim());
    }
    assert!(!std::fs::read_to_string(machine.server_file("/var/log/sshd.log")).unwrap().contains("Accepted"));
}

#[test]
fn ssh_s_files_give_the_clean_result_or_name_the_cause_however_they_are_saved() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let key = machine.public_key("ed25519");
    let wide = |text: String| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    controller.write(".ssh/known_hosts", format!("\u{feff}@revoked * {key}* {key}"));
    controller.ping().run().is_unreachable().says("is revoked").says("byte order mark");
    controller.write(".ssh/known_hosts", wide(format!("\u{feff}* {key}")));
    controller.ping().run().succeeds().says("UTF-16");

    controller.write(".ssh/known_hosts", format!("# é\n* {key}").replace('\n', "\r\n"));
    controller.write(".ssh/config", "Host *\r\n\tIdentityFile \"~/my key\" \r\n\tIdentitiesOnly yes");
    controller.write("my key", client_key().0.trim_end().replace('\n', "\r\n"));
    controller.ping().run().succeeds().never_says("WARNING");
    controller.write("my key", format!("\u{feff}{}", client_key().0));
    controller.ping().run().is_unreachable().says("my key' starts with a byte order mark");
    controller.write(".ssh/config", "\u{feff}Host other\n  User nobody\n");
    controller.ping().run().says("config' starts with a byte order mark").counts("web", "ok=0");
}

#[test]
fn on_a_terminal_an_unknown_key_is_asked_about_once() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::default();
    controller.add("web[1:3]", &machine, "");
    let fingerprint = fingerprint(&controller, &machine);
    for client in CLIENTS {
        controller.write(".ssh/known_hosts", "");
        for (answer, code) in [("no", 4), ("yes", 0)] {
            let mut running = controller.ping().client(client).start_on_terminal();
            running.answer("(yes/no", answer, false);
            running.finish().exits(code).says(&fingerprint).says_times(1, "(yes/no");
        }
        // Each client reads what the other wrote.
        for client in CLIENTS {
            controller.ping().client(client).args(&["-l", "web1"]).run().succeeds();
        }
    }
}

#[test]
fn the_key_on_record_is_the_one_asked_for() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.write(".ssh/known_hosts", format!("{} {}", name(&machine), machine.public_key("ecdsa")));
    controller.shell("ssh-keygen -qH -f .ssh/known_hosts >/dev/null; echo 'a line of junk' | cat - .ssh/known_hosts >x; mv x .ssh/known_hosts");
    controller.ping().client("ssh2").run().succeeds();
}

#[test]
fn with_checking_off_a_changed_key_gets_no_password() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let ping = || controller.ping().env("ANSIBLE_HOST_KEY_CHECKING", "false").var("ansible_password", PASSWORD);
    controller.write(".ssh/known_hosts", format!("{} {}", name(&machine), client_key().1));
    ping().run().succeeds().says("has changed");
    controller.shell("rm .ssh/id_ed25519");
    ping().run().is_unreachable().says("Permission denied");
    controller.write(".ssh/known_hosts", "");
    ping().run().succeeds();
    controller.shell(&format!("ssh-keygen -F '{}' -f .ssh/known_hosts", name(&machine)));
}

#[test]
fn a_host_certificate_goes_through_openssh() {
    require!();
    let mut machine = Machine::busybox_with("HostCertificate /etc/ssh/host_ed25519-cert.pub");
    let controller = Controller::of(&machine);
    controller.shell(&format!(
        "ssh-keygen -q -N '' -t ed25519 -f authority; ssh-keygen -q -s authority -h -I test -n {} {}
         echo \"@cert-authority * $(cat authority.pub)\" >.ssh/known_hosts",
        machine.address.ip(),
        machine.server_file("/etc/ssh/host_ed25519.pub").display()
    ));
    machine.power_cycle();
    controller.ping().args(&["-vvv"]).run().succeeds().says("with OpenSSH: ssh2 lacks host certificates");
}
