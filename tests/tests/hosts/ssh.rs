//! Logging in: settings, keys, passwords, and the choice between the two clients.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use errand_tests::hosts::{Controller, Machine, PASSWORD, Proxy, eventually};
use errand_tests::require;

use crate::CLIENTS;

const WHO: &str = "- {command: id -un, register: who}\n- debug: {msg: 'I am {{ who.stdout }}'}";

fn config_for(name: &str, machine: &Machine, controller: &Controller) -> String {
    let (ip, port, ssh) = (machine.address.ip(), machine.address.port(), controller.path(".ssh"));
    let ssh = ssh.display();
    format!(
        "Host {name}\n HostName {ip}\n Port {port}\n IdentityFile {ssh}/id_ed25519\n UserKnownHostsFile {ssh}/known_hosts\n"
    )
}

#[test]
fn ssh_config_is_read_and_variables_beat_it() {
    require!();
    let machine = Machine::full_with("AcceptEnv SENT SET");
    let controller = Controller::of(&machine);
    controller.write("hosts.ini", "web\n");
    controller
        .write(".ssh/config", config_for("w*", &machine, &controller) + " User clerk\n SendEnv SEN?\n SetEnv SET=b\n");
    for client in CLIENTS {
        let tasks = "- {shell: echo $USER $SENT $SET, register: who}\n- debug: {var: who.stdout}";
        controller.tasks(tasks).client(client).env("SENT", "a").run().succeeds().says("\"clerk a b\"");
        controller.tasks(WHO).client(client).args(&["-u", "admin"]).run().succeeds().says("I am admin");
    }
}

#[test]
fn the_older_spellings_and_a_named_key_work() {
    require!();
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    controller.shell("mv .ssh/id_ed25519 'deploy key'");
    let (ip, port) = (machine.address.ip(), machine.address.port());
    controller
        .write("hosts.ini", format!("web ansible_ssh_host={ip} ansible_ssh_port={port} ansible_ssh_user=clerk\n"));
    for client in CLIENTS {
        let play = || controller.tasks(WHO).client(client);
        play().run().is_unreachable().says("Permission denied");
        play().var("ansible_ssh_private_key_file", "~/missing").run().is_unreachable().says("missing");
        play().var("ansible_ssh_private_key_file", "deploy key").run().succeeds().says("I am clerk");
        play().args(&["--private-key", "deploy key"]).run().succeeds();
    }
    let key = &errand_tests::hosts::client_key().0;
    controller.ping().var("ansible_private_key", key).run().succeeds();
    controller.ping().var("ansible_private_key", key).client("openssh").run().fails().says("ansible_private_key");
}

#[test]
fn a_password_is_tried_once_and_never_shown() {
    require!();
    for method in ["PasswordAuthentication yes", "PasswordAuthentication no\nUsePAM yes"] {
        let machine = Machine::full_with(&format!("PubkeyAuthentication no\n{method}"));
        let controller = Controller::of(&machine);
        for client in CLIENTS {
            let ping = |password| controller.ping().client(client).var("ansible_password", password).args(&["-vvv"]);
            ping(PASSWORD).run().succeeds().never_says("$ecret");
            let before = machine.read("/var/log/sshd.log").len();
            ping("guess").run().is_unreachable().says("Invalid/incorrect password");
            let log = machine.read("/var/log/sshd.log").split_off(before);
            assert!(
                log.matches("Failed password").count() + log.matches("Authentication failure").count() <= 1,
                "{log}"
            );
        }
    }
}

#[test]
fn a_server_may_want_both_a_key_and_a_password() {
    require!();
    let machine = Machine::busybox_with("AuthenticationMethods publickey,password");
    let controller = Controller::of(&machine);
    controller.ping().client("ssh2").run().is_unreachable().says("Permission denied (password)");
    controller.ping().client("ssh2").var("ansible_password", PASSWORD).run().succeeds();
}

#[test]
fn a_server_may_want_the_password_before_the_key() {
    require!();
    let machine = Machine::busybox_with("AuthenticationMethods password,publickey");
    let controller = Controller::of(&machine);
    let ping = |password| controller.ping().client("ssh2").var("ansible_password", password).run();
    ping(PASSWORD).succeeds();
    ping("guess").is_unreachable().says("incorrect password");
    controller.shell("rm .ssh/id_ed25519");
    ping(PASSWORD).is_unreachable().says("Permission denied (publickey)").never_says("incorrect password");
}

/// A new key, as a flag for ssh.
fn another_key(controller: &Controller, name: &str) -> String {
    controller.shell(&format!("ssh-keygen -q -N '' -t ed25519 -f {name}"));
    format!("-i {name} ")
}

