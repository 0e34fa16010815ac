//! The inventory as a listing, from which a Python worker builds ansible-core's own hosts and groups.
//!
//! An inventory plugin may add, change and remove anything, so its worker lists the whole inventory again afterwards.
//! That listing only names the variables that stayed as they were, which so keep their origins.

use base::config::Config;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use bridge::Wire;
use serde::{Deserialize, Serialize};

use super::address::MAX_HOSTS;
use super::{Host, Inventory, LOCALHOST_NAMES, Name, add_vars, flatten};

#[derive(Serialize, Deserialize)]
pub struct Listing {
    hosts: Vec<Entry>,
    groups: Vec<Entry>,
    /// The listed host that all spellings of localhost stand for.
    #[serde(default)]
    localhost: Vec<String>,
}

/// A host or a group.
#[derive(Serialize, Deserialize)]
struct Entry {
    name: String,
    vars: Wire,
    #[serde(default, skip_serializing)]
    kept: Vec<Wire>,
    /// Of a host. A worker gives it only for a new one.
    source: Option<String>,
    priority: Option<i64>,
    #[serde(default)]
    hosts: Vec<String>,
    #[serde(default)]
    children: Vec<String>,
}

impl Entry {
    fn new(name: &str, vars: &[Map], config: &Config) -> Self {
        let (name, vars) = (name.into(), Wire(flatten(vars, config).into()));
        Self { name, vars, kept: Vec::new(), source: None, priority: None, hosts: Vec::new(), children: Vec::new() }
    }

    fn definitions(&self, earlier: &[Map], adopt: &impl Fn(&Value) -> Map) -> Vec<Map> {
        let mut definitions = earlier.to_vec();
        for vars in &mut definitions {
            vars.retain(|name, _| self.kept.iter().any(|kept| kept.0 == *name));
        }
        add_vars(&mut definitions, &adopt(&self.vars.0));
        definitions
    }
}

impl Inventory {
    pub(crate) fn listing(&self, config: &Config) -> Listing {
        let listed = |name: &&Name| !self.hosts[*name].implicit;
        let host = |name: &Name| Entry {
            source: self.hosts[name].source.as_deref().map(String::from),
            ..Entry::new(name, &self.hosts[name].vars, config)
        };
        let groups = self.groups.iter().map(|(name, group)| Entry {
            priority: group.priority,
            hosts: group.hosts.iter().filter(listed).map(Name::to_string).collect(),
            children: group.children.iter().map(Name::to_string).collect(),
            ..Entry::new(name, &group.vars, config)
        });
        let localhost = self.host_names().find(|name| LOCALHOST_NAMES.contains(&&***name));
        Listing {
            hosts: self.host_names().map(host).collect(),
            groups: groups.collect(),
            localhost: localhost.map(Name::to_string).into_iter().collect(),
        }
    }

    /// This inventory as a plugin has left it. `adopt` takes the variables that it has set.
    pub(super) fn with_changes(&self, listing: &Listing, adopt: impl Fn(&Value) -> Map) -> Result<Self> {
        if listing.hosts.len() > MAX_HOSTS {
            return Err(Diagnostic::new(format!("The inventory has more than {MAX_HOSTS} hosts.")));
        }
        let mut changed = Self { names_from_ranges: self.names_from_ranges, ..Self::default() };
        for entry in &listing.hosts {
            let earlier = self.host(&entry.name).filter(|_| entry.source.is_none());
            let source = entry.source.as_deref().map(Name::from).or_else(|| earlier?.source.clone());
            let vars = entry.definitions(earlier.map_or(&[], |host| &host.vars), &adopt);
            changed.hosts.insert(entry.name.as_str().into(), Host { vars, source, ..Host::default() });
        }
        for entry in &listing.groups {
            let group = changed.groups.entry(entry.name.as_str().into()).or_default();
            group.vars = entry.definitions(self.group(&entry.name).map_or(&[], |group| &group.vars), &adopt);
            group.priority = entry.priority;
        }
        for entry in &listing.groups {
            for child in &entry.children {
                changed.add_child(&entry.name, child)?;
            }
            for host in &entry.hosts {
                changed.add_host(host, &entry.name);
            }
        }
        Ok(changed)
    }
}
