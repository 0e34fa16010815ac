//! INI inventories and host patterns.

use std::sync::{Arc, LazyLock};

use base::config::Config;
use base::diagnostic::set_notice_handler;
use base::value::Map;
use base::vault::Vault;
use engine::inventory::{ALL, Inventory, PluginWorker, Sources, load, split_pattern};
use jinja::Environment;

use crate::multiplies;

fn read_ini(content: &[u8]) -> Option<Inventory> {
    static ENVIRONMENT: LazyLock<Arc<Environment>> =
        LazyLock::new(|| Environment::new(Config::default(), Vault::default()));
    let file = tempfile::Builder::new().suffix(".ini").tempfile().unwrap();
    std::fs::write(&file, content).unwrap();
    let names = &[file.path().to_string_lossy().into_owned()];
    let workers = &bridge::Workers::new(ENVIRONMENT.catalog.clone(), &ENVIRONMENT.config, Vault::default());
    let sources = Sources {
        worker: &PluginWorker::new(workers),
        uses_cache: true,
        names,
        environment: &ENVIRONMENT,
        extra_vars: &Map::new(),
        cached_facts: &|_| Map::new(),
    };
    // Without a handler, warnings would pile up until there is one.
    set_notice_handler(|_| {});
    load(&sources).ok()
}

/// Hosts and groups agree on who belongs where.
pub fn ini(input: &[u8]) {
    if multiplies(&String::from_utf8_lossy(input), '[', ']') {
        return;
    }
    let Some(inventory) = read_ini(input) else { return };
    assert_eq!(inventory.members(ALL).len(), inventory.host_names().count(), "every host is in 'all', once");
    for group in inventory.group_names().filter(|group| &***group != ALL) {
        for host in inventory.members(group) {
            assert!(inventory.groups_of(&host).contains(group), "{host:?} does not know of its group {group:?}");
        }
    }
}

/// A pattern selects hosts that exist, and a term that is also excluded selects none.
pub fn pattern(input: &[u8]) {
    static INVENTORY: LazyLock<Inventory> = LazyLock::new(|| {
        read_ini(b"::2\n[web]\nweb[1:3]\n[db]\ndb.lan\nweb1\n[none]\n[site:children]\nweb\ndb\n").unwrap()
    });
    let pattern = String::from_utf8_lossy(input);
    if multiplies(&pattern, '{', '}') {
        return;
    }
    let terms = split_pattern(&pattern);
    assert!(terms.iter().all(|term| !term.is_empty() && pattern.contains(term)), "{terms:?}");
    let Ok(selection) = INVENTORY.select(&terms) else { return };
    assert!(selection.hosts.iter().all(|host| INVENTORY.resolve_host(host).is_some()));
    if let Some(term) = terms.first().filter(|term| !term.starts_with(['&', '!'])) {
        assert!(INVENTORY.select(&[term.clone(), format!("!{term}")]).unwrap().hosts.is_empty(), "{term:?}");
    }
}
