//! The IP and MAC address filters and tests of the `ansible.utils` collection.

mod address;
mod arithmetic;
mod hardware;
mod queries;
mod test_plugins;

use super::plugins::{PluginSet, REDIRECTED_ALIASES};

const COLLECTION: &str = "ansible.utils";

pub const REDIRECTED_FILTERS: PluginSet =
    PluginSet { collection: COLLECTION, aliases: REDIRECTED_ALIASES, tables: &[queries::REDIRECTED_FILTERS] };
pub const FILTERS: PluginSet = PluginSet {
    collection: COLLECTION,
    aliases: &[],
    tables: &[queries::FILTERS, arithmetic::FILTERS, hardware::FILTERS],
};
pub const TESTS: PluginSet = PluginSet { collection: COLLECTION, aliases: &[], tables: &[test_plugins::TESTS] };
