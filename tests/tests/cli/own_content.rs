//! Users' own modules and plugins, where errand says more than Ansible or does less.

use errand_tests::hosts::{Controller, Invocation};

use crate::project;

const BASIC: &str = "from ansible.module_utils.basic import AnsibleModule\n";

fn without_core(invocation: Invocation) -> Invocation {
    invocation.env("ERRAND_ANSIBLE_CORE_PYTHON", "none").env("ANSIBLE_PYTHON_INTERPRETER", "/usr/bin/python3")
}

fn with_module(name: &str, source: &str) -> Controller {
    let project = project();
    project.write(&format!("library/{name}"), source);
    project
}

#[test]
fn an_import_that_the_stand_in_lacks_is_named_with_its_remedy() {
    for (line, named) in [
        ("from ansible.module_utils.urls import fetch_url", "ansible.module_utils.urls"),
        ("from ansible.module_utils.basic import heuristic_log_sanitize", "heuristic_log_sanitize"),
        ("AnsibleModule({}).is_special_selinux_path('/')", "is_special_selinux_path"),
    ] {
        let project = with_module("needy.py", &format!("{BASIC}{line}\n"));
        without_core(project.tasks("- needy:"))
            .run()
            .fails()
            .says(named)
            .says("install ansible-core on the controller");
    }
}

#[test]
fn an_optional_import_may_be_missing() {
    let source = format!(
        "{BASIC}try:\n import ansible.module_utils.urls\nexcept ImportError:\n AnsibleModule({{}}).exit_json()\n"
    );
    without_core(with_module("easy.py", &source).tasks("- easy:")).run().succeeds();
}

