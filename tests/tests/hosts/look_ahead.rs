//! Look-ahead and batched loops save round trips, and change nothing else.

use std::time::Duration;

use errand_tests::hosts::{Controller, Machine, Proxy};
use errand_tests::require;

struct SlowLink {
    machine: Machine,
    proxy: Proxy,
    controller: Controller,
}

impl SlowLink {
    /// The hosts are all one machine, so that each sees what the others write.
    fn new(hosts: &[&str]) -> Self {
        let machine = Machine::busybox();
        let (proxy, controller) = (Proxy::to(machine.address), Controller::default());
        proxy.delay(Duration::from_millis(4));
        hosts.iter().for_each(|host| controller.add(host, &machine, &proxy.variables()));
        controller.write("note.j2", "{{ word }} {{ item | default('') }}\n");
        Self { machine, proxy, controller }
    }

    fn requests(&self, tasks: &str) -> usize {
        let report = self.controller.tasks(tasks).var("word", "a").args(&["-vvv"]).run().succeeds();
        report.output.matches("REQUEST ").count()
    }
}

#[test]
fn converged_tasks_and_loop_items_share_round_trips() {
    require!();
    let link = SlowLink::new(&["web"]);
    let four = |n| {
        format!(
            "- file: {{path: /srv/d{n}, state: directory}}\n- copy: {{content: x, dest: /srv/c{n}}}\n\
             - template: {{src: note.j2, dest: /srv/t{n}}}\n- lineinfile: {{path: /srv/l{n}, line: x, create: true}}\n"
        )
    };
    let tasks: String = (0..10).map(four).collect();
    assert_eq!(link.requests(&tasks), 40);
    assert!(link.requests(&tasks) <= 10);
    let looped = "- template: {src: note.j2, dest: '/srv/item{{ item }}'}\n  loop: '{{ range(300) | list }}'";
    assert!(link.requests(looped) <= 6);
    assert_eq!(link.machine.run("cat /srv/item299; ls /srv/item* | wc -l"), "a 299\n300");
    let before = link.proxy.round_trips();
    link.controller.tasks(&tasks).var("word", "a").var("errand_look_ahead", "false").run().succeeds();
    assert!(link.proxy.round_trips() - before >= 40);
}

#[test]
fn a_lookup_with_an_effect_runs_once_and_at_its_turn() {
    require!();
    let link = SlowLink::new(&["web"]);
    link.machine.write("/srv/shared", "kept\n");
    let remove = format!("rm {}; echo ran >> log", link.machine.path("/srv/shared").display());
    let tasks = format!(
        "- stat: {{path: /srv}}\n- stat: {{path: /srv}}\n- stat: {{path: \"/srv{{{{ lookup('pipe', '{remove}') }}}}\"}}\n\
         - {{stat: {{path: /srv/shared}}, register: found}}\n- assert: {{that: not found.stat.exists}}"
    );
    link.controller.tasks(&tasks).run().succeeds();
    assert_eq!(link.controller.shell("cat log"), "ran");
}

fn random_task(random: &mut fastrand::Rng) -> String {
    let (is_looped, word) =
        (random.u8(..4) == 0, random.choice(["a", "a", "{{ word }}", "{{ inventory_hostname }}"]).unwrap());
    let path = if is_looped { "/srv/f{{ item }}".into() } else { format!("/srv/f{}", random.u8(..3)) };
    let action = match random.u8(..16) {
        0 => format!("file: {{path: '{path}', state: absent}}"),
        1 | 2 => format!("file: {{path: '{path}', mode: '06{}0'}}", random.choice([0, 4]).unwrap()),
        3 | 4 => format!("copy: {{content: '{word}', dest: '{path}', force: {}}}", random.bool()),
        5 => format!("template: {{src: note.j2, dest: '{path}'}}"),
        6..=8 => format!("lineinfile: {{path: '{path}', line: '{word}', create: true}}"),
        9 => format!("replace: {{path: '{path}', regexp: b, replace: a}}"),
        10 => format!("blockinfile: {{path: '{path}', block: '{{{{ last.changed | default(0) }}}}', create: true}}"),
        11 => format!("shell: 'echo b > {path}'\n  changed_when: false"),
        12 => format!("set_fact: {{word: {}}}", random.choice(["a", "b"]).unwrap()),
        _ => format!("stat: {{path: '{path}'}}\n  changed_when: last.stat.checksum | default('0') > '8'"),
    };
    let mut task = format!("- {action}\n  register: last\n  ignore_errors: true\n");
    if is_looped {
        task += &format!("  loop: {:?}\n", (0..4).map(|_| random.u8(..3)).collect::<Vec<_>>());
    }
    task += match random.u8(..12) {
        0 => "  when: last is defined and last is changed\n",
        1 => "  when: inventory_hostname == 'two'\n",
        2 => "  check_mode: true\n",
        3 if !action.contains("changed_when") => "  changed_when: false\n",
        _ => "",
    };
    // Most tasks of a converged play change nothing, which a repeat comes close to.
    task.repeat(random.usize(1..4))
}

