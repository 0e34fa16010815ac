//! A Python that errand lends to a host without one.

use std::path::Path;

use errand_tests::hosts::{Container, Controller, Debian, Host, Invocation, Machine, eventually};
use errand_tests::{ansible_python, build_folder, require};

use crate::collections::{HIDE_PYTHON, PROBE, equipped, with_libraries};

const NOTICE: &str = "Lending Python";

/// With the module `probe`, and one cache of layers for all tests, since packing is slow in a debug build.
fn prepared(controller: Controller) -> Option<Controller> {
    ansible_python()?;
    controller.write("library/probe.py", PROBE);
    let cache = build_folder().join("lent-python");
    controller.shell(&format!("mkdir -p {0} .ansible/errand && ln -s {0} .ansible/errand/python", cache.display()));
    Some(controller)
}

fn tasks(controller: &Controller, tasks: &str) -> Invocation {
    with_libraries(controller.tasks(tasks))
}

/// The lines of `-vvv` for the files that a host has asked for.
fn uploads(invocation: Invocation) -> usize {
    invocation.args(&["-vvv"]).run().succeeds().output.matches("> SEND ").count()
}

fn makes_keys_and_leaves_nothing(host: &Host) {
    let Some(controller) = prepared(Controller::of(host)) else { return };
    controller.write("library/probe.py", format!("from passlib.hash import apr_md5_crypt\n{PROBE}"));
    let play = "
- community.crypto.openssl_privatekey: {path: /srv/site.key, size: 2048}
- community.crypto.x509_certificate: {path: /srv/site.crt, privatekey_path: /srv/site.key, provider: selfsigned}
- community.general.htpasswd: {path: /srv/users, name: ann, password: tea}
- probe: {code: 'value = apr_md5_crypt.hash(\"a\", salt=\"b\")'}
  register: it
- assert: {that: [it.value.startswith('$apr1$b$'), discovered_interpreter_python is undefined]}";
    tasks(&controller, play).run().succeeds().counts("web", "changed=3").says_times(1, NOTICE);
    tasks(&controller, play).run().succeeds().counts("web", "changed=0");
    assert!(host.read("/srv/site.crt").starts_with("-----BEGIN CERTIFICATE"));
    assert!(host.read("/srv/users").starts_with("ann:$apr1$"));
    host.assert_nothing_stays();
}

#[test]
fn real_modules_converge_on_busybox_over_ssh() {
    require!();
    makes_keys_and_leaves_nothing(&Machine::busybox());
}

#[test]
fn real_modules_converge_on_busybox_over_docker_exec() {
    require!("docker");
    makes_keys_and_leaves_nothing(&Container::docker());
}

#[test]
fn real_docker_modules_work_on_debian_without_python() {
    require!("docker");
    let debian = Debian::base_sharing(&[Path::new("/run/docker.sock")]);
    let Some(controller) = prepared(Controller::of(&debian)) else { return };
    let volume = |state| format!("- community.docker.docker_volume: {{name: {}, state: {state}}}\n", debian.name);
    let play = [volume("present"), volume("present"), volume("absent")].concat();
    tasks(&controller, &play).run().succeeds().counts("web", "ok=3 changed=2").says(NOTICE);
}

/// Python 3.14 starts its workers from a server of their own, and earlier ones by a fork.
const POOL: &str = "import multiprocessing
from ansible.module_utils.basic import AnsibleModule
def square(n): return n * n
if __name__ == '__main__':
    module = AnsibleModule({'method': {}})
    with multiprocessing.get_context(module.params['method']).Pool(1) as pool:
        module.exit_json(squares=pool.map(square, [3]))
";

