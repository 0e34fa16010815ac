//! A recent sshd locks out an address whose connections do not log in, so no client may be tried in vain.

use std::process::{Command, Stdio};

use errand_tests::hosts::{Controller, Machine, eventually};
use errand_tests::require;

/// Failed logins would have locked the last two out.
const RUNS: usize = 6;

fn connections(machine: &Machine) -> usize {
    machine.read("/var/log/sshd.log").matches("Connection from").count()
}

#[test]
fn a_key_with_a_passphrase_goes_straight_to_openssh() {
    require!();
    let Some(machine) = Machine::recent_openssh("") else { return };
    let controller = Controller::of(&machine);
    controller.shell("ssh-keygen -q -p -N 'open up' -f .ssh/id_ed25519");
    let before = connections(&machine);
    for _ in 0..RUNS {
        let mut running = controller.ping().start_on_terminal();
        running.answer("Enter passphrase", "open up", true);
        running.finish().succeeds();
    }
    controller.shell("ssh-keygen -q -p -P 'open up' -N 'open up' -Z chacha20-poly1305@openssh.com -f .ssh/id_ed25519");
    controller.ping().var("ansible_private_key_passphrase", "open up").run().succeeds();
    // With nobody to ask, OpenSSH would fail as well.
    controller.ping().run().is_unreachable().says("to ssh-agent");
    assert_eq!(connections(&machine) - before, RUNS + 2);
}

#[test]
fn a_certificate_in_the_agent_goes_straight_to_openssh() {
    require!("ssh-agent");
    let Some(machine) = Machine::recent_openssh("AuthorizedKeysFile none\nTrustedUserCAKeys /etc/authority.pub") else {
        return;
    };
    let controller = Controller::of(&machine);
    let socket = controller.path("agent");
    // The agent ends with `cat`, and that with this test.
    let mut agent = Command::new("ssh-agent").arg("-a").arg(&socket).arg("cat").stdin(Stdio::piped()).spawn().unwrap();
    assert!(eventually(|| socket.exists()));
    controller.shell(
        "for key in authority user; do ssh-keygen -q -N '' -t ed25519 -f $key; done
         ssh-keygen -q -s authority -I test -n deploy user.pub; SSH_AUTH_SOCK=agent ssh-add -q user",
    );
    std::fs::copy(controller.path("authority.pub"), machine.server_file("/etc/authority.pub")).unwrap();
    let before = connections(&machine);
    for _ in 0..RUNS {
        controller.ping().env("SSH_AUTH_SOCK", &socket).run().succeeds();
    }
    assert_eq!(connections(&machine) - before, RUNS);
    agent.wait().unwrap();
}

#[test]
fn a_server_that_shares_no_algorithm_with_ssh2_is_tried_once() {
    require!();
    let Some(machine) = Machine::recent_openssh("MACs umac-128-etm@openssh.com\nCiphers aes128-ctr") else { return };
    let controller = Controller::of(&machine);
    let before = connections(&machine);
    for _ in 0..RUNS {
        controller.ping().run().succeeds();
    }
    assert_eq!(connections(&machine) - before, RUNS + 1);
}

#[test]
fn an_open_master_is_used_without_a_login() {
    require!();
    let Some(machine) = Machine::recent_openssh("") else { return };
    let controller = Controller::of(&machine);
    let ssh = format!("ssh -F none -S \"$PWD/master\" -p {} root@{}", machine.address.port(), machine.address.ip());
    controller.shell(&format!(
        "{ssh} -M -o ControlPersist=60 -o UserKnownHostsFile=.ssh/known_hosts -i .ssh/id_ed25519 true >/dev/null 2>&1
         rm .ssh/id_ed25519"
    ));
    let (before, path) = (connections(&machine), format!("-o ControlPath={}", controller.path("master").display()));
    controller.ping().var("ansible_ssh_common_args", &path).run().succeeds();
    assert_eq!(connections(&machine), before);
    controller.shell(&format!("{ssh} -O exit"));
}

#[test]
fn an_ordinary_key_stays_with_ssh2() {
    require!();
    let Some(machine) = Machine::recent_openssh("") else { return };
    let controller = Controller::of(&machine);
    controller.ping().args(&["-vvv"]).run().succeeds().says("with ssh2").never_says("with OpenSSH");
}

/// There is no Kerberos server here, so only the choice is tested, with a stand-in for klist.
#[test]
fn a_kerberos_ticket_leads_to_openssh() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let ping = || controller.ping().args(&["-vvv"]).run().succeeds();
    controller.write_script("bin/klist", "exit 1");
    ping().never_says("with OpenSSH");
    controller.write_script("bin/klist", "exit 0");
    // Debian's /etc/ssh/ssh_config turns GSSAPI on.
    ping().says("with OpenSSH: ssh2 lacks GSSAPI").never_says("with ssh2");
}
