//! The kinds of plugin, and where each is kept.

use crate::config::Setting;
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
    DocFragments,
}

impl PluginType {
    pub const ALL: [Self; 13] = {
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
            DocFragments,
        ]
    };

    /// Its folder under a collection's `plugins`, its folder beside a playbook or in a role, and its search path.
    fn places(self) -> (&'static str, &'static str, &'static Setting) {
        match self {
            Self::Module => ("modules", "library", &DEFAULT_MODULE_PATH),
            Self::ModuleUtils => ("module_utils", "module_utils", &DEFAULT_MODULE_UTILS_PATH),
            Self::Filter => ("filter", "filter_plugins", &DEFAULT_FILTER_PLUGIN_PATH),
            Self::Test => ("test", "test_plugins", &DEFAULT_TEST_PLUGIN_PATH),
            Self::Lookup => ("lookup", "lookup_plugins", &DEFAULT_LOOKUP_PLUGIN_PATH),
            Self::Action => ("action", "action_plugins", &DEFAULT_ACTION_PLUGIN_PATH),
            Self::Callback => ("callback", "callback_plugins", &DEFAULT_CALLBACK_PLUGIN_PATH),
            Self::Vars => ("vars", "vars_plugins", &DEFAULT_VARS_PLUGIN_PATH),
            Self::Inventory => ("inventory", "inventory_plugins", &DEFAULT_INVENTORY_PLUGIN_PATH),
            Self::Cache => ("cache", "cache_plugins", &DEFAULT_CACHE_PLUGIN_PATH),
            Self::Become => ("become", "become_plugins", &BECOME_PLUGIN_PATH),
            Self::Connection => ("connection", "connection_plugins", &DEFAULT_CONNECTION_PLUGIN_PATH),
            Self::DocFragments => ("doc_fragments", "doc_fragments", &DOC_FRAGMENT_PLUGIN_PATH),
        }
    }

    /// Also its key in a collection's routing table.
    pub fn folder_in_collection(self) -> &'static str {
        self.places().0
    }

    pub(super) fn local_folder(self) -> &'static str {
        self.places().1
    }

    pub(super) fn search_path(self) -> &'static Setting {
        self.places().2
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Module { "module" } else { self.folder_in_collection() }
    }
}
