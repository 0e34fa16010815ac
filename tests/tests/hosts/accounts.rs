//! user and group, where the recorded cases do not reach: other tools than the shadow package's, and failures.

use errand_tests::hosts::{Container, Controller, Debian};
use errand_tests::require;

#[test]
fn a_home_moves_with_its_files_or_not_at_all() {
    require!("docker");
    for host in [Debian::base(), Debian::sid()] {
        host.run("useradd -m pilot; echo mine >/home/pilot/note; mkdir /srv/taken /srv/full; mount -t tmpfs -o ro tmpfs /srv/full");
        let move_to = |home: &str| format!("- user: {{name: pilot, home: {home}, move_home: true}}");
        for home in ["/srv/taken", "/srv/taken", "/srv/full/pilot", "/srv/full/pilot"] {
            host.errand(&move_to(home)).fails().says("/srv/");
            assert_eq!(host.run("cat ~pilot/note"), "mine");
        }
        host.converges(&move_to("/srv/new/pilot"));
        assert_eq!(host.run("echo ~pilot; cat ~pilot/note; ls /home"), "/srv/new/pilot\nmine");
        host.errand(&move_to("/srv/new/pilot/")).succeeds().counts("web", "changed=0");
        host.converges(&move_to("/srv/newer/pilot/"));
        host.converges("- user: {name: clerk, home: /srv/desks/clerk/}");
        assert_eq!(host.run("cat ~pilot/note; stat -c %U /srv/desks/clerk"), "mine\nclerk");
        host.errand("- user: {name: pilot, password: plum4711}").fails().says("not to have been hashed");
        assert!(!host.read("/etc/shadow").contains("plum4711"));
    }
}

#[test]
fn local_accounts_are_made_with_libuser() {
    require!("docker");
    let host = Debian::tools();
    host.run("rm /usr/sbin/useradd /usr/sbin/userdel /usr/sbin/groupadd /usr/sbin/groupmod /usr/sbin/groupdel /usr/sbin/adduser /usr/sbin/addgroup");
    host.converges(
        "\
- group: {name: crew, gid: 4100, local: true}
- user: {name: pilot, local: true, uid: 4000, group: crew, groups: [adm, tty], password: $6$a$b, expires: 2000000000}",
    );
    assert_eq!(host.run("id pilot"), "uid=4000(pilot) gid=4100(crew) groups=4100(crew),4(adm),5(tty)");
    let change = "\
- user: {name: pilot, local: true, groups: [adm, disk], comment: -a b, home: /srv/pilot, move_home: true, password_lock: true}
- group: {name: spare, gid: 4200, local: true}";
    host.converges(change);
    host.ansible(change).succeeds().counts("web", "changed=0");
    let state = host
        .run("id -Gn pilot; grep -h ^pilot /etc/passwd /etc/shadow | cut -d: -f2,5,8; ls /home /srv/pilot/.profile");
    assert_eq!(state, "crew adm disk\nx:-a b\n!$6$a$b:99999:23148\n/srv/pilot/.profile\n\n/home:");
    host.errand("- group: {name: other, gid: 4200, local: true}").fails().says("already exists with group 'spare'");
    host.errand("- user: {name: other, umask: '077', local: true}").fails().says("can not be used with 'local'");
    host.converges("- user: {name: pilot, state: absent, remove: true, local: true}\n- group: {name: spare, state: absent, local: true}");
    assert_eq!(host.run("getent passwd pilot || getent group spare || ls /srv"), "mirror");
}

#[test]
fn what_busybox_cannot_change_is_changed_in_the_files() {
    require!("docker");
    let host = Container::docker();
    host.write("/etc/shadow", "root:*:1::::::\n");
    for applet in ["adduser", "deluser", "addgroup", "delgroup"] {
        host.write_script(&format!("/bin/{applet}"), include_str!("busybox_accounts.sh"));
    }
    let controller = Controller::of(&host);
    let converge = |tasks: &str| {
        let (before, changes) = (host.snapshot("/etc"), format!("changed={}", tasks.lines().count()));
        controller.tasks(tasks).args(&["--check"]).run().succeeds().counts("web", &changes);
        assert_eq!(host.snapshot("/etc"), before);
        controller.tasks(tasks).run().succeeds().counts("web", &changes);
        controller.tasks(tasks).run().succeeds().counts("web", "changed=0");
        host.run("grep -h 'pilot\\|crew' /etc/passwd /etc/group || true; grep pilot /etc/shadow | cut -d: -f2,5,8")
    };
    assert_eq!(
        converge("- group: {name: crew, gid: 4100}\n- user: {name: pilot, uid: 4000, group: crew, groups: root}"),
        "pilot:x:4000:4100:Linux User,,,:/home/pilot:/bin/sh\nroot:x:0:pilot\ncrew:x:4100:pilot\n*:99999:"
    );
    host.write("/home/pilot/note", "mine");
    assert_eq!(
        converge(
            "- group: {name: crew, gid: 4200}
- user: {name: pilot, groups: clerk, comment: P, home: /srv/p, move_home: true, password: $6$a$b, password_lock: true, \
password_expire_max: 5, expires: 2000000000}"
        ),
        "pilot:x:4000:4200:P:/srv/p:/bin/sh\nclerk:x:5401:pilot\ncrew:x:4200:pilot\n!$6$a$b:5:23148"
    );
    assert_eq!(host.read("/srv/p/note"), "mine");
    host.run("chown -R 4000 /srv/p");
    converge("- user: {name: pilot, uid: 4001}");
    assert_eq!(host.run("stat -c %u /srv/p /srv/p/note"), "4001\n4001");
    let before = host.snapshot("/etc");
    for (task, complaint) in [
        ("user: {name: pilot, uid: 0}", "already exists"),
        ("user: {name: pilot, comment: 'a:0'}", "can hold a colon"),
        ("group: {name: crew, gid: 0}", "GID '0' already exists"),
    ] {
        controller.tasks(&format!("- {task}")).run().fails().says(complaint);
    }
    assert_eq!(host.snapshot("/etc"), before);
    assert_eq!(converge("- user: {name: pilot, state: absent}\n- group: {name: crew, state: absent}"), "");
}

#[test]
fn a_new_public_key_follows_the_umask() {
    require!();
    let machine = errand_tests::hosts::Machine::full();
    let task = "- user: {name: root, generate_ssh_key: true, ssh_key_type: ed25519}";
    Controller::logging_in("root", &machine).tasks(task).run().succeeds();
    assert_eq!(machine.run("stat -c %a /root/.ssh/id_ed25519*"), "600\n600");
}
