//! Hosts, groups, their variables, and the patterns that select them.
//!
//! An [`Inventory`] holds what its sources say, with no variable merged: a host's variables are put together as layers when
//! they are asked for. Groups form a graph without cycles below `all`.

mod address;
mod host_layers;
mod layers;
mod mirror;
mod pattern;
mod plugin_worker;
mod slice;
mod source;
mod vars_folders;
mod vars_plugins;

use std::collections::HashSet;
use std::sync::Arc;

pub use address::split_port;
use base::diagnostic::{Diagnostic, Result};
use base::diagnostic::{deprecate, deprecation};
use base::value::{Map, Value};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
pub use layers::{Layer, Level, combine, flatten};
pub use pattern::split_pattern;
pub use plugin_worker::{PluginWorker, PythonPlugin, not_found};
pub use slice::Slice;
pub use source::{Sources, group_name, load};
pub use vars_folders::{VarsFolders, vars_files_at, vars_in};
pub use vars_plugins::{Stage, VarsPlugins, python_vars_plugins};

/// The name of a host or a group.
pub type Name = Arc<str>;
pub type Names = IndexSet<Name, RandomState>;

const MAX_GROUP_DEPTH: usize = 1000;

pub const ALL: &str = "all";
pub const UNGROUPED: &str = "ungrouped";
pub const LOCALHOST_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

#[derive(Clone, Debug, Default)]
pub struct Host {
    /// In the order of definition. A variable that is set again starts another map, which keeps both origins.
    pub vars: Vec<Map>,
    /// The groups that list this host themselves.
    groups: Vec<Name>,
    /// The source that first named it.
    pub source: Option<Arc<str>>,
    /// The implicit localhost, once `group_by` has put it in a group. It is still no member of `all`.
    implicit: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub vars: Vec<Map>,
    pub hosts: Names,
    pub children: Names,
    parents: Vec<Name>,
    pub priority: Option<i64>,
    /// The longest way up to `all`.
    depth: usize,
}

#[derive(Clone, Debug)]
pub struct Inventory {
    hosts: IndexMap<Name, Host, RandomState>,
    groups: IndexMap<Name, Group, RandomState>,
    /// The source being read, which new hosts remember.
    current_source: Option<Arc<str>>,
    /// The files and lists that have been read.
    sources_read: Vec<String>,
    /// The names that ranges have given, with their repeats.
    names_from_ranges: usize,
}

impl Default for Inventory {
    fn default() -> Self {
        let all = Group { children: Names::from_iter([UNGROUPED.into()]), ..Group::default() };
        let ungrouped = Group { parents: vec![ALL.into()], depth: 1, ..Group::default() };
        let groups = IndexMap::from_iter([(ALL.into(), all), (UNGROUPED.into(), ungrouped)]);
        Self {
            hosts: IndexMap::default(),
            groups,
            current_source: None,
            sources_read: Vec::new(),
            names_from_ranges: 0,
        }
    }
}

impl Inventory {
    pub fn host(&self, name: &str) -> Option<&Host> {
        self.hosts.get(name)
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.get(name)
    }

    pub fn host_names(&self) -> impl Iterator<Item = &Name> {
        self.hosts.iter().filter(|(_, host)| !host.implicit).map(|(name, _)| name)
    }

    pub fn group_names(&self) -> impl Iterator<Item = &Name> {
        self.groups.keys()
    }

    /// The host that `name` stands for. The spellings of localhost stand for one host, listed or not.
    pub fn resolve_host(&self, name: &str) -> Option<Name> {
        let listed = |name: &str| self.hosts.get_key_value(name).map(|(name, _)| name.clone());
        let local = || LOCALHOST_NAMES.into_iter().find_map(listed).unwrap_or_else(|| name.into());
        listed(name).or_else(|| LOCALHOST_NAMES.contains(&name).then(local))
    }

