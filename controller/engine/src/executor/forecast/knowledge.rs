//! Which variables have a known value at some point of a playbook, which an unknown one, and which none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base::diagnostic::Result;
use base::value::Value;
use jinja::{Variables, unknown_yet};

use super::registered::ResultShape;
use super::{Fault, Forecast, Given, Reach};
use crate::inventory::Level;
use crate::playbook::{Files, Task};
use crate::vars::Scope;

/// What `setup` gives on nearly every host, without the prefix.
const FACTS: &str = "all_ipv4_addresses all_ipv6_addresses apparmor architecture bios_date bios_vendor bios_version \
    cmdline date_time default_ipv4 default_ipv6 devices distribution distribution_major_version distribution_release \
    distribution_version dns domain effective_group_id effective_user_id env fips form_factor fqdn hostname interfaces \
    kernel kernel_version lsb machine machine_id memfree_mb memory_mb memtotal_mb mounts nodename os_family pkg_mgr \
    proc_cmdline processor processor_cores processor_count processor_nproc processor_threads_per_core processor_vcpus \
    product_name product_serial product_uuid product_version python_version real_user_id selinux service_mgr \
    swapfree_mb swaptotal_mb system system_vendor uptime_seconds user_dir user_gecos user_gid user_id user_shell \
    user_uid userspace_architecture userspace_bits virtualization_role virtualization_type";
/// The other names that start with `ansible_` and are in common use.
const SETTINGS: &str = "become become_method become_pass become_password become_user check_mode config_file connection \
    diff_mode facts host limit local loop managed password play_batch play_hosts play_hosts_all play_name \
    playbook_python port python python_interpreter role_name role_names run_tags search_path shell_type skip_tags \
    ssh_host ssh_pass ssh_port ssh_private_key_file ssh_user user verbosity version";
/// Variables without that prefix that a run provides, by itself or through the facts of a builtin module.
const PROVIDED: &str = "_task aggregate_mounts discovered_interpreter_python environment gather_subset group_names \
    groups hostvars inventory_dir inventory_file inventory_hostname inventory_hostname_short module_setup mount_points \
    packages play_hosts playbook_dir role_name role_names role_path role_uuid services vars";
const PROVIDED_PREFIXES: [&str; 4] = ["ansible_", "facter_", "getent_", "ohai_"];

/// The variables that no project has to define.
pub fn usual_names() -> impl Iterator<Item = String> {
    let prefixed = FACTS.split_whitespace().chain(SETTINGS.split_whitespace()).map(|name| format!("ansible_{name}"));
    prefixed.chain(PROVIDED.split_whitespace().map(String::from))
}

pub fn is_fact(name: &str) -> bool {
    name.strip_prefix("ansible_").is_some_and(|name| name == "facts" || FACTS.split_whitespace().any(|it| it == name))
}

