//! `loop`, `retries` and `serial` on a block.

use errand_tests::hosts::{Controller, Invocation};

/// `NOTE(text)` is a task that adds the host's name and the text to the journal.
fn play(project: &Controller, keywords: &str, tasks: &str) -> Invocation {
    let note = regex_lite::Regex::new(r"NOTE\(([^)]*)\)").unwrap();
    let tasks = note.replace_all(tasks, "{shell: 'echo {{ inventory_hostname }}$1 >> journal'}").replace('\n', "\n  ");
    project.write("hosts.ini", "[all]\na\nb\nc\n[all:vars]\nansible_connection=local");
    project.write("site.yml", format!("- hosts: all\n  gather_facts: false\n  {keywords}\n  tasks:{tasks}"));
    project.errand(&["playbook", "-i", "hosts.ini", "site.yml", "-f1"])
}

fn journal(project: &Controller) -> String {
    project.shell("touch journal; echo $(cat journal); rm journal")
}

#[test]
fn a_loop_runs_the_whole_block_for_each_item() {
    let project = Controller::default();
    project.write("inner.yml", "- shell: echo {{ app }}{{ item }} >> journal");
    let tasks = "
- loop: \"{{ [1, 2, 3, 4, 5] if inventory_hostname == 'a' else [2, 1] }}\"
  loop_control: {loop_var: app, index_var: n, label: 'no. {{ n }}', break_when: app == 4}
  when: app != 3
  block:
  - NOTE({{ app }})
  - {fail: , when: app == 2}
  - {include_tasks: inner.yml, loop: [x], when: app == 4}
  rescue: [NOTE(r)]
  always: [NOTE(z)]
- NOTE(end)";
    for keyword in ["", "strategy: host_pinned"] {
        let report = play(&project, keyword, tasks).args(&["-l", "a,b"]).run().succeeds();
        report.says("included: block for a => (item=no. 1)").counts("b", "ok=6 rescued=1 failed=0");
        let order = match keyword {
            "" => "a1 az b2 br bz a2 ar az b1 bz a4 4x az aend bend",
            _ => "a1 az a2 ar az a4 4x az aend b2 br bz b1 bz bend",
        };
        assert_eq!(journal(&project), order);
    }
}

#[test]
fn loops_nest_and_end_at_a_failure_and_follow_tags() {
    let project = Controller::default();
    let tasks = "
- {block: [NOTE(never)], loop: '{{ absent }}', when: absent is defined}
- {block: [NOTE(never)], loop: []}
- with_dict: {x: [1, 2], y: [3, 4]}
  loop_control: {loop_var: outer}
  block:
  - block:
    - {name: Inner, shell: 'echo {{ outer.key }}{{ item }} >> journal; test {{ item }} != 3', tags: inner}
    - NOTE(.)
    loop: '{{ outer.value }}'";
    play(&project, "", tasks).args(&["-l", "a"]).run().fails().counts("a", "ok=4 failed=1 skipped=2");
    assert_eq!(journal(&project), "x1 a. x2 a. y3");
    play(&project, "", tasks).args(&["-l", "a", "-t", "inner"]).run().fails();
    assert_eq!(journal(&project), "x1 x2 y3");
    play(&project, "", tasks).args(&["-l", "a", "--start-at-task", "Inner"]).run().fails();
    assert_eq!(journal(&project), "x1 a. x2 a. y3");
    play(&project, "", tasks).args(&["--list-tasks"]).run().succeeds().says("Inner");
    play(&project, "", "\n- {block: [NOTE(never)], loop: 3}").run().fails().says("must resolve to a 'list'");
}

#[test]
fn retries_repeat_the_body_for_the_hosts_that_need_it_and_rescue_follows_the_last() {
    let project = Controller::default();
    let tasks = "
- retries: 2
  delay: 0
  block:
  - NOTE(1)
  - shell: test $(grep -c {{ inventory_hostname }}1 journal) -ge {{ dict(a=1, b=2, c=9)[inventory_hostname] }}
  - NOTE(2)
  rescue: [NOTE(r)]
  always: [NOTE(z)]";
    let report = play(&project, "", tasks).run().succeeds().says("FAILED - RETRYING: [c]: block (1 retries left)");
    report.counts("b", "failed=0 rescued=1").counts("c", "failed=0 rescued=3");
    assert_eq!(journal(&project), "a1 b1 c1 a2 b1 c1 b2 c1 cr az bz cz");
    let tasks = "
- until: count.stdout == '2' and inventory_hostname == 'a'
  delay: 0
  when: inventory_hostname != 'c'
  block: [NOTE(1), {shell: 'grep -c {{ inventory_hostname }}1 journal', register: count}]
- NOTE(end)";
    play(&project, "", tasks).run().fails().says("still did not hold after 3 retries").counts("b", "failed=1");
    assert_eq!(journal(&project), "a1 b1 a1 b1 b1 b1 aend cend");
}

