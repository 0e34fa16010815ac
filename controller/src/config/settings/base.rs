//! Settings for loading content and running plays.

crate::config::setting::settings! {
    ANY_ERRORS_FATAL: Flag, env ["ANSIBLE_ANY_ERRORS_FATAL"], ini ["defaults.any_errors_fatal"];
    CACHE_PLUGIN: Text, env ["ANSIBLE_CACHE_PLUGIN"], ini ["defaults.fact_caching"], default "memory";
    CACHE_PLUGIN_CONNECTION: Path, env ["ANSIBLE_CACHE_PLUGIN_CONNECTION"], ini ["defaults.fact_caching_connection"];
    CACHE_PLUGIN_PREFIX: Text, env ["ANSIBLE_CACHE_PLUGIN_PREFIX"], ini ["defaults.fact_caching_prefix"];
    CACHE_PLUGIN_TIMEOUT: Integer, env ["ANSIBLE_CACHE_PLUGIN_TIMEOUT"], ini ["defaults.fact_caching_timeout"],
        default "86400";
    COLLECTIONS_PATHS: PathSpec, env ["ANSIBLE_COLLECTIONS_PATH"], ini ["defaults.collections_path"],
        default "~/.ansible/collections:/usr/share/ansible/collections";
    DEFAULT_ASK_VAULT_PASS: Flag, env ["ANSIBLE_ASK_VAULT_PASS"], ini ["defaults.ask_vault_pass"];
    DEFAULT_FORCE_HANDLERS: Flag, env ["ANSIBLE_FORCE_HANDLERS"], ini ["defaults.force_handlers"];
    DEFAULT_FORKS: Integer, env ["ANSIBLE_FORKS"], ini ["defaults.forks"], default "5";
    DEFAULT_GATHERING: Choice(&["implicit", "explicit", "smart"]), env ["ANSIBLE_GATHERING"],
        ini ["defaults.gathering"], default "implicit";
    DEFAULT_HASH_BEHAVIOUR: Choice(&["replace", "merge"]), env ["ANSIBLE_HASH_BEHAVIOUR"],
        ini ["defaults.hash_behaviour"], default "replace";
    DEFAULT_HOST_LIST: PathList, env ["ANSIBLE_INVENTORY"], ini ["defaults.inventory"], default "/etc/ansible/hosts";
    DEFAULT_MODULE_ARGS: Text, env ["ANSIBLE_MODULE_ARGS"], ini ["defaults.module_args"];
    DEFAULT_MODULE_NAME: Text, env [], ini ["defaults.module_name"], default "command";
    DEFAULT_NO_LOG: Flag, env ["ANSIBLE_NO_LOG"], ini ["defaults.no_log"];
    DEFAULT_POLL_INTERVAL: Integer, env ["ANSIBLE_POLL_INTERVAL"], ini ["defaults.poll_interval"], default "15";
    DEFAULT_PRIVATE_ROLE_VARS: Flag, env ["ANSIBLE_PRIVATE_ROLE_VARS"], ini ["defaults.private_role_vars"];
    DEFAULT_ROLES_PATH: PathSpec, env ["ANSIBLE_ROLES_PATH"], ini ["defaults.roles_path"],
        default "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles";
    DEFAULT_STRATEGY: Text, env ["ANSIBLE_STRATEGY"], ini ["defaults.strategy"], default "linear";
    DEFAULT_VAULT_IDENTITY: Text, env ["ANSIBLE_VAULT_IDENTITY"], ini ["defaults.vault_identity"], default "default";
    DEFAULT_VAULT_IDENTITY_LIST: List, env ["ANSIBLE_VAULT_IDENTITY_LIST"], ini ["defaults.vault_identity_list"];
    DEFAULT_VAULT_ID_MATCH: Flag, env ["ANSIBLE_VAULT_ID_MATCH"], ini ["defaults.vault_id_match"];
    DEFAULT_VAULT_PASSWORD_FILE: Path, env ["ANSIBLE_VAULT_PASSWORD_FILE"], ini ["defaults.vault_password_file"];
    DUPLICATE_YAML_DICT_KEY: Choice(&["warn", "error", "ignore"]), env ["ANSIBLE_DUPLICATE_YAML_DICT_KEY"],
        ini ["defaults.duplicate_dict_key"], default "warn";
    ERROR_ON_MISSING_HANDLER: Flag, env ["ANSIBLE_ERROR_ON_MISSING_HANDLER"],
        ini ["defaults.error_on_missing_handler"], default "true";
    HOST_PATTERN_MISMATCH: Choice(&["warning", "error", "ignore"]), env ["ANSIBLE_HOST_PATTERN_MISMATCH"],
        ini ["inventory.host_pattern_mismatch"], default "warning";
    INJECT_FACTS_AS_VARS: Flag, env ["ANSIBLE_INJECT_FACT_VARS"], ini ["defaults.inject_facts_as_vars"], default "true";
    INVENTORY_ANY_UNPARSED_IS_FAILED: Flag, env ["ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"],
        ini ["inventory.any_unparsed_is_failed"];
    INVENTORY_ENABLED: List, env ["ANSIBLE_INVENTORY_ENABLED"], ini ["inventory.enable_plugins"],
        default "host_list, script, auto, yaml, ini, toml";
    INVENTORY_EXPORT: Flag, env ["ANSIBLE_INVENTORY_EXPORT"], ini ["inventory.export"];
    INVENTORY_IGNORE_EXTS: List, env ["ANSIBLE_INVENTORY_IGNORE"],
        ini ["defaults.inventory_ignore_extensions", "inventory.ignore_extensions"],
        default ".pyc, .pyo, .swp, .bak, ~, .rpm, .md, .txt, .rst, .orig, .cfg, .retry";
    INVENTORY_IGNORE_PATTERNS: List, env ["ANSIBLE_INVENTORY_IGNORE_REGEX"],
        ini ["defaults.inventory_ignore_patterns", "inventory.ignore_patterns"];
    INVENTORY_UNPARSED_IS_FAILED: Flag, env ["ANSIBLE_INVENTORY_UNPARSED_FAILED"], ini ["inventory.unparsed_is_failed"];
    INVENTORY_UNPARSED_WARNING: Flag, env ["ANSIBLE_INVENTORY_UNPARSED_WARNING"],
        ini ["inventory.inventory_unparsed_warning"], default "true";
    INVENTORY_USE_EXTRA_VARS: Flag, env ["ANSIBLE_INVENTORY_USE_EXTRA_VARS"], ini ["inventory_plugins.use_extra_vars"];
    LOCALHOST_WARNING: Flag, env ["ANSIBLE_LOCALHOST_WARNING"], ini ["defaults.localhost_warning"], default "true";
    PLAYBOOK_DIR: Path, env ["ANSIBLE_PLAYBOOK_DIR"], ini ["defaults.playbook_dir"];
    PLAYBOOK_VARS_ROOT: Choice(&["top", "bottom", "all"]), env ["ANSIBLE_PLAYBOOK_VARS_ROOT"],
        ini ["defaults.playbook_vars_root"], default "top";
    RETRY_FILES_ENABLED: Flag, env ["ANSIBLE_RETRY_FILES_ENABLED"], ini ["defaults.retry_files_enabled"];
    RETRY_FILES_SAVE_PATH: Path, env ["ANSIBLE_RETRY_FILES_SAVE_PATH"], ini ["defaults.retry_files_save_path"];
    TAGS_RUN: List, env ["ANSIBLE_RUN_TAGS"], ini ["tags.run"];
    TAGS_SKIP: List, env ["ANSIBLE_SKIP_TAGS"], ini ["tags.skip"];
    TASK_TIMEOUT: Integer, env ["ANSIBLE_TASK_TIMEOUT"], ini ["defaults.task_timeout"], default "0";
    TRANSFORM_INVALID_GROUP_CHARS: Choice(&["never", "always", "ignore", "silently"]),
        env ["ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS"], ini ["defaults.force_valid_group_names"], default "never";
    VARIABLE_PRECEDENCE: List, env ["ANSIBLE_PRECEDENCE"], ini ["defaults.precedence"],
        default "all_inventory, groups_inventory, all_plugins_inventory, all_plugins_play, groups_plugins_inventory, \
                 groups_plugins_play";
    YAML_FILENAME_EXTENSIONS: List, env ["ANSIBLE_YAML_FILENAME_EXT"], ini ["defaults.yaml_valid_extensions"],
        default ".yml, .yaml, .json";
}
