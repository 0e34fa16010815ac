//! The Debian containers are what the other tests take them for.

use errand_tests::hosts::Debian;
use errand_tests::require;

#[test]
fn the_base_image_runs_systemd_and_has_no_python() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    assert_eq!(
        host.run("cat /proc/1/comm; systemctl is-system-running; ls /usr/bin | grep python || true"),
        "systemd\nrunning"
    );
    host.converges("- user: {name: clerk}");
}
