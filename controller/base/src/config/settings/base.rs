//! Settings for loading content and running plays.

crate::config::setting::settings! {
    /// End the play for all hosts when one fails.
    ANY_ERRORS_FATAL: Flag, env ["ANSIBLE_ANY_ERRORS_FATAL"], ini ["defaults.any_errors_fatal"];
    /// Open the debugger when a task fails or loses its host.
    ENABLE_TASK_DEBUGGER: Flag, env ["ANSIBLE_ENABLE_TASK_DEBUGGER"], ini ["defaults.enable_task_debugger"], default "false";
    /// Keep the debugger closed for a failure that is ignored.
    TASK_DEBUGGER_IGNORE_ERRORS: Flag, env ["ANSIBLE_TASK_DEBUGGER_IGNORE_ERRORS"], ini ["defaults.task_debugger_ignore_errors"], default "true";
    /// Add the arguments that a module was called with to its result.
    INJECT_INVOCATION: Flag, env ["ANSIBLE_INJECT_INVOCATION"], ini ["defaults.inject_invocation"],
        vars ["ansible_inject_invocation"], default "false";
    /// Stop, and not only warn, at a keyword that a task cannot have.
    INVALID_TASK_ATTRIBUTE_FAILED: Flag, env ["ANSIBLE_INVALID_TASK_ATTRIBUTE_FAILED"], ini ["defaults.invalid_task_attribute_failed"], default "true";
    /// Warn of a collection's action group whose metadata is malformed.
    VALIDATE_ACTION_GROUP_METADATA: Flag, env ["ANSIBLE_VALIDATE_ACTION_GROUP_METADATA"], ini ["defaults.validate_action_group_metadata"], default "true";
    /// Where facts are kept: memory, or jsonfile to keep them between runs.
    CACHE_PLUGIN: Text, env ["ANSIBLE_CACHE_PLUGIN"], ini ["defaults.fact_caching"], default "memory";
    /// The folder of the fact cache.
    CACHE_PLUGIN_CONNECTION: Path, env ["ANSIBLE_CACHE_PLUGIN_CONNECTION"], ini ["defaults.fact_caching_connection"];
    /// What the names of the fact cache's files start with.
    CACHE_PLUGIN_PREFIX: Text, env ["ANSIBLE_CACHE_PLUGIN_PREFIX"], ini ["defaults.fact_caching_prefix"];
    /// Seconds for which cached facts hold. 0 is for ever.
    CACHE_PLUGIN_TIMEOUT: Integer, env ["ANSIBLE_CACHE_PLUGIN_TIMEOUT"], ini ["defaults.fact_caching_timeout"],
        default "86400";
    /// The folders that hold collections. New ones go into the first.
    COLLECTIONS_PATHS: PathSpec, env ["ANSIBLE_COLLECTIONS_PATH"], ini ["defaults.collections_path"],
        default "~/.ansible/collections:/usr/share/ansible/collections";
    /// Always ask for a vault password.
    DEFAULT_ASK_VAULT_PASS: Flag, env ["ANSIBLE_ASK_VAULT_PASS"], ini ["defaults.ask_vault_pass"];
    /// Run notified handlers on hosts that have failed, too.
    DEFAULT_FORCE_HANDLERS: Flag, env ["ANSIBLE_FORCE_HANDLERS"], ini ["defaults.force_handlers"];
    /// How many hosts to work on at once. Unless this is set, errand takes up to 64.
    DEFAULT_FORKS: Integer, env ["ANSIBLE_FORKS"], ini ["defaults.forks"], default "5";
    /// When plays gather facts: unless told not to, only when told to, or once for each host.
    DEFAULT_GATHERING: Choice(&["implicit", "explicit", "smart"]), env ["ANSIBLE_GATHERING"],
        ini ["defaults.gathering"], default "implicit";
    /// Whether a dictionary variable replaces one of lower precedence, or merges with it.
    DEFAULT_HASH_BEHAVIOUR: Choice(&["replace", "merge"]), env ["ANSIBLE_HASH_BEHAVIOUR"],
        ini ["defaults.hash_behaviour"], default "replace";
    /// The inventories to use without -i.
    DEFAULT_HOST_LIST: PathList, env ["ANSIBLE_INVENTORY"], ini ["defaults.inventory"], default "/etc/ansible/hosts";
    /// The arguments of an ad hoc command without -a.
    DEFAULT_MODULE_ARGS: Text, env ["ANSIBLE_MODULE_ARGS"], ini ["defaults.module_args"];
    /// The module of an ad hoc command without -m.
    DEFAULT_MODULE_NAME: Text, env [], ini ["defaults.module_name"], default "command";
    /// Hide the arguments and results of every task.
    DEFAULT_NO_LOG: Flag, env ["ANSIBLE_NO_LOG"], ini ["defaults.no_log"];
    /// Seconds between two looks at a background job.
    DEFAULT_POLL_INTERVAL: Integer, env ["ANSIBLE_POLL_INTERVAL"], ini ["defaults.poll_interval"], default "15";
    /// Keep a role's variables from the rest of the play.
    DEFAULT_PRIVATE_ROLE_VARS: Flag, env ["ANSIBLE_PRIVATE_ROLE_VARS"], ini ["defaults.private_role_vars"];
    /// The folders that hold roles. New ones go into the first that is writable.
    DEFAULT_ROLES_PATH: PathSpec, env ["ANSIBLE_ROLES_PATH"], ini ["defaults.roles_path"],
        default "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles";
    /// The strategy of a play that names none.
    DEFAULT_STRATEGY: Text, env ["ANSIBLE_STRATEGY"], ini ["defaults.strategy"], default "linear";
    /// The label of a vault password that is given without one.
    DEFAULT_VAULT_IDENTITY: Text, env ["ANSIBLE_VAULT_IDENTITY"], ini ["defaults.vault_identity"], default "default";
    /// Vault passwords to load in every run, each as --vault-id takes it.
    DEFAULT_VAULT_IDENTITY_LIST: List, env ["ANSIBLE_VAULT_IDENTITY_LIST"], ini ["defaults.vault_identity_list"],
        default "";
    /// Try a vault only with the passwords that bear its label.
    DEFAULT_VAULT_ID_MATCH: Flag, env ["ANSIBLE_VAULT_ID_MATCH"], ini ["defaults.vault_id_match"];
    /// A file or script that gives a vault password.
    DEFAULT_VAULT_PASSWORD_FILE: Path, env ["ANSIBLE_VAULT_PASSWORD_FILE"], ini ["defaults.vault_password_file"];
    /// What to do about a key that a YAML mapping has twice.
    DUPLICATE_YAML_DICT_KEY: Choice(&["warn", "error", "ignore"]), env ["ANSIBLE_DUPLICATE_YAML_DICT_KEY"],
        ini ["defaults.duplicate_dict_key"], default "warn";
    /// Stop, and not only warn, when a task notifies a handler that is not there.
    ERROR_ON_MISSING_HANDLER: Flag, env ["ANSIBLE_ERROR_ON_MISSING_HANDLER"],
        ini ["defaults.error_on_missing_handler"], default "true";
    /// What to do about a pattern that matches no host.
    HOST_PATTERN_MISMATCH: Choice(&["warning", "error", "ignore"]), env ["ANSIBLE_HOST_PATTERN_MISMATCH"],
        ini ["inventory.host_pattern_mismatch"], default "warning";
    /// Make each fact a variable of its own, besides its place in ansible_facts.
    INJECT_FACTS_AS_VARS: Flag, env ["ANSIBLE_INJECT_FACT_VARS"], ini ["defaults.inject_facts_as_vars"], default "true";
    /// Stop when any one inventory cannot be read. Unless this is set, errand stops if others can be.
    INVENTORY_ANY_UNPARSED_IS_FAILED: Flag, env ["ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"],
        ini ["inventory.any_unparsed_is_failed"];
    /// The inventory formats to try, in order.
    INVENTORY_ENABLED: List, env ["ANSIBLE_INVENTORY_ENABLED"], ini ["inventory.enable_plugins"],
        default "host_list, script, auto, yaml, ini, toml";
    /// Keep a journal of each playbook run, from which `--resume` carries it on.
    JOURNAL: Flag, env ["ERRAND_JOURNAL"], ini ["errand.journal"], default "true";
    /// The days after which the journal of an unfinished run is removed.
    JOURNAL_DAYS: Integer, env ["ERRAND_JOURNAL_DAYS"], ini ["errand.journal_days"], default "7";
    /// Let a host that loses its controller keep its last outcomes on its disk, so that `--resume` does not run those tasks again.
    KEEP_OUTCOMES: Flag, env ["ERRAND_KEEP_OUTCOMES"], ini ["errand.keep_outcomes"], default "false";
    /// Print the token for `--resume` when a run starts, as `-v` does. A run that is killed cannot print it later.
    SHOW_TOKEN: Flag, env ["ERRAND_SHOW_TOKEN"], ini ["errand.show_token"], default "false";
    /// Show variables where they are defined, and not merged into each host.
    INVENTORY_EXPORT: Flag, env ["ANSIBLE_INVENTORY_EXPORT"], ini ["inventory.export"];
    /// Endings of the files to pass over in an inventory folder.
    INVENTORY_IGNORE_EXTS: List, env ["ANSIBLE_INVENTORY_IGNORE"],
        ini ["defaults.inventory_ignore_extensions", "inventory.ignore_extensions"],
        default ".pyc, .pyo, .swp, .bak, ~, .rpm, .md, .txt, .rst, .orig, .cfg, .retry";
    /// Regular expressions for the files to pass over in an inventory folder.
    INVENTORY_IGNORE_PATTERNS: List, env ["ANSIBLE_INVENTORY_IGNORE_REGEX"],
        ini ["defaults.inventory_ignore_patterns", "inventory.ignore_patterns"], default "";
    /// Stop when no inventory at all can be read.
    INVENTORY_UNPARSED_IS_FAILED: Flag, env ["ANSIBLE_INVENTORY_UNPARSED_FAILED"], ini ["inventory.unparsed_is_failed"];
    /// Warn when no inventory at all can be read.
    INVENTORY_UNPARSED_WARNING: Flag, env ["ANSIBLE_INVENTORY_UNPARSED_WARNING"],
        ini ["inventory.inventory_unparsed_warning"], default "true";
    /// Let a constructed inventory see the variables of -e.
    INVENTORY_USE_EXTRA_VARS: Flag, env ["ANSIBLE_INVENTORY_USE_EXTRA_VARS"], ini ["inventory_plugins.use_extra_vars"];
    /// Warn when the inventory is empty.
    LOCALHOST_WARNING: Flag, env ["ANSIBLE_LOCALHOST_WARNING"], ini ["defaults.localhost_warning"], default "true";
    /// The folder that stands in for a playbook's in commands without one.
    PLAYBOOK_DIR: Path, env ["ANSIBLE_PLAYBOOK_DIR"], ini ["defaults.playbook_dir"];
    /// Which of several nested playbooks' folders give group_vars and host_vars.
    PLAYBOOK_VARS_ROOT: Choice(&["top", "bottom", "all"]), env ["ANSIBLE_PLAYBOOK_VARS_ROOT"],
        ini ["defaults.playbook_vars_root"], default "top";
    /// After a failed run, list the failed hosts in a .retry file.
    RETRY_FILES_ENABLED: Flag, env ["ANSIBLE_RETRY_FILES_ENABLED"], ini ["defaults.retry_files_enabled"];
    /// The folder for .retry files, in place of the playbook's.
    RETRY_FILES_SAVE_PATH: Path, env ["ANSIBLE_RETRY_FILES_SAVE_PATH"], ini ["defaults.retry_files_save_path"];
    /// Tags to add to --tags.
    TAGS_RUN: List, env ["ANSIBLE_RUN_TAGS"], ini ["tags.run"], default "";
    /// Tags to add to --skip-tags.
    TAGS_SKIP: List, env ["ANSIBLE_SKIP_TAGS"], ini ["tags.skip"], default "";
    /// Seconds after which a task fails. 0 is never.
    TASK_TIMEOUT: Integer, env ["ANSIBLE_TASK_TIMEOUT"], ini ["defaults.task_timeout"], default "0";
    /// Whether to replace, and whether to warn of, what no variable's name could hold in a group's name.
    TRANSFORM_INVALID_GROUP_CHARS: Choice(&["never", "always", "ignore", "silently"]),
        env ["ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS"], ini ["defaults.force_valid_group_names"], default "never";
    /// The order of the sources of group variables, weakest first.
    VARIABLE_PRECEDENCE: List, env ["ANSIBLE_PRECEDENCE"], ini ["defaults.precedence"],
        default "all_inventory, groups_inventory, all_plugins_inventory, all_plugins_play, groups_plugins_inventory, \
                 groups_plugins_play";
    /// The endings that files of variables may have.
    YAML_FILENAME_EXTENSIONS: List, env ["ANSIBLE_YAML_FILENAME_EXT"], ini ["defaults.yaml_valid_extensions"],
        default ".yml, .yaml, .json";
}
