//! What a run would be given.

use std::collections::HashSet;
use std::sync::Arc;

use engine::executor::forecast::Given;
use engine::vars::Store;

/// The inventory and the variables that a run would be given.
pub struct RunInputs {
    pub store: Arc<Store>,
    pub given: Given,
}

impl RunInputs {
    /// Those that `-e` or the inventory gives to any host.
    pub fn variable_names(&self) -> HashSet<String> {
        let hosts = Vec::from_iter(self.store.inventory().host_names().cloned());
        let (layers, _) = jinja::rehearse(|| {
            Vec::from_iter(hosts.iter().filter_map(|host| self.store.inventory_layers(host, None).ok()))
        });
        let maps = layers
            .iter()
            .flat_map(|layers| layers.iter())
            .map(|layer| &layer.vars)
            .chain(&self.store.inputs.extra_vars);
        let names: HashSet<&str> = maps.flat_map(|vars| vars.named()).map(|(name, _)| name).collect();
        names.into_iter().map(String::from).collect()
    }
}
