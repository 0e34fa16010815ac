//! The modules of examples/modules, linked statically, in plays.

use std::net::TcpListener;

use errand_tests::hosts::{Controller, Machine};
use errand_tests::{require, test_program};

fn fill_library(controller: &Controller) {
    for name in ["filehash", "kvfile", "portcheck"] {
        let content = std::fs::read(test_program(name)).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains("opc-next-page"), "built-in modules were linked in");
        controller.write(&format!("library/{name}"), content);
    }
}

#[test]
fn they_run_on_a_host_that_has_only_busybox() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    fill_library(&controller);
    let set = "- kvfile: {path: /srv/app.conf, key: port, value: 80, validate: 'grep -q port %s', mode: '0640'}";
    controller.tasks(set).args(&["--check", "--diff"]).run().succeeds().counts("web", "changed=1").says("+port=80");
    assert!(!machine.path("/srv/app.conf").exists());

    let look = "\
- {filehash: {path: /srv/app.conf}, register: file}
- assert: {that: [file.size == 8, 'file.digest == (\"port=80\" ~ newline) | hash(\"sha256\")']}";
    let play = controller.tasks(&format!("{set}\n{set}\n{look}")).var("newline", "\n");
    play.run().succeeds().counts("web", "ok=4 changed=1");
    controller.tasks("- kvfile: {path: /srv/app.conf, key: a b, value: c}").run().fails().says("is not a valid key");
    assert_eq!(machine.read("/srv/app.conf"), "port=80\n");
}

#[test]
fn portcheck_sees_a_listener() {
    let (controller, listener) = (Controller::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    controller.write("hosts.ini", "here ansible_connection=local\n");
    fill_library(&controller);
    let tasks =
        "- portcheck: {port: '{{ number }}', expect: open}\n- portcheck: {port: '{{ number }}', expect: closed}";
    let play = controller.tasks(tasks).var("number", &listener.local_addr().unwrap().port().to_string());
    play.run().fails().counts("here", "ok=1 changed=0 failed=1").says("is open, not closed");
}
