//! Look-ahead and batched loops save round trips, and change nothing else.

mod changing;
mod generated;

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
        Self::to(Machine::busybox(), hosts, "")
    }

    /// It logs in as a user who may use sudo.
    fn with_sudo(hosts: &[&str]) -> Self {
        Self::to(Machine::full(), hosts, "ansible_user=deploy")
    }

    fn to(machine: Machine, hosts: &[&str], variables: &str) -> Self {
        let (proxy, controller) = (Proxy::to(machine.address), Controller::default());
        proxy.delay(Duration::from_millis(4));
        hosts.iter().for_each(|host| controller.add(host, &machine, &format!("{} {variables}", proxy.variables())));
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
    assert!(link.requests(&tasks) <= 6);
    assert!(link.requests(&tasks) <= 6);
    let looped = "- template: {src: note.j2, dest: '/srv/item{{ item }}'}\n  loop: '{{ range(300) | list }}'";
    // A busy machine ends a rehearsal or a batch early.
    assert!(link.requests(looped) <= 30);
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
