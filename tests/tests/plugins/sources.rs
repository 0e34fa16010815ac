//! Inventory, vars and cache plugins that fail, and what is asked of those that do not.

use errand_tests::hosts::Invocation;

use crate::Project;

/// A statement, and what errand says when a plugin runs it.
const FAULTS: [(&str, &str); 4] = [
    ("raise ValueError('the API is down')", "the API is down"),
    ("import sys; sys.exit(0)", "exit(0)"),
    ("import os; os._exit(0)", "failed"),
    ("import os; os.kill(os.getpid(), 9)", "failed"),
];

/// It adds one host, and then runs `statement`, which is on line 6.
fn write_inventory_plugin(project: &Project, statement: &str) {
    let plugin = format!(
        "from ansible.plugins.inventory import BaseInventoryPlugin\n\
         class InventoryModule(BaseInventoryPlugin):\n    NAME = 'cloud'\n    \
         def parse(self, inventory, loader, path, cache=True):\n        inventory.add_host('found')\n        {statement}\n"
    );
    project.files.write("inventory_plugins/cloud.py", plugin);
    project.files.write("cloud.yml", "plugin: cloud\n");
}

/// It runs `statement`, on line 5, when it is asked about the host `two`.
fn write_vars_plugin(project: &Project, statement: &str) {
    let plugin = format!(
        "from ansible.plugins.vars import BaseVarsPlugin\nclass VarsModule(BaseVarsPlugin):\n    \
         def get_vars(self, loader, path, entities):\n        if [entity.name for entity in entities] == ['two']:\n            \
         {statement}\n        return {{'size': 3}}\n"
    );
    project.files.write("vars_plugins/cmdb.py", plugin);
}

/// The statements are on lines 4 and 6.
fn write_cache_plugin(project: &Project, on_get: &str, on_set: &str) {
    let plugin = format!(
        "from ansible.plugins.cache import BaseCacheModule\nclass CacheModule(BaseCacheModule):\n    \
         def get(self, key):\n        {on_get}\n    def set(self, key, value):\n        {on_set}\n    \
         keys = contains = delete = flush = None\n"
    );
    project.files.write("cache_plugins/shelf.py", plugin);
    project.files.write("ansible.cfg", "[defaults]\nfact_caching = shelf\n");
}

fn without_core(command: Invocation) -> Invocation {
    command.env("ERRAND_ANSIBLE_CORE_PYTHON", "none")
}

#[test]
fn an_inventory_plugin_that_fails_stops_the_run() {
    let Some(project) = Project::new() else { return };
    for (statement, message) in FAULTS {
        write_inventory_plugin(&project, statement);
        let run =
            project.tasks("- debug:").args(&["-i", "cloud.yml"]).env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "0");
        run.run().exits(1).says("inventory plugin 'cloud'").says(message).says("cloud.py, line 6").never_says("PLAY");
    }
    let alone = project.files.errand(&["playbook", "-i", "cloud.yml", "site.yml"]);
    project.on_core(alone).run().exits(1).says("inventory plugin 'cloud'").never_says("PLAY");
}

#[test]
fn the_source_of_a_plugin_that_fails_is_not_read_as_something_else() {
    let Some(project) = Project::new() else { return };
    let plugin = "from ansible.errors import AnsibleParserError\nfrom ansible.plugins.inventory import BaseInventoryPlugin\n\
                  class InventoryModule(BaseInventoryPlugin):\n    def parse(self, *rest, **more):\n        \
                  raise AnsibleParserError('no answer')\n";
    project.files.write("inventory_plugins/cloud.py", plugin);
    project.files.write("ansible.cfg", "[inventory]\nenable_plugins = cloud, yaml, ini\n");
    project.files.write("sites.csv", "north,10.0.0.1\n");
    project.files.write("options.yml", "url: somewhere\n");
    project.tasks("- debug:").run().succeeds().counts("two", "ok=1");
    for source in ["sites.csv", "options.yml"] {
        project.tasks("- debug:").args(&["-i", source]).run().exits(1).says("no answer").never_says("PLAY");
    }
}

#[test]
fn a_plugin_s_source_is_read_as_people_save_it_or_stops_the_run() {
    let Some(project) = Project::new() else { return };
    write_inventory_plugin(&project, "inventory.add_host(loader.load_from_file(path)['name'])");
    let graph =
        |source| project.on_core(project.files.errand(&["inventory", "--graph", "--playbook-dir", ".", "-i", source]));
    let utf16 = "\u{feff}plugin: cloud\r\nname: café\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    project.files.write("cloud.yml", Vec::from_iter(utf16));
    graph("cloud.yml").run().succeeds().says("--café");
    project.files.write("cloud.yml", "plugin: cloud\nname: [\n");
    graph("cloud.yml").run().exits(1).says("cloud.yml:");
    project.files.write("cloud.YML", "plugin: cloud\n");
    graph("cloud.YML").run().exits(1).says("name the file *.yml");
}

