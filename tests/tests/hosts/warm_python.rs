//! Python that is kept warm on a host. Each test changes something behind its back.

use errand_tests::hosts::{Controller, Machine, Report};
use errand_tests::{ansible_python, require};

use crate::collections::{PROBE, equipped};

fn with_probe(controller: Controller) -> Option<Controller> {
    ansible_python()?;
    controller.write("library/probe.py", PROBE);
    Some(controller)
}

fn run(controller: &Controller, tasks: &str) -> Report {
    equipped(controller.tasks(tasks)).args(&["-v"]).run()
}

#[test]
fn a_task_is_a_fork_that_sees_nothing_of_the_one_before() {
    require!("python3");
    let machine = Machine::full();
    let Some(controller) = with_probe(Controller::logging_in("root", &machine)) else { return };
    let tasks = "
- probe:
    code: |
      import ansible.module_utils.basic as basic
      basic.mark = os.environ['SET'] = 'confidential'
      os.umask(0o7); os.chdir('/srv')
  register: first
- {probe: {code: \"value = os.environ['GIVEN']\"}, environment: {GIVEN: confidential}, register: given}
- probe:
    code: |
      import gc, ansible.module_utils.basic as basic
      gc.unfreeze()
      seen = [it for it in gc.get_referents(*gc.get_objects()) if isinstance(it, (str, bytes)) and 'laitnedifnoc' in str(it)[::-1]]
      value = [hasattr(basic, 'mark'), os.environ.get('SET'), os.environ.get('GIVEN'), os.umask(0), os.getcwd(), seen]
  register: last
- assert: {that: [first.server == last.server, given.value == 'confidential', \"last.value == [false, none, none, 63, '/root', []]\"]}";
    run(&controller, tasks).succeeds();
    machine.assert_nothing_stays();
}

#[test]
fn what_the_server_has_practised_leaves_no_trace_and_programs_start_as_usual() {
    require!("python3");
    let machine = Machine::full();
    let Some(controller) = with_probe(Controller::of(&machine)) else { return };
    let module = "import locale, os
from ansible.module_utils import basic
before = [locale.setlocale(locale.LC_TIME), os.environ.get('LC_ALL')]
module = basic.AnsibleModule({})
show = lambda **options: module.run_command(['sh', '-c', 'umask; grep SigIgn /proc/$$/status'], **options)[1].split()
module.exit_json(before=before, plain=show(), masked=show(umask=0o27))";
    controller.write("library/state.py", module);
    let tasks = "
- {state: , environment: {LC_ALL: '{{ item }}'}, loop: [C.UTF-8, C.UTF-8, xx_XX, xx_XX], register: it}
- assert:
    that:
      - it.results | map(attribute='before') == [['C', 'C.UTF-8']] * 2 + [['C', 'xx_XX']] * 2
      - it.results[1].plain == ['0077'] + it.results[1].masked[1:] and it.results[1].masked[0] == '0027'";
    run(&controller, tasks).succeeds();

    machine.write("/srv/foreign.py", "import os\nos.environ['LC_ALL'] = 'xx_XX'");
    controller.write("library/state.py", format!("import foreign\n{module}"));
    let tasks = "
- {state: , environment: {PYTHONPATH: /srv}, loop: [1, 2], register: it}
- assert: {that: \"it.results | map(attribute='before.1') == ['xx_XX'] * 2\"}";
    run(&controller, tasks).succeeds();
}

#[test]
fn a_library_that_patches_or_finalises_sees_only_real_tasks_and_a_warning_has_no_secret() {
    require!("python3");
    let machine = Machine::full();
    let Some(controller) = with_probe(Controller::of(&machine)) else { return };
    let note = "def note(word, open=open):\n    with open('/srv/notes', 'a') as file: file.write(word + ' ')\n";
    let audit = "from ansible.module_utils.basic import AnsibleModule as M
leave = M.exit_json
M.exit_json = lambda self, **result: note('exit') or leave(self, **result)";
    machine.write("/srv/audit.py", format!("{note}{audit}"));
    machine.write(
        "/srv/store.py",
        format!("{note}class Store:\n    def __del__(self, note=note): note('del')\nit = Store()"),
    );
    let module = "from ansible.module_utils.basic import AnsibleModule
import LIBRARY
module = AnsibleModule({'word': {'no_log': True}})
module.warn('got ' + module.params['word'])
module.exit_json()";
    controller.write("group_vars/all.yml", "word: plum4711");
    for name in ["audit", "store"] {
        controller.write(&format!("library/uses_{name}.py"), module.replace("LIBRARY", name));
        let task =
            format!("- {{uses_{name}: {{word: '{{{{ word }}}}'}}, loop: [1, 2], environment: {{PYTHONPATH: /srv}}}}");
        run(&controller, &task).succeeds().says("got ********").never_says("plum4711");
    }
    assert_eq!(machine.read("/srv/notes"), "exit exit del del ");
}

#[test]
fn a_library_or_file_that_a_task_changes_is_seen_by_the_next() {
    require!("python3");
    let machine = Machine::full();
    let Some(controller) = with_probe(Controller::of(&machine)) else { return };
    let module = "from ansible.module_utils.basic import AnsibleModule\ntry:\n    import gadget\nexcept ImportError:\n    gadget = None\n\
        AnsibleModule({}).exit_json(said=gadget and gadget.SAID)\n";
    controller.write("library/ask.py", module);
    let folder = machine.run("HOME=/root python3 -m site --user-site; true");
    let installs = |code: &str, said: &str| {
        format!(
            "- copy: {{dest: {folder}/gadget.py, content: \"import os\\n{code}\"}}\n- {{ask: , register: it, loop: [1, 2]}}\n\
             - assert: {{that: \"it.results | map(attribute='said') == {said}\"}}\n"
        )
    };
    let tasks = [
        format!("- {{ask: , register: it}}\n- assert: {{that: it.said is none}}\n- file: {{path: {folder}, state: directory}}\n"),
        installs("SAID = 1", "[1, 1]"),
        installs("SAID = 22", "[22, 22]"),
        installs("SAID = os.path.exists('/srv/flag') and open('/srv/flag').read()", "[false, false]"),
        "- {shell: printf a >/srv/flag}\n- {ask: , register: a}\n- {shell: printf b >/srv/flag}\n- {ask: , register: b}\n\
         - assert: {that: a.said + b.said == 'ab'}\n"
            .into(),
        installs("SAID = os.stat('/srv/flag').st_size", "[1, 1]"),
        "- {shell: printf cd >/srv/flag}\n- {ask: , register: it, failed_when: it.said != 2}\n".into(),
        installs("class Kept: look = os.stat\\nSAID = Kept().look('/srv/flag').st_size", "[2, 2]"),
        // An open file would be shared.
        installs("file = os.open('/srv/flag', 0)\\nSAID = 0\\nimport atexit\\natexit.register(lambda: os.read(file, 9) or os._exit(print('{}', flush=True) or 1))", "[0, 0]"),
        // What an import does, it does once for each task.
        installs("os.system('echo >>/srv/count')\\nSAID = os.stat('/srv/count').st_size", "[1, 2]"),
    ];
    let mut tasks = tasks.concat();
    for value in ["random.random()", "time.time()", "secrets.token_hex()"] {
        let code = format!("import random, secrets, time\\nSAID = {value}");
        tasks += &installs(&code, "it.results | map(attribute='said') | unique");
    }
    run(&controller, &tasks).succeeds();
}

#[test]
fn a_task_ends_as_a_process_of_its_own_would() {
    require!("python3");
    let machine = Machine::full();
    let Some(controller) = with_probe(Controller::of(&machine)) else { return };
    let tasks = "
- probe:
    code: |
      import atexit, gzip, tempfile, threading, time
      sys.kept = open('/srv/plain', 'w'), gzip.open('/srv/packed.gz', 'wt'), tempfile.NamedTemporaryFile(dir='/srv')
      for file in sys.kept[:2]: file.write('unflushed')
      atexit.register(os.mkdir, '/srv/at-exit')
      threading.Thread(target=lambda: (time.sleep(0.1), os.mkdir('/srv/thread'))).start()
- {probe: {code: '{{ item }}'}, loop: ['sys.exit(3)', 'os._exit(4)', 'os.kill(os.getpid(), 9)'], register: ends, ignore_errors: true}
- assert: {that: \"ends.results | map(attribute='rc') == [3, 4, -9]\"}
- {probe: {code: \"os.system('sleep 600')\"}, timeout: 1, ignore_errors: true}
- command: hostname renamed
- {probe: {code: 'import platform; value = platform.node()'}, register: it, failed_when: it.value != 'renamed'}
- probe: {code: 'os.kill(os.getppid(), 9)'}
- probe:";
    run(&controller, tasks).succeeds().says("Timed out after 1");
    assert_eq!(
        machine.run("cd /srv; cat plain; zcat packed.gz; ls"),
        "unflushedunflushedat-exit\npacked.gz\nplain\nthread"
    );
    machine.assert_nothing_stays();
}

#[test]
fn a_become_users_interpreter_ends_with_its_runner() {
    require!("python3", "sudo");
    let machine = Machine::full();
    let Some(controller) = with_probe(Controller::logging_in("deploy", &machine)) else { return };
    let tasks = "
- become: true
  block:
    - {probe: , become_user: clerk}
    - {command: pgrep -u clerk, register: left, failed_when: left.rc != 1}
    # It says that it has changed nothing.
    - probe: {code: \"print('crew:x:7000:root', file=open('/etc/group', 'a'))\"}
    - {probe: {code: 'value = os.getgroups()'}, register: it}
    - assert: {that: 7000 in it.value}
    - probe: {code: \"print('deploy ALL=(ALL) !ALL', file=open('/etc/sudoers.test', 'a'))\"}
    - {name: shut out, probe: }";
    run(&controller, tasks).fails().counts("web", "ok=6 failed=1").says("TASK [shut out]");
    machine.assert_nothing_stays();
}

#[test]
fn a_module_can_start_itself_again_and_run_behind_a_script() {
    require!("python3");
    let machine = Machine::full();
    let Some(controller) = with_probe(Controller::of(&machine)) else { return };
    let module = "import os\nfrom ansible.module_utils.basic import AnsibleModule\n\
        from ansible.module_utils.common.respawn import has_respawned, respawn_module\nmodule = AnsibleModule({'word': {}})\n\
        has_respawned() or respawn_module('/srv/python')\nmodule.exit_json(said=module.params['word'] + os.environ['VIA'])\n";
    controller.write("library/again.py", module);
    let module = "import multiprocessing\nfrom ansible.module_utils.basic import AnsibleModule\ndef square(n): return n * n\n\
        if __name__ == '__main__':\n with multiprocessing.get_context('spawn').Pool(1) as pool:\n  \
        AnsibleModule({}).exit_json(squares=pool.map(square, [3]))\n";
    controller.write("library/pool.py", module);
    machine.write_script("/srv/python", "VIA=$(cat /srv/via) exec python3 \"$@\"");
    let tasks = "
- {pool: , register: pool, failed_when: 'pool.squares != [9]', timeout: 60}
- shell: printf 1 >/srv/via
- {again: {word: a}, register: again}
- vars: {ansible_python_interpreter: /srv/python}
  block:
    - {probe: {code: \"value = os.environ['VIA']\"}, register: first}
    - shell: printf 2 >/srv/via
    - {probe: {code: \"value = os.environ['VIA']\"}, register: second}
- assert: {that: again.said + first.value + second.value == 'a112'}";
    run(&controller, tasks).succeeds();
}

#[test]
fn a_second_module_brings_only_its_own_files() {
    require!("python3", "sudo");
    let machine = Machine::full();
    let Some(controller) = with_probe(Controller::logging_in("deploy", &machine)) else { return };
    controller.write("library/twin.py", format!("{PROBE}# Another file.\n"));
    let tasks = "- probe:\n- {probe: , become: true, become_user: clerk}\n- {twin: , become: true}";
    let report = equipped(controller.tasks(tasks)).args(&["-vvv"]).run().succeeds().never_says("SEND ");
    let size = |line: &str| line.split_once("> REQUEST ")?.1.split_once('(')?.1.split(' ').next()?.parse::<u32>().ok();
    let sizes: Vec<_> = report.output.lines().filter_map(size).collect();
    assert!(matches!(sizes[..], [(50_000..), (..3_000), (..3_000)]), "{sizes:?}");
}
