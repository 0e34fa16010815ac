//! Settings for what a run prints.

crate::config::setting::settings! {
    /// Use colours even without a terminal.
    ANSIBLE_FORCE_COLOR: Flag, env ["ANSIBLE_FORCE_COLOR"], ini ["defaults.force_color"];
    /// Use no colours.
    ANSIBLE_NOCOLOR: Flag, env ["ANSIBLE_NOCOLOR"], ini ["defaults.nocolor"];
    /// Mark the plays and tasks that run in check mode.
    CHECK_MODE_MARKERS: Flag, env ["ANSIBLE_CHECK_MODE_MARKERS"], ini ["defaults.check_mode_markers"];
    /// The colour of a change.
    COLOR_CHANGED: Text, env ["ANSIBLE_COLOR_CHANGED"], ini ["colors.changed"], default "yellow";
    /// The colour of debugging lines.
    COLOR_DEBUG: Text, env ["ANSIBLE_COLOR_DEBUG"], ini ["colors.debug"], default "dark gray";
    /// The colour of a deprecation.
    COLOR_DEPRECATE: Text, env ["ANSIBLE_COLOR_DEPRECATE"], ini ["colors.deprecate"], default "purple";
    /// The colour of a diff's new lines.
    COLOR_DIFF_ADD: Text, env ["ANSIBLE_COLOR_DIFF_ADD"], ini ["colors.diff_add"], default "green";
    /// The colour of a diff's line numbers.
    COLOR_DIFF_LINES: Text, env ["ANSIBLE_COLOR_DIFF_LINES"], ini ["colors.diff_lines"], default "cyan";
    /// The colour of a diff's old lines.
    COLOR_DIFF_REMOVE: Text, env ["ANSIBLE_COLOR_DIFF_REMOVE"], ini ["colors.diff_remove"], default "red";
    /// The colour of an error.
    COLOR_ERROR: Text, env ["ANSIBLE_COLOR_ERROR"], ini ["colors.error"], default "red";
    /// The colour of an include.
    COLOR_INCLUDED: Text, env ["ANSIBLE_COLOR_INCLUDED"], ini ["colors.included"], default "cyan";
    /// The colour of a task that changed nothing.
    COLOR_OK: Text, env ["ANSIBLE_COLOR_OK"], ini ["colors.ok"], default "green";
    /// The colour of a skipped task.
    COLOR_SKIP: Text, env ["ANSIBLE_COLOR_SKIP"], ini ["colors.skip"], default "cyan";
    /// The colour of an unreachable host.
    COLOR_UNREACHABLE: Text, env ["ANSIBLE_COLOR_UNREACHABLE"], ini ["colors.unreachable"], default "bright red";
    /// The colour of what -v adds.
    COLOR_VERBOSE: Text, env ["ANSIBLE_COLOR_VERBOSE"], ini ["colors.verbose"], default "blue";
    /// The colour of a warning.
    COLOR_WARN: Text, env ["ANSIBLE_COLOR_WARN"], ini ["colors.warn"], default "bright purple";
    /// A file that all output is appended to.
    DEFAULT_LOG_PATH: Path, env ["ANSIBLE_LOG_PATH"], ini ["defaults.log_path"];
    /// How many -v every command starts with.
    DEFAULT_VERBOSITY: Integer, env ["ANSIBLE_VERBOSITY"], ini ["defaults.verbosity"], default "0";
    /// Warn of what Ansible is phasing out.
    DEPRECATION_WARNINGS: Flag, env ["ANSIBLE_DEPRECATION_WARNINGS"], ini ["defaults.deprecation_warnings"],
        default "true";
    /// Act as if --diff were given.
    DIFF_ALWAYS: Flag, env ["ANSIBLE_DIFF_ALWAYS"], ini ["diff.always"];
    /// How many unchanged lines surround a change in a diff.
    DIFF_CONTEXT: Integer, env ["ANSIBLE_DIFF_CONTEXT"], ini ["diff.context"], default "3";
    /// Report failed tasks on standard error.
    DISPLAY_FAILED_STDERR: Flag, env ["ANSIBLE_DISPLAY_FAILED_STDERR"], ini ["defaults.display_failed_stderr"];
    /// Report each include.
    DISPLAY_INCLUDED_HOSTS: Flag, env ["ANSIBLE_DISPLAY_INCLUDED_HOSTS"], ini ["defaults.display_included_hosts"],
        default "true";
    /// Report the tasks that changed nothing.
    DISPLAY_OK_HOSTS: Flag, env ["ANSIBLE_DISPLAY_OK_HOSTS"], ini ["defaults.display_ok_hosts"], default "true";
    /// Report skipped tasks.
    DISPLAY_SKIPPED_HOSTS: Flag, env ["ANSIBLE_DISPLAY_SKIPPED_HOSTS"], ini ["defaults.display_skipped_hosts"],
        default "true";
    /// End with what set_stats collected.
    SHOW_CUSTOM_STATS: Flag, env ["ANSIBLE_SHOW_CUSTOM_STATS"], ini ["defaults.show_custom_stats"];
    /// Say where a failed task is written.
    SHOW_TASK_PATH_ON_FAILURE: Flag, env ["ANSIBLE_SHOW_TASK_PATH_ON_FAILURE"],
        ini ["defaults.show_task_path_on_failure"];
    /// Write what -v adds to standard error.
    VERBOSE_TO_STDERR: Flag, env ["ANSIBLE_VERBOSE_TO_STDERR"], ini ["defaults.verbose_to_stderr"];
    /// The callbacks that run beside the one for standard output.
    CALLBACKS_ENABLED: List, env ["ANSIBLE_CALLBACKS_ENABLED"], ini ["defaults.callbacks_enabled"], default "";
    /// Whether results are laid out for reading. Unset, YAML is and JSON is not.
    CALLBACK_FORMAT_PRETTY: Flag, env ["ANSIBLE_CALLBACK_FORMAT_PRETTY"], ini ["defaults.callback_format_pretty"];
    /// The format of results.
    CALLBACK_RESULT_FORMAT: Choice(&["json", "yaml"]), env ["ANSIBLE_CALLBACK_RESULT_FORMAT"],
        ini ["defaults.callback_result_format"], default "json";
    /// The spaces for each level of a result.
    CALLBACK_RESULT_INDENTATION: Integer, env ["ANSIBLE_CALLBACK_RESULT_INDENTATION"],
        ini ["defaults.callback_result_indentation"], default "4";
    /// Where the lines of a YAML result are folded.
    CALLBACK_YAML_LINE_WIDTH: Choice(&["default", "no-break", "terminal-width"]), env ["ANSIBLE_CALLBACK_YAML_LINE_WIDTH"],
        ini ["defaults.callback_result_yaml_line_width"], default "default";
    /// Whether ad hoc commands use the configured callbacks.
    DEFAULT_LOAD_CALLBACK_PLUGINS: Flag, env ["ANSIBLE_LOAD_CALLBACK_PLUGINS"],
        ini ["defaults.bin_ansible_callbacks"], default "false";
    /// The seconds that a callback plugin may take over one event, after which the run goes on without it. 0 is no limit.
    PYTHON_CALLBACK_TIMEOUT: Integer, env ["ERRAND_CALLBACK_TIMEOUT"], ini ["errand.callback_timeout"], default "60";
    /// The callback that writes standard output.
    DEFAULT_STDOUT_CALLBACK: Text, env ["ANSIBLE_STDOUT_CALLBACK"],
        ini ["defaults.stdout_callback"], default "default";
    /// Whether a task's banner shows its arguments.
    DISPLAY_ARGS_TO_STDOUT: Flag, env ["ANSIBLE_DISPLAY_ARGS_TO_STDOUT"],
        ini ["defaults.display_args_to_stdout"], default "false";
    /// The spaces for each level of the JSON document. With 0 it is one line.
    JSON_INDENT: Integer, env ["ANSIBLE_JSON_INDENT"], ini ["defaults.json_indent"], default "4";
    /// Whether a change is a failed test case.
    JUNIT_FAIL_ON_CHANGE: Flag, env ["JUNIT_FAIL_ON_CHANGE"], ini [], default "false";
    /// Whether an ignored failure is a failed test case.
    JUNIT_FAIL_ON_IGNORE: Flag, env ["JUNIT_FAIL_ON_IGNORE"], ini [], default "false";
    /// Whether a test case's name leaves out the arguments.
    JUNIT_HIDE_TASK_ARGUMENTS: Flag, env ["JUNIT_HIDE_TASK_ARGUMENTS"], ini [], default "false";
    /// Whether gathering facts is a test case.
    JUNIT_INCLUDE_SETUP_TASKS_IN_REPORT: Flag, env ["JUNIT_INCLUDE_SETUP_TASKS_IN_REPORT"], ini [], default "true";
    /// The folder for JUnit files.
    JUNIT_OUTPUT_DIR: Path, env ["JUNIT_OUTPUT_DIR"], ini [], default "~/.ansible.log";
    /// What stands for the folder of a task outside the relative path.
    JUNIT_REPLACE_OUT_OF_TREE_PATH: Text, env ["JUNIT_REPLACE_OUT_OF_TREE_PATH"], ini [];
    /// Whether the tasks of one file are one class.
    JUNIT_TASK_CLASS: Flag, env ["JUNIT_TASK_CLASS"], ini [], default "false";
    /// The folder that class names are relative to.
    JUNIT_TASK_RELATIVE_PATH: Path, env ["JUNIT_TASK_RELATIVE_PATH"], ini [];
    /// Only failures and tasks whose names start with this are test cases.
    JUNIT_TEST_CASE_PREFIX: Text, env ["JUNIT_TEST_CASE_PREFIX"], ini [];
    /// Whether what came from the vault is hidden in all output.
    MASK_SECRETS: Flag, env ["ERRAND_MASK_SECRETS"], ini ["errand.mask_secrets"], default "false";
    /// A strftime format, or iso8601.
    PROFILE_TASKS_DATETIME_FORMAT: Text, env ["PROFILE_TASKS_DATETIME_FORMAT"],
        ini ["callback_profile_tasks.datetime_format"], default "%A %d %B %Y  %H:%M:%S %z";
    /// How many tasks the summary lists, or all.
    PROFILE_TASKS_OUTPUT_LIMIT: Text, env ["PROFILE_TASKS_TASK_OUTPUT_LIMIT"],
        ini ["callback_profile_tasks.task_output_limit"], default "20";
    /// The order of the summary.
    PROFILE_TASKS_SORT_ORDER: Choice(&["descending", "ascending", "none"]), env ["PROFILE_TASKS_SORT_ORDER"],
        ini ["callback_profile_tasks.sort_order"], default "descending";
    /// Whether only the summary is shown.
    PROFILE_TASKS_SUMMARY_ONLY: Flag, env ["PROFILE_TASKS_SUMMARY_ONLY"],
        ini ["callback_profile_tasks.summary_only"], default "false";
    /// Whether a line says when a host starts a task.
    SHOW_PER_HOST_START: Flag, env ["ANSIBLE_SHOW_PER_HOST_START"],
        ini ["defaults.show_per_host_start"], default "false";
    /// Whether a terminal shows which hosts a task waits for.
    STATUS_LINE: Flag, env ["ERRAND_STATUS_LINE"], ini ["errand.status_line"], default "true";
    /// The folder of the tree callback.
    TREE_DIRECTORY: Path, env ["ANSIBLE_CALLBACK_TREE_DIR"],
        ini ["callback_tree.directory"], default "~/.ansible/tree";
}