#[test]
fn a_newer_host_runs_its_own_python_and_a_lent_one() {
    require!("docker", "debootstrap");
    let host = Debian::sid();
    let Some(controller) = prepared(Controller::of(&host)) else { return };
    controller.write("library/pool.py", POOL);
    // Only the host's own C library can load myhostname, which knows that name.
    let play = "
- {pool: {method: '{{ item }}'}, loop: [null, spawn], register: pool, failed_when: 'pool.squares != [9]', timeout: 60}
- {probe: {code: \"import socket, ssl; value = socket.gethostbyname('tea.localhost')\"}, register: it}
- assert: {that: [it.value == '127.0.0.1', \"('errand-python' in it.python) == (errand_lend_python == 'always')\"]}";
    for lend in ["auto", "always"] {
        tasks(&controller, play).var("errand_lend_python", lend).run().succeeds();
    }
    assert!(eventually(|| host.processes().is_empty() && host.run("find /tmp -name 'errand*'").is_empty()));
}

#[test]
fn keywords_work_and_secrets_stay_hidden() {
    require!();
    let machine = Machine::busybox();
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    let module = "from ansible.module_utils.basic import AnsibleModule
def main(): {}[AnsibleModule({'token': {'no_log': True}}).params['token']]
main()";
    controller.write("library/crash.py", module);
    let play = "
- environment: {GIVEN: a b, PYTHONHOME: /opt/other}
  block:
    - {probe: {code: \"value = [module.check_mode, subprocess.getoutput('echo $GIVEN $PYTHONHOME')]\"}, check_mode: true, register: it}
    - {probe: {code: \"value = os.environ['GIVEN']\"}, async: 60, poll: 1, register: job}
- assert: {that: [\"it.value == [true, 'a b /opt/other']\", job.value == 'a b']}
- {probe: {code: \"value = '{{ secret }}'\"}, no_log: true, async: 60, poll: 1}
- {crash: {token: '{{ secret }}\\'}, ignore_errors: true}";
    let report = tasks(&controller, play).var("secret", "hunter2").args(&["-v"]).run().succeeds();
    report.says("Module failed: '********'").never_says("hunter2");
    machine.run("rm -r /root/.ansible_async");
    machine.assert_nothing_stays();
}

#[test]
fn a_library_that_the_controller_lacks_is_named_with_its_install_line() {
    require!();
    let machine = Machine::busybox();
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    controller.write("library/wanting.py", format!("import nosuch\n{PROBE}"));
    let failure = |task| equipped(controller.tasks(task)).run().fails();
    let report = failure("- community.postgresql.postgresql_ping:").says("the required Python library (psycopg2)");
    report.says("bin/python -m pip install psycopg2");
    failure("- {wanting: , async: 60, poll: 1}").says("-m pip install nosuch");
    failure("- probe: {code: import ansible.module_utils.nosuch}").says("module_utils/ beside").never_says("pip");
}

#[test]
fn only_what_is_a_package_goes_along() {
    require!();
    let machine = Machine::busybox();
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    for file in ["gadget/__init__.py", "gadget/data.txt", "gadget/.env", "docker/password", "unused/__init__.py"] {
        controller.write(&format!("work/{file}"), "");
    }
    controller.append("library/probe.py", "import docker, gadget\n");
    let play = "- {probe: {code: \"value = subprocess.getoutput(f'cd {sys.prefix}/packages; echo $(find . -type f | sort)')\"}, register: it}\n\
        - assert: {that: it.value == './gadget/__init__.py ./gadget/data.txt'}";
    equipped(controller.tasks(play)).env("PYTHONPATH", controller.path("work")).args(&["-v"]).run().succeeds();
}

#[test]
fn the_hosts_own_python_wins_from_the_next_task_and_a_named_one_always() {
    require!("python3");
    let machine = Machine::full();
    machine.run(HIDE_PYTHON);
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    let named = tasks(&controller, "- probe:")
        .var("ansible_python_interpreter", "/opt/python")
        .var("errand_lend_python", "always");
    named.run().fails().says("'/opt/python' was not found").never_says(NOTICE);
    tasks(&controller, "- probe:").var("errand_lend_python", "often").run().fails().says("one of auto, always, never");
    let play = "
- setup: {gather_subset: min}
- {probe: {code: 'value = list(sys.version_info[:3])'}, register: lent}
- assert: {that: [lent.python is search('errand-python'), 'ansible_python.version_info[:3] == lent.value']}
- shell: umount $(readlink -f /usr/bin/python3)
- {probe: , register: own}
- {probe: , register: forced, vars: {errand_lend_python: always}}
- assert: {that: [own.python is match('/usr/bin/python3'), forced.python == lent.python]}";
    tasks(&controller, play).run().succeeds().says_times(1, NOTICE);
    machine.assert_nothing_stays();
}

#[test]
fn a_local_fact_in_python_runs_under_the_lent_one() {
    require!();
    let machine = Machine::busybox();
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    let play = "
- setup:
- copy: {dest: /srv/app.fact, mode: '0755', content: \"#!{{ ansible_facts.python.executable }}\\nimport sqlite3; print([1 + 1])\"}
- setup: {fact_path: /srv}
- assert: {that: 'ansible_local.app == [2]'}";
    for mode in ["resident", "oneshot"] {
        tasks(&controller, play).mode(mode).run().succeeds().never_says("WARNING");
    }
    let unlent = tasks(&controller, "- setup: {fact_path: /srv}\n- assert: {that: ansible_python is undefined}");
    unlent.var("errand_lend_python", "never").run().succeeds().says("Could not execute fact script");
    machine.assert_nothing_stays();
}

#[test]
fn a_python_without_its_library_does_not_fit_until_it_has_it() {
    require!("python3");
    let machine = Machine::full();
    machine.run("mount -t tmpfs tmpfs /usr/lib/python3.*/json");
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    let play = "- {probe: , register: lent}\n- assert: {that: lent.python is search('errand-python')}";
    tasks(&controller, play).run().succeeds().says(NOTICE);
    tasks(&controller, play).var("errand_lend_python", "never").run().fails().says("'json'");
}

#[test]
fn the_module_sees_the_host_and_its_programs_see_nothing_of_the_loan() {
    require!("python3", "openssl");
    let machine = Machine::full();
    machine.run(HIDE_PYTHON);
    // The user comes from NSS alone, and the locale from the host's /usr/lib/locale.
    machine.write("/etc/userdb/ghost.user", r#"{"userName": "ghost", "uid": 7001, "gid": 7001}"#);
    machine.run(
        "cp /usr/share/zoneinfo/Asia/Kolkata /etc/localtime; mkdir -p /etc/ssl/certs; cd /etc/ssl/certs
        openssl req -config /dev/null -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=House \
            -addext basicConstraints=CA:TRUE -out ca-certificates.crt 2>/dev/null",
    );
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    let play = "
- probe:
    code: |
      import certifi, locale, pwd, ssl, time, zoneinfo
      value = dict(
        user=pwd.getpwnam('ghost').pw_uid, zone=time.strftime('%z'), zones='Europe/Oslo' in zoneinfo.available_timezones(),
        trusted=[it['subject'][0][0][1] for it in ssl.create_default_context().get_ca_certs()], certifi=certifi.where(),
        locale=locale.setlocale(locale.LC_ALL, ''), env=subprocess.getoutput('env'),
        again=subprocess.getoutput(sys.executable + ' -c \"import ssl, os; print(*os.environ)\"'))
  environment: {LC_ALL: C.utf8}
  register: it
- assert:
    that:
      - it.value.user == 7001 and it.value.zone == '+0530' and it.value.zones and it.value.locale == 'C.utf8'
      - it.value.trusted == ['House'] and it.value.certifi == '/etc/ssl/certs/ca-certificates.crt'
      - it.value.env is not search('LD_|PYTHON') and it.value.again is not search('LD_|PYTHON')
      - it.value.again is search('LC_ALL')";
    controller.append("library/probe.py", "import certifi\n");
    tasks(&controller, play).args(&["-v"]).run().succeeds();
}

#[test]
fn it_is_sent_once_for_all_users_and_kept_only_in_the_runners_cache() {
    require!("python3", "sudo");
    let machine = Machine::full();
    machine.run(HIDE_PYTHON);
    let Some(controller) = prepared(Controller::logging_in("deploy", &machine)) else { return };
    let play = "
- probe: {code: 'value = os.getuid()'}
  become: true
  become_user: '{{ item }}'
  loop: [clerk, root, admin, clerk]
  register: all
- assert: {that: \"all.results | map(attribute='value') == [5401, 0, 5400, 5401]\"}
- assert: {that: \"all.results | map(attribute='python') | unique | length == 1\"}";
    assert_eq!(uploads(tasks(&controller, play)), 1);
    machine.assert_nothing_stays();
    let cached = || uploads(tasks(&controller, play).var("errand_runner_cache", "true"));
    assert_eq!([cached(), cached()], [1, 0]);
    machine.run("for layer in ~deploy/.cache/errand/python-*; do echo >>$layer; done");
    assert_eq!([cached(), cached()], [1, 0]);
}

#[test]
fn a_folder_that_is_noexec_full_or_emptied_gives_another_or_a_clear_error() {
    require!();
    let machine = Machine::busybox();
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    machine.run("mount -t tmpfs -o noexec tmpfs /tmp; mount -t tmpfs -o size=30m tmpfs /var/tmp");
    let play = "- {probe: , register: it}\n- assert: {that: it.python is match('/dev/shm/')}\n- shell: rm -r /dev/shm/*\n- probe:";
    tasks(&controller, play).run().succeeds();
    machine.run("mount -t tmpfs -o noexec tmpfs /dev/shm; mount -t tmpfs -o ro tmpfs /root");
    let report = tasks(&controller, "- probe:").run().fails().says("/tmp: it is mounted noexec");
    report.says("/var/tmp: it has too little room").says("Set remote_tmp");
    machine.assert_nothing_stays();
}

#[test]
fn it_stays_for_a_job_and_goes_after_a_killed_run() {
    require!();
    let machine = Machine::busybox();
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    let waits = "import time\\nopen('/srv/began', 'w')\\nwhile not os.path.exists('/srv/go'): time.sleep(0.01)\\n\
        import csv\\nopen('/srv/ended', 'w')";
    let ends_well = || {
        machine.write("/srv/go", "");
        machine.await_file("/srv/ended");
        machine.assert_nothing_stays();
        machine.run("rm /srv/*");
    };
    tasks(&controller, &format!("- {{probe: {{code: \"{waits}\"}}, async: 300, poll: 0}}")).run().succeeds();
    ends_well();
    let start = || {
        let running = tasks(&controller, &format!("- probe: {{code: \"{waits}\"}}")).start();
        machine.await_file("/srv/began");
        running
    };
    start().signal(libc::SIGKILL);
    ends_well();

    // As after a power cut, nothing is there to clean up but the next run.
    let running = start();
    let ids: Vec<_> = machine.processes().iter().map(|(id, _)| id.to_string()).collect();
    machine.run(&format!("kill -STOP {0}; kill -KILL {0}; true", ids.join(" ")));
    running.wait().is_unreachable();
    assert!(eventually(|| machine.processes().is_empty()));
    let folders = || machine.run("ls /tmp | grep -c errand-python; true");
    assert_eq!(folders(), "1");
    tasks(&controller, "- probe:").run().succeeds();
    assert!(eventually(|| folders() == "0"));
}

#[test]
fn a_folder_or_archive_serves_in_place_of_the_controllers_python() {
    require!("python3");
    let machine = Machine::busybox();
    let Some(controller) = prepared(Controller::of(&machine)) else { return };
    controller.shell(
        "rm .ansible/errand/python; release=$(basename $(readlink -f /usr/bin/python3)); mkdir -p top/bin top/lib
        cp /usr/bin/$release top/bin; cp -a /usr/lib/$release top/lib; tar cf system.tar top
        printf '\\267' | dd of=top/bin/$release bs=1 seek=18 conv=notrunc 2>/dev/null",
    );
    let lending =
        |name| tasks(&controller, "- probe: {code: 'import ssl; value = sys.version'}").var("errand_lent_python", name);
    let version = controller.shell("/usr/bin/python3 -c 'import sys; print(sys.version[:20])'");
    lending("system.tar").args(&["-v"]).run().succeeds().says(&version);
    lending("top").run().fails().says("is for aarch64").says("errand_lent_python");
    lending("library").run().fails().says("holds no Python");
    machine.assert_nothing_stays();
}
