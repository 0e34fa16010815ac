//! synchronize, with a real rsync at both ends.

use errand_tests::hosts::{Controller, Debian, Machine, PASSWORD};
use errand_tests::require;

const ODD: &str = "it's $(touch planted) here";

/// Pushes and pulls a tree through a folder with an odd name.
fn round_trip(controller: &Controller, folder: &str, flags: &[&str]) {
    controller.write("files/site/page", "hello");
    let tasks = format!(
        "- synchronize: {{src: site/, dest: \"{folder}/{ODD}\", owner: false, group: false}}
- synchronize: {{src: \"{folder}/{ODD}/page\", dest: pulled, mode: pull}}"
    );
    let preview = controller.tasks(tasks.lines().next().unwrap()).args(flags).args(&["--check"]).run();
    preview.succeeds().counts("web", "changed=1");
    controller.tasks(&tasks).args(flags).run().succeeds().counts("web", "changed=2");
    controller.tasks(&tasks).args(flags).run().succeeds().counts("web", "changed=0");
    assert_eq!(controller.shell("cat pulled; rm pulled"), "hello");
}

#[test]
fn a_tree_travels_over_ssh_as_the_login_or_the_become_user() {
    require!("rsync", "sudo");
    let machine = Machine::full();
    let controller = Controller::logging_in("deploy", &machine);
    // ssh looks for keys in the account's home, and not in HOME.
    let key = format!("ansible_ssh_private_key_file={}", controller.path(".ssh/id_ed25519").display());
    round_trip(&controller, "~", &["-e", &key, "-e", "ansible_user=clerk"]);
    round_trip(&controller, "/tmp", &["-e", &key, "-b", "--become-user", "zed"]);
    assert_eq!(
        machine.run("stat -c %U /home/clerk/it*/page /tmp/it*/page; find /home /root -name planted"),
        "clerk\nzed"
    );

    let password = format!("{{ansible_user: admin, ansible_password: \"{PASSWORD}\"}}");
    let push = controller.tasks("- synchronize: {src: site, dest: -dashed}").args(&["-e", &password, "-vv"]).run();
    push.succeeds().never_says("$ecret");
    assert_eq!(machine.read("/home/admin/-dashed/site/page"), "hello");
    let verified = "- synchronize: {src: site, dest: /tmp, verify_host: true, use_ssh_args: true}";
    let strict = "ansible_ssh_common_args='-o StrictHostKeyChecking=yes'";
    controller.tasks(verified).args(&["-e", &key, "-e", strict]).run().fails().says("Host key verification failed");
}

#[test]
fn a_delegate_sends_its_own_files_to_the_host() {
    require!("rsync");
    let (web, store) = (Machine::full(), Machine::full());
    let controller = Controller::of(&web);
    controller.add("store", &store, "");
    store.write("/srv/data/record", "kept");
    let tasks = "\
- {copy: {src: .ssh/id_ed25519, dest: /root/key, mode: '0600'}, delegate_to: store}
- {synchronize: {src: /srv/data, dest: /srv, private_key: /root/key}, delegate_to: store}
- {synchronize: {src: /srv/data/, dest: /srv/copy}, delegate_to: web}";
    controller.tasks(tasks).args(&["--limit", "web"]).run().succeeds();
    assert_eq!(web.read("/srv/copy/record"), "kept");
    assert!(!store.path("/srv/copy").exists());
}

#[test]
fn a_tree_travels_into_a_container() {
    require!("rsync", "docker");
    let host = Debian::base();
    round_trip(&host.controller, "/tmp", &["-b", "--become-user", "nobody"]);
    assert_eq!(host.run("stat -c %U /tmp/it*/page"), "nobody");
}
