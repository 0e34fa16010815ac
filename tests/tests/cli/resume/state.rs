//! What earlier tasks have left on the controller is back.

use super::Project;

#[test]
fn values_that_would_come_out_otherwise_are_kept() {
    let show = "debug: {msg: '<{{ inventory_hostname }} {{ dice }} {{ said }} {{ peers }} {{ hostvars.b.dice }}>'}";
    let project = Project::new(&format!(
        "tasks:
         - set_fact: {{dice: '{{{{ 999999999 | random }}}}', said: \"{{{{ lookup('pipe', 'step c pipe; echo $$') | hash }}}}\"}}
         - set_fact: {{peers: \"{{{{ lookup('env', 'JOB') }}}}\"}}
         - {show}
         - {{STEP(stop)}}
         - {show}"
    ));
    let stopped = project.breaks("a.stop").site().env("JOB", "first").run().fails();
    let shown = format!("<a {}>", stopped.output.split("<a ").nth(1).unwrap().split('>').next().unwrap());
    project.mend().site().resume(&stopped).env("JOB", "second").run().succeeds().says_times(1, &shown);
    assert_eq!(project.log("c"), "pipe pipe");
}

#[test]
fn facts_hosts_groups_and_stats_are_back() {
    let project = Project::new(
        "tasks:
         - {setup: {filter: ansible_date_time}, delegate_to: c, delegate_facts: true, when: inventory_hostname == 'a'}
         - add_host: {name: 'new{{ item }}', groups: added, dice: '{{ 999999 | random }}', ansible_connection: local}
           loop: [1, 2]
         - group_by: {key: \"g_{{ lookup('pipe', 'echo x') }}\"}
         - set_stats: {data: {seen: 1}}
         - copy: {dest: before, content: '{{ hostvars.new2.dice }} {{ hostvars.c.ansible_date_time.iso8601_micro }}'}
           run_once: true
         - {STEP(stop)}",
    );
    let later = "- hosts: added:&new2\n  gather_facts: false\n  tasks:
    - copy: {dest: after, content: '{{ dice }} {{ hostvars.c.ansible_date_time.iso8601_micro }}'}
    - assert: {that: groups.g_x | length == 2}\n";
    project.append("site.yml", later);
    let stopped = project.breaks("a.stop b.stop").site().run().fails();
    project.mend().site().resume(&stopped).env("ANSIBLE_SHOW_CUSTOM_STATS", "1").run().succeeds().says("\"seen\": 2");
    assert_eq!(project.shell("cat after"), project.shell("cat before"));
}

#[test]
fn a_host_or_group_that_chance_has_named_is_not_drawn_again() {
    let project = Project::new(
        "tasks:
         - add_host: {name: 'n{{ 999999 | random }}', groups: drawn}
         - {add_host: {name: '{{ item }}{{ 999999 | random }}', groups: drawn}, loop: [x, y]}
         - group_by: {key: 'g{{ 999999 | random }}'}
         - {STEP(stop)}
         - assert: {that: [groups.drawn | length == 3, group_names | length == 2]}",
    );
    let stopped = project.breaks("a.stop b.stop").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds();
}

#[test]
fn what_ran_once_for_the_others_does_not_run_for_a_host_that_comes_back() {
    let project = Project::new(
        "tasks:
         - {STEP(one)}
         - {STEP(once), run_once: true, register: once}
         - debug: {msg: '{{ inventory_hostname }} knows {{ once.stdout }}'}
         - {meta: end_play, when: inventory_hostname == 'b'}
         - {STEP(never)}",
    );
    let stopped = project.breaks("a.one").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds().says("a knows once of b");
    project.has_run(&["one! one", "one once"]);
}

#[test]
fn hosts_keep_the_order_in_which_they_took_their_items() {
    let project = Project::new(
        "tasks: [{STEP(one)}, {include_tasks: inner.yml, loop: \"{{ [1, 2] if inventory_hostname == 'a' else [2, 1] }}\"}]",
    );
    project.yaml("inner.yml", "[{STEP(x{{ item }})}]");
    let stopped = project.breaks("a.one").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds();
    project.has_run(&["one! one x1 x2", "one x2 x1"]);
}

#[test]
fn answers_are_not_asked_for_again() {
    let project = Project::new(
        "vars_prompt: [{name: word, prompt: Word, private: false}]
         \ntasks: [{pause: {prompt: Colour}, register: colour, run_once: true}, {STEP(stop)},
           debug: {msg: '{{ word }}+{{ colour.user_input }}'}]",
    );
    let mut running = project.breaks("a.stop b.stop").site().start_on_terminal();
    running.answer("Word: ", "wren", false);
    running.answer("Colour:", "teal", false);
    let stopped = running.finish().fails();
    project.mend().site().resume(&stopped).run().succeeds().says_times(2, "wren+teal").never_says("WARNING");
}

#[test]
fn results_stay_inert_and_secrets_hidden() {
    let project = Project::new(
        "vars_files: [secret.yml]
         \ntasks:
         - {command: 'echo {{ password | reverse }}', register: echoed}
         - {command: cat template.txt, register: read}
         - {STEP(stop)}
         - command: 'false {{ echoed.stdout }} {{ read.stdout | length }}'",
    );
    project.write("template.txt", "{{ 6 * 7 }}");
    project.write("secret.yml", "password: Sesame-4711-Open\n");
    project.write("key", "key");
    project.errand(&["vault", "encrypt", "--vault-password-file", "key", "secret.yml"]).run().succeeds();
    let site = || project.site().args(&["--vault-password-file", "key"]);
    project.breaks("a.stop b.stop");
    let stopped = site().run().fails();
    project.mend();
    site().resume(&stopped).run().fails().says(r#""false", "********", "11""#).never_says("nepO-1174");
}

#[test]
fn a_secret_that_has_been_replaced_since_stays_hidden() {
    let project = Project::new(
        "tasks: [{command: 'echo {{ password }}', register: echoed}, {STEP(stop)}, command: 'false {{ echoed.stdout }}']",
    );
    project.write("key", "key");
    let site = |password: &str| {
        project.write("secret.yml", format!("password: {password}\n"));
        project.errand(&["vault", "encrypt", "--vault-password-file", "key", "secret.yml"]).run().succeeds();
        project.site().args(&["--vault-password-file", "key", "-e", "@secret.yml"])
    };
    project.breaks("a.stop b.stop");
    let stopped = site("Sesame-4711-Open").run().fails();
    project.mend();
    site("Another-0815-Word").resume(&stopped).run().fails().says(r#""false", "********""#).never_says("Sesame");
}
