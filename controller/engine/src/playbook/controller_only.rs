//! The pages of the modules that the controller carries out by itself. The runner never refers to them.

use sdk::Module;

pub static ALL: &[&Module] = &[
    &add_host::MODULE,
    &assert::MODULE,
    &debug::MODULE,
    &fail::MODULE,
    &gather_facts::MODULE,
    &group_by::MODULE,
    &import_playbook::MODULE,
    &import_role::MODULE,
    &import_tasks::MODULE,
    &include_role::MODULE,
    &include_tasks::MODULE,
    &include_vars::MODULE,
    &meta::MODULE,
    &package::MODULE,
    &pause::MODULE,
    &set_fact::MODULE,
    &set_stats::MODULE,
    &validate_argument_spec::MODULE,
];

macro_rules! page {
    ($(#[doc = $doc:literal])+ $name:literal in $module:ident, $example:literal, $($options:tt)+) => {
        pub mod $module {
            sdk::module! { $(#[doc = $doc])+ name: $name, params: Params, features: [Check], returns: {}, examples: $example, }
            sdk::params! { Params $($options)+ }
        }
    };
}

sdk::params! {
    RoleOptions {
        /// The role.
        name: String,
        /// The file in `tasks` to run.
        tasks_from: String = "main",
        /// The file in `vars` to load.
        vars_from: String = "main",
        /// The file in `defaults` to load.
        defaults_from: String = "main",
        /// The file in `handlers` to load.
        handlers_from: String = "main",
        /// Whether the role runs again with the same parameters.
        allow_duplicates: bool = true,
        /// Whether its arguments are checked against its `argument_specs`.
        rolespec_validate: bool = true,
    }
}

page! {
    /// Add a host to the inventory for the rest of the run
    ///
    /// Any other argument becomes a variable of the host.
    "add_host" in add_host,
    "\n- add_host: {name: web9, groups: web, ansible_host: 192.0.2.9}\n",
    {
        /// Its name, which may end in a port.
        name["host", "hostname"]: String,
        /// The groups to put it in.
        groups["group", "groupname"]: Option<Vec<String>>,
    }
}

page! {
    /// Fail unless some conditions hold
    "assert" in assert,
    "\n- assert: {that: workers > 0}\n",
    {
        /// The conditions, written as for `when`.
        that: Vec<String>,
        /// The message if one does not hold.
        fail_msg["msg"]: Option<protocol::Json>,
        /// The message if all hold.
        success_msg: Option<protocol::Json>,
        /// Do not print the result of a success.
        quiet: bool = false,
    }
}

page! {
    /// Print a message or a variable
    "debug" in debug,
    "\n- debug: {var: ansible_facts.distribution}\n",
    {
        /// What to print.
        msg: protocol::Json = "Hello world!",
        /// An expression to print with its value, in place of `msg`.
        var: Option<String>,
        /// Print only with at least this many `-v`.
        verbosity: i64 = 0,
    }
}

page! {
    /// Fail with a message
    "fail" in fail,
    "\n- fail: {msg: This role needs Debian.}\n  when: ansible_facts.os_family != 'Debian'\n",
    {
        /// The message.
        msg: protocol::Json = "Failed as requested from task",
    }
}

page! {
    /// Gather facts, as a play does at its start
    ///
    /// It takes the options of `setup`.
    "gather_facts" in gather_facts,
    "\n- gather_facts: {gather_subset: min}\n",
    {
        /// Ansible's choice of running several fact modules at once. errand runs them one after another.
        parallel: Option<bool>,
    }
}

page! {
    /// Put the host in a group named by its facts
    "group_by" in group_by,
    "\n- group_by: {key: 'os_{{ ansible_facts.os_family }}'}\n",
    {
        /// The group, which is made if it is missing.
        key: String,
        /// That group's parents.
        parents: Vec<String> = ["all"],
    }
}

page! {
    /// Run the plays of another playbook
    ///
    /// It stands among a playbook's plays, not among tasks.
    "import_playbook" in import_playbook,
    "\n- import_playbook: databases.yml\n",
    {
        /// The playbook.
        _raw_params: String,
    }
}

page! {
    /// Put a role's tasks here when the playbook is loaded
    ///
    /// The task's keywords apply to each of them.
    "import_role" in import_role,
    "\n- import_role: {name: web}\n",
    {
        /// Whether the whole play sees the role's variables and defaults.
        public: bool = true,
    } include { role: super::RoleOptions }
}

page! {
    /// Put a file's tasks here when the playbook is loaded
    ///
    /// The task's keywords apply to each of them.
    "import_tasks" in import_tasks,
    "\n- import_tasks: packages.yml\n",
    {
        /// The file. It may also be written straight after the module's name.
        file: String,
    }
}

page! {
    /// Run a role when this task is reached
    ///
    /// The task's keywords, such as `when` and `loop`, apply to the inclusion itself.
    "include_role" in include_role,
    "\n- include_role: {name: web, tasks_from: certificates}\n",
    {
        /// Whether later tasks see the role's variables and defaults.
        public: bool = false,
        /// Whether a role that cannot be loaded fails its hosts, and not the run.
        rescuable: bool = true,
        /// Keywords for each of the included tasks.
        apply: Option<protocol::JsonMap>,
    } include { role: super::RoleOptions }
}

page! {
    /// Run a file's tasks when this task is reached
    ///
    /// The task's keywords, such as `when` and `loop`, apply to the inclusion itself.
    "include_tasks" in include_tasks,
    "\n- include_tasks: '{{ ansible_facts.os_family }}.yml'\n",
    {
        /// The file. It may also be written straight after the module's name.
        file: String,
        /// Keywords for each of the included tasks.
        apply: Option<protocol::JsonMap>,
    }
}

page! {
    /// Load variables from a file or a folder
    "include_vars" in include_vars,
    "\n- include_vars: '{{ ansible_facts.os_family }}.yml'\n",
    {
        /// The file, looked for in `vars`. It may also be written straight after the module's name.
        file: Option<sdk::params::Path>,
        /// A folder whose files are loaded in the order of their names.
        dir: Option<sdk::params::Path>,
        /// Put all that is loaded under this one variable.
        name: Option<String>,
        /// How many levels of `dir` to read; 0 is all.
        depth: i64 = 0,
        /// A regular expression that the files' names must match.
        files_matching: Option<String>,
        /// Names of files to pass over.
        ignore_files: Option<Vec<String>>,
        /// The extensions that the files may have.
        extensions: Vec<String> = ["json", "yaml", "yml"],
        /// Pass over files with other extensions instead of failing.
        ignore_unknown_extensions: bool = false,
        /// `merge` or `replace`, for mappings that are defined already.
        hash_behaviour: Option<String>,
    }
}

page! {
    /// Steer the run itself
    "meta" in meta,
    "\n- meta: flush_handlers\n",
    {
        /// `flush_handlers`, `end_play`, `end_batch`, `end_host`, `end_role`, `clear_facts`, `clear_host_errors`,
        /// `refresh_inventory`, `reset_connection` or `noop`.
        _raw_params: String,
    }
}

page! {
    /// Install or remove packages with the host's own package manager
    ///
    /// It runs the module that `use` names, or the variable `ansible_package_use`, or the fact `pkg_mgr`, which is
    /// gathered if it is missing. That module gets every other option, over its own `module_defaults`.
    "package" in package,
    "\n- package: {name: [rsync, tmux], state: present}\n",
    {
        /// The packages, as the host's package manager spells them.
        name: protocol::Json,
        /// `present`, `absent`, or any other state that the module knows.
        state: String,
        /// The module to run, such as `apt`.
        r#use: String = "auto",
    }
}

page! {
    /// Wait for a time, or for an answer
    "pause" in pause,
    "\n- pause: {seconds: 5}\n",
    {
        /// The seconds to wait.
        seconds: Option<i64>,
        /// The minutes to wait.
        minutes: Option<i64>,
        /// A question, whose answer is returned as `user_input`.
        prompt: Option<String>,
        /// Whether the answer shows as it is typed.
        echo: bool = true,
    }
}

page! {
    /// Set variables of the host
    ///
    /// Each argument but `cacheable` is a variable and its value.
    "set_fact" in set_fact,
    "\n- set_fact: {workers: '{{ ansible_facts.processor_vcpus * 2 }}'}\n",
    {
        /// Also store them as facts.
        cacheable: bool = false,
    }
}

page! {
    /// Record figures for the end of the run
    "set_stats" in set_stats,
    "\n- set_stats: {data: {restarted: 1}}\n",
    {
        /// The figures, by name.
        data: protocol::JsonMap,
        /// Keep them for this host, not for the whole run.
        per_host: bool = false,
        /// Add to a figure that exists instead of replacing it.
        aggregate: bool = true,
    }
}

page! {
    /// Check variables against a specification
    "validate_argument_spec" in validate_argument_spec,
    "\n- validate_argument_spec: {argument_spec: {port: {type: int, required: true}}}\n",
    {
        /// The options, written as in a role's `argument_specs`.
        argument_spec: protocol::JsonMap,
        /// Values to check in place of the variables of those names.
        provided_arguments: Option<protocol::JsonMap>,
    }
}
