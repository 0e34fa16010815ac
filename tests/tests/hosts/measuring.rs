//! `errand bench`, `--timings` and `--trace`.

use errand_tests::hosts::{Controller, Invocation, Machine};
use errand_tests::require;
use serde_json::Value;

use crate::MODES;

fn bench(controller: &Controller, samples: &str) -> Invocation {
    controller.errand(&["bench", "all", "-i", "hosts.ini", "--samples", samples])
}

/// Warnings come before it.
fn hosts_in(output: &str) -> Value {
    let start = output.find("{\n").unwrap_or_else(|| panic!("{output}"));
    serde_json::from_str::<Value>(&output[start..]).unwrap()["hosts"].take()
}

#[test]
fn bench_measures_every_mode_past_an_unreachable_host_and_leaves_nothing() {
    require!();
    let (machine, mut dead, controller) = (Machine::busybox(), Machine::busybox(), Controller::default());
    controller.add("dead", &dead, "");
    controller.add("web", &machine, "errand_runner_cache=true errand_exec_mode=shell");
    dead.power_off();
    let snapshot = || ["/etc", "/root", "/tmp"].map(|folder| machine.snapshot(folder));
    let before = snapshot();
    let hosts = hosts_in(&bench(&controller, "4").args(&["--json", "-f", "1"]).run().exits(4).output);
    assert_eq!([&hosts["dead"]["status"], &hosts["web"]["status"]], ["unreachable", "ok"], "{hosts:#}");
    assert!(hosts["dead"]["error"].as_str().unwrap().contains("Failed to connect"));
    let web = &hosts["web"];
    assert!(web["connect_ms"].is_number() && web["upload_ms"].is_number(), "{web:#}");
    assert_eq!(web["round_trip"]["round_trips"], 1.0);
    let figure = |mode: &str, name: &str| web["modes"][mode][name].as_f64().unwrap_or_else(|| panic!("{web:#}"));
    for mode in MODES {
        assert!(figure(mode, "samples") == 4.0 && figure(mode, "median_ms") <= figure(mode, "p95_ms"));
    }
    assert_eq!(figure("resident", "round_trips"), 1.0);
    assert!(figure("oneshot", "round_trips") > 3.0 && figure("shell", "round_trips") > 1.0, "{web:#}");
    assert!(figure("resident", "bytes") < 1e4 && figure("oneshot", "bytes") > web["upload_bytes"].as_f64().unwrap());

    let running = bench(&controller, "1000").args(&["-l", "web", "-vvv"]).start();
    running.await_output("END the runner");
    running.signal(libc::SIGINT);
    running.finish().exits(99).says("web: interrupted").says("task, resident").says("█");
    machine.assert_nothing_stays();
    assert_eq!(snapshot(), before);
}

#[test]
fn bench_becomes_another_user_and_names_what_it_cannot_measure() {
    require!("sudo");
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    let as_user = |user| bench(&controller, "4").args(&["-b", "--become-user", user]).run();
    as_user("clerk").succeeds().says("task, shell").never_says("not measured");
    assert!(machine.read("/var/log/sudo.log").contains("USER=clerk"));
    as_user("nobody-here").fails().says("web: failed: ").never_says("median");
    machine.assert_nothing_stays();

    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    machine.run("for it in /tmp /var/tmp /dev/shm /root; do /bin/mount -t tmpfs -o noexec tmpfs $it; done");
    let report = bench(&controller, "4").run().succeeds();
    report.says_times(3, "not measured: this host is served in shell mode").never_says("  upload");
}

#[test]
fn timings_and_the_trace_account_for_each_task_and_hold_no_arguments() {
    require!();
    let (machine, controller) = (Machine::busybox(), Controller::default());
    MODES.iter().for_each(|mode| controller.add(mode, &machine, &format!("errand_exec_mode={mode}")));
    let tasks = "- {name: 'say {{ word }}', command: 'echo {{ word }}', register: said}\n\
                 - {file: {path: '/srv/{{ item }}', state: touch}, loop: ['{{ word }}', b], register: made,\n\
                 \x20  loop_control: {pause: 0.01}}\n\
                 - raw: echo {{ word }}\n- debug: {msg: '{{ [said, made] }}'}\n- command: 'false'";
    let run = controller.tasks(tasks).var("word", "classified").args(&["--timings", "--trace", "trace.json"]).run();
    let report = run.fails().never_says("_errand").says("sum over all tasks and hosts (15)");
    let table = report.output.split_once("PLAY RECAP").unwrap().1.split_once("SLOWEST TASKS").unwrap().1;
    assert!(table.contains("templating   transport      module") && table.contains("say classified ["), "{table}");
    assert_eq!(table.matches("site.yml:").count(), 5);

    let text = std::fs::read_to_string(controller.path("trace.json")).unwrap();
    assert!(!text.contains("classified") && !text.contains("/srv/"), "{text}");
    let events: Vec<Value> = serde_json::from_str(&text).unwrap();
    for mode in MODES {
        let label = events.iter().find(|it| it["name"] == "thread_name" && it["args"]["name"] == mode).unwrap();
        let slices = || events.iter().filter(|it| it["ph"] == "X" && it["tid"] == label["tid"]);
        let tasks: Vec<_> = slices().filter(|it| it["cat"] == "task").collect();
        let names: Vec<_> = tasks.iter().map(|it| it["name"].as_str().unwrap()).collect();
        assert_eq!(names, ["say {{ word }}", "file", "raw", "debug", "command"]);
        assert_eq!(tasks[0]["args"]["mode"], mode);
        let spent = |part: &str| tasks.iter().map(|it| it["args"][part] != 0).collect::<Vec<_>>();
        assert_eq!(spent("module_us"), [true, true, true, false, true]);
        assert_eq!(spent("waiting_us"), [false, true, false, false, false]);
        assert!(slices().any(|it| it["name"] == "log in"));
        assert_eq!(slices().any(|it| it["name"] == "upload"), mode != "shell");
        // A viewer drops slices that overlap without one holding the other.
        let mut open: Vec<u64> = Vec::new();
        for (start, length) in slices().map(|it| (it["ts"].as_u64().unwrap(), it["dur"].as_u64().unwrap())) {
            open.retain(|end| *end > start);
            assert!(open.iter().all(|end| start + length <= *end), "{text}");
            open.push(start + length);
        }
    }
}

#[test]
fn a_trace_that_cannot_be_written_stops_the_run_before_it_begins() {
    let controller = Controller::default();
    controller.write("hosts.ini", "here ansible_connection=local\n");
    let traced = |file| controller.ping().args(&["--trace", file]);
    traced("missing/trace.json").run().exits(1).says("missing/trace.json").never_says("PLAY");
    traced("site.yml").run().exits(1).says("is not a trace");
    assert!(controller.shell("cat site.yml").contains("ping:"));
    traced("trace.json").args(&["--list-tasks"]).run().exits(5).says("--trace");
    for _ in 0..2 {
        traced("trace.json").run().succeeds().never_says("SLOWEST");
    }
}
