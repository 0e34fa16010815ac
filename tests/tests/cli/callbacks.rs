//! The formats of a run's output.

use errand_tests::hosts::Controller;
use serde_json::{Value, json};

use crate::project;

const MIXED: &str = "\
- {name: say, command: echo hi}
- {name: leave, ping: , when: false}
- {name: '<b>&\"', fail: {msg: \"]]></error><x>\\e\\0\"}}";

/// Runs errand with `arguments`, and parses all of its standard output.
fn document(project: &Controller, arguments: &str) -> Value {
    project.shell(&format!("{} {arguments} >document 2>errors || true", errand_tests::errand_binary().display()));
    serde_json::from_str(&project.shell("cat document")).unwrap()
}

#[test]
fn the_json_callback_has_each_result_and_the_stats() {
    let project = project();
    project.tasks(MIXED);
    for name in ["json", "ansible.posix.json"] {
        project.write("ansible.cfg", format!("[defaults]\nstdout_callback = {name}\n"));
        let document = document(&project, "playbook -i hosts.ini site.yml");
        let result = |index: usize| &document["plays"][0]["tasks"][index]["hosts"]["here"];
        assert_eq!((&result(0)["stdout"], &result(0)["action"]), (&json!("hi"), &json!("command")));
        assert_eq!((&result(1)["skipped"], &result(2)["failed"]), (&json!(true), &json!(true)));
        assert_eq!(document["stats"]["here"]["failures"], 1);
    }
}

#[test]
fn json_is_one_document_however_the_run_ends() {
    let project = project();
    project.tasks("- pause: {seconds: 0}\n- command: echo hi");
    project.write("ansible.cfg", "[defaults]\ncallbacks_enabled = timer\n");
    let twice = document(&project, "playbook -i hosts.ini site.yml site.yml --json --live -vvv");
    assert_eq!((twice["plays"].as_array().unwrap().len(), &twice["exit_code"]), (2, &json!(0)));
    let missing = document(&project, "playbook -i hosts.ini absent.yml --json");
    assert!(missing["exit_code"] == 1 && missing["error"].as_str().unwrap().contains("absent.yml"));
    assert_eq!(document(&project, "adhoc -i hosts.ini all -m fail --json")["exit_code"], 2);
    project.ping().args(&["--json", "--list-tasks"]).run().exits(5).says("--json reports a run");

    for is_left_running in [false, true] {
        let tasks = "- ping:\n- shell: touch stay; echo begun; while [ -e stay ]; do sleep 0.05; done";
        let run = project.tasks(tasks).args(&["--json", "--live"]).start();
        run.await_output("begun");
        run.signal(libc::SIGINT);
        run.await_output("Press Ctrl-C again");
        if is_left_running {
            run.signal(libc::SIGINT);
        } else {
            project.shell("rm stay");
        }
        run.finish().exits(99).says("\"exit_code\": 99").says("\"ping\": \"pong\"");
    }
}

#[test]
fn junit_keeps_text_from_becoming_markup() {
    let project = project();
    let run = project.tasks(MIXED).env("ANSIBLE_CALLBACKS_ENABLED", "ansible.builtin.junit");
    run.env("JUNIT_OUTPUT_DIR", "out")
        .env("JUNIT_FAIL_ON_CHANGE", "true")
        .env("JUNIT_HIDE_TASK_ARGUMENTS", "1")
        .run()
        .fails();
    let read = "import sys, xml.etree.ElementTree as x; s = x.parse(sys.argv[1]).getroot()[0]\n\
                print(*map(s.get, ['name', 'tests', 'errors', 'failures', 'skipped']))\n\
                for c in s: print(c.get('name'), c[0].tag, c[0].get('message'))";
    project.write("read.py", read);
    let expected =
        "site 3 1 1 1\n[here] all: say failure rc=0\n[here] all: leave skipped None\n[here] all: <b>&\" error ";
    let found = project.shell("python3 read.py out/site-*.xml");
    assert!(found.starts_with(expected) && found.contains("]]></error><x>\\x1b\\x00"), "{found}");
}

#[test]
fn tasks_are_profiled_and_unknown_callbacks_named() {
    let project = project();
    let run = || project.tasks("- {name: one, ping: }\n- {name: two, ping: }");
    let enabled = || run().env("ANSIBLE_CALLBACKS_ENABLED", "ansible.posix.profile_tasks,timer,slack");
    let report = enabled().run().succeeds().says_times(3, " (0:00:").says("TASKS RECAP").says("\ntwo ------");
    report.says("Playbook run took 0 days").says("Skipping callback plugin 'slack'");
    let first = enabled().env("PROFILE_TASKS_SORT_ORDER", "none").env("PROFILE_TASKS_TASK_OUTPUT_LIMIT", "1");
    first.run().says("\none ------").never_says("\ntwo ------");
    enabled().env("PROFILE_TASKS_DATETIME_FORMAT", "%Q").run().exits(5).says("no strftime format");
    run().env("ANSIBLE_STDOUT_CALLBACK", "community.general.yaml").args(&["-v"]).run().says("\n    ping: pong\n");
}

#[test]
fn the_log_has_the_output_without_colours() {
    let project = project();
    project.ping().env("ANSIBLE_LOG_PATH", "run.log").env("ANSIBLE_FORCE_COLOR", "1").run().succeeds();
    let log = project.shell("cat run.log");
    assert!(log.contains(" n=ansible INFO| ok: [here]\n") && !log.contains('\x1b'), "{log}");
}

#[test]
fn json_keeps_the_counts_of_an_aborted_run_and_every_result_of_free_hosts() {
    let project = project();
    let play = "- hosts: all\n  gather_facts: false\n  strategy: free\n  handlers: [{name: again, ping: }]\n  tasks: \
                [{command: id, notify: again}, meta: flush_handlers, {command: id, notify: again}]\n\
                - {hosts: all, gather_facts: false, tasks: [{command: id, notify: nobody}]}";
    project.write("aborts.yml", play);
    let run = document(&project, "playbook -i hosts.ini aborts.yml --json");
    let tasks = run["plays"][0]["tasks"].as_array().unwrap();
    assert_eq!(tasks.iter().filter(|task| task["hosts"]["here"]["ping"] == "pong").count(), 2);
    assert_eq!((&run["stats"]["here"]["changed"], &run["exit_code"]), (&json!(2), &json!(1)));
}

#[test]
fn output_that_is_lost_fails_the_command() {
    let project = project();
    project.ping();
    let errand = errand_tests::errand_binary();
    let said =
        project.shell(&format!("{} playbook -i hosts.ini site.yml 2>&1 >/dev/full || echo $?", errand.display()));
    assert!(said.contains("Unable to write to standard output") && said.ends_with('1'), "{said}");
}

#[test]
fn timings_live_output_and_explanations_stand_beside_a_json_document() {
    let project = project();
    project.tasks("- command: echo hi");
    project.write("ansible.cfg", "[defaults]\nstdout_callback = json\n");
    for flag in ["", "--json"] {
        let arguments = format!("playbook -i hosts.ini site.yml --timings --live -e crop=kale --explain crop {flag}");
        assert_eq!(document(&project, &arguments)["stats"]["here"]["changed"], 1);
        let errors = project.shell("cat errors");
        for text in ["SLOWEST TASKS", "[here] | hi", "explain: [here] crop = \"kale\""] {
            assert!(errors.contains(text), "{errors}");
        }
    }
}

#[test]
fn junit_has_one_case_for_all_that_a_task_includes() {
    let project = project();
    project.write("more.yml", "- {name: inner, ping: }");
    let run = project.tasks("- {name: outer, include_tasks: more.yml, loop: [1, 2]}");
    run.env("ANSIBLE_CALLBACKS_ENABLED", "junit").env("JUNIT_OUTPUT_DIR", "out").run().succeeds();
    let file = project.shell("cat out/site-*.xml");
    let counts = ["tests=\"4\"", "[include] all: outer", "more.yml: [here]"].map(|text| file.matches(text).count());
    assert_eq!(counts, [2, 1, 2], "{file}");
}

#[test]
fn a_python_callback_without_ansible_core_stops_the_run_before_its_first_task() {
    let project = project();
    let run = || project.ping().env("ERRAND_ANSIBLE_CORE_PYTHON", "none");
    let refused = |run: errand_tests::hosts::Invocation| run.run().exits(1).says("pip install").never_says("TASK");
    refused(run().env("ANSIBLE_STDOUT_CALLBACK", "dense")).says("set stdout_callback to one of");
    project.write("callback_plugins/shy.py", "class CallbackModule:\n    CALLBACK_NEEDS_ENABLED = True\n");
    refused(run().env("ANSIBLE_CALLBACKS_ENABLED", "shy")).says("take it out of callbacks_enabled");

    // Nothing asks for it here, so no Python may start.
    project.write_script("bin/python3", "#!/bin/sh\ntouch \"$HOME/started\"\n");
    project.ping().env("ANSIBLE_CALLBACKS_ENABLED", "timer").run().succeeds().never_says("shy");
    assert!(!project.path("started").exists());

    project.write("callback_plugins/chat.py", "class CallbackModule: pass\n");
    refused(run()).says("callback plugin 'chat'").says("callback_plugins/chat.py");
    run().args(&["--syntax-check"]).run().succeeds();
}