    pub fn is_implicit_localhost(&self, name: &str) -> bool {
        LOCALHOST_NAMES.contains(&name) && self.hosts.get(name).is_none_or(|host| host.implicit)
    }

    /// Like [`Inventory::add_host`], for a host that is running a play. The implicit localhost stays implicit.
    pub fn join_group(&mut self, name: &str, group: &str) -> bool {
        let implicit = self.is_implicit_localhost(name);
        let added = self.add_host(name, group);
        self.hosts[name].implicit = implicit;
        added
    }

    /// Whether the group is new.
    pub fn add_group(&mut self, name: &str) -> bool {
        !self.groups.contains_key(name) && self.groups.insert(name.into(), Group::default()).is_none()
    }

    /// Adds the host and the group as needed. Whether the host is new to the group.
    pub fn add_host(&mut self, name: &str, group_name: &str) -> bool {
        let host = self.hosts.entry(name.into());
        let name = host.key().clone();
        let host = host.or_insert_with(|| Host { source: self.current_source.clone(), ..Host::default() });
        let group = self.groups.entry(group_name.into());
        let group_name = group.key().clone();
        let added = group.or_default().hosts.insert(name);
        if added {
            host.groups.push(group_name);
        }
        added
    }

    /// Adds either group as needed. Whether the link is new.
    pub fn add_child(&mut self, parent: &str, child: &str) -> Result<bool> {
        self.add_group(parent);
        self.add_group(child);
        if child == ALL || self.ancestors([&Name::from(parent)]).contains(child) {
            let message = format!("Adding group '{child}' as child to '{parent}' creates a recursive dependency loop.");
            let message = if child == parent { format!("can't add group to itself: {child}") } else { message };
            return Err(Diagnostic::new(message).hint("A group cannot contain itself, or 'all'."));
        }
        if !self.groups[parent].children.insert(child.into()) {
            return Ok(false);
        }
        self.groups[child].parents.push(parent.into());
        let mut deepened = vec![(Name::from(child), self.groups[parent].depth + 1)];
        while let Some((name, depth)) = deepened.pop() {
            let group = &mut self.groups[&name];
            if depth > MAX_GROUP_DEPTH {
                let error = Diagnostic::new(format!("Groups are nested more than {MAX_GROUP_DEPTH} deep at '{name}'."));
                return Err(error.past_limit());
            } else if depth > group.depth {
                group.depth = depth;
                deepened.extend(group.children.iter().map(|child| (child.clone(), depth + 1)));
            }
        }
        Ok(true)
    }

    /// Only a source gets this notice, and not `add_host`.
    fn warn_of_invalid_names(&self, vars: &Map) {
        for name in vars.keys().filter(|name| self.current_source.is_some() && crate::names::check_name(name).is_err())
        {
            let message = format!("Accepting inventory variable with invalid name {}.", name.repr());
            deprecate(deprecation(message, "2.23").at(name.origin()));
        }
    }

    pub fn set_host_vars(&mut self, name: &str, vars: &Map) {
        self.warn_of_invalid_names(vars);
        if let Some(host) = self.hosts.get_mut(name) {
            add_vars(&mut host.vars, vars);
        }
    }

    pub fn set_group_vars(&mut self, name: &str, vars: &Map) -> Result<()> {
        self.warn_of_invalid_names(vars);
        let (group, mut vars) = (self.groups.entry(name.into()).or_default(), vars.clone());
        let origin = vars.key_origin("ansible_group_priority");
        if let Some(priority) = vars.remove("ansible_group_priority") {
            let refusal = || Diagnostic::new("ansible_group_priority must be a whole number.").at(origin);
            group.priority = Some(priority.to_int().ok_or_else(refusal)?);
        }
        add_vars(&mut group.vars, &vars);
        Ok(())
    }