#[test]
fn a_server_may_want_two_keys_around_a_password() {
    require!();
    let machine = Machine::busybox_with("AuthenticationMethods publickey,password,publickey");
    let controller = Controller::of(&machine);
    let keys = another_key(&controller, "second") + "-i .ssh/id_ed25519";
    let authorized = machine.server_file("/root/.ssh/authorized_keys");
    std::fs::write(authorized, controller.shell("cat second.pub") + "\n" + &errand_tests::hosts::client_key().1)
        .unwrap();
    for client in CLIENTS {
        let ping = || controller.ping().client(client).var("ansible_password", PASSWORD);
        ping().var("ansible_ssh_common_args", &keys).run().succeeds();
        ping().run().is_unreachable().says("Permission denied (publickey)");
    }
}

#[test]
fn no_further_key_is_tried_once_the_server_wants_a_password() {
    require!();
    let machine = Machine::busybox_with("AuthenticationMethods publickey,password\nMaxAuthTries 3");
    let controller = Controller::of(&machine);
    let others: String = ["a", "b", "c"].iter().map(|name| another_key(&controller, name)).collect();
    for client in CLIENTS {
        let ping = controller.ping().client(client).var("ansible_password", PASSWORD);
        ping.var("ansible_ssh_common_args", &format!("-i .ssh/id_ed25519 {others}")).run().succeeds();
    }
}

#[test]
fn without_a_password_keys_are_tried_whatever_ssh_config_prefers() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.write(".ssh/config", "PreferredAuthentications password\n");
    for client in CLIENTS {
        controller.ping().client(client).run().succeeds();
        controller
            .ping()
            .client(client)
            .var("ansible_ssh_args", "-o PreferredAuthentications=password")
            .run()
            .is_unreachable();
    }
}

#[test]
fn a_refusal_shows_what_the_server_said() {
    require!();
    let machine = Machine::full_with("UsePAM yes\nBanner /etc/issue.net");
    machine.write("/etc/issue.net", "Staff \x1b[31monly\n");
    machine.write("/etc/nologin", "Back at noon\n");
    machine.write("/etc/pam.d/sshd", format!("account required pam_nologin.so\n{}", machine.read("/etc/pam.d/other")));
    let controller = Controller::logging_in("clerk", &machine);
    for client in CLIENTS {
        let ping = || controller.ping().client(client);
        ping().run().is_unreachable().says("Staff").says("Back at noon").says("Connection closed by");
        ping().var("ansible_user", "nobody").run().is_unreachable().says("Staff").says("Permission denied");
    }
    let with_password = controller.ping().client("ssh2").var("ansible_password", PASSWORD).run().is_unreachable();
    with_password.says("Back at noon").never_says("incorrect password").never_says("\x1b").never_says("u001b");
}

/// Whether these are expanded depends on the version of ssh, so that is left to the one that Ansible would run.
#[test]
fn tokens_and_variables_in_include_and_user_are_expanded_by_a_recent_ssh() {
    require!();
    let recent = errand_tests::cache_folder().join("openssh/bin/ssh");
    if !recent.exists() {
        errand_tests::hosts::skip("OpenSSH 10 is not installed");
        return;
    }
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    controller.write("hosts.ini", "clerk\n");
    controller.write_script("bin/ssh", &format!("exec {} \"$@\"", recent.display()));
    let (target, folder) = (config_for("*", &machine, &controller), controller.path("more"));
    controller.write("more/clerk.conf", "User clerk\n");
    let below_home = format!("Include ~root/..{}/clerk.conf", folder.display());
    for line in ["User %n", "User ${WHO}", "Include ${MORE}/%n.conf", &below_home] {
        controller.write(".ssh/config", format!("{line}\n{target}"));
        controller.tasks(WHO).env("WHO", "clerk").env("MORE", &folder).run().succeeds().says("I am clerk");
    }
}

#[test]
fn the_password_can_be_typed() {
    require!();
    let machine = Machine::busybox_with("PubkeyAuthentication no");
    let controller = Controller::of(&machine);
    let mut running = controller.ping().args(&["-k"]).start_on_terminal();
    running.answer("SSH password: ", PASSWORD, true);
    running.finish().succeeds().never_says("$ecret");
}

