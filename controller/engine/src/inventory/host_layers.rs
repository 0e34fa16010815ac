//! The order in which the inventory's variables for one host override one another.

use std::net::IpAddr;
use std::path::Path;

use base::config::Config;
use base::config::settings::base::VARIABLE_PRECEDENCE;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::layers::{Layer, Level};
use super::{ALL, Inventory, Name, VarsPlugins, add_vars, name_value};

impl Inventory {
    /// All that the inventory and the vars plugins define for a host, weakest first.
    pub fn layers(
        &self,
        host: &Name,
        plugins: Option<&VarsPlugins>,
        playbook_dirs: &[&Path],
        config: &Config,
    ) -> Result<Vec<Layer>> {
        let (all, groups) = ([Name::from(ALL)], self.groups_of(host));
        let inventory_dirs: Vec<&Path> = plugins.into_iter().flat_map(VarsPlugins::inventory_dirs).collect();
        let add_layers = |layers: &mut Vec<Layer>, level, dirs: &[&Path], names: &[Name]| {
            plugins.map_or(Ok(()), |plugins| plugins.add_layers(self, layers, level, dirs, names))
        };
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
                    add_layers(&mut layers, Level::GroupVars, &inventory_dirs, groups)?;
                }
                "all_plugins_play" | "groups_plugins_play" => {
                    add_layers(&mut layers, Level::GroupVars, playbook_dirs, groups)?;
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
            add_layers(&mut layers, Level::HostVars, dirs, std::slice::from_ref(host))?;
        }
        Ok(layers)
    }

    /// Makes the answers of the plugins that run while the inventory is read part of the inventory's own variables.
    pub fn add_early_vars(&mut self, plugins: &VarsPlugins) -> Result<()> {
        if !plugins.has_any()? {
            return Ok(());
        }
        let groups = self.group_names().map(|name| (Level::GroupVars, name.clone()));
        let entities: Vec<_> = groups.chain(self.host_names().map(|name| (Level::HostVars, name.clone()))).collect();
        let dirs: Vec<&Path> = plugins.inventory_dirs().collect();
        plugins.prefetch_each(self, &entities, &dirs)?;
        for (level, name) in entities {
            let mut layers = Vec::new();
            plugins.add_layers(self, &mut layers, level, &dirs, std::slice::from_ref(&name))?;
            let vars =
                if level == Level::HostVars { &mut self.hosts[&name].vars } else { &mut self.groups[&name].vars };
            layers.iter().for_each(|layer| add_vars(vars, &layer.vars));
        }
        Ok(())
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
