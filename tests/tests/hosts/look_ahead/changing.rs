//! Tasks that change their host are sent ahead in order, and the run is still one that could have been without that.

use errand_tests::hosts::{Controller, eventually};
use errand_tests::require;

use super::SlowLink;

/// Each makes a file of its own number.
fn steps(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|n| format!("- {{name: step {n}, shell: 'touch /srv/{n}'}}\n")).collect()
}

/// Holds up its batch, for less time than would end that, until the test has acted.
const GATE: &str = "- {name: gate, shell: 'touch /tmp/there; until [ -e /tmp/go ]; do sleep 0.01; done'}\n";

#[test]
fn a_role_as_people_write_them_takes_few_round_trips() {
    require!("sudo");
    let link = SlowLink::with_sudo(&["web"]);
    link.controller.write("roles/site/vars/Linux.yml", "folder: /srv/site");
    link.controller.write("roles/site/handlers/main.yml", "- {name: reload, command: 'true'}");
    link.controller.write("roles/site/files/motd", "Hello");
    link.controller.write(
        "roles/site/tasks/one.yml",
        "- copy: {content: '{{ lookup(\"file\", \"motd\") }}', dest: '{{ folder }}/{{ item }}'}",
    );
    link.controller.write(
        "roles/site/tasks/main.yml",
        "
- include_vars: '{{ lookup(\"first_found\", [\"Other.yml\", \"Linux.yml\"]) }}'
- {file: {path: '{{ folder }}', state: directory}, become: true, notify: reload}
- {command: id, changed_when: false, register: who, until: who is succeeded}
- set_fact: {group: crew}
- block:
  - group: {name: '{{ group }}'}
  - {include_tasks: one.yml, loop: [a, b]}
  - {stat: {path: '{{ folder }}/a'}, register: found}
  - {command: 'false', when: not found.stat.exists}
  become: true
  always:
  - {command: id, become: true, become_user: clerk, changed_when: false, failed_when: false}
- meta: flush_handlers
- {command: id, changed_when: false}",
    );
    let tasks = "- ping:\n- include_role: {name: site}\n";
    assert!(link.requests(tasks) <= 5);
    assert!(link.requests(tasks) <= 3);
    assert_eq!(link.machine.read("/srv/site/b"), "Hello");
}

#[test]
fn after_a_failure_no_later_task_has_run() {
    require!();
    let link = SlowLink::new(&["web"]);
    for failing in [
        "{command: 'false'}",
        "{command: 'true', failed_when: true}",
        "{command: echo x, register: it, failed_when: it.stdout == 'x'}",
        "{command: 'true', register: it, changed_when: it.nothing}",
        "{command: 'true', register: it, until: it.rc == 1, retries: 1, delay: 0}",
        "{command: 'test {{ item }} != 2', loop: [1, 2, 3]}",
        "{command: 'true', notify: nobody}",
        "{command: '{{ nothing }}'}",
        "{command: 'true', become: true, become_user: nobody}",
        "{script: missing.sh}",
        "{assert: {that: false}}",
        "{fail: }",
        "{include_tasks: missing.yml}",
        "{import_role: {name: strict}}",
    ] {
        link.machine.run("rm -f /srv/*");
        link.controller
            .write("roles/strict/meta/argument_specs.yml", "argument_specs: {main: {options: {a: {required: true}}}}");
        let report = link.controller.tasks(&format!("{}- {failing}\n{}", steps(0..3), steps(3..5))).run();
        report.never_says("step 3").never_says("ahead of their turn");
        assert_eq!(link.machine.run("echo $(ls /srv)"), "0 1 2", "{failing}");
    }
}

#[test]
fn after_an_interrupt_all_that_has_run_is_reported_and_no_more_starts() {
    require!();
    let link = SlowLink::new(&["web"]);
    let running = link.controller.tasks(&format!("{}{GATE}{}", steps(0..3), steps(3..6))).start();
    link.machine.await_file("/tmp/there");
    running.signal(libc::SIGINT);
    running.await_output("[gate] on web");
    link.machine.write("/tmp/go", "");
    running.finish().exits(99).never_says("step 3").counts("web", "ok=4 changed=4");
    assert_eq!(link.machine.run("echo $(ls /srv)"), "0 1 2");
}

#[test]
fn an_interrupt_amid_quick_tasks_leaves_none_unreported() {
    require!();
    let link = SlowLink::new(&["web"]);
    link.proxy.delay(std::time::Duration::from_millis(100));
    let running = link.controller.tasks(&steps(0..400)).start();
    link.machine.await_file("/srv/3");
    running.signal(libc::SIGINT);
    let report = running.finish().exits(99);
    let made = link.machine.run("ls /srv | wc -l");
    report.counts("web", &format!("ok={made} changed={made}"));
}

