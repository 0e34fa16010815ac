//! The files of variables that tasks load. Hosts that load the same ones share one mapping.

use std::collections::HashMap;
use std::path::PathBuf;

use base::diagnostic::Result;
use base::value::Map;
use jinja::Environment;
use parking_lot::Mutex;

use crate::inventory::vars_in;

#[derive(Default)]
pub struct VarsFiles {
    together: Mutex<HashMap<Vec<PathBuf>, Loaded>>,
}

/// What each of some files held last time, and all of that together.
type Loaded = (Vec<Map>, Map);

impl VarsFiles {
    /// A later file overrides an earlier one.
    pub fn load(&self, paths: &[PathBuf], environment: &Environment) -> Result<Map> {
        let parts = paths.iter().map(|path| vars_in(path, environment.load_yaml(path)?));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let mut together = self.together.lock();
        let (known, all) = together.entry(paths.into()).or_default();
        if known.is_empty() || !known.iter().zip(&parts).all(|(known, part)| known.is_same(part)) {
            *all = Map::new();
            parts.iter().for_each(|part| all.update(part));
            *known = parts;
        }
        Ok(all.clone())
    }
}
