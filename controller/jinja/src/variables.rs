//! Where templates get their variables from.

use std::sync::Arc;

use base::diagnostic::Result;
use base::value::{Map, Value};

/// The variables that templates see.
pub trait Variables: Send + Sync {
    /// The value as it is stored, not rendered. `hostvars` and `vars` come back as a `Value::Object`.
    fn get(&self, name: &str) -> Result<Option<Value>>;

    /// Like `get`, where a template asks. Only then is a deprecated variable warned of.
    fn read(&self, name: &str) -> Result<Option<Value>> {
        self.get(name)
    }

    fn names(&self) -> Vec<String>;

    /// False where only a later run's environment would count.
    fn knows_environment(&self) -> bool {
        true
    }

    /// The hosts that match `pattern`, for the lookup of that name.
    fn inventory_hostnames(&self, _pattern: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl Variables for Map {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        Ok(Map::get(self, name).cloned())
    }

    fn names(&self) -> Vec<String> {
        self.named().map(|(name, _)| name.to_owned()).collect()
    }
}

/// Some variables on top of others.
pub(crate) struct Overlay {
    pub top: Map,
    pub below: Arc<dyn Variables>,
}

impl Variables for Overlay {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        self.top.get(name).map_or_else(|| self.below.get(name), |value| Ok(Some(value.clone())))
    }

    fn read(&self, name: &str) -> Result<Option<Value>> {
        self.top.get(name).map_or_else(|| self.below.read(name), |value| Ok(Some(value.clone())))
    }

    fn names(&self) -> Vec<String> {
        let mut names = self.below.names();
        names.retain(|name| !self.top.contains(name));
        names.extend(self.top.names());
        names
    }

    fn inventory_hostnames(&self, pattern: &str) -> Result<Vec<String>> {
        self.below.inventory_hostnames(pattern)
    }

    fn knows_environment(&self) -> bool {
        self.below.knows_environment()
    }
}