#[test]
fn a_lost_link_names_the_tasks_that_may_have_run_and_no_more_starts() {
    require!();
    let link = SlowLink::new(&["web"]);
    let running = link.controller.tasks(&format!("{}{GATE}{}", steps(0..3), steps(3..5))).start();
    link.machine.await_file("/tmp/there");
    link.proxy.cut();
    running.finish().is_unreachable().says("may have run:").says("[step 3]\n  [step 4]");
    link.machine.write("/tmp/go", "");
    assert!(eventually(|| link.machine.processes().is_empty()));
    assert_eq!(link.machine.run("echo $(ls /srv)"), "0 1 2");
}

#[test]
fn no_change_passes_a_task_that_another_host_has_yet_to_finish() {
    require!();
    let link = SlowLink::new(&["one", "two"]);
    let tasks = "
- ping:
- shell: \"{{ 'sleep 0.2; ' if inventory_hostname == 'two' else '' }}echo first >> /srv/journal\"
- lineinfile: {path: /srv/journal, line: 'second {{ inventory_hostname }}'}";
    link.controller.tasks(tasks).run().succeeds();
    assert!(link.machine.read("/srv/journal").starts_with("first\nfirst\nsecond"));
}

#[test]
fn each_task_that_is_sent_ahead_goes_through_sudo_as_it_is_by_then() {
    require!("sudo");
    let link = SlowLink::with_sudo(&["web"]);
    let tasks = "
- ping:
- block:
  - group: {name: crew}
  - user: {name: root, groups: crew, append: true}
  - shell: id -Gn | grep crew
  - {command: id, become_user: clerk}
  - user: {name: clerk, state: absent}
  - copy: {content: '', dest: /etc/sudoers, mode: '0440'}
  - {name: refused, file: {path: /srv/late, state: directory}}
  become: true";
    link.controller.tasks(tasks).run().fails().says("Missing sudo password").counts("web", "ok=7 failed=1");
    assert!(!link.machine.path("/srv/late").exists());
}

#[test]
fn a_host_that_is_the_controller_sees_its_sources_as_they_are_at_each_turn() {
    let tasks = "
- ping:
- template: {src: note.j2, dest: '{{ playbook_dir }}/out/1'}
- copy: {content: second, dest: '{{ playbook_dir }}/part.j2'}
- template: {src: note.j2, dest: '{{ playbook_dir }}/out/2'}
- shell: 'echo word: third > more.yml'
- include_vars: more.yml
- copy: {content: '{{ word }}', dest: '{{ playbook_dir }}/out/3'}
- copy: {content: '{{ lookup(\"file\", \"out/3\") }}!', dest: '{{ playbook_dir }}/out/4'}
- copy: {content: '- shell: printf fifth > out/5', dest: '{{ playbook_dir }}/more-tasks.yml'}
- include_tasks: more-tasks.yml
- copy: {content: sixth, dest: '{{ playbook_dir }}/files/plain'}
- copy: {src: plain, dest: '{{ playbook_dir }}/out/6'}";
    let project = Controller::default();
    project.shell("mkdir out files");
    for (name, content) in [
        ("note.j2", "{% include 'part.j2' %}"),
        ("part.j2", "first"),
        ("more.yml", "word: old"),
        ("more-tasks.yml", "- shell: touch out/old"),
        ("plain", "old"),
    ] {
        project.write(name, content);
    }
    project.tasks(tasks);
    let play = project.errand(&["playbook", "-i", "web,", "-c", "local", "site.yml"]);
    play.var("errand_look_ahead", "always").run().succeeds();
    assert_eq!(project.shell("cat out/*"), "firstsecondthirdthird!fifthsixth");
}

#[test]
fn a_source_that_is_edited_under_a_batch_is_sent_again_but_no_program_runs_twice() {
    require!();
    let link = SlowLink::new(&["web"]);
    let edited_during = |later: &str| {
        link.machine.run("rm -f /srv/* /tmp/there /tmp/go");
        link.controller.write("page", "old");
        let gate = "- shell: 'touch /tmp/there; sleep 0.15'\n";
        let running =
            link.controller.tasks(&format!("- ping:\n{gate}- copy: {{src: page, dest: /srv/page}}\n{later}")).start();
        link.machine.await_file("/tmp/there");
        link.controller.write("page", "new");
        running.finish()
    };
    edited_during("").succeeds().counts("web", "changed=2");
    assert_eq!(link.machine.read("/srv/page"), "new");
    // On a busy machine the batch may end at the slow task, and then all is in order.
    let report = edited_during("- {name: later, shell: 'cat /srv/page >> /srv/journal'}");
    match link.machine.read("/srv/journal").as_str() {
        "old" => drop(report.fails().says("ran ahead of their turn").says("[later]")),
        other => assert_eq!((other, report.succeeds().recap("web").contains("ok=4")), ("new", true)),
    }
}

