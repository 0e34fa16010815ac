//! The declarations of the modules that shape the play itself. The loader reads them, and no action runs for them.

use sdk::Module;

pub static MODULES: &[&Module] = &[
    &import_playbook::MODULE,
    &import_role::MODULE,
    &import_tasks::MODULE,
    &include_role::MODULE,
    &include_tasks::MODULE,
    &meta::MODULE,
];

macro_rules! page {
    ($(#[doc = $doc:literal])+ $name:literal in $module:ident, [$($feature:ident),*], $example:literal, $($options:tt)+) => {
        pub mod $module {
            sdk::module! { $(#[doc = $doc])+ name: $name, params: Params, features: [Check, Local, Irreplaceable $(, $feature)*], returns: {}, examples: $example, }
            sdk::params! { Params $($options)+ }
        }
    };
}

sdk::params! {
    RoleOptions {
        /// The role.
        name["role"]: String,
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
    /// Run the plays of another playbook
    ///
    /// It stands among a playbook's plays, not among tasks.
    "import_playbook" in import_playbook,
    [],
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
    [],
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
    [BareValue],
    "\n- import_tasks: packages.yml\n",
    {
        /// The file.
        file: Option<String>,
        /// The same, written straight after the module's name.
        _raw_params: Option<String>,
    }
}

page! {
    /// Run a role when this task is reached
    ///
    /// The task's keywords, such as `when` and `loop`, apply to the inclusion itself.
    "include_role" in include_role,
    [],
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
    [BareValue],
    "\n- include_tasks: '{{ ansible_facts.os_family }}.yml'\n",
    {
        /// The file.
        file: Option<String>,
        /// The same, written straight after the module's name.
        _raw_params: Option<String>,
        /// Keywords for each of the included tasks.
        apply: Option<protocol::JsonMap>,
    }
}

page! {
    /// Steer the run itself
    "meta" in meta,
    [BareValue, OnlyPrepares],
    "\n- meta: flush_handlers\n",
    {
        /// `flush_handlers`, `end_play`, `end_batch`, `end_host`, `end_role`, `clear_facts`, `clear_host_errors`,
        /// `refresh_inventory`, `reset_connection` or `noop`.
        _raw_params: String,
    }
}