#[test]
fn generated_plays_give_the_same_output_and_files_with_it_and_without() {
    require!();
    let (link, mut answered_early) = (SlowLink::new(&["one", "two"]), 0);
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let tasks: String = (0..30).map(|_| random_task(&mut random)).collect();
        let limit = if seed % 2 == 0 { "all" } else { "one" };
        let mut play = |look_ahead: &str| {
            link.machine.run("rm -f /srv/*");
            let before = link.proxy.round_trips();
            let invocation = link.controller.tasks(&format!("- set_fact: {{word: a}}\n{tasks}"));
            let report = invocation.var("errand_look_ahead", look_ahead).args(&["-f1", "--diff", "-l", limit]).run();
            let trips = (link.proxy.round_trips() - before) as i64;
            answered_early += if look_ahead == "true" { -trips } else { trips };
            let process = regex_lite::Regex::new(r"ansible-local-\d+").unwrap();
            (process.replace_all(&report.succeeds().output, "").into_owned(), link.machine.snapshot("/srv"))
        };
        let (with, without) = (play("true"), play("false"));
        let diff = similar::TextDiff::from_lines(&without.0, &with.0).unified_diff().to_string();
        assert!(with == without, "seed {seed}:\n{diff}");
    }
    assert!(answered_early > 40, "only {answered_early} round trips were saved");
}

#[test]
fn a_small_file_is_sent_once_and_costs_no_round_trip_of_its_own() {
    require!();
    let link = SlowLink::new(&["web"]);
    link.controller.write("page", "x".repeat(50_000));
    let sent_for = |count: usize| {
        let (before, tasks) =
            (link.proxy.bytes_sent(), format!("- copy: {{src: page, dest: '/srv/{count}-{{{{ item }}}}'}}"));
        let invocation = link.controller.tasks(&format!("{tasks}\n  with_sequence: count={count}"));
        invocation.args(&["-vvv"]).run().succeeds().never_says("SEND ");
        link.proxy.bytes_sent() - before
    };
    assert!(sent_for(10) < sent_for(1) + 50_000);
    assert_eq!(link.machine.read("/srv/10-10").len(), 50_000);
}

#[test]
fn a_larger_file_is_asked_for_once() {
    require!();
    let link = SlowLink::new(&["web"]);
    link.controller.write("page", "x".repeat(900_000));
    let tasks: String = (0..3).map(|n| format!("- copy: {{src: page, dest: /srv/copy{n}}}\n")).collect();
    let report = link.controller.tasks(&tasks).args(&["-vvv"]).run().succeeds();
    assert_eq!(report.output.matches("SEND ").count(), 1);
    assert_eq!(link.machine.read("/srv/copy2").len(), 900_000);
}

#[test]
fn items_that_fail_or_depend_on_earlier_ones_give_the_same_with_it_and_without() {
    let tasks = "
- ping:
- copy: {content: '{{ item ~ \"x\" * size }}', dest: 'out/{{ item }}', validate: 'grep -qv 2 %s'}
  vars: {size: '{{ 70000 if item > 10 else 1 }}'}
  loop: [1, 2, 3, 12, 13]
  failed_when: false
- template: {src: '{{ item.0 }}', dest: '../{{ item.1 }}'}
  loop: [[plain.j2, first], [dated.j2, conf], [plain.j2, conf]]
- copy: {src: '{{ item.0 }}', dest: '{{ item.1 }}', force: '{{ item.2 }}'}
  loop: [[plain.j2, out/, true], [out/plain.j2, ../kept, false]]
- copy: {content: '{{ item }}', dest: out/same}
  loop: [x, y]
  failed_when: lookup('file', 'out/same') != item
- copy: {content: '{{ item }}', dest: out/same}
  loop: [x, y]
  loop_control: {label: \"{{ lookup('file', 'out/same') }}\"}";
    let [with, without] = ["always", "false"].map(|look_ahead| {
        let project = Controller::default();
        project.write("site/plain.j2", "plain");
        project.write("site/dated.j2", "{{ template_run_date }}");
        project.write("site/out/plain.j2", "old");
        project.tasks(tasks);
        project.shell("mv site.yml site");
        let play = project.errand(&["playbook", "-i", "web,", "-c", "local", "site/site.yml"]);
        let output = play.var("errand_look_ahead", look_ahead).run().succeeds().output;
        (output, project.shell("cat conf kept; ls site/out"))
    });
    assert_eq!(with, without);
    assert_eq!(with.1, "plainplain1\n13\n3\nplain.j2\nsame");
}