#[test]
fn serial_takes_batches_through_and_a_failed_one_stops_the_play() {
    let project = Controller::default();
    let tasks = |serial: &str, failing: &str, rescue: &str| {
        format!(
            "
- NOTE(0)
- serial: {serial}
  block:
  - NOTE({{{{ ansible_play_batch | length }}}})
  - {{fail: , when: inventory_hostname in '{failing}'}}
  - NOTE(.)
  rescue: [{rescue}]
- NOTE(end)"
        )
    };
    for (keyword, serial, failing, rescue, code, order) in [
        ("", "2", "", "", 0, "a2 b2 a. b. c1 c. aend bend cend"),
        ("", "[1, '100%']", "b", "", 2, "a1 a. b2 c2 c. aend cend"),
        ("", "1", "b", "", 2, "a1 a. b1"),
        ("max_fail_percentage: 49", "2", "a", "", 2, "a2 b2 b."),
        ("any_errors_fatal: true", "2", "a", "", 2, "a2 b2"),
        ("any_errors_fatal: true", "2", "a", "NOTE(r)", 0, "a2 b2 ar br c1 c. aend bend cend"),
    ] {
        play(&project, keyword, &tasks(serial, failing, rescue)).run().exits(code);
        assert_eq!(journal(&project), format!("a0 b0 c0 {order}"), "{keyword} {serial}");
    }
    let caught =
        "\n- block: [{serial: 1, block: [NOTE(1), fail: ]}]\n  rescue: [NOTE({{ ansible_failed_task.action }})]";
    play(&project, "", caught).run().succeeds();
    assert_eq!(journal(&project), "a1 afail bfail cfail");
    play(&project, "strategy: free", caught).run().says("needs the linear strategy");
}

#[test]
fn a_run_that_stopped_in_such_a_block_is_resumed_there() {
    let project = Controller::default();
    let gate = "{shell: 'test -e open -o {{ inventory_hostname }}{{ item | default(2) }} != b2'}";
    for (keywords, before, after) in [
        ("serial: 1, loop: [1, 2]", "a1 a. a1 a. b1 b. b1", "b. c1 c. c1 c."),
        ("retries: 1, delay: 0", "a1 b1 c1 a. c. b1", "b."),
    ] {
        let tasks = format!("\n- {{{keywords}, block: [NOTE(1), {gate}, NOTE(.)]}}");
        let stopped = play(&project, "", &tasks).run().fails();
        assert_eq!(journal(&project), before);
        project.write("open", "");
        play(&project, "", &tasks).resume(&stopped).run().succeeds();
        assert_eq!(journal(&project), after);
        project.shell("rm open");
    }
    let tasks =
        "\n- {until: found.stat.exists, retries: 1, delay: 0, block: [NOTE(1), {stat: {path: open}, register: found}]}";
    let stopped = play(&project, "", tasks).args(&["-l", "a"]).run().fails();
    project.write("open", "");
    play(&project, "", tasks).resume(&stopped).run().succeeds();
    assert_eq!(journal(&project), "a1 a1 a1");
}

#[test]
fn where_they_would_do_nothing_they_are_refused_and_lint_lists_them_if_asked() {
    let project = Controller::default();
    for (keyword, tasks, message) in [
        ("", "{block: [ping: ], delay: 1}", "not repeated"),
        ("", "{block: [ping: ], loop_control: {}}", "without a loop"),
        ("", "{block: [ping: ], serial: some}", "numbers and percentages"),
        ("handlers: [{block: [ping: ], retries: 1}]", "ping:", "block of handlers"),
        ("", "{include_role: {name: x, apply: {retries: 1}}}", "'retries' is not a valid attribute"),
    ] {
        play(&project, keyword, &format!("\n- {tasks}")).run().exits(4).says(message);
    }
    play(&project, "", "\n- {loop: [1], serial: 1, block: [ansible.builtin.debug: {var: item}]}");
    project.errand(&["lint", "-i", "hosts.ini", "site.yml"]).run().succeeds();
    project.errand(&["lint", "-t", "errand-only", "site.yml"]).run().exits(2).says_times(2, "on a block.");
}

#[test]
fn no_failure_is_forgiven_and_no_handler_lost() {
    let project = Controller::default();
    let handler =
        |end: &str| format!("handlers: [{{name: h, shell: 'echo {{{{ inventory_hostname }}}}h >> journal{end}'}}]");
    let notifying = "{copy: {content: x, dest: './{{ inventory_hostname }}'}, notify: h}";
    let tasks = format!("\n- {{retries: 1, delay: 0, block: [{notifying}, meta: flush_handlers]}}");
    play(&project, &handler("; false"), &tasks).args(&["-l", "c"]).run().fails();
    assert_eq!(journal(&project), "ch ch");
    let tasks = format!("\n- {{serial: 1, block: [{notifying}, {{fail: , when: inventory_hostname == 'b'}}]}}");
    play(&project, &handler(""), &tasks).run().fails();
    assert_eq!(journal(&project), "ah");
    let tasks = "\n- {retries: 2, delay: 0, when: it is undefined, block: [{fail: , register: it}]}\n- NOTE(end)";
    play(&project, "", tasks).run().fails().says("keeps it from another attempt");
    let tasks = "\n- {serial: 2, when: inventory_hostname != 'a', block: [NOTE(1), fail: ]}";
    play(&project, "", tasks).run().fails();
    assert_eq!(journal(&project), "b1");
    let tasks =
        "\n- {run_once: true, loop: '{{ [1 if inventory_hostname == \"a\" else true] }}', block: [NOTE({{ item }})]}";
    play(&project, "", tasks).run().succeeds();
    assert_eq!(journal(&project), "a1 bTrue");
}