#[test]
fn what_a_vars_plugin_reads_from_the_vault_stays_hidden() {
    let Some(project) = Project::new() else { return };
    write_vars_plugin(&project, "return loader.load_from_file('sealed.yml')");
    project.files.write("password", "sesame\n");
    project.files.write("sealed.yml", "login: {word: Hidden-Word-7}\npin: 480213\n");
    project.files.write("ansible.cfg", "[defaults]\nvault_password_file = password\n");
    project.files.errand(&["vault", "encrypt", "sealed.yml"]).run().succeeds();
    let run = project.tasks("- shell: echo login {{ login.word }} {{ pin }} | tee written").args(&["-l", "two", "-v"]);
    run.run().succeeds().says("********").never_says("Hidden-Word-7").never_says("480213");
    assert_eq!(project.files.shell("cat written"), "login Hidden-Word-7 480213");
}

#[test]
fn what_an_inventory_plugin_prints_stays_out_of_the_listing() {
    let Some(project) = Project::new() else { return };
    write_inventory_plugin(&project, "print('chatter')");
    let listing = format!(
        "{} inventory --list -i cloud.yml --playbook-dir . >listing.json",
        errand_tests::errand_binary().display()
    );
    project.on_core(project.files.program("sh".as_ref())).args(&["-c", &listing]).run().succeeds().says("chatter");
    let listed: serde_json::Value = serde_json::from_str(&project.files.shell("cat listing.json")).unwrap();
    assert_eq!(listed["ungrouped"]["hosts"], serde_json::json!(["found"]));
}

#[test]
fn a_vars_plugin_that_fails_for_one_host_stops_them_all() {
    let Some(project) = Project::new() else { return };
    for (statement, message) in FAULTS {
        write_vars_plugin(&project, statement);
        let report = project.tasks("- debug:").run().exits(1);
        report.says("vars plugin 'cmdb'").says(message).says("cmdb.py, line 5").never_says("TASK");
    }
    write_vars_plugin(&project, "return [1]");
    project.tasks("- debug:").run().exits(1).says("must return a dictionary").never_says("TASK");
    write_vars_plugin(&project, "not Python");
    project.files.append("vars_plugins/cmdb.py", "def (\n");
    project.tasks("- debug:").run().exits(1).says("cmdb.py, line 7").never_says("PLAY [");
}

#[test]
fn a_vars_plugin_is_asked_only_about_hosts_in_use_and_its_failure_cannot_be_ignored() {
    let Some(project) = Project::new() else { return };
    write_vars_plugin(&project, "raise ValueError('no key for two')");
    let tasks = "- debug: {msg: 'size {{ size }}'}\n- debug: {var: hostvars.two.size}\n  ignore_errors: true\n- debug: {msg: later}";
    project.tasks(tasks).args(&["-l", "one"]).run().exits(1).says("size 3").says("no key for two").never_says("later");
}

#[test]
fn a_vars_plugin_gets_each_question_once_until_something_may_have_changed() {
    let Some(project) = Project::new() else { return };
    let plugin = "from ansible.plugins.vars import BaseVarsPlugin\nclass VarsModule(BaseVarsPlugin):\n    \
                  def get_vars(self, loader, path, entities):\n        print(entities, file=open('asked', 'a'))\n        return {}\n";
    project.files.write("vars_plugins/cmdb.py", plugin);
    project.files.write("hosts.ini", "[web]\nweb[01:40] ansible_connection=local\n");
    project.tasks("- debug: {msg: '{{ hostvars.web07.inventory_hostname }}'}").run().succeeds();
    assert_eq!(project.files.shell("wc -l <asked; sort -u asked | wc -l"), "42\n42");
}

#[test]
fn a_cache_plugin_that_fails_stops_the_run() {
    let Some(project) = Project::new() else { return };
    let tasks = "- set_fact: {tide: high, cacheable: true}\n- debug: {msg: later}";
    write_cache_plugin(&project, "raise OSError('the store is down')", "open('written', 'w')");
    project.tasks(tasks).run().exits(1).says("cache plugin 'shelf'").says("shelf.py, line 4").never_says("TASK");
    assert!(!project.files.path("written").exists());
    for (statement, message) in [FAULTS[0], FAULTS[3]] {
        write_cache_plugin(&project, "raise KeyError(key)", statement);
        project.tasks(tasks).run().exits(1).says(message).says("shelf.py, line 6").never_says("later");
    }
}

#[test]
fn a_collection_s_cache_keeps_secrets_private_and_renders_nothing() {
    let Some(project) = Project::new() else { return };
    project.files.write("password", "sesame\n");
    project.files.write("host_vars/one.yml", "word: Hidden-Word-7\n");
    project.files.write("host_vars/two.yml", "word: !unsafe '{{ 6 * 7 }}'\n");
    project
        .files
        .errand(&["vault", "encrypt", "--vault-password-file", "password", "host_vars/one.yml"])
        .run()
        .succeeds();
    for plugin in ["community.general.yaml", "pickle"] {
        let settings = format!(
            "[defaults]\nfact_caching = {plugin}\nfact_caching_connection = {plugin}\nvault_password_file = password\n"
        );
        project.files.write("ansible.cfg", settings);
        project.tasks("- set_fact: {kept: '{{ word }}', cacheable: true}").run().succeeds();
        assert_eq!(project.files.shell(&format!("stat -c %a {plugin}/*")), "600\n644");
        project.tasks("- assert: {that: kept == word}").run().succeeds();
    }
}