fn is_provided(name: &str) -> bool {
    PROVIDED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || PROVIDED.split_whitespace().any(|it| it == name)
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Knowledge {
    pub given: Given,
    /// False for a role alone.
    pub is_playbook: bool,
    pub has_facts: bool,
    /// Whether something could not be looked into, and may have set any variable.
    pub is_open_ended: bool,
    /// Whether that was a role or a file of tasks.
    pub may_lack_handlers: bool,
    /// No later task is surer to be reached than this, since an earlier one may have stopped the host.
    pub ceiling: Reach,
    /// Whether a program may have run on the controller, and made files there.
    pub has_run_programs: bool,
    /// Whether any task may have, such as one that makes a key for a later lookup.
    pub may_have_written_here: bool,
    /// The variables that tasks have set.
    set: Arc<HashSet<Arc<str>>>,
    /// Those among them that hold the result of a task that is reached, and so tell of the host's state.
    results: Arc<HashSet<Arc<str>>>,
    /// `None` for a name that tasks of different kinds register.
    shapes: Arc<HashMap<Arc<str>, Option<ResultShape>>>,
    /// `item`, and all that the playbook registers. Nobody gives these from outside.
    local_names: Arc<HashSet<Arc<str>>>,
}

impl Knowledge {
    pub fn new(given: Given, is_playbook: bool) -> Self {
        Self {
            given,
            is_playbook,
            has_facts: !is_playbook,
            is_open_ended: false,
            may_lack_handlers: false,
            ceiling: Reach::Certain,
            has_run_programs: false,
            may_have_written_here: false,
            set: Arc::default(),
            results: Arc::default(),
            shapes: Arc::default(),
            local_names: Arc::default(),
        }
    }

    pub fn note_local_names(&mut self, task: &Task) {
        let registered = task.register.iter().map(|(name, _)| name.to_string().into());
        Arc::make_mut(&mut self.local_names).extend(registered.chain(["item".into()]));
    }

    pub fn note_set(&mut self, name: &str) {
        if self.results.contains(name) {
            Arc::make_mut(&mut self.results).remove(name);
        }
        if !self.set.contains(name) {
            Arc::make_mut(&mut self.set).insert(name.into());
        }
    }

    pub fn note_result(&mut self, name: &str, reach: Reach) {
        self.note_set(name);
        if reach >= Reach::Open {
            Arc::make_mut(&mut self.results).insert(name.into());
        }
    }

    pub fn note_shape(&mut self, name: &str, shape: Option<ResultShape>) {
        if self.shapes.get(name) != Some(&shape) {
            Arc::make_mut(&mut self.shapes).entry(name.into()).and_modify(|known| *known = None).or_insert(shape);
        }
    }

    pub fn shape_of(&self, name: &str) -> Option<ResultShape> {
        *self.shapes.get(name).filter(|_| self.is_result(name) && !self.is_open_ended)?
    }

    pub fn note_unseen_tasks(&mut self) {
        (self.is_open_ended, self.may_lack_handlers) = (true, true);
    }

    /// Takes the errors of the entries that could not be loaded since the last call.
    pub fn note_left_out(&mut self, files: &Files, reach: Reach, found: &mut Vec<Forecast>) {
        for error in files.take_forgiven() {
            // A misspelt name stops the run, and so does a file that a role lacks. Anything else may be on another machine.
            let is_slip = error.advice().is_some_and(|advice| advice.starts_with("Did you mean"))
                || reach == Reach::Certain
                    && !self.may_have_written_here
                    && error.cause().starts_with("Could not find specified file in role");
            if !is_slip {
                self.note_unseen_tasks();
            }
            self.ceiling = self.ceiling.min(Reach::Open);
            if is_slip || error.kind() == base::diagnostic::DiagnosticKind::Parse && !is_about_variables(&error) {
                found.push(Forecast { fault: Fault::Load, task: error.origin(), error, unless_declared: None });
            }
        }
    }

    /// Takes in what the walk for one more host has learnt.
    pub fn add(&mut self, other: Self) {
        self.given = self.given.min(other.given);
        self.ceiling = self.ceiling.min(other.ceiling);
        self.has_facts |= other.has_facts;
        self.is_open_ended |= other.is_open_ended;
        self.has_run_programs |= other.has_run_programs;
        self.may_have_written_here |= other.may_have_written_here;
        Arc::make_mut(&mut self.set).extend(other.set.iter().cloned());
        Arc::make_mut(&mut self.results).extend(other.results.iter().cloned());
        other.shapes.iter().for_each(|(name, shape)| self.note_shape(name, *shape));
    }

    pub fn tells_of_the_host(&self, name: &str) -> bool {
        is_fact(name) || self.results.contains(name)
    }

    pub fn is_result(&self, name: &str) -> bool {
        self.results.contains(name)
    }

    pub fn is_set_later(&self, name: &str) -> bool {
        name != "item" && self.local_names.contains(name)
    }
}

pub fn is_secret(value: &Value) -> bool {
    matches!(value, Value::Vaulted(_)) || value.holds_secret()
}

fn is_about_variables(error: &base::diagnostic::Diagnostic) -> bool {
    ["is undefined", "has no attribute", "ahead of time"].iter().any(|words| error.cause().contains(words))
}

/// A task's variables, with `unknown_yet` in place of each that a run could find otherwise.
pub struct KnownVariables {
    pub scope: Scope,
    pub knowledge: Knowledge,
    pub has_host: bool,
}

impl KnownVariables {
    fn knows_inputs(&self) -> bool {
        self.has_host && self.knowledge.given > Given::Nothing
    }

    /// Whether the name has a value that ranks above what tasks set.
    pub fn hides_results(&self, name: &str) -> bool {
        matches!(
            self.scope.level_of(name),
            Some(Level::Loop | Level::ExtraVars | Level::RoleParams | Level::IncludeParams)
        )
    }

    fn is_unknown(&self, name: &str) -> bool {
        let knowledge = &self.knowledge;
        let is_open = !self.knows_inputs() || knowledge.is_open_ended;
        match self.scope.level_of(name) {
            _ if name == "groups" || name == "group_names" => is_open,
            _ if self.hides_results(name) => false,
            _ if knowledge.set.contains(name) => true,
            Some(Level::Facts) | None if is_fact(name) => knowledge.has_facts || knowledge.is_open_ended,
            Some(Level::Facts) => true,
            // The caller of a role decides where its playbook is.
            Some(Level::Magic) => !knowledge.is_playbook && name == "playbook_dir",
            Some(Level::RoleDefaults) => is_open,
            Some(_) => knowledge.is_open_ended,
            None if jinja::is_global(name) => false,
            None if is_provided(name) || knowledge.is_open_ended => true,
            None => is_open && !knowledge.local_names.contains(name),
        }
    }
}

impl Variables for KnownVariables {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        // Files are searched along these, and there an unknown value would be taken for a folder.
        let is_path = matches!(name, "ansible_search_path" | "role_path");
        match name {
            "ansible_managed" if self.scope.level_of(name).is_none() => Ok(None),
            _ if !is_path && self.is_unknown(name) => Ok(Some(unknown_yet())),
            // A finding could quote it.
            _ => Ok(self.scope.get(name)?.map(|value| if is_secret(&value) { unknown_yet() } else { value })),
        }
    }

    fn names(&self) -> Vec<String> {
        let facts = usual_names().filter(|name| self.knowledge.has_facts && is_fact(name));
        let set = self.knowledge.set.iter().map(|name| name.to_string());
        let mut names = Vec::from_iter(self.scope.names().into_iter().chain(set).chain(facts));
        names.sort();
        names.dedup();
        names
    }

    fn knows_environment(&self) -> bool {
        false
    }

    fn inventory_hostnames(&self, pattern: &str) -> Result<Vec<String>> {
        if !self.knows_inputs() {
            jinja::refuse_if_ahead()?;
        }
        self.scope.inventory_hostnames(pattern)
    }
}
