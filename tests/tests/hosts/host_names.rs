//! Modules find the names that the host's own name services know.

use errand_tests::hosts::Debian;
use errand_tests::require;

#[test]
fn a_name_from_an_nss_module_is_found() {
    require!("docker", "debootstrap");
    let host = Debian::sid();
    host.run("echo served >/srv/page; systemd-run python3 -m http.server --bind 127.0.0.1 --directory /srv 8000");
    host.errand("- wait_for: {port: 8000, timeout: 60}").succeeds();
    // Only myhostname knows the names under .localhost.
    let tasks = "\
- wait_for: {host: shop.localhost, port: 8000, timeout: 1}
- wait_for: {host: shop.localhost, port: 8001, state: drained, timeout: 1}
- uri: {url: 'http://shop.localhost:8000/page'}
- get_url: {url: 'http://shop.localhost:8000/page', dest: /srv/copy}";
    host.errand(tasks).succeeds();
    assert_eq!(host.read("/srv/copy"), "served\n");
    host.run("sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf");
    host.errand(tasks).fails().says("Timeout when waiting for shop.localhost");
}
