//! Settings for what a run prints.

crate::config::setting::settings! {
    ANSIBLE_FORCE_COLOR: Flag, env ["ANSIBLE_FORCE_COLOR"], ini ["defaults.force_color"];
    ANSIBLE_NOCOLOR: Flag, env ["ANSIBLE_NOCOLOR"], ini ["defaults.nocolor"];
    CHECK_MODE_MARKERS: Flag, env ["ANSIBLE_CHECK_MODE_MARKERS"], ini ["defaults.check_mode_markers"];
    COLOR_CHANGED: Text, env ["ANSIBLE_COLOR_CHANGED"], ini ["colors.changed"], default "yellow";
    COLOR_DEBUG: Text, env ["ANSIBLE_COLOR_DEBUG"], ini ["colors.debug"], default "dark gray";
    COLOR_DEPRECATE: Text, env ["ANSIBLE_COLOR_DEPRECATE"], ini ["colors.deprecate"], default "purple";
    COLOR_DIFF_ADD: Text, env ["ANSIBLE_COLOR_DIFF_ADD"], ini ["colors.diff_add"], default "green";
    COLOR_DIFF_LINES: Text, env ["ANSIBLE_COLOR_DIFF_LINES"], ini ["colors.diff_lines"], default "cyan";
    COLOR_DIFF_REMOVE: Text, env ["ANSIBLE_COLOR_DIFF_REMOVE"], ini ["colors.diff_remove"], default "red";
    COLOR_ERROR: Text, env ["ANSIBLE_COLOR_ERROR"], ini ["colors.error"], default "red";
    COLOR_INCLUDED: Text, env ["ANSIBLE_COLOR_INCLUDED"], ini ["colors.included"], default "cyan";
    COLOR_OK: Text, env ["ANSIBLE_COLOR_OK"], ini ["colors.ok"], default "green";
    COLOR_SKIP: Text, env ["ANSIBLE_COLOR_SKIP"], ini ["colors.skip"], default "cyan";
    COLOR_UNREACHABLE: Text, env ["ANSIBLE_COLOR_UNREACHABLE"], ini ["colors.unreachable"], default "bright red";
    COLOR_VERBOSE: Text, env ["ANSIBLE_COLOR_VERBOSE"], ini ["colors.verbose"], default "blue";
    COLOR_WARN: Text, env ["ANSIBLE_COLOR_WARN"], ini ["colors.warn"], default "bright purple";
    DEFAULT_LOG_PATH: Path, env ["ANSIBLE_LOG_PATH"], ini ["defaults.log_path"];
    DEFAULT_VERBOSITY: Integer, env ["ANSIBLE_VERBOSITY"], ini ["defaults.verbosity"], default "0";
    DEPRECATION_WARNINGS: Flag, env ["ANSIBLE_DEPRECATION_WARNINGS"], ini ["defaults.deprecation_warnings"],
        default "true";
    DIFF_ALWAYS: Flag, env ["ANSIBLE_DIFF_ALWAYS"], ini ["diff.always"];
    DIFF_CONTEXT: Integer, env ["ANSIBLE_DIFF_CONTEXT"], ini ["diff.context"], default "3";
    DISPLAY_FAILED_STDERR: Flag, env ["ANSIBLE_DISPLAY_FAILED_STDERR"], ini ["defaults.display_failed_stderr"];
    DISPLAY_INCLUDED_HOSTS: Flag, env ["ANSIBLE_DISPLAY_INCLUDED_HOSTS"], ini ["defaults.display_included_hosts"],
        default "true";
    DISPLAY_OK_HOSTS: Flag, env ["ANSIBLE_DISPLAY_OK_HOSTS"], ini ["defaults.display_ok_hosts"], default "true";
    DISPLAY_SKIPPED_HOSTS: Flag, env ["ANSIBLE_DISPLAY_SKIPPED_HOSTS"], ini ["defaults.display_skipped_hosts"],
        default "true";
    SHOW_CUSTOM_STATS: Flag, env ["ANSIBLE_SHOW_CUSTOM_STATS"], ini ["defaults.show_custom_stats"];
    SHOW_TASK_PATH_ON_FAILURE: Flag, env ["ANSIBLE_SHOW_TASK_PATH_ON_FAILURE"],
        ini ["defaults.show_task_path_on_failure"];
    VERBOSE_TO_STDERR: Flag, env ["ANSIBLE_VERBOSE_TO_STDERR"], ini ["defaults.verbose_to_stderr"];
}
