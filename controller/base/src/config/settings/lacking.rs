//! Ansible's settings that could change a run, and that errand lacks. Any value but the default gets a warning.

crate::config::setting::settings! {
    DEFAULT_DEBUG: Flag, env ["ANSIBLE_DEBUG"], ini ["defaults.debug"], default "false";
    DEFAULT_KEEP_REMOTE_FILES: Flag, env ["ANSIBLE_KEEP_REMOTE_FILES"], ini ["defaults.keep_remote_files"],
        default "false";
    DEFAULT_SELINUX_SPECIAL_FS: List, env ["ANSIBLE_SELINUX_SPECIAL_FS"], ini ["selinux.special_context_filesystems"],
        default "fuse, nfs, vboxsf, ramfs, 9p, vfat";
    DEFAULT_STRATEGY_PLUGIN_PATH: PathSpec, env ["ANSIBLE_STRATEGY_PLUGINS"], ini ["defaults.strategy_plugins"],
        default "~/.ansible/plugins/strategy:/usr/share/ansible/plugins/strategy";
    DEFAULT_SU: Flag, env ["ANSIBLE_SU"], ini ["defaults.su"], default "false";
    LOG_VERBOSITY: Integer, env ["ANSIBLE_LOG_VERBOSITY"], ini ["defaults.log_verbosity"];
    MODULE_IGNORE_EXTS: List, env ["ANSIBLE_MODULE_IGNORE_EXTS"], ini ["defaults.module_ignore_exts"],
        default ".pyc, .pyo, .swp, .bak, ~, .rpm, .md, .txt, .rst, .yaml, .yml, .ini";
    MODULE_STRICT_UTF8_RESPONSE: Flag, env ["ANSIBLE_MODULE_STRICT_UTF8_RESPONSE"],
        ini ["defaults.module_strict_utf8_response"], default "true";
    SCRIPT_ALWAYS_SHOW_STDERR: Flag, env ["ANSIBLE_INVENTORY_PLUGIN_SCRIPT_STDERR"],
        ini ["inventory_plugin_script.always_show_stderr"], default "true";
    SH_COMMON_REMOTE_GROUP: Text, env ["ANSIBLE_COMMON_REMOTE_GROUP"], ini ["defaults.common_remote_group"];
    SSH_AGENT: Text, env ["ANSIBLE_SSH_AGENT"], ini ["connection.ssh_agent"], default "none";
    SSH_SSHPASS_PROMPT: Text, env ["ANSIBLE_SSHPASS_PROMPT"], ini ["ssh_connection.sshpass_prompt"];
    SSH_VERBOSITY: Integer, env ["ANSIBLE_SSH_VERBOSITY"], ini ["ssh_connection.verbosity"], default "0";
    TARGET_LOG_INFO: Text, env ["ANSIBLE_TARGET_LOG_INFO"], ini ["defaults.target_log_info"];
    YAML_INVENTORY_EXTENSIONS: List, env ["ANSIBLE_INVENTORY_PLUGIN_EXTS"],
        ini ["inventory_plugin_yaml.yaml_valid_extensions"], default ".yaml, .yml, .json";
}
