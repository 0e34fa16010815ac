//! Where users' own modules and plugins are, and what runs them.

crate::config::setting::settings! {
    /// A Python that has ansible-core installed, or `none` to use no installation.
    ANSIBLE_CORE_PYTHON: Text, env ["ERRAND_ANSIBLE_CORE_PYTHON"], ini ["errand.ansible_core_python"];
    /// Look for collections among Python's packages too.
    COLLECTIONS_SCAN_SYS_PATH: Flag, env ["ANSIBLE_COLLECTIONS_SCAN_SYS_PATH"],
        ini ["defaults.collections_scan_sys_path"], default "true";
    /// A YAML file whose `module_rejectlist` names modules that must not be used. By default, /etc/ansible/plugin_filters.yml.
    PLUGIN_FILTERS_CFG: Path, env [], ini ["defaults.plugin_filters_cfg"];
    /// Folders with your own action plugins.
    DEFAULT_ACTION_PLUGIN_PATH: PathSpec, env ["ANSIBLE_ACTION_PLUGINS"], ini ["defaults.action_plugins"],
        default "~/.ansible/plugins/action:/usr/share/ansible/plugins/action";
    /// Folders with your own callback plugins.
    DEFAULT_CALLBACK_PLUGIN_PATH: PathSpec, env ["ANSIBLE_CALLBACK_PLUGINS"], ini ["defaults.callback_plugins"],
        default "~/.ansible/plugins/callback:/usr/share/ansible/plugins/callback";
    /// Folders with your own become plugins.
    BECOME_PLUGIN_PATH: PathSpec, env ["ANSIBLE_BECOME_PLUGINS"], ini ["defaults.become_plugins"],
        default "~/.ansible/plugins/become:/usr/share/ansible/plugins/become";
    /// Folders with your own cache plugins.
    DEFAULT_CACHE_PLUGIN_PATH: PathSpec, env ["ANSIBLE_CACHE_PLUGINS"], ini ["defaults.cache_plugins"],
        default "~/.ansible/plugins/cache:/usr/share/ansible/plugins/cache";
    /// Folders with your own connection plugins.
    DEFAULT_CONNECTION_PLUGIN_PATH: PathSpec, env ["ANSIBLE_CONNECTION_PLUGINS"], ini ["defaults.connection_plugins"],
        default "~/.ansible/plugins/connection:/usr/share/ansible/plugins/connection";
    /// Folders with your own inventory plugins.
    DEFAULT_INVENTORY_PLUGIN_PATH: PathSpec, env ["ANSIBLE_INVENTORY_PLUGINS"], ini ["defaults.inventory_plugins"],
        default "~/.ansible/plugins/inventory:/usr/share/ansible/plugins/inventory";
    /// Folders with your own filters.
    DEFAULT_FILTER_PLUGIN_PATH: PathSpec, env ["ANSIBLE_FILTER_PLUGINS"], ini ["defaults.filter_plugins"],
        default "~/.ansible/plugins/filter:/usr/share/ansible/plugins/filter";
    /// Folders with your own lookups.
    DEFAULT_LOOKUP_PLUGIN_PATH: PathSpec, env ["ANSIBLE_LOOKUP_PLUGINS"], ini ["defaults.lookup_plugins"],
        default "~/.ansible/plugins/lookup:/usr/share/ansible/plugins/lookup";
    /// Folders with your own modules.
    DEFAULT_MODULE_PATH: PathSpec, env ["ANSIBLE_LIBRARY"], ini ["defaults.library"],
        default "~/.ansible/plugins/modules:/usr/share/ansible/plugins/modules";
    /// Folders with the Python that your modules share.
    DEFAULT_MODULE_UTILS_PATH: PathSpec, env ["ANSIBLE_MODULE_UTILS"], ini ["defaults.module_utils"],
        default "~/.ansible/plugins/module_utils:/usr/share/ansible/plugins/module_utils";
    /// Folders with your own Jinja tests.
    DEFAULT_TEST_PLUGIN_PATH: PathSpec, env ["ANSIBLE_TEST_PLUGINS"], ini ["defaults.test_plugins"],
        default "~/.ansible/plugins/test:/usr/share/ansible/plugins/test";
    /// Folders with your own vars plugins.
    DEFAULT_VARS_PLUGIN_PATH: PathSpec, env ["ANSIBLE_VARS_PLUGINS"], ini ["defaults.vars_plugins"],
        default "~/.ansible/plugins/vars:/usr/share/ansible/plugins/vars";
    /// Folders with the documentation that your modules share.
    DOC_FRAGMENT_PLUGIN_PATH: PathSpec, env ["ANSIBLE_DOC_FRAGMENT_PLUGINS"], ini ["defaults.doc_fragment_plugins"],
        default "~/.ansible/plugins/doc_fragments:/usr/share/ansible/plugins/doc_fragments";
    /// The modules that gather facts.
    FACTS_MODULES: List, env ["ANSIBLE_FACTS_MODULES"], ini ["defaults.facts_modules"], vars ["ansible_facts_modules"],
        default "smart";
    /// The Python on a host, for modules that are not native.
    INTERPRETER_PYTHON: Text, env ["ANSIBLE_PYTHON_INTERPRETER"], ini ["defaults.interpreter_python"],
        vars ["ansible_python_interpreter"], default "auto";
    /// The Pythons to look for on a host, best first.
    INTERPRETER_PYTHON_FALLBACK: List, env [], ini [], vars ["ansible_interpreter_python_fallback"],
        default "python3.14, python3.13, python3.12, python3.11, python3.10, python3.9, /usr/bin/python3, python3";
    /// Whether a host is lent a Python for modules that need one: if it has none that fits, always, or never.
    LEND_PYTHON: Choice(&["auto", "always", "never"]), env ["ERRAND_LEND_PYTHON"], ini ["errand.lend_python"],
        vars ["errand_lend_python"], default "auto";
    /// A folder or archive with the Linux Python to lend, if not the controller's own.
    LENT_PYTHON: Path, env ["ERRAND_LENT_PYTHON"], ini ["errand.lent_python"], vars ["errand_lent_python"];
    /// When the vars plugins without a stage of their own run: for each task, or once at the start.
    RUN_VARS_PLUGINS: Choice(&["demand", "start"]), env ["ANSIBLE_RUN_VARS_PLUGINS"], ini ["defaults.run_vars_plugins"],
        default "demand";
    /// When group_vars and host_vars are read: at the stage inventory, task or all. By default, run_vars_plugins decides.
    HOST_GROUP_VARS_STAGE: Choice(&["all", "task", "inventory"]), env ["ANSIBLE_VARS_PLUGIN_STAGE"],
        ini ["vars_host_group_vars.stage"];
    /// Let the generator inventory plugin see extra vars.
    GENERATOR_USE_EXTRA_VARS: Flag, env ["ANSIBLE_GENERATOR_USE_EXTRA_VARS"],
        ini ["inventory_plugin_generator.use_extra_vars"], default "false";
    /// The vars plugins to use, from the weakest to the strongest.
    VARIABLE_PLUGINS_ENABLED: List, env ["ANSIBLE_VARS_ENABLED"], ini ["defaults.vars_plugins_enabled"],
        default "host_group_vars";
}
