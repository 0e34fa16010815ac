//! The core modules on hosts that cannot see the controller's files, in each mode.

use errand_tests::hosts::{Container, Controller, Host, Machine};
use errand_tests::require;

use crate::MODES;

/// `modes` are those of a folder and two files, which follow the host's umask.
fn converge_in_every_mode(host: &Host, modes: &str) {
    let controller = Controller::of(host);
    controller.write("site.yml", include_str!("core_modules.yml"));
    controller.write("blob", (0..=255).cycle().take(600_000).collect::<Vec<u8>>());
    controller.write("tree/a/deep file", "deep\n");
    controller.write("tree/empty", "");
    controller.write("page.j2", "{{ ansible_facts.system }} {{ ansible_facts.user_id }} on {{ inventory_hostname }}\n");
    controller.write("enrol", "#!/bin/sh\necho \"$1\" >/srv/app/enrolled\n");
    let outcomes = MODES.map(|mode| {
        host.run("rm -rf /srv/*; mkdir -p /srv/stale/below; printf 'port=80\\ndebug=on\\n' >/srv/settings");
        let play = || controller.errand(&["playbook", "-i", "hosts.ini", "site.yml"]).mode(mode);
        let recap = play().run().succeeds().never_says("WARNING").counts("web", "changed=16").recap("web");
        let files = host.snapshot("/srv");
        assert!(host.read("/srv/settings").starts_with("port=8080\ndebug=off\n# BEGIN"));
        assert_eq!(host.read("/srv/app/conf/page"), "Linux root on web\n");
        assert_eq!(host.read("/srv/app/piped"), "from stdin\nit's $HOME\n");
        assert!(
            std::fs::read(host.path("/srv/app/blob.copy")).unwrap() == std::fs::read(controller.path("blob")).unwrap()
        );
        // The default mode follows the umask, not the private temporary file.
        assert_eq!(host.run("cd /srv/app; stat -c %a conf blob conf/page"), modes);

        // An upload per task is slow, and the example's tests take that mode through these steps.
        if mode != "oneshot" {
            play().run().succeeds().counts("web", "changed=0");
            host.write("/srv/app/conf/page", "edited by hand\n");
            let edited = host.snapshot("/srv");
            let drift = play().args(&["--check", "--diff", "--skip-tags", "answers"]).run().succeeds();
            drift.counts("web", "changed=1").says("\n-edited by hand\n+Linux root on web\n");
            assert_eq!(host.snapshot("/srv"), edited);
        }
        host.assert_nothing_stays();
        (recap, files)
    });
    assert_eq!(outcomes[0], outcomes[1]);
    assert_eq!(outcomes[0], outcomes[2]);
}

#[test]
fn over_ssh() {
    require!();
    converge_in_every_mode(&Machine::busybox(), "2750\n700\n600");
}

#[test]
fn over_docker_exec() {
    require!("docker");
    converge_in_every_mode(&Container::docker(), "2750\n744\n644");
}

#[test]
fn a_replaced_file_keeps_its_owner_mode_and_extended_attributes() {
    require!("setfattr");
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    for mode in MODES {
        machine.run("echo old >/srv/kept; chown clerk:admin /srv/kept; chmod 4750 /srv/kept; setfattr -n user.note -v hi /srv/kept");
        controller.tasks("- lineinfile: {path: /srv/kept, line: new}").mode(mode).run().succeeds();
        let kept = machine.run("cd /srv; cat kept; stat -c '%U:%G %a' kept; getfattr --only-values -n user.note kept");
        assert_eq!(kept, "old\nnew\nclerk:admin 4750\nhi", "{mode}");
    }
}

#[test]
fn a_missing_tool_fails_the_task_in_the_shell_mode_and_is_not_taken_for_a_missing_file() {
    require!();
    let machine = Machine::full();
    machine.run("mkdir /srv/bin; for tool in id env rm; do ln -s $(command -v $tool) /srv/bin; done; touch /tmp/there");
    machine.write("/home/clerk/.bashrc", "PATH=/srv/bin\n");
    let controller = Controller::logging_in("clerk", &machine);
    let removal = controller.tasks("- file: {path: /tmp/there, state: absent}");
    removal.mode("shell").run().fails().says("lacks a tool").says("stat");
}
