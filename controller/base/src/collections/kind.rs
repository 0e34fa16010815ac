//! The kinds of plugin, and where each is kept.

use crate::config::Setting;
use crate::config::settings::inert;
use crate::config::settings::plugins::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PluginType {
    Module,
    ModuleUtils,
    Filter,
    Test,
    Lookup,
    Action,
    Callback,
    Vars,
    Inventory,
    Cache,
    Become,
    Connection,
    Cliconf,
    Httpapi,
    Netconf,
    Shell,
    Strategy,
    DocFragments,
}

impl PluginType {
    pub const ALL: [Self; 18] = {
        use PluginType::*;
        [
            Module,
            ModuleUtils,
            Filter,
            Test,
            Lookup,
            Action,
            Callback,
            Vars,
            Inventory,
            Cache,
            Become,
            Connection,
            Cliconf,
            Httpapi,
            Netconf,
            Shell,
            Strategy,
            DocFragments,
        ]
    };

    /// Those whose documentation declares settings.
    pub const CONFIGURABLE: [Self; 11] = {
        use PluginType::*;
        [Become, Cache, Callback, Cliconf, Connection, Httpapi, Inventory, Lookup, Netconf, Shell, Vars]
    };

    pub fn named(noun: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.noun() == noun)
    }

    /// Its folder under a collection's `plugins`, its folder beside a playbook or in a role, and its search path.
    fn places(self) -> (&'static str, &'static str, Option<&'static Setting>) {
        match self {
            Self::Module => ("modules", "library", Some(&DEFAULT_MODULE_PATH)),
            Self::ModuleUtils => ("module_utils", "module_utils", Some(&DEFAULT_MODULE_UTILS_PATH)),
            Self::Filter => ("filter", "filter_plugins", Some(&DEFAULT_FILTER_PLUGIN_PATH)),
            Self::Test => ("test", "test_plugins", Some(&DEFAULT_TEST_PLUGIN_PATH)),
            Self::Lookup => ("lookup", "lookup_plugins", Some(&DEFAULT_LOOKUP_PLUGIN_PATH)),
            Self::Action => ("action", "action_plugins", Some(&DEFAULT_ACTION_PLUGIN_PATH)),
            Self::Callback => ("callback", "callback_plugins", Some(&DEFAULT_CALLBACK_PLUGIN_PATH)),
            Self::Vars => ("vars", "vars_plugins", Some(&DEFAULT_VARS_PLUGIN_PATH)),
            Self::Inventory => ("inventory", "inventory_plugins", Some(&DEFAULT_INVENTORY_PLUGIN_PATH)),
            Self::Cache => ("cache", "cache_plugins", Some(&DEFAULT_CACHE_PLUGIN_PATH)),
            Self::Become => ("become", "become_plugins", Some(&BECOME_PLUGIN_PATH)),
            Self::Connection => ("connection", "connection_plugins", Some(&DEFAULT_CONNECTION_PLUGIN_PATH)),
            Self::Cliconf => ("cliconf", "cliconf_plugins", Some(&inert::DEFAULT_CLICONF_PLUGIN_PATH)),
            Self::Httpapi => ("httpapi", "httpapi_plugins", Some(&inert::DEFAULT_HTTPAPI_PLUGIN_PATH)),
            Self::Netconf => ("netconf", "netconf_plugins", Some(&inert::DEFAULT_NETCONF_PLUGIN_PATH)),
            Self::Shell => ("shell", "shell_plugins", None),
            Self::Strategy => ("strategy", "strategy_plugins", None),
            Self::DocFragments => ("doc_fragments", "doc_fragments", Some(&DOC_FRAGMENT_PLUGIN_PATH)),
        }
    }

    /// Also its key in a collection's routing table.
    pub fn folder_in_collection(self) -> &'static str {
        self.places().0
    }

    pub fn local_folder(self) -> &'static str {
        self.places().1
    }

    pub(super) fn search_path(self) -> Option<&'static Setting> {
        self.places().2
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Module { "module" } else { self.folder_in_collection() }
    }
}
