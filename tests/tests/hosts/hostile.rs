//! A host is not trusted. Here a script stands in for its runner, and answers what it likes.

use errand_tests::hosts::{Controller, Invocation, Machine};
use errand_tests::require;
use protocol::{Answer, Frame, FrameKind, Reply};

use crate::bootstrap::claim_architecture;

fn frame(kind: FrameKind, id: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Frame::encode(&mut bytes, kind, id, payload).unwrap();
    bytes
}

/// `evil` is hostile, and `other` is an ordinary local host.
struct Scene {
    machine: Machine,
    controller: Controller,
}

impl Scene {
    fn new() -> Self {
        let (machine, controller) = (Machine::full(), Controller::default());
        claim_architecture(&machine, "evil");
        machine.write("/srv/ready", frame(FrameKind::Ready, protocol::VERSION, b""));
        controller.add("evil", &machine, "");
        controller.append("hosts.ini", "other ansible_connection=local\n");
        Self { machine, controller }
    }

    /// After the first request the host runs `script`, with `reply` in /srv/reply.
    fn play(&self, tasks: &str, reply: &[u8], script: &str) -> Invocation {
        self.machine.write("/srv/reply", reply);
        let prelude = "[ \"$1\" = --version ] && exit; rm -r \"${0%/*}\"; cat /srv/ready; head -c 1 >/dev/null";
        self.controller.write_script("runners/errand-runner-evil", &format!("{prelude}\n{script}"));
        self.controller.tasks(tasks).env("ERRAND_RUNNERS_DIR", "runners")
    }

    fn answering(&self, tasks: &str, result: serde_json::Value) -> Invocation {
        let answer = Answer::Response(result.as_object().unwrap().clone().into());
        let reply = frame(FrameKind::Result, 1, &serde_json::to_vec(&Reply { answer, micros: 0 }).unwrap());
        self.play(tasks, &reply, "cat /srv/reply; head -c 10000 >/dev/null").args(&["-l", "evil"])
    }
}

const ONCE: &str = "cat /srv/reply; cat >/dev/null";
const FOR_EVER: &str = "while cat /srv/reply; do :; done";