#[test]
fn without_ansible_core_the_run_stops_before_its_first_task() {
    type WritePlugin = fn(&Project);
    let writers: [(&str, WritePlugin); 3] = [
        ("inventory plugin 'cloud'", |project| write_inventory_plugin(project, "pass")),
        ("vars plugin 'cmdb'", |project| write_vars_plugin(project, "pass")),
        ("cache plugin 'shelf'", |project| write_cache_plugin(project, "pass", "pass")),
    ];
    for (plugin, write) in writers {
        let Some(project) = Project::new() else { return };
        project.files.write("cloud.yml", "all: {}\n");
        write(&project);
        let run = || without_core(project.files.tasks("- debug:")).args(&["-i", "cloud.yml"]);
        run().run().exits(1).says(plugin).says("pip install 'ansible-core").never_says("PLAY");
        run().args(&["--list-modules"]).run().succeeds().says("_plugins/");
    }
}

#[test]
fn a_plugin_that_is_named_and_missing_stops_the_run() {
    let Some(project) = Project::new() else { return };
    let install = "ansible-galaxy collection install acme.tools";
    project.files.write("cloud.yml", "plugin: acme.tools.cloud\n");
    project.tasks("- debug:").args(&["-i", "cloud.yml"]).run().exits(1).says("cloud.yml:1").says(install);
    project
        .tasks("- debug:")
        .env("ANSIBLE_VARS_ENABLED", "host_group_vars,acme.tools.cmdb")
        .run()
        .exits(1)
        .says(install);
    project.tasks("- debug:").env("ANSIBLE_CACHE_PLUGIN", "acme.tools.shelf").run().exits(5).says(install);
}

#[test]
fn a_plugin_that_nothing_enables_needs_no_python() {
    let Some(project) = Project::new() else { return };
    project.files.write("vars_plugins/shy.py", "class VarsModule:\n    REQUIRES_ENABLED = True\n");
    write_inventory_plugin(&project, "pass");
    project.files.write_script("bin/python3", "touch started");
    project
        .files
        .tasks("- debug:")
        .env("ERRAND_ANSIBLE_CORE_PYTHON", project.files.path("bin/python3"))
        .run()
        .succeeds();
    assert!(!project.files.path("started").exists());
}

#[test]
fn documentation_that_is_computed_gives_options_too() {
    let Some(project) = Project::new() else { return };
    let plugin = "from ansible.plugins.lookup import LookupBase\nclass LookupModule(LookupBase):\n    run = None\n\
                  DOCUMENTATION = 'name: pantry\\noptions: {shelf: {type: int, default: %d}}' % (6 * 7)\n";
    project.files.write("lookup_plugins/pantry.py", plugin);
    let task = "- assert: {that: \"lookup('config', 'shelf', plugin_type='lookup', plugin_name='pantry') == 42\"}";
    project.tasks(task).run().succeeds();
    let page = project.on_core(project.files.errand(&["doc", "-t", "inventory", "amazon.aws.aws_ec2"]));
    page.run().succeeds().says("boto3 >= 1.").says("- name: AWS_PROFILE").never_says("WARNING");
}

#[test]
fn the_settings_of_plugins_draw_no_warning_and_show_no_password() {
    let Some(project) = Project::new() else { return };
    let plugin = "DOCUMENTATION = '''\noptions:\n  api_token:\n    env: [{name: ANSIBLE_PANTRY_TOKEN}]\n    \
                  ini: [{section: defaults, key: pantry_token}]\n'''\n";
    project.files.write("roles/kitchen/lookup_plugins/pantry.py", plugin);
    let settings =
        "[inventory]\ncache = true\n[defaults]\npantry_token = Hidden-Word-7\nfact_caching_redis_sentinel = a\n";
    project.files.write("ansible.cfg", settings);
    let config = |arguments: &[&str]| project.on_core(project.files.errand(&["config"])).args(arguments);
    project.tasks("- debug:").run().succeeds().never_says("WARNING");
    config(&["validate"]).run().succeeds();
    config(&["validate", "-f", "env"]).env("ANSIBLE_PANTRY_TOKEN", "a").run().succeeds();
    let dump =
        config(&["dump", "-t", "lookup", "pantry"]).env("ANSIBLE_LOOKUP_PLUGINS", "roles/kitchen/lookup_plugins");
    dump.run().succeeds().says("ansible.cfg) = <hidden>");
    project.files.append("ansible.cfg", "pantry_tok = 1\n");
    project.tasks("- debug:").run().succeeds().says_times(1, "does not have the setting").says("pantry_tok'");
}