    /// Puts groups without a parent under `all`, and exactly the hosts without a group into `ungrouped`.
    pub fn reconcile(&mut self) -> Result<()> {
        self.adopt_orphan_groups()?;
        let mut ungrouped = std::mem::take(&mut self.groups[UNGROUPED].hosts);
        for (name, host) in &mut self.hosts {
            if host.settle_ungrouped() {
                ungrouped.insert(name.clone());
            }
        }
        ungrouped.retain(|name| self.hosts[name].groups.iter().any(|group| &**group == UNGROUPED));
        self.groups[UNGROUPED].hosts = ungrouped;
        Ok(())
    }

    /// [`Inventory::reconcile`], after a change that concerns one host.
    pub fn reconcile_host(&mut self, name: &str) -> Result<()> {
        match self.hosts.get_mut(name).map(Host::settle_ungrouped) {
            Some(true) => _ = self.groups[UNGROUPED].hosts.insert(name.into()),
            _ => _ = self.groups[UNGROUPED].hosts.shift_remove(name),
        }
        self.adopt_orphan_groups()
    }

    fn adopt_orphan_groups(&mut self) -> Result<()> {
        let orphans = self.groups.iter().filter(|(name, group)| group.parents.is_empty() && &***name != ALL);
        for name in orphans.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.add_child(ALL, &name)?;
        }
        Ok(())
    }

    /// `start` and every group above.
    fn ancestors<'a>(&'a self, start: impl IntoIterator<Item = &'a Name>) -> Names {
        self.walk(start, |group| group.parents.iter())
    }

    /// Breadth first, which is the order in which Ansible lists a group's hosts.
    fn walk<'a, I: Iterator<Item = &'a Name>>(
        &'a self,
        start: impl IntoIterator<Item = &'a Name>,
        next: impl Fn(&'a Group) -> I,
    ) -> Names {
        let mut found: Names = start.into_iter().cloned().collect();
        let mut visited = 0;
        while let Some(name) = found.get_index(visited) {
            found.extend(self.groups.get(name).into_iter().flat_map(&next).cloned());
            visited += 1;
        }
        found
    }

    /// The hosts of a group and of the groups below it.
    pub fn members(&self, group: &str) -> Vec<Name> {
        let groups = self.walk([&Name::from(group)], |group| group.children.iter());
        let mut seen = HashSet::with_hasher(RandomState::default());
        let hosts = groups.iter().filter_map(|name| self.groups.get(name)).flat_map(|group| &group.hosts);
        hosts
            .filter(|name| !(group == ALL && self.is_implicit_localhost(name)) && seen.insert(*name))
            .cloned()
            .collect()
    }

    /// A host's groups except `all`, from the weakest variables to the strongest.
    pub fn groups_of(&self, host: &str) -> Vec<Name> {
        let direct = self.hosts.get(host).map_or(&[][..], |host| &host.groups);
        let mut names: Vec<Name> = self.ancestors(direct).into_iter().filter(|name| &**name != ALL).collect();
        names.sort_by_cached_key(|name| {
            (self.groups[name].depth, self.groups[name].priority.unwrap_or(1), name.clone())
        });
        names
    }

    /// The `groups` variable.
    pub fn groups_value(&self) -> Value {
        let members = |name: &Name| self.members(name).into_iter().map(name_value).collect::<Value>();
        Value::Map(self.groups.keys().map(|name| (name_value(name.clone()), members(name))).collect())
    }
}

impl Host {
    /// Whether it belongs in `ungrouped`.
    fn settle_ungrouped(&mut self) -> bool {
        self.groups.retain(|group| &**group != UNGROUPED);
        let ungrouped = self.groups.iter().all(|group| &**group == ALL);
        if ungrouped {
            self.groups.push(UNGROUPED.into());
        }
        ungrouped
    }
}

pub fn name_value(name: Name) -> Value {
    Value::Str(name.into())
}

fn add_vars(definitions: &mut Vec<Map>, vars: &Map) {
    match definitions.last_mut() {
        _ if vars.is_empty() => {}
        Some(last) if vars.keys().all(|key| last.get_by_value(key).is_none()) => last.update(vars),
        _ => definitions.push(vars.clone()),
    }
}