#[test]
fn a_warning_comes_at_its_tasks_turn_and_only_then() {
    require!();
    let link = SlowLink::new(&["web"]);
    link.controller.write("twice.yml", "- {debug: {msg: a}, tags: x, tags: y}");
    link.controller.write("never.yml", "- {debug: {msg: a}, name: x, name: y}");
    let tasks = "- ping:\n- {command: echo no, register: it}\n- include_tasks: twice.yml\n\
                 - {include_tasks: never.yml, when: it.stdout == 'yes'}";
    let [with, without] = ["true", "false"]
        .map(|it| link.controller.tasks(tasks).var("errand_look_ahead", it).run().says("WARNING").output);
    assert_eq!(with, without);
}

#[test]
fn an_edited_source_sends_nothing_again_that_would_change_a_file_twice() {
    require!();
    let link = SlowLink::new(&["web"]);
    link.controller.write("page", "old");
    link.machine.write("/srv/list", "a");
    let tasks = "- ping:\n- shell: 'touch /tmp/there; sleep 0.15'\n- copy: {src: page, dest: /srv/page}\n\
                 - replace: {path: /srv/list, regexp: a, replace: ab}";
    let running = link.controller.tasks(tasks).start();
    link.machine.await_file("/tmp/there");
    link.controller.write("page", "new");
    running.finish().succeeds().counts("web", "changed=3");
    assert_eq!([link.machine.read("/srv/page"), link.machine.read("/srv/list")], ["new", "ab"]);
}

#[test]
fn a_host_whose_last_peer_has_just_failed_sends_nothing_ahead() {
    require!();
    let link = SlowLink::new(&["one", "two"]);
    let failing = "- ping:\n- {command: 'test {{ inventory_hostname }} = two', throttle: 1";
    let later = "- shell: 'echo {{ ansible_play_hosts | join }} > /srv/later'";
    link.controller.tasks(&format!("{failing}, any_errors_fatal: true}}\n{later}")).run().fails();
    assert!(!link.machine.path("/srv/later").exists());
    link.controller.tasks(&format!("{failing}}}\n{later}")).run().counts("two", "ok=3 failed=0");
    assert_eq!(link.machine.read("/srv/later"), "two\n");
}

#[test]
fn later_tasks_see_what_earlier_items_of_the_current_loop_did() {
    require!();
    let link = SlowLink::new(&["web"]);
    let play = "
- hosts: all
  gather_facts: false
  tasks:
  - {shell: 'sleep {{ item }}', loop: [0.3, 0], notify: \"{{ ['note'] if item else [] }}\"}
  - meta: flush_handlers
  - shell: echo task >> /srv/journal
  handlers: [{name: note, shell: echo handler >> /srv/journal}]";
    link.controller.write("site.yml", play);
    link.controller.errand(&["playbook", "-i", "hosts.ini", "site.yml"]).run().succeeds();
    assert_eq!(link.machine.read("/srv/journal"), "handler\ntask\n");
    let tasks = "
- action: \"{{ item.0 }}\"
  args: \"{{ item.1 }}\"
  loop: [[setup, {gather_subset: min}], [ping, {}]]
- shell: 'echo {{ ansible_facts.system is defined }} > /srv/seen'";
    link.controller.tasks(tasks).run().succeeds();
    assert_eq!(link.machine.read("/srv/seen"), "True\n");
}

#[test]
fn no_secret_travels_for_a_task_that_may_be_skipped() {
    require!();
    let link = SlowLink::new(&["web"]);
    let sent = |keywords: &str| {
        let tasks = format!(
            "- ping:\n- {{command: echo no, register: it}}\n\
             - {{lineinfile: {{path: /srv/a, line: '{{{{ noise }}}}'}}, when: it.stdout == 'yes'{keywords}}}"
        );
        let noise = String::from_iter(std::iter::repeat_with(fastrand::alphabetic).take(60_000));
        let before = link.proxy.bytes_sent();
        link.controller.tasks(&tasks).var("noise", &noise).run().succeeds().counts("web", "skipped=1");
        link.proxy.bytes_sent() - before
    };
    assert!(sent(", no_log: true") + 30_000 < sent(""));
}
