//! Ansible's settings for Python, worker processes, file transfer, network devices and cows. No run of errand could
//! differ by them.

crate::config::setting::settings! {
    ACTION_WARNINGS: Flag, env ["ANSIBLE_ACTION_WARNINGS"], ini ["defaults.action_warnings"], default "true";
    AGNOSTIC_BECOME_PROMPT: Flag, env ["ANSIBLE_AGNOSTIC_BECOME_PROMPT"],
        ini ["privilege_escalation.agnostic_become_prompt"], default "true";
    ANSIBLE_CONNECTION_PATH: Path, env ["ANSIBLE_CONNECTION_PATH"],
        ini ["persistent_connection.ansible_connection_path"];
    ANSIBLE_COW_ACCEPTLIST: List, env ["ANSIBLE_COW_ACCEPTLIST"], ini ["defaults.cowsay_enabled_stencils"];
    ANSIBLE_COW_PATH: Text, env ["ANSIBLE_COW_PATH"], ini ["defaults.cowpath"];
    ANSIBLE_COW_SELECTION: Text, env ["ANSIBLE_COW_SELECTION"], ini ["defaults.cow_selection"], default "default";
    ANSIBLE_NOCOWS: Flag, env ["ANSIBLE_NOCOWS"], ini ["defaults.nocows"], default "false";
    COLOR_CONSOLE_PROMPT: Text, env ["ANSIBLE_COLOR_CONSOLE_PROMPT"], ini ["colors.console_prompt"], default "white";
    COLOR_DOC_CONSTANT: Text, env ["ANSIBLE_COLOR_DOC_CONSTANT"], ini ["colors.doc_constant"], default "dark gray";
    COLOR_DOC_DEPRECATED: Text, env ["ANSIBLE_COLOR_DOC_DEPRECATED"], ini ["colors.doc_deprecated"], default "magenta";
    COLOR_DOC_LINK: Text, env ["ANSIBLE_COLOR_DOC_LINK"], ini ["colors.doc_link"], default "cyan";
    COLOR_DOC_MODULE: Text, env ["ANSIBLE_COLOR_DOC_MODULE"], ini ["colors.doc_module"], default "yellow";
    COLOR_DOC_PLUGIN: Text, env ["ANSIBLE_COLOR_DOC_PLUGIN"], ini ["colors.doc_plugin"], default "yellow";
    COLOR_DOC_REFERENCE: Text, env ["ANSIBLE_COLOR_DOC_REFERENCE"], ini ["colors.doc_reference"], default "magenta";
    COLOR_HIGHLIGHT: Text, env ["ANSIBLE_COLOR_HIGHLIGHT"], ini ["colors.highlight"], default "white";
    DEFAULT_ALLOW_UNSAFE_LOOKUPS: Flag, env [], ini ["defaults.allow_unsafe_lookups"], default "false";
    DEFAULT_CLICONF_PLUGIN_PATH: PathSpec, env ["ANSIBLE_CLICONF_PLUGINS"], ini ["defaults.cliconf_plugins"],
        default "~/.ansible/plugins/cliconf:/usr/share/ansible/plugins/cliconf";
    DEFAULT_HTTPAPI_PLUGIN_PATH: PathSpec, env ["ANSIBLE_HTTPAPI_PLUGINS"], ini ["defaults.httpapi_plugins"],
        default "~/.ansible/plugins/httpapi:/usr/share/ansible/plugins/httpapi";
    DEFAULT_INTERNAL_POLL_INTERVAL: Float, env [], ini ["defaults.internal_poll_interval"], default "0.001";
    DEFAULT_JINJA2_NATIVE: Flag, env ["ANSIBLE_JINJA2_NATIVE"], ini ["defaults.jinja2_native"], default "true";
    DEFAULT_NULL_REPRESENTATION: Text, env ["ANSIBLE_NULL_REPRESENTATION"], ini ["defaults.null_representation"];
    DEFAULT_UNDEFINED_VAR_BEHAVIOR: Flag, env ["ANSIBLE_ERROR_ON_UNDEFINED_VARS"],
        ini ["defaults.error_on_undefined_vars"], default "true";
    DEFAULT_LIBVIRT_LXC_NOSECLABEL: Flag, env ["ANSIBLE_LIBVIRT_LXC_NOSECLABEL"],
        ini ["selinux.libvirt_lxc_noseclabel"], default "false";
    DEFAULT_LOG_FILTER: List, env ["ANSIBLE_LOG_FILTER"], ini ["defaults.log_filter"], default "";
    DEFAULT_MODULE_COMPRESSION: Text, env [], ini ["defaults.module_compression"], default "ZIP_DEFLATED";
    DEFAULT_NETCONF_PLUGIN_PATH: PathSpec, env ["ANSIBLE_NETCONF_PLUGINS"], ini ["defaults.netconf_plugins"],
        default "~/.ansible/plugins/netconf:/usr/share/ansible/plugins/netconf";
    DEFAULT_TERMINAL_PLUGIN_PATH: PathSpec, env ["ANSIBLE_TERMINAL_PLUGINS"], ini ["defaults.terminal_plugins"],
        default "~/.ansible/plugins/terminal:/usr/share/ansible/plugins/terminal";
    DEVEL_WARNING: Flag, env ["ANSIBLE_DEVEL_WARNING"], ini ["defaults.devel_warning"], default "true";
    DISPLAY_TRACEBACK: List, env ["ANSIBLE_DISPLAY_TRACEBACK"], ini ["defaults.display_traceback"], default "never";
    DOCSITE_ROOT_URL: Text, env [], ini ["defaults.docsite_root_url"];
    GALAXY_CACHE_DIR: Path, env ["ANSIBLE_GALAXY_CACHE_DIR"], ini ["galaxy.cache_dir"],
        default "~/.ansible/galaxy_cache";
    GALAXY_COLLECTION_IMPORT_POLL_FACTOR: Float, env ["ANSIBLE_GALAXY_COLLECTION_IMPORT_POLL_FACTOR"], ini [],
        default "1.5";
    GALAXY_COLLECTION_IMPORT_POLL_INTERVAL: Float, env ["ANSIBLE_GALAXY_COLLECTION_IMPORT_POLL_INTERVAL"], ini [],
        default "2.0";
    GALAXY_DISPLAY_PROGRESS: Flag, env ["ANSIBLE_GALAXY_DISPLAY_PROGRESS"], ini ["galaxy.display_progress"];
    NETCONF_SSH_CONFIG: Text, env ["ANSIBLE_NETCONF_SSH_CONFIG"], ini ["netconf_connection.ssh_config"];
    NETWORK_GROUP_MODULES: List, env ["ANSIBLE_NETWORK_GROUP_MODULES"], ini ["defaults.network_group_modules"];
    OLD_PLUGIN_CACHE_CLEARING: Flag, env ["ANSIBLE_OLD_PLUGIN_CACHE_CLEAR"], ini ["defaults.old_plugin_cache_clear"],
        default "false";
    PERSISTENT_COMMAND_TIMEOUT: Integer, env ["ANSIBLE_PERSISTENT_COMMAND_TIMEOUT"],
        ini ["persistent_connection.command_timeout"], default "30";
    PERSISTENT_CONNECT_RETRY_TIMEOUT: Integer, env ["ANSIBLE_PERSISTENT_CONNECT_RETRY_TIMEOUT"],
        ini ["persistent_connection.connect_retry_timeout"], default "15";
    PERSISTENT_CONNECT_TIMEOUT: Integer, env ["ANSIBLE_PERSISTENT_CONNECT_TIMEOUT"],
        ini ["persistent_connection.connect_timeout"], default "30";
    PERSISTENT_CONTROL_PATH_DIR: Path, env ["ANSIBLE_PERSISTENT_CONTROL_PATH_DIR"],
        ini ["persistent_connection.control_path_dir"], default "~/.ansible/pc";
    PYTHON_MODULE_RLIMIT_NOFILE: Text, env ["ANSIBLE_PYTHON_MODULE_RLIMIT_NOFILE"],
        ini ["defaults.python_module_rlimit_nofile"], default "0";
    SH_ADMIN_USERS: List, env ["ANSIBLE_ADMIN_USERS"], ini ["defaults.admin_users"], default "root, toor";
    SH_WORLD_READABLE_TEMP: Flag, env ["ANSIBLE_SHELL_ALLOW_WORLD_READABLE_TEMP"],
        ini ["defaults.allow_world_readable_tmpfiles"], default "false";
    SSH_AGENT_EXECUTABLE: Text, env ["ANSIBLE_SSH_AGENT_EXECUTABLE"], ini ["connection.ssh_agent_executable"],
        default "ssh-agent";
    SSH_AGENT_KEY_LIFETIME: Integer, env ["ANSIBLE_SSH_AGENT_KEY_LIFETIME"], ini ["connection.ssh_agent_key_lifetime"];
    SSH_PASSWORD_MECHANISM: Text, env ["ANSIBLE_SSH_PASSWORD_MECHANISM"], ini ["ssh_connection.password_mechanism"],
        default "ssh_askpass";
    SSH_SCP_EXECUTABLE: Text, env ["ANSIBLE_SCP_EXECUTABLE"], ini ["ssh_connection.scp_executable"], default "scp";
    SSH_SCP_EXTRA_ARGS: Text, env ["ANSIBLE_SCP_EXTRA_ARGS"], ini ["ssh_connection.scp_extra_args"];
    SSH_SFTP_BATCH_MODE: Flag, env ["ANSIBLE_SFTP_BATCH_MODE"], ini ["ssh_connection.sftp_batch_mode"], default "true";
    SSH_SFTP_EXECUTABLE: Text, env ["ANSIBLE_SFTP_EXECUTABLE"], ini ["ssh_connection.sftp_executable"], default "sftp";
    SSH_SFTP_EXTRA_ARGS: Text, env ["ANSIBLE_SFTP_EXTRA_ARGS"], ini ["ssh_connection.sftp_extra_args"];
    SSH_TRANSFER_METHOD: Text, env ["ANSIBLE_SSH_TRANSFER_METHOD"], ini ["ssh_connection.transfer_method"],
        default "smart";
    STRING_TYPE_FILTERS: List, env ["ANSIBLE_STRING_TYPE_FILTERS"], ini ["jinja2.dont_type_filters"],
        default "string, to_json, to_nice_json, to_yaml, to_nice_yaml, ppretty, json";
    SYSTEM_WARNINGS: Flag, env ["ANSIBLE_SYSTEM_WARNINGS"], ini ["defaults.system_warnings"], default "true";
    USE_PERSISTENT_CONNECTIONS: Flag, env ["ANSIBLE_USE_PERSISTENT_CONNECTIONS"],
        ini ["defaults.use_persistent_connections"], default "false";
    WIN_ASYNC_STARTUP_TIMEOUT: Integer, env ["ANSIBLE_WIN_ASYNC_STARTUP_TIMEOUT"],
        ini ["defaults.win_async_startup_timeout"], default "5";
    WORKER_SESSION_ISOLATION: Flag, env ["ANSIBLE_WORKER_SESSION_ISOLATION"], ini ["defaults.worker_session_isolation"],
        default "true";
    WORKER_SHUTDOWN_POLL_COUNT: Integer, env ["ANSIBLE_WORKER_SHUTDOWN_POLL_COUNT"], ini [], default "0";
    WORKER_SHUTDOWN_POLL_DELAY: Float, env ["ANSIBLE_WORKER_SHUTDOWN_POLL_DELAY"], ini [], default "0.1";
}
