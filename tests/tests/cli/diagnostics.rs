//! Errors say where, why and what to do.

use crate::project;

#[test]
fn a_misspelt_module_or_keyword_is_shown_with_the_nearest_name() {
    let report = project().tasks("- coppy: {src: a, dest: b}").run().exits(4);
    report
        .says("site.yml:4:7")
        .says("4     - coppy: {src: a, dest: b}\n        ^ column 7")
        .says("Did you mean 'copy'?");
    project().tasks("- ping:\n  whne: true").run().exits(4).says("site.yml:5:7").says("Did you mean 'when'?");
    project().tasks("- file:\n  path: /tmp").run().exits(4).says("Indent 'path' under 'file'.");
    project().tasks("- ping:\n  debugger: often").run().fails().says("'often' is not a valid value for debugger");
}

#[test]
fn a_literal_bad_parameter_is_warned_of_before_anything_runs_and_fails_its_task() {
    let project = project();
    let report = project.tasks("- command: touch first\n- file: {path: x, stat: directory}").run().fails();
    let (before_play, _) = report.output.split_once("PLAY [").unwrap();
    assert!(before_play.contains("[WARNING]: Unsupported parameters") && before_play.contains("Did you mean `state`"));
    assert!(before_play.contains("site.yml:5:23"), "{before_play}");
    report.says_times(2, "Did you mean `state`").counts("here", "changed=1 failed=1");
}

#[test]
fn a_templated_parameter_is_not_judged_early() {
    project().tasks("- file: {path: x, state: \"{{ 'directory' }}\"}").run().succeeds().never_says("WARNING");
}

#[test]
fn a_decimal_mode_is_explained() {
    project().tasks("- copy: {content: x, dest: ./x, mode: 644}").run().succeeds().says("[WARNING]").says("1204");
}

#[test]
fn broken_yaml_is_shown_with_its_remedy() {
    let report = project().tasks("- debug:\n    msg: {{ x }}/logs").run().exits(4);
    report.says("site.yml:5:").says("msg: {{ x }}/logs").says("Quote a value that starts with a template");
}

#[test]
fn an_undefined_variable_comes_with_its_chain_and_the_nearest_name() {
    let project = project();
    project.write("group_vars/near.yml", "domain: example.org\nhost: www.{{ domian }}\nurl: https://{{ host }}\n");
    let report = project.tasks("- debug: {msg: '{{ url }}'}").run().fails().says("'domian' is undefined");
    report.says("near.yml:2:7").says("Needed by 'url'").says("near.yml:3:6").says("Did you mean 'domain'?");
}

#[test]
fn a_variable_that_refers_to_itself_is_reported_with_the_chain() {
    let report = project().tasks("- debug: {msg: '{{ a }}'}\n  vars: {a: '{{ b }}', b: '{{ a }}'}").run().fails();
    report.says("ecursive loop").says("a -> b -> a");
}

#[test]
fn a_loop_over_something_else_names_its_type() {
    let report = project().tasks("- ping:\n  loop: \"{{ lookup('items', ['a', 'b']) }}\"").run().fails();
    report.says("must resolve to a 'list'").says("not 'str'").says("query()").says("wantlist");
}

