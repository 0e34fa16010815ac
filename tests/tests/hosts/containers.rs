//! The connections that go through a local program.

use errand_tests::hosts::{Container, Controller, build_root};
use errand_tests::require;

const WORK: &str = "\
- copy: {dest: /tmp/note, content: inside}
- {raw: 'cat /tmp/note; exit 125', register: raw, failed_when: \"raw.rc != 125 or raw.stdout != 'inside'\"}";

const SURROUNDINGS: &str = "- {shell: echo $(id -un) $PWD \"$ODD\", register: seen}\n- debug: {var: seen.stdout}";

#[test]
fn docker_takes_its_user_folder_and_environment() {
    require!("docker");
    let container = Container::docker();
    let controller = Controller::of(&container);
    let extra = r#"{"ansible_docker_extra_env": {"ODD": "-a $(b)"}, "ansible_docker_working_dir": "/srv"}"#;
    let play = controller.tasks(SURROUNDINGS).var("ansible_connection", "community.docker.docker");
    play.args(&["-u", "clerk", "-e", extra]).run().succeeds().says("\"clerk /srv -a $(b)\"");
    controller.tasks(WORK).run().succeeds();
    let through_su = ["-b", "--become-method", "su", "--become-user", "clerk"];
    controller.tasks(SURROUNDINGS).args(&through_su).run().succeeds().says("\"clerk / \"");
    container.assert_nothing_stays();
}

#[test]
fn a_stopped_or_missing_container_is_unreachable() {
    require!("docker");
    let mut container = Container::docker();
    let controller = Controller::of(&container);
    let running = controller.tasks("- shell: touch /tmp/started; sleep 600").start();
    container.await_file("/tmp/started");
    container.stop();
    running.finish().is_unreachable();
    controller.ping().run().is_unreachable().says("is not running");
    controller.tasks("- raw: 'true'").args(&["-b"]).run().is_unreachable();
    controller.ping().var("ansible_host", &format!("{}-absent", container.name)).run().is_unreachable();
    controller.ping().var("ansible_host", "--privileged").run().fails().says("does not start with '-'");
    controller.ping().env("PATH", "/nowhere").run().is_unreachable().says("Could not run 'docker'");
}

#[test]
fn podman_enters_a_real_container() {
    require!("podman", "runc");
    let container = Container::podman();
    let controller = Controller::of(&container);
    controller.tasks(WORK).run().succeeds();
    controller
        .tasks(SURROUNDINGS)
        .var("ansible_connection", "podman")
        .args(&["-u", "clerk"])
        .run()
        .says("\"clerk / \"");
    container.assert_nothing_stays();
}

#[test]
fn local_commands_start_in_the_folder_of_the_playbook() {
    let controller = Controller::default();
    let tasks = "[{raw: touch raw}, {command: touch module}]";
    controller.write("plays/site.yml", format!("- {{hosts: all, gather_facts: false, tasks: {tasks}}}"));
    controller.errand(&["playbook", "-i", "web,", "-c", "local", "plays/site.yml"]).run().succeeds();
    assert_eq!(controller.shell("ls plays"), "module\nraw\nsite.yml");
}

#[test]
fn chroot_needs_neither_proc_nor_dev() {
    require!("chroot");
    let controller = Controller::default();
    let root = controller.path("a root");
    build_root(&root);
    controller.write(
        "hosts.ini",
        format!("web ansible_connection=community.general.chroot ansible_host='{}'\n", root.display()),
    );
    controller.tasks(&format!("{WORK}\n- command: /bin/true\n- setup:")).run().succeeds().never_says("WARNING");
    assert_eq!(controller.shell("cd 'a root'; cat tmp/note; ls -A dev; ls -A tmp"), "insidenote");
    controller.ping().args(&["-vvv"]).run().succeeds().says("READY: the runner is up");
    controller.ping().var("ansible_host", "/no/such/root").run().is_unreachable();
}

#[test]
fn a_chroot_can_be_unmounted_after_its_tasks() {
    require!("chroot");
    let controller = Controller::default();
    build_root(&controller.path("image"));
    controller.write("hosts.ini", "web ansible_connection=chroot ansible_host=mounted\n");
    controller.tasks("- ping:\n- {command: umount mounted, delegate_to: localhost}");
    let script = "mkdir mounted; mount --bind image mounted; exec \"$0\" playbook -i hosts.ini site.yml";
    let unshare = controller.program("unshare".as_ref()).args(&["--mount", "sh", "-ec", script]);
    unshare.args(&[errand_tests::errand_binary()]).run().succeeds();
}

/// A script stands in for kubectl and records how it was called.
#[test]
fn kubectl_gets_the_right_command_line() {
    require!("chroot");
    let controller = Controller::default();
    build_root(&controller.path("pod"));
    controller.write_script(
        "bin/kubectl",
        r#": >called; while [ "$1" != -- ]; do printf '[%s]' "$1" >>called; shift; done; shift; exec chroot pod "$@""#,
    );
    controller.write(
        "hosts.ini",
        "web ansible_connection=kubernetes.core.kubectl ansible_kubectl_pod=shop-0 ansible_kubectl_namespace='-a b' \
         ansible_kubectl_container=app ansible_kubectl_context=lab ansible_kubectl_extra_args='--request-timeout 5s'\n",
    );
    controller.tasks(WORK).run().succeeds();
    let expected = "[--context=lab][--namespace=-a b][--request-timeout][5s][exec][-i][shop-0][--container=app]";
    assert_eq!(controller.shell("cat called"), expected);
}
