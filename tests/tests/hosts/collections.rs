//! Modules that are not native, on real hosts: users' own, and those of real collections.

use errand_tests::hosts::{Controller, Invocation, Machine};
use errand_tests::{ansible_python, cache_folder, require};

use crate::MODES;

/// With ansible-core and the real collections on the controller, as `pip install ansible` leaves them.
pub fn equipped(invocation: Invocation) -> Invocation {
    let installation = cache_folder().join("ansible/bin").display().to_string();
    let path = format!("{installation}:/usr/bin:/bin");
    invocation.env("PATH", path).env("ANSIBLE_COLLECTIONS_PATH", cache_folder().join("collections"))
}

/// The controller's Python also has what those modules import.
pub fn with_libraries(invocation: Invocation) -> Invocation {
    equipped(invocation).env("PYTHONPATH", cache_folder().join("module-libraries"))
}

/// Makes a [`Machine::full`] a Debian host without Python.
pub const HIDE_PYTHON: &str = "mount --bind /dev/null $(readlink -f /usr/bin/python3)";

/// A module that runs the Python in `code`, and returns what that leaves in `value`.
pub const PROBE: &str = "import os, subprocess, sys
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule({'code': {'default': ''}}, supports_check_mode=True)
value, changed = None, False
exec(module.params['code'])
module.exit_json(value=value, changed=changed, python=sys.executable, server=os.getppid())
";

#[test]
fn a_script_needs_no_python_and_is_sent_once() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.write("library/count", "#!/bin/sh\n. $1; echo $n >> /srv/counted; echo '{\"changed\": true}'\n");
    let counting = || controller.tasks("- count: n={{ item }}\n  loop: [1, 2]\n- count: n=3");
    counting().args(&["-vvv"]).run().succeeds().says_times(1, "SEND 1 file");
    for mode in MODES {
        machine.run("rm /srv/counted");
        counting().mode(mode).run().succeeds();
        assert_eq!(machine.read("/srv/counted"), "1\n2\n3\n");
    }
    controller.write("library/snake.py", "from ansible.module_utils.basic import AnsibleModule\n");
    let unlent = controller.tasks("- snake:").var("errand_lend_python", "never");
    unlent.run().fails().says("this host has no Python").says("ansible_python_interpreter");
    machine.assert_nothing_stays();
}

#[test]
fn a_native_module_yields_to_its_twin_for_an_option_that_it_refuses() {
    require!("python3");
    let (Some(_), machine) = (ansible_python(), Machine::full()) else { return };
    let controller = Controller::of(&machine);
    let play = || controller.tasks("- get_url: {url: 'http://127.0.0.1:1/', dest: /tmp/got, use_gssapi: true}");
    play().env("ERRAND_ANSIBLE_CORE_PYTHON", "none").run().fails().says("does not support the option 'use_gssapi'");
    equipped(play()).run().fails().says("required Python library (gssapi)").never_says("does not support");
}

#[test]
fn real_general_and_crypto_content_works() {
    require!("python3", "git");
    let (Some(_), machine) = (ansible_python(), Machine::full()) else { return };
    let controller = Controller::of(&machine);
    machine.write("/srv/staff.csv", "name,desk\nana,4\n");
    let tasks = "
- community.general.git_config: {name: core.editor, value: ed, scope: file, file: /srv/gitconfig}
- read_csv: {path: /srv/staff.csv, key: name}
  register: staff
- community.crypto.openssl_privatekey: {path: /srv/site.key, type: ECC, curve: secp256r1}
- community.crypto.x509_certificate: {path: /srv/site.crt, privatekey_path: /srv/site.key, provider: selfsigned}
- slurp: {src: /srv/site.crt}
  register: certificate
- assert:
    that:
      - staff.dict.ana.desk == '4'
      - (certificate.content | b64decode | community.crypto.x509_certificate_info).public_key_type == 'ECC'
      - ('e\u{301}' | community.general.unicode_normalize) == '\u{e9}'
      - lookup('community.general.collection_version', 'community.crypto') is version('2', '>')
      - query('community.general.dependent', dict(a=[1, 2]), dict(b='range(item.a) | list')) | length == 3
      - ansible_facts.discovered_interpreter_python is search('python3')";
    equipped(controller.tasks(tasks)).run().succeeds().counts("web", "changed=3");
    equipped(controller.tasks(tasks)).run().succeeds().counts("web", "changed=0");
    assert!(machine.read("/srv/gitconfig").contains("editor = ed"));
    assert_eq!(machine.run("stat -c %a /srv/site.key"), "600");
    let page = equipped(controller.errand(&["doc", "community.crypto.openssl_privatekey"])).run().succeeds();
    page.says("\n- curve ").says("\n- owner ").never_says("O(").never_says("WARNING");
    machine.assert_nothing_stays();
}

#[test]
fn real_postgresql_modules_manage_a_real_server() {
    manage_postgresql(false);
}

#[test]
fn real_postgresql_modules_need_no_python_on_the_host() {
    manage_postgresql(true);
}

fn manage_postgresql(lacks_python: bool) {
    require!("python3", "psql", "sudo");
    let (Some(_), machine) = (ansible_python(), Machine::full()) else { return };
    if lacks_python {
        machine.run(HIDE_PYTHON);
    }
    let equipped = with_libraries;
    let controller = Controller::default();
    controller.add("web", &machine, "ansible_become=true ansible_become_user=clerk");
    let as_clerk = |script: &str| {
        machine.run(&format!("cd /; su clerk -c 'PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; {script}'"))
    };
    as_clerk("initdb --no-sync -A trust ~/db && pg_ctl -D ~/db -l ~/log -o \"-k /tmp -h \\\"\\\" -F\" start");
    let tasks = "
- module_defaults:
    group/community.postgresql.all: {login_unix_socket: /tmp, login_user: clerk}
  block:
    - community.postgresql.postgresql_user: {name: shop, password: s3cret, login_db: postgres}
    - community.postgresql.postgresql_db: {name: orders, owner: shop}";
    equipped(controller.tasks(tasks)).args(&["-v"]).run().succeeds().counts("web", "changed=2").never_says("s3cret");
    equipped(controller.tasks(tasks)).run().succeeds().counts("web", "changed=0");
    let owner = "select pg_get_userbyid(datdba) from pg_database where datname = current_database()";
    assert_eq!(as_clerk(&format!("psql -h /tmp -Atc \"{owner}\" orders; pg_ctl -s -D ~/db stop")), "shop");
}
