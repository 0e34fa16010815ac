//! A host across a network gets the runner packed, and its first request without any wait for that.

use std::env::consts::ARCH;
use std::time::Duration;

use errand_tests::hosts::{Controller, Invocation, Machine, Proxy, skip};
use errand_tests::{build_folder, require, test_program};

use crate::bootstrap::{FALLBACK, mount};
use crate::packs::copy_program;

/// A debug build packs only the programs in the runners folder.
fn far_from(machine: &Machine, variables: &str) -> (Controller, Proxy) {
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    proxy.delay(Duration::from_millis(30));
    controller.add("web", machine, &format!("{} {variables}", proxy.variables()));
    copy_program(&controller, "errand-runner", &format!("runners/errand-runner-{ARCH}"));
    (controller, proxy)
}

fn traced(controller: &Controller, tasks: &str) -> Invocation {
    controller.tasks(tasks).env("ERRAND_RUNNERS_DIR", "runners").args(&["-vvv"])
}

#[test]
fn busybox_gets_the_runner_and_a_pack_packed_and_nothing_stays() {
    require!();
    let machine = Machine::busybox();
    let (controller, proxy) = far_from(&machine, "");
    copy_program(&controller, "errand-pack-extras", &format!("runners/errand-pack-extras-{ARCH}"));
    let tasks = "- ping:\n- shell: cp /proc/$PPID/exe /srv/runner\n- {wait_for: {path: /srv}, loop: [1, 2]}";
    let report = traced(&controller, tasks).run().succeeds();
    report.says_times(1, "bytes, packed)").never_says("READY").says_times(1, "PACK").says("bytes, unasked)");
    let runner = std::fs::read(controller.path(&format!("runners/errand-runner-{ARCH}"))).unwrap();
    assert!(std::fs::read(machine.path("/srv/runner")).unwrap() == runner);
    assert!(proxy.bytes_sent() < runner.len() as u64 / 2, "{}", proxy.bytes_sent());
    machine.assert_nothing_stays();
}

#[test]
fn every_shell_writes_the_unpacker_and_a_first_task_that_changes_waits_for_the_runner() {
    require!("zsh");
    let machine = Machine::full();
    machine.run("mkdir /srv/bash /srv/zsh; ln -s /bin/bash /srv/bash/sh; ln -s /bin/zsh /srv/zsh/sh");
    let (controller, _proxy) = far_from(&machine, "");
    let shells = "[/bin/sh, /srv/bash/sh, /srv/zsh/sh]";
    let task = format!("- {{command: 'true', vars: {{ansible_shell_executable: '{{{{ item }}}}'}}, loop: {shells}}}");
    let report = traced(&controller, &task).run().succeeds();
    report.says_times(3, "PUT the").says_times(3, "bytes, packed)").says_times(3, "READY");
    machine.assert_nothing_stays();
}

#[test]
fn a_request_that_followed_a_runner_which_did_not_start_is_sent_again() {
    require!();
    let machine = Machine::busybox();
    mount(&machine, "size=100k", "/tmp");
    let (controller, _proxy) = far_from(&machine, "");
    let report = traced(&controller, "- ping:").run().succeeds();
    report.says("could not be written").says("runner in /var/tmp/").says_times(1, "RESULT").never_says(FALLBACK);
    machine.assert_nothing_stays();
    mount(&machine, "noexec", "/tmp /var/tmp /dev/shm /root");
    traced(&controller, "- ping:").run().succeeds().says_times(1, FALLBACK).says("no temporary folder allows");
    machine.assert_nothing_stays();
}

#[test]
fn where_the_unpacker_does_not_run_the_runner_goes_as_it_is() {
    require!();
    let machine = Machine::busybox();
    let (controller, _proxy) = far_from(&machine, "");
    let name = format!("runners/errand-runner-{ARCH}");
    let mut runner = std::fs::read(controller.path(&name)).unwrap();
    let start = dense::unpacker_in(&runner).unwrap().as_ptr().addr() - runner.as_ptr().addr();
    // Its entry point.
    runner[start + 24..][..8].fill(0);
    controller.write(&name, runner);
    let report = traced(&controller, "- ping:").run().succeeds();
    report.says("could not be unpacked").says_times(1, "bytes, plain)").never_says(FALLBACK);
    machine.assert_nothing_stays();
}

#[test]
fn a_packed_runner_is_cached_as_it_runs() {
    require!();
    let machine = Machine::busybox();
    let (controller, _proxy) = far_from(&machine, "errand_runner_cache=true");
    traced(&controller, "- ping:").run().succeeds().says("bytes, packed)");
    traced(&controller, "- ping:").run().succeeds().says("CACHED").never_says("PUT the");
}

#[test]
fn the_aarch64_unpacker_reads_its_own_bytes_and_no_more() {
    require!("qemu-aarch64-static");
    if !build_folder().join("test-programs/errand-runner-aarch64").exists() {
        skip("there is no aarch64 runner; run `make test-tools test-programs`");
        return;
    }
    let (controller, runner) = (Controller::default(), std::fs::read(test_program("errand-runner-aarch64")).unwrap());
    let sample = &runner[..1 << 20];
    controller.write("unpacker", dense::unpacker_in(&runner).unwrap());
    controller.write("input", [&dense::pack(sample, &[], dense::Effort::Quick).unwrap()[..], b"next"].concat());
    assert_eq!(
        controller.shell("chmod +x unpacker; cat input | { qemu-aarch64-static unpacker >output; cat; }"),
        "next"
    );
    assert!(std::fs::read(controller.path("output")).unwrap() == sample);
}