#[test]
fn every_key_in_the_agent_is_tried() {
    require!("ssh-agent");
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let socket = controller.path("agent");
    // The agent ends with `cat`, and that with this test.
    let mut agent = Command::new("ssh-agent").arg("-a").arg(&socket).arg("cat").stdin(Stdio::piped()).spawn().unwrap();
    assert!(eventually(|| socket.exists()));
    controller.shell(
        "ssh-keygen -q -N '' -t ecdsa -f other; mv .ssh/id_ed25519 right
         SSH_AUTH_SOCK=agent ssh-add -q other right; rm right",
    );
    controller.ping().client("ssh2").env("SSH_AUTH_SOCK", &socket).run().succeeds();
    let only_files = ["--ssh-common-args", "-o IdentitiesOnly=yes"];
    controller.ping().client("ssh2").env("SSH_AUTH_SOCK", &socket).args(&only_files).run().is_unreachable();
    controller.shell("SSH_AUTH_SOCK=agent ssh-add -qD");
    agent.wait().unwrap();
}

#[test]
fn rsa_keys_work_and_a_passphrase_is_asked_for_once() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.add("twin", &machine, "");
    controller.shell("rm .ssh/id_ed25519; ssh-keygen -q -N 'open up' -t rsa -b 2048 -f .ssh/id_rsa");
    std::fs::copy(controller.path(".ssh/id_rsa.pub"), machine.server_file("/root/.ssh/authorized_keys")).unwrap();
    controller.ping().client("ssh2").var("ansible_private_key_passphrase", "open up").run().succeeds();
    controller.ping().run().is_unreachable();
    let mut running = controller.ping().args(&["-vvv"]).start_on_terminal();
    running.answer("Enter passphrase", "open up", true);
    running.finish().succeeds().says_times(1, "Enter passphrase").says("with OpenSSH: ssh2 cannot use");
}

#[test]
fn the_client_is_chosen_by_the_options_and_named_with_the_reason() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let ping = |arguments| controller.ping().var("ansible_ssh_common_args", arguments).args(&["-vvv"]);
    let common = "-C -o ControlMaster=auto -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
    ping(common).run().succeeds().says("with ssh2").never_says("with OpenSSH");
    ping("-o BindAddress=127.0.0.1").run().succeeds().says("with OpenSSH: ssh2 lacks BindAddress");
    ping("-o BindAddress=127.0.0.1").client("ssh2").run().fails().says("ssh2 lacks BindAddress");
    ping("").client("openssh").run().succeeds().says("with OpenSSH: errand_ssh_client says so");
    ping("-o Nonsense=1").run().is_unreachable().says("nonsense");
    machine.assert_nothing_stays();
    assert_eq!(controller.shell("ls .ansible/cp"), "");
}

#[test]
fn openssh_takes_over_when_ssh2_cannot_negotiate() {
    require!();
    let machine = Machine::busybox_with("MACs umac-128-etm@openssh.com\nCiphers aes128-ctr");
    let controller = Controller::of(&machine);
    controller.ping().args(&["-vvv"]).run().succeeds().says("with OpenSSH: ssh2 could not agree");
    controller.ping().client("ssh2").run().is_unreachable().says("Unable to negotiate");
}

#[test]
fn a_user_certificate_goes_through_openssh() {
    require!();
    let machine = Machine::busybox_with("AuthorizedKeysFile none\nTrustedUserCAKeys /etc/authority.pub");
    let controller = Controller::of(&machine);
    controller.shell(
        "ssh-keygen -q -N '' -t ed25519 -f authority; ssh-keygen -y -f .ssh/id_ed25519 >.ssh/id_ed25519.pub
         ssh-keygen -q -s authority -I test -n root .ssh/id_ed25519.pub",
    );
    std::fs::copy(controller.path("authority.pub"), machine.server_file("/etc/authority.pub")).unwrap();
    controller.ping().args(&["-vvv"]).run().succeeds().says("with OpenSSH: ssh2 lacks certificates");
}

#[test]
fn a_jump_host_is_crossed_once() {
    require!();
    let (gate, machine) = (Machine::busybox(), Machine::busybox());
    let controller = Controller::of(&machine);
    controller.append(".ssh/known_hosts", &gate.known_host);
    controller.write(".ssh/config", config_for("gate", &gate, &controller));
    let logins = || std::fs::read_to_string(gate.server_file("/var/log/sshd.log")).unwrap().matches("Accepted").count();
    let command = format!("-o 'ProxyCommand=ssh -F {} -W %h:%p gate'", controller.path(".ssh/config").display());
    for (count, (arguments, reason)) in [("-J gate", "ProxyJump"), (&command, "ProxyCommand")].into_iter().enumerate() {
        let tasks = "- copy: {dest: /srv/note, content: inside}\n- raw: 'true'\n- ping:";
        let play = controller.tasks(tasks).var("ansible_ssh_common_args", arguments).args(&["-vvv"]);
        play.run().succeeds().says(&format!("with OpenSSH: ssh2 lacks {reason}"));
        assert_eq!(logins(), count + 1);
    }
    assert_eq!(machine.read("/srv/note"), "inside");
    machine.assert_nothing_stays();
    gate.assert_nothing_stays();
    let injected = controller.ping().var("ansible_ssh_common_args", &command).var("ansible_host", "x$(touch pwned)");
    injected.run().fails().says("would pass to a shell");
    assert!(!controller.path("pwned").exists());
}