#[test]
fn stray_output_is_a_warning_and_no_result_an_error_that_shows_everything() {
    let project = with_module("noisy", "#!/bin/sh\necho before; echo '{}'; echo after\n");
    project.write("library/mute", "#!/bin/sh\necho said; echo sighed >&2; exit 7\n");
    project.tasks("- noisy:").run().succeeds().says("before its result: before").says("after the JSON data: after");
    project.tasks("- noisy:\n  no_log: true").run().succeeds().never_says("before").never_says("after");
    project.tasks("- mute:").run().fails().says(r#"rc: 7, stdout: "said", stderr: "sighed""#);
}

#[test]
fn a_module_runs_in_the_background_and_under_the_interpreter_that_a_variable_names() {
    let project = with_module("slow.xsh", "#!/nowhere/xsh\n. $1; echo \"{\\\"word\\\": \\\"$word\\\"}\"\n");
    let tasks = "- {slow: {word: late}, async: 60, poll: 1, register: job}\n- assert: {that: job.word == 'late'}";
    project.tasks(tasks).var("ansible_xsh_interpreter", "/bin/sh").run().succeeds();
    project.tasks("- slow:").run().fails().says("'/nowhere/xsh' was not found").says("ansible_xsh_interpreter");
}

#[test]
fn the_name_of_an_argument_cannot_become_shell_code() {
    let project = with_module("pairs", "#!/bin/sh\n. $1; echo '{}'\n");
    project.tasks("- pairs: {'$(touch made)': 1}").run().fails().says("cannot be the name");
    assert!(!project.path("made").exists());
}

#[test]
fn a_module_of_a_known_collection_that_is_absent_fails_only_if_it_runs() {
    let project = project();
    for (module, collection) in
        [("ansible.windows.win_ping", "ansible.windows"), ("postgresql_user", "community.postgresql")]
    {
        without_core(project.tasks(&format!("- {module}:\n  when: false"))).run().succeeds();
        without_core(project.tasks(&format!("- {module}:")))
            .run()
            .fails()
            .says(&format!("collection install {collection}"));
    }
    without_core(project.tasks("- saw:\n  when: false")).run().exits(4).says("couldn't resolve module/action 'saw'");
    for (task, advice) in [
        ("acme.tools.saw:", "collection install acme.tools"),
        ("comunity.docker.docker_image:", "Did you mean 'community.docker'?"),
        ("{saw: , collections: [acme.tools]}", "couldn't resolve module/action 'saw'"),
    ] {
        without_core(project.tasks(&format!("- ping:\n- {task}"))).run().exits(4).says(advice).never_says("TASK");
    }
    without_core(project.tasks("- debug: msg={{ 1 | acme.tools.plane }}"))
        .run()
        .fails()
        .says("collection install acme.tools");
}

#[test]
fn a_public_collection_beside_the_playbook_runs_unless_it_is_as_galaxy_delivered_it() {
    let project = project();
    let (root, module) = ("collections/ansible_collections", "plugins/modules/ini_file.sh");
    let write = |name: &str, text: &str| project.write(&format!("{root}/community/general/{name}"), text);
    let script = "#!/bin/sh\necho '{\"msg\": \"their module\"}'\n";
    write(module, script);
    write("MANIFEST.json", r#"{"collection_info": {"version": "1.0.0"}}"#);
    let sum = project.shell(&format!("sha256sum {root}/community/general/{module}"));
    write("FILES.json", &format!(r#"{{"files": [{{"name": "{module}", "chksum_sha256": "{}"}}]}}"#, &sum[..64]));
    let run =
        || without_core(project.tasks("- ini_file: path=./a.ini option=o value=v")).args(&["-v"]).run().succeeds();
    run().says("their module");
    project.write(&format!("{root}/community.general-1.0.0.info/GALAXY.yml"), "");
    run().never_says("their module").says("option added");
    write(module, &format!("{script}# patched\n"));
    run().says("their module");

    project.shell(&format!("rm -r {root}/*.info"));
    write(
        "plugins/filter/own.py",
        "class FilterModule:\n def filters(self): return {'crc32': lambda _: 'their filter'}",
    );
    without_core(project.tasks("- debug: msg={{ 'a' | community.general.crc32 }}")).run().says("their filter");
}

#[test]
fn without_ansible_core_a_play_with_an_action_plugin_does_not_begin() {
    let project = with_module("copy", "#!/bin/sh\necho '{}'\n");
    project.write("action_plugins/deploy.py", "class ActionModule: pass\n");
    project.write("later.yml", "- deploy:\n");
    for task in ["copy: content=a dest=./a", "deploy:", "include_tasks: later.yml"] {
        let report = without_core(project.tasks(&format!("- ping:\n- {task}"))).run();
        report.exits(1).says("needs ansible-core").says("pip install").never_says("TASK");
    }
    without_core(project.tasks("- ping:\n- {deploy: {}, tags: never}")).run().succeeds();
}

#[test]
fn an_unused_plugin_is_passed_over_and_a_missing_one_is_named() {
    let project = project();
    project.write("action_plugins/deploy.py", "class ActionModule: pass\n");
    project.ping().run().succeeds().never_says("deploy");
    project
        .ping()
        .var("ansible_connection", "acme.tools.tunnel")
        .run()
        .fails()
        .says("the connection plugin 'acme.tools.tunnel' was not found");
}

#[test]
fn python_starts_only_for_a_plugin_that_is_used_and_only_once() {
    let project = project();
    let source = "open('loads', 'a').write('x')\nprint('chatter')\n\
                  class FilterModule:\n def filters(self): return {'twice': lambda n: n * 2, 'quit': lambda n: __import__('os')._exit(1)}\n";
    project.write("filter_plugins/sums.py", source);
    without_core(project.tasks("- debug: msg={{ 1 | int }}")).run().succeeds();
    assert!(!project.path("loads").exists());
    without_core(project.tasks("- debug: msg={{ item | twice }}\n  loop: [21, 4]")).run().succeeds().says("42");
    assert_eq!(project.shell("cat loads"), "x");
    without_core(project.tasks("- debug: msg={{ 1 | quit }}")).run().fails().says("sums.py, line 4");
}

#[test]
fn a_plugin_that_is_saved_as_utf16_is_named() {
    let project = project();
    let source = "\u{feff}class FilterModule:\n def filters(self): return {'own': str}\n";
    project.write("filter_plugins/own.py", source.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    without_core(project.tasks("- debug: msg={{ 1 | own }}")).run().fails().says("own.py' is saved as UTF-16");
}

#[test]
fn the_list_of_modules_says_what_each_needs() {
    let project = with_module("mine.py", BASIC);
    project.write("library/plain", "#!/bin/sh\n");
    project.write("filter_plugins/own.py", "class FilterModule:\n def filters(self): return {'own': str}\n");
    project.write("action_plugins/deploy.py", "");
    project.write("roles/web/tasks/main.yml", "- include_tasks: '{{ ansible_os_family }}.yml'\n");
    project.write("roles/web/tasks/Debian.yml", "- mine:\n  when: x is acme.tools.odd\n- acme.tools.saw:\n");
    project.write("roles/web/templates/site.j2", "{{ names | map('own') | join }} {{ lookup('env', 'A') }}");
    let tasks = "- include_role: {name: web}\n- block: [{ping: {}}]\n  rescue: [{plain: {}}, {pnig: {}}, {deploy: {}}]";
    let report = without_core(project.tasks(tasks)).args(&["--list-modules"]).run().succeeds();
    let text = report.output.replace(project.path("").to_str().unwrap(), "");
    let expected = "
native (4):
  module   ansible.builtin.ping
  filter   ansible.builtin.join
  filter   ansible.builtin.map
  lookup   ansible.builtin.env

programs that run on the host, without Python (1):
  module   plain  library/plain

need Python on the host (1):
  module   mine  library/mine.py

need Python on the controller (1):
  filter   own  filter_plugins/own.py

need ansible-core on the controller (1):
  action   deploy  action_plugins/deploy.py

missing (3):
  module   acme.tools.saw  Install it: ansible-galaxy collection install acme.tools
  module   pnig            No module has this name.
  test     acme.tools.odd  Install it: ansible-galaxy collection install acme.tools
";
    assert_eq!(text.trim(), expected.trim());
}

#[test]
fn a_plugin_reaches_the_filters_and_lookups_of_the_run() {
    let (Some(python), project) = (errand_tests::ansible_python(), project()) else { return };
    let filters = "from jinja2 import pass_environment\nclass FilterModule:\n def filters(self): return dict(\
        via=pass_environment(lambda jinja, it: jinja.from_string('{{ it | basename | int }}').render(it=it)), upper=list)\n";
    let lookup = "from ansible.plugins.loader import lookup_loader\nfrom ansible.plugins.lookup import LookupBase\n\
        class LookupModule(LookupBase):\n def run(self, terms, variables):\n  \
        return lookup_loader.get('vars', loader=self._loader, templar=self._templar).run(terms, variables)\n";
    project.write("filter_plugins/via.py", filters);
    project.write("lookup_plugins/relay.py", lookup);
    let tasks = "- assert:\n    that: [\"'a/7' | via == 7\", \"range(2) | upper == [0, 1]\", \"lookup('relay', 'inventory_hostname') == 'here'\"]";
    project.tasks(tasks).env("ERRAND_ANSIBLE_CORE_PYTHON", python).run().succeeds();
    assert_eq!(project.shell("find . -name 'ansible-local-*'"), "", "ansible-core's temporary folder stays");
}

#[test]
fn text_from_a_host_is_not_rendered_for_a_plugin_and_plain_strings_reach_it() {
    let project = project();
    let lookup = "from ansible.plugins.lookup import LookupBase\nclass LookupModule(LookupBase):\n \
        def run(self, terms, variables=None, **_):\n  \
        return [[type(term) is str, self._templar.is_template(term), self._templar.template(term)] for term in terms]\n";
    project.write("lookup_plugins/render.py", lookup);
    project.write("from-host", "{{ 6 * 7 }}");
    let tasks = "- {command: 'cat {{ playbook_dir }}/from-host', register: it}\n\
        - debug: {msg: \"{{ query('render', it.stdout, 'own') | map('join', '/') | join(' ') }}\"}";
    without_core(project.tasks(tasks)).run().succeeds().says("True/False/{{ 6 * 7 }} True/False/own");
}
