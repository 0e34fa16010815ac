//! `--step`, `--slice`, `--fail-on-change` and their like.

use std::collections::BTreeSet;

use errand_tests::hosts::Controller;
use errand_tests::{errand_binary, workspace_root};

use crate::project;

#[test]
fn step_asks_until_told_to_continue() {
    let project = project();
    let tasks = "- {name: one, ping: }\n- {name: two, ping: }\n- {name: three, ping: }\n- {name: four, ping: }";
    let mut run = project.tasks(tasks).args(&["--step"]).start_on_terminal();
    for (task, answer) in [("one", "y"), ("two", ""), ("three", "c")] {
        run.answer(&format!("Perform task: TASK: {task} (N)o/(y)es/(c)ontinue: "), answer, false);
    }
    run.finish().succeeds().never_says("TASK [two]").never_says("TASK: four").says_times(3, "ok: [here]");
    project.ping().args(&["--step"]).run().exits(1).says("--step got no answer").never_says("ok: [here]");
    let run = project.ping().args(&["--step"]).start_on_terminal();
    run.await_output("(c)ontinue: ");
    run.signal(libc::SIGINT);
    run.finish().exits(99).never_says("ok: [here]");
}

#[test]
fn no_result_buries_a_question_to_hosts_that_run_freely() {
    let project = fleet(0..4);
    project.write("free.yml", "- {hosts: all, gather_facts: false, strategy: free, tasks: [debug: , ping: , debug: ]}");
    // Each answer takes long enough for the other hosts to finish a task meanwhile.
    let run = format!("{} playbook -i hosts.ini free.yml --step", errand_binary().display());
    let output = project.shell(&format!("for n in $(seq 12); do sleep 0.1; echo y; done | {run}"));
    // The banner that repeats a question follows its answer.
    assert_eq!(
        (output.matches("(c)ontinue: \nPerform task").count(), hosts_that_ran(&output).len()),
        (12, 12),
        "{output}"
    );
}

#[test]
fn a_change_without_a_failure_exits_with_6() {
    let project = project();
    let run = |tasks| project.tasks(tasks).args(&["--fail-on-change"]);
    let copy = "- copy: {content: x, dest: ./file}";
    run(copy).args(&["--check"]).run().exits(6);
    run(copy).run().exits(6);
    run(copy).run().succeeds();
    run("- command: id\n- fail:").run().exits(2).says("Failed as requested");
    project.errand(&["adhoc", "-i", "hosts.ini", "all", "-a", "id", "--fail-on-change"]).run().exits(6);
}

#[test]
fn flags_force_handlers_and_flush_the_cache() {
    let project = project();
    let play = "- hosts: all\n  gather_facts: false\n  tasks: [{command: id, notify: last}, fail: ]\n  handlers: [{name: last, ping: }]";
    project.write("fails.yml", play);
    let run = || project.errand(&["playbook", "-i", "hosts.ini", "fails.yml"]);
    run().run().fails().never_says("HANDLER").says("Failed as requested");
    run().args(&["--force-handlers"]).run().fails().says("RUNNING HANDLER [last]");
    project.write("ansible.cfg", "[defaults]\nfact_caching = jsonfile\nfact_caching_connection = facts\n");
    project.tasks("- set_fact: {crop: kale, cacheable: true}").run().succeeds();
    let show = || project.tasks("- debug: {msg: \"{{ ansible_facts.crop | default('none') }}\"}");
    show().run().says("kale");
    show().args(&["--flush-cache"]).run().succeeds().never_says("kale");
}

fn fleet(numbers: impl Iterator<Item = u32>) -> Controller {
    let project = Controller::default();
    project
        .write("hosts.ini", numbers.map(|number| format!("n{number} ansible_connection=local\n")).collect::<String>());
    project
}

fn hosts_that_ran(output: &str) -> Vec<String> {
    output.lines().filter_map(|line| Some(line.strip_prefix("ok: [")?.split_once(']')?.0.to_owned())).collect()
}

#[test]
fn slices_are_disjoint_complete_and_stable() {
    let slice = |project: &Controller, slice: &str| -> BTreeSet<String> {
        hosts_that_ran(&project.tasks("- debug:").args(&["--slice", slice]).run().succeeds().output)
            .into_iter()
            .collect()
    };
    let (all, fewer) = (fleet(0..30), fleet((0..20).rev()));
    let slices = ["1/3", "2/3", "3/3"].map(|share| slice(&all, share));
    assert_eq!((slices.iter().flatten().count(), BTreeSet::from_iter(slices.iter().flatten()).len()), (30, 30));
    let kept = slices[1].iter().filter(|host| host[1..].parse::<u32>().unwrap() < 20).cloned().collect();
    assert_eq!(slice(&fewer, "2/3"), kept);
    let listed = format!("hosts ({}):", slices[0].len());
    all.ping().args(&["--slice", "1/3", "--list-hosts"]).run().says(&listed);
    all.errand(&["adhoc", "-i", "hosts.ini", "all", "--slice", "1/3", "--list-hosts"]).run().says(&listed);
    assert!(slice(&all, "1/1000000").is_empty());
    for bad in ["0/3", "4/3", "3", "1/0"] {
        all.ping().args(&["--slice", bad]).run().exits(2).says("from 1 to N");
    }
}

#[test]
fn the_examples_cover_every_host_once() {
    let project = fleet(0..12);
    project.tasks("- debug:");
    project.write_script("bin/errand", &format!("exec {} \"$@\"", errand_binary().display()));
    for (file, variable, first) in [("indexed-job.yml", "JOB_COMPLETION_INDEX", 0), ("ci-matrix.yml", "SLICE", 1)] {
        let example = std::fs::read_to_string(workspace_root().join("examples/slices").join(file)).unwrap();
        let line = example.lines().find_map(|line| Some(&line[line.find("errand playbook")?..])).unwrap();
        let run = |index| project.shell(&format!("PATH=$PWD/bin:$PATH; {variable}={index}; {line}"));
        let hosts = hosts_that_ran(&(first..first + 4).map(|index| run(index) + "\n").collect::<String>());
        assert_eq!((hosts.len(), BTreeSet::from_iter(&hosts).len()), (12, 12), "{file}");
    }
}
