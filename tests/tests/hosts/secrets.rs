//! What came from the vault reaches the host exactly, and the output not at all.

use errand_tests::hosts::{Controller, Machine};
use errand_tests::require;

use crate::MODES;

#[test]
fn a_new_password_is_deployed_and_neither_it_nor_the_old_one_is_shown() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.write("password", "jam");
    controller.write("vars.yml", "word: New/CANARY");
    controller.write("key", "CANARY key\n");
    controller.errand(&["vault", "encrypt", "--vault-id", "password", "vars.yml", "key"]).run().succeeds();
    controller.shell("(echo; cat key) > pasted");
    let template = "\u{feff}port = 81\nurl = db://app:{{ word | urlencode }}@db\n";
    controller.write("app.j2", template.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let tasks = "\
- template: {src: app.j2, dest: /etc/app.conf}
- copy: {src: pasted, dest: /etc/app.key}
- {command: 'grep -h {{ item | upper }} /etc/app.conf /etc/app.key -i', loop: ['{{ word }}']}";
    for mode in MODES {
        machine.write("/etc/app.conf", "port = 80\nurl = db://app:OldCANARY@db\n");
        machine.write("/etc/app.key", "old CANARY\n");
        let run = controller.tasks(tasks).mode(mode).args(&["-e", "@vars.yml", "--vault-id", "password"]);
        let report = run.args(&["--diff", "--live", "-vvv"]).run().succeeds().never_says("CANARY");
        report.says("-port = 80\n-url = db://app:******** (old)\n+port = 81\n+url = db://app:********@db\n");
        assert_eq!(machine.read("/etc/app.conf").trim_end(), "port = 81\nurl = db://app:New/CANARY@db");
        assert_eq!(machine.read("/etc/app.key").trim_end(), "CANARY key");
    }
}
