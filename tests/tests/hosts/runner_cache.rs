//! `errand_runner_cache`.

use errand_tests::hosts::{Controller, Machine, Report};
use errand_tests::require;

const REFUSED: &str = "Not caching the runner on web";

fn ping(controller: &Controller) -> Report {
    controller.ping().var("errand_runner_cache", "true").args(&["-vvv"]).run().succeeds()
}

#[test]
fn the_runner_is_kept_under_its_hash_and_replaced_when_it_is_wrong() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let in_cache = |script: &str| machine.run(&format!("cd /root/.cache/errand && it=$(ls) && {script}"));
    ping(&controller).says("PUT the").never_says(REFUSED);
    assert_eq!(in_cache("stat -c %a . $it"), "700\n700");
    for damage in ["truncate -s 1000 $it", "printf '#!/bin/sh\\ntouch /srv/ran\\n' >$it", "chmod 600 $it"] {
        ping(&controller).says("CACHED").never_says("PUT the");
        in_cache(damage);
        ping(&controller).says("PUT the").never_says(REFUSED);
        assert_eq!(in_cache("ls"), in_cache("echo runner-$(sha256sum $it | cut -c1-64)"));
    }
    let oneshot = controller.tasks("- ping:\n- ping:").mode("oneshot").env("ERRAND_RUNNER_CACHE", "1");
    oneshot.args(&["-vvv"]).run().succeeds().says_times(2, "CACHED");
    controller.ping().args(&["-vvv"]).run().succeeds().says("PUT the");
    assert_eq!(machine.run("ls /srv; rm -r /root/.cache"), "");
    machine.assert_nothing_stays();
}

#[test]
fn what_others_own_or_can_write_is_neither_run_nor_touched() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let run = |script: &str| machine.run(&format!("cd /root/.cache/errand && it=$(ls) && {script}"));
    ping(&controller);
    for (spoil, mend, reason) in [
        ("chown 5401 $it", "chown 0 $it", "belongs to someone else"),
        ("chmod g+w $it", "chmod g-w $it", "others can write"),
        ("chown 5401 .", "chown 0 .", "belongs to someone else"),
        ("chmod o+w .", "chmod o-w .", "others can write"),
        ("chmod g+w /root", "chmod g-w /root", "/root is a link, or others can write"),
        ("mv $it /srv; ln -s /srv/$it", "mv /srv/$it .", "is a link"),
    ] {
        run(spoil);
        let before = machine.snapshot("/root");
        ping(&controller).says(REFUSED).says(reason).says("PUT the").never_says("CACHED");
        assert_eq!(machine.snapshot("/root"), before);
        run(mend);
    }
    ping(&controller).says("CACHED");
    machine.run("rm -r /root/.cache; /bin/mount -t tmpfs -o size=100k,mode=700 tmpfs /root");
    ping(&controller).says(REFUSED).says("No space left");
    assert_eq!(machine.run("ls /root/.cache/errand"), "");
}

#[test]
fn the_cache_of_the_user_who_logs_in_serves_become_too() {
    require!("sudo");
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    ping(&controller).says("PUT the").never_says(REFUSED);
    for user in ["root", "clerk"] {
        let report = controller.ping().args(&["-vvv", "--become-user", user]).env("ERRAND_RUNNER_CACHE", "true").run();
        report.succeeds().says("CACHED").never_says("PUT the");
    }
    assert_eq!(machine.run("stat -c '%U %a' /home/*/.cache/errand/*; ls -A /root"), "deploy 700\n.ssh");
}