#[test]
fn a_list_in_text_loops_only_if_the_author_wrote_it() {
    let project = project();
    let report = project.tasks("- ping:\n  loop: '{{ names }}'").args(&["-e", r#"names=["a","b"]"#]).run();
    report.succeeds().says("(item=a)").says("(item=b)").says("[WARNING]: The `loop` value is text");
    let tasks = "- command: echo '[\"a\"]'\n  register: said\n- ping:\n  loop: '{{ said.stdout }}'";
    project.tasks(tasks).run().fails().says("must resolve to a 'list'");
}

#[test]
fn no_log_holds_on_every_way_that_a_task_can_end() {
    let tasks = "\
- no_log: true
  ignore_errors: true
  ignore_unreachable: true
  diff: true
  vars: {secret: \"{{ 'CAN' ~ 'ARY' }}\"}
  block:
    - debug: {msg: '{{ secret }}'}
    - fail: {msg: '{{ secret }}'}
    - command: echo {{ secret }}
      until: false
      retries: 1
      delay: 0
    - copy: {content: '{{ secret }}', dest: ./kept}
    - file: {path: x, state: '{{ secret }}'}
    - {ping: , loop: ['{{ secret }}'], when: false}
    - {ping: , loop: '{{ secret }}'}
    - {ping: , when: 'secret | int(base=secret)', timeout: '{{ secret }}'}
    - {ping: , loop: ['{{ secret }}'], vars: {ansible_connection: ssh, ansible_host: 127.0.0.1, ansible_port: 1}}
    - {include_tasks: empty.yml, loop: ['{{ secret }}']}
    - {include_tasks: '{{ secret }}.yml', when: false}";
    let project = project();
    project.write("empty.yml", "");
    project.tasks(tasks).args(&["-vvv"]).run().succeeds().says("censored").never_says("CANARY");
}

#[test]
fn a_broken_inventory_is_left_out_whole() {
    let project = project();
    project.write("half.ini", "[web]\none\ntwo words\n");
    let report = project.errand(&["adhoc", "-i", "half.ini", "all", "--list-hosts"]).run().succeeds();
    report.says("half.ini:3:1").says("Expected key=value").says("hosts (0)");
}

#[test]
fn an_empty_limit_file_selects_no_host() {
    let project = project();
    project.write("retry", "");
    project.ping().args(&["--limit", "@retry"]).run().exits(1).says("no hosts to target");
}

#[test]
fn a_setting_that_errand_lacks_is_named() {
    let project = project();
    project.write("ansible.cfg", "[defaults]\nnocows = 1\nfroks = 9\nstdout_callback = default\n");
    let report = project.ping().env("ANSIBLE_KEEP_REMOTE_FILES", "1").run().succeeds().says_times(2, "[WARNING]");
    report.says("ansible.cfg:3:1").says("Did you mean 'forks'?").says("ANSIBLE_KEEP_REMOTE_FILES");
    project.write("ansible.cfg", "[defaults]\nforks = many\n");
    project.ping().run().exits(5).says("ansible.cfg:2:1").says("must be a whole number");
}

#[test]
fn a_keyword_that_can_do_nothing_is_named() {
    let project = project();
    project.write("empty.yml", "");
    let report = project.tasks("- import_tasks: empty.yml\n  changed_when: false").run().succeeds();
    report.says("'changed_when' has no effect on import_tasks");
}

#[test]
fn an_unknown_parameter_that_may_be_omitted_gets_no_warning() {
    let project = project();
    project.tasks("- ping: {later: '{{ crop | default(omit) }}'}").run().succeeds().never_says("WARNING");
    project.tasks("- {ping: {later: '{{ omitted }}'}, when: false}").run().says("[WARNING]: Unsupported parameters");
}

#[test]
fn undefined_tags_get_a_warning_and_stop_only_their_own_play() {
    let project = project();
    let run = || project.tasks("- ping:\n- {ping: , tags: '{{ crop }}'}");
    run().args(&["--syntax-check"]).run().succeeds().says("[WARNING]").says("'crop' is undefined");
    run().run().exits(1).says("cannot use inventory variables").never_says("ok: [here]");
}

#[test]
fn a_missing_fact_of_another_host_says_why() {
    let project = crate::project();
    project.append("hosts.ini", "[db]\nleft ansible_connection=local\ngone ansible_host=127.0.0.1 ansible_port=1\n");
    project.write("peers.j2", "{% for host in groups.db %}{{ hostvars[host].ansible_facts.hostname }}{% endfor %}");
    let run = |first: &str, task: &str, limit: &str| {
        project.write("site.yml", format!("- hosts: {first}\n- {{hosts: here, tasks: [{task}]}}"));
        project.errand(&["playbook", "-i", "hosts.ini", "site.yml", "-l", limit]).run()
    };
    let direct = "debug: {msg: '{{ hostvars.left.ansible_hostname }}'}";
    run("all", direct, "here").says_times(1, "left has no facts, because --limit has left it out");
    run("here", direct, "all").says("left has no facts, because no play has gathered them");
    run("all", "template: {src: peers.j2, dest: out}", "all")
        .says("gone has no facts, because it was unreachable")
        .never_says("left has");
    run("all", "debug: {msg: '{{ hostvars.left.ansible_nothing }}'}", "all").never_says("has no facts");
}
