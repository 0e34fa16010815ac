//! `--fail-on-change` on runs that have looked at nothing, or not at everything.

use errand_tests::hosts::{Controller, Report};

const SITE: &str = "\
- hosts: web
  gather_subset: ['!all', '!min']
  tasks:
    - {ping: , tags: always}
    - {ping: , tags: web}
    - {include_tasks: more.yml, tags: always}
- hosts: db
  gather_facts: false
  tasks: [{ping: , tags: db}]
";

fn project() -> Controller {
    let project = Controller::default();
    project.write("hosts.ini", "[web]\nw1\n[db]\nd1\n[spare]\n[all:vars]\nansible_connection=local\n");
    project.write("site.yml", SITE);
    project.write("more.yml", "- {ping: , tags: included}");
    project.write("local.yml", "- {hosts: localhost, gather_facts: false, tasks: [ping: ]}");
    project
}

fn check(project: &Controller, arguments: &str) -> Report {
    project.errand(&["playbook", "--check", "--fail-on-change"]).args(&Vec::from_iter(arguments.split(' '))).run()
}

#[test]
fn a_run_that_matches_no_host_fails() {
    let project = project();
    project.write("empty.ini", "");
    for arguments in ["-i empty.ini site.yml", "-i empty.ini local.yml site.yml"] {
        check(&project, arguments).exits(5).says("no host matched");
    }
    check(&project, "-i hosts.ini site.yml -l web,dbb").exits(5).says("no host matched 'dbb'");
    for arguments in ["-i host.ini site.yml", "-i hosts.ini site.yml -l wbe", "-i hosts.ini site.yml -l spare"] {
        assert_ne!(check(&project, arguments).code, Some(0), "{arguments}");
    }
    let adhoc = ["adhoc", "-i", "hosts.ini", "wbe", "-m", "ping", "--fail-on-change"];
    project.errand(&adhoc).run().exits(5).says("no host matched");
}

#[test]
fn a_play_must_name_hosts_or_groups_that_exist() {
    let project = project();
    let with_play_for = |hosts: &str| {
        project.write("other.yml", format!("- {{hosts: '{hosts}', gather_facts: false, tasks: [ping: ]}}"));
        check(&project, "-i hosts.ini site.yml other.yml -l web")
    };
    for hosts in ["wbe", "web,wbe", "all:&wbe"] {
        with_play_for(hosts).exits(5).says("no host matched 'wbe' in a play's 'hosts'");
    }
    for hosts in ["spare", "db", "web:!gone", "localhost"] {
        with_play_for(hosts).succeeds();
    }
}

#[test]
fn a_run_that_matches_no_task_fails_though_some_always_run() {
    let project = project();
    for arguments in ["-t wbe", "-t web,dbb", "-t db -l web", "--skip-tags all,always", "--start-at-task nowhere"] {
        check(&project, &format!("-i hosts.ini site.yml {arguments}")).exits(5).says("no task matched");
    }
}

#[test]
fn a_part_of_the_hosts_or_tasks_is_enough() {
    let project = project();
    for arguments in ["-l web", "-l all,!gone", "-t web,db -l web", "-t included", "-t always", "--skip-tags unused"] {
        check(&project, &format!("-i hosts.ini site.yml {arguments}")).succeeds().never_says("could not judge");
    }
    check(&project, "local.yml").succeeds();
}

#[test]
fn the_tasks_that_check_mode_could_not_judge_are_listed() {
    let project = project();
    let tasks = "\
- {name: migrate, command: 'true'}
- {name: hidden, shell: echo hunter2, no_log: true}
- {name: looped, raw: 'true', loop: [1, 2]}
- {name: wait, wait_for: {timeout: 0}, when: inventory_hostname == 'd1'}
- {name: judged, command: {cmd: 'true', creates: /}}
- {name: scripted, script: {cmd: /bin/true, creates: /}}
- {name: unwanted, command: 'true', when: false}
- {name: reading, command: 'true', check_mode: false, changed_when: false}
- {name: quiet, debug: {verbosity: 3}}";
    let report = project.tasks(tasks).args(&["--check", "--fail-on-change"]).run().succeeds().never_says("hunter2");
    let (_, list) = report.output.split_once("could not judge").unwrap();
    let site = project.path("site.yml");
    let listed: Vec<&str> = list.lines().map(str::trim).filter(|line| line.contains("site.yml")).collect();
    let expected = [("migrate", 4, "d1, w1"), ("hidden", 5, "d1, w1"), ("looped", 6, "d1, w1"), ("wait", 7, "d1")];
    assert_eq!(listed, expected.map(|(name, line, hosts)| format!("{name} ({}:{line}) on {hosts}", site.display())));
    project.tasks(tasks).args(&["--check"]).run().succeeds().never_says("could not judge");
}