#[test]
fn dropbear_serves_both_clients() {
    require!("dropbear", "dropbearconvert");
    let machine = Machine::dropbear();
    let controller = Controller::of(&machine);
    controller.shell("head -c 3000000 /dev/urandom >large");
    for client in CLIENTS {
        let tasks =
            "- copy: {src: large, dest: /srv/large}\n- raw: exit 3\n  register: raw\n  failed_when: raw.rc != 3";
        controller.tasks(tasks).client(client).run().succeeds();
        assert!(std::fs::read(machine.path("/srv/large")).unwrap() == std::fs::read(controller.path("large")).unwrap());
        machine.run("rm /srv/large");
    }
    controller.shell("rm .ssh/id_ed25519");
    controller.tasks(WHO).var("ansible_password", PASSWORD).mode("shell").run().succeeds().says("I am root");
    machine.assert_nothing_stays();
}

#[test]
fn a_closed_or_mute_port_is_unreachable() {
    require!();
    // No other test listens on this address, so the port stays closed afterwards.
    let mute = TcpListener::bind("127.0.0.2:0").unwrap();
    let controller = Controller::default();
    controller.write("hosts.ini", "web ansible_host=127.0.0.2\n");
    for client in CLIENTS {
        let ping =
            |port: u16| controller.ping().client(client).var("ansible_port", &port.to_string()).args(&["-T", "1"]);
        ping(mute.local_addr().unwrap().port()).run().is_unreachable().says("timed out");
    }
    let port = mute.local_addr().unwrap().port().to_string();
    drop(mute);
    for client in CLIENTS {
        let report = controller.ping().client(client).var("ansible_port", &port).run().is_unreachable();
        report.says(&format!("via ssh: ssh: connect to host 127.0.0.2 port {port}: Connection refused"));
    }
}

#[test]
fn retries_wait_for_a_server_that_is_starting() {
    require!();
    for client in CLIENTS {
        let mut machine = Machine::busybox();
        let controller = Controller::of(&machine);
        machine.power_off();
        let running = controller.ping().client(client).env("ANSIBLE_SSH_RETRIES", "6").args(&["-vvv"]).start();
        running.await_output("RETRY after");
        machine.power_cycle();
        running.finish().succeeds();
    }
}

#[test]
fn a_busy_server_loses_no_host() {
    require!();
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    controller.add("web[1:40]", &machine, &proxy.variables());
    proxy.refuse_next(10);
    controller.tasks("- raw: 'true'").args(&["-f", "40"]).run().succeeds().says_times(40, "ok=1");
    assert!(proxy.connections() >= 50);
    proxy.refuse_next(2);
    controller.tasks("- raw: 'true'").client("openssh").args(&["-l", "web1"]).run().succeeds();
}

#[test]
fn a_converged_task_costs_one_round_trip() {
    require!();
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    controller.add("web", &machine, &proxy.variables());
    controller.write("page.j2", "{{ 'text ' * 2000 }}");
    let four = "- file: {path: /srv/d, state: directory}\n- copy: {dest: /srv/d/a, content: a}\n\
                - template: {src: page.j2, dest: /srv/d/b}\n- lineinfile: {path: /srv/d/c, line: c, create: true}\n";
    // Counted after the upload, whose acknowledgements come at no fixed pace.
    let gate = "- command: sh -c 'touch /tmp/{{ n }}; until rm /tmp/go 2>&-; do sleep 0.05; done'\n";
    controller.tasks(four).run().succeeds();
    let running = controller
        .tasks(&[gate.replace("{{ n }}", "a"), four.repeat(25), gate.replace("{{ n }}", "b")].concat())
        .start();
    let count_at = |name| {
        machine.await_file(name);
        let count = proxy.round_trips();
        machine.write("/tmp/go", "");
        count
    };
    let (before, after) = (count_at("/tmp/a"), count_at("/tmp/b"));
    running.finish().succeeds().counts("web", "changed=2");
    assert!(after - before <= 110, "{} round trips", after - before);
}