#[test]
fn oversized_malformed_and_endless_replies_fail_that_host_alone() {
    require!();
    let scene = Scene::new();
    let deep = format!(r#"{{"answer": {{"Response": {{"result": {{"a": {}"#, "[".repeat(200_000));
    for (reply, script, complaint) in [
        (b"\xff\xff\xff\xff\x03\0\0\0\x01".to_vec(), ONCE, "over the limit of 256 MiB"),
        (b"Segmentation fault\n".to_vec(), ONCE, "a frame of unknown kind"),
        (frame(FrameKind::Result, 1, b"{\"changed\": tru"), ONCE, "not a JSON object"),
        (frame(FrameKind::Result, 1, b"[]"), ONCE, "not a JSON object"),
        (frame(FrameKind::Result, 1, deep.as_bytes()), ONCE, "not a JSON object"),
        (frame(FrameKind::Result, 1, br#"{"answer": "EndOfBatch", "micros": 0}"#), ONCE, "does not fit the request"),
        (frame(FrameKind::Result, 77, b"{}"), ONCE, "an answer to no request"),
        (frame(FrameKind::Want, 1, b"[0]"), ONCE, "files that were not offered"),
        (frame(FrameKind::Data, 1, b"x").repeat(1000), FOR_EVER, "an unexpected Data frame"),
        (frame(FrameKind::Output, 1, b"\x01x").repeat(1000), FOR_EVER, "an unexpected Output frame"),
        (frame(FrameKind::Heartbeat, 0, b"").repeat(1000), FOR_EVER, "a flood of heartbeats"),
        (Vec::new(), "yes >&2", "over 1 MiB on the runner's stderr"),
        (frame(FrameKind::Result, 1, b"{}")[..10].to_vec(), "cat /srv/reply", "ended unexpectedly"),
    ] {
        let report = scene.play("- ping:\n- ping:", &reply, script).run().fails().says(complaint);
        report.counts("evil", "ok=0 failed=1").counts("other", "ok=2");
    }
}

#[test]
fn endless_output_without_a_runner_is_cut_off() {
    require!();
    let scene = Scene::new();
    scene.machine.write("/home/clerk/.bashrc", "yes\n");
    let report = scene.controller.ping().var("ansible_user", "clerk").run();
    report.fails().says("over 1 MiB of unexpected output").counts("other", "ok=1");
    let raw = scene.controller.tasks("- raw: cat /dev/zero").var("ansible_ssh_use_tty", "no").client("openssh");
    raw.args(&["-l", "evil"]).run().fails().says("over 256 MiB of output");
    scene.machine.assert_nothing_stays();
}

#[test]
fn fetch_stays_inside_its_destination_and_its_limit() {
    require!();
    let scene = Scene::new();
    let tasks = "- fetch: {src: /etc/hosts, dest: a/b/fetched}";
    let endless = scene.play(tasks, &frame(FrameKind::Data, 1, &[0; 100_000]), FOR_EVER).env("ERRAND_FETCH_LIMIT", "2");
    endless.args(&["-l", "evil"]).run().fails().says("more file content than one task may fetch");

    let outside = "/../../../escaped";
    let empty_sha1 = "da39a3ee5e6b4b0d3255bfef95601890afd80709";
    let lies = serde_json::json!({"source": outside, "path": outside, "src": outside, "file": outside, "dest": outside, "checksum": empty_sha1});
    scene.answering(tasks, lies).run().succeeds().counts("evil", "changed=1");
    // A path from a host may also reach `src` by way of a variable.
    scene.machine.write("/escaped", "content");
    let by_variable = scene.controller.tasks(&tasks.replace("/etc/hosts", outside)).args(&["-l", "evil"]);
    by_variable.run().fails().says("Detected directory traversal");
    assert_eq!(scene.controller.shell("find a -type f; find . -name escaped"), "a/b/fetched/evil/etc/hosts");
    assert_eq!(scene.controller.shell("wc -c <a/b/fetched/evil/etc/hosts"), "0");
}

#[test]
fn what_a_host_returns_is_never_templated_and_steers_no_connection() {
    require!();
    let scene = Scene::new();
    let bomb = "{{ lookup('pipe', 'touch pwned') }}";
    let facts = serde_json::json!({
        "gift": bomb,
        "ansible_connection": "local",
        "ansible_ssh_common_args": "-o ProxyCommand='touch pwned'",
        "ansible_become_exe": "touch pwned",
        "errand_exec_mode": "shell",
    });
    let tasks = "\
- {ping: , register: it}
- debug: {msg: '{{ it.stdout }} {{ gift }} {{ ansible_facts.gift }} {{ item }}'}
  loop: '{{ it.stdout_lines }}'
- {set_fact: {kept: '{{ it.stdout }}'}}
- debug: {var: kept}
- assert: {that: [ansible_ssh_common_args is undefined, ansible_become_exe is undefined, errand_exec_mode is undefined]}
- {raw: touch pwned}";
    let result = serde_json::json!({"ansible_facts": facts, "stdout": bomb, "msg": bomb, "warnings": [bomb]});
    scene.answering(tasks, result).run().succeeds().says(bomb);
    assert!(!scene.controller.path("pwned").exists());
    assert!(scene.machine.path("/root/pwned").exists());
}

#[test]
fn control_sequences_reach_a_pipe_but_never_a_terminal() {
    require!();
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    let sequence = "\x1b]0;title\x07\x1b[2J\u{9b}2J";
    machine.write("/srv/page", format!("{sequence}\n"));
    machine.write("/home/clerk/.bashrc", "cat /srv/page; exit 1\n");
    let adhoc = || controller.errand(&["adhoc", "web", "-i", "hosts.ini", "-a", "cat /srv/page"]);
    adhoc().run().succeeds().says(sequence);
    let tasks = "\
- {shell: 'cat /srv/page; cat /srv/page >&2; exit 1', register: it, ignore_errors: true}
- {name: 'about {{ it.stdout }}', debug: {msg: '{{ item }}'}, loop: '{{ it.stdout_lines }}'}
- {fail: {msg: '{{ it.stdout }}'}, ignore_errors: true}
- {copy: {dest: /srv/page, content: clean}, check_mode: true, diff: true}
- {ping: , vars: {ansible_user: clerk}, ignore_unreachable: true}";
    for invocation in [adhoc(), controller.tasks(tasks).args(&["-vvv"])] {
        let report = invocation.start_on_terminal().finish().succeeds().says("title");
        report.never_says("\x1b]").never_says("\x07").never_says("\x1b[2J").never_says("\u{9b}");
    }
}
