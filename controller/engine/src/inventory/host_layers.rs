//! The order in which the inventory's variables for one host override one another.

use std::net::IpAddr;
use std::path::Path;

use base::config::Config;
use base::config::settings::base::VARIABLE_PRECEDENCE;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::layers::{Layer, Level};
use super::vars_folders::VarsFolders;
use super::{ALL, Inventory, Name, name_value};

impl Inventory {
    /// All that the inventory and the folders beside it and the playbook define for a host, weakest first.
    pub fn layers(
        &self,
        host: &Name,
        folders: &VarsFolders,
        playbook_dirs: &[&Path],
        config: &Config,
    ) -> Result<Vec<Layer>> {
        let (all, groups) = ([Name::from(ALL)], self.groups_of(host));
        let inventory_dirs: Vec<&Path> = folders.inventory_dirs().collect();
        let mut layers = Vec::new();
        for step in config.list(&VARIABLE_PRECEDENCE) {
            let groups = if step.starts_with("all_") { &all[..] } else { &groups };
            match step {
                "all_inventory" | "groups_inventory" => {
                    for name in groups {
                        layers.extend(
                            self.groups[name].vars.iter().map(|vars| Layer::of(Level::InventoryGroup, name, vars)),
                        );
                    }
                }
                "all_plugins_inventory" | "groups_plugins_inventory" => {
                    folders.add_layers(&mut layers, Level::GroupVars, &inventory_dirs, groups)?;
                }
                "all_plugins_play" | "groups_plugins_play" => {
                    folders.add_layers(&mut layers, Level::GroupVars, playbook_dirs, groups)?;
                }
                _ => return Err(Diagnostic::new(format!("The setting 'precedence' has the unknown entry '{step}'."))),
            }
        }
        layers.push(match self.is_implicit_localhost(host) {
            true => Layer::new(Level::InventoryHost, Map::new().with("ansible_connection", "local")),
            false => Layer::new(Level::Magic, self.origin_vars(host)),
        });
        let own = self.hosts.get(host).into_iter().flat_map(|host| &host.vars);
        layers.extend(own.map(|vars| Layer::new(Level::InventoryHost, vars.clone())));
        layers.push(Layer::new(Level::Magic, identity_vars(host, groups)));
        for dirs in [&inventory_dirs, playbook_dirs] {
            folders.add_layers(&mut layers, Level::HostVars, dirs, std::slice::from_ref(host))?;
        }
        Ok(layers)
    }

    fn origin_vars(&self, name: &str) -> Map {
        let Some(host) = self.hosts.get(name) else {
            return Map::new();
        };
        // A list of hosts on the command line has no folder, and Ansible gives the text "None" for it.
        let folder = |source: &str| match Path::new(source).parent() {
            Some(folder) if source.starts_with('/') => Value::from(folder),
            _ => "None".into(),
        };
        let folder = host.source.as_deref().map(folder);
        Map::new().with("inventory_file", host.source.clone().map(name_value)).with("inventory_dir", folder)
    }
}

fn identity_vars(host: &Name, mut groups: Vec<Name>) -> Map {
    groups.sort();
    let short = match host.split_once('.') {
        Some((first, _)) if host.parse::<IpAddr>().is_err() => first,
        _ => host,
    };
    Map::new()
        .with("inventory_hostname", name_value(host.clone()))
        .with("inventory_hostname_short", short)
        .with("group_names", groups.into_iter().map(name_value).collect::<Value>())
}
