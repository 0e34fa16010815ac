//! Packs a Python for hosts that have none. The runner's `foreign` crate unpacks it.
//!
//! It is the controller's own, or one in a folder that the user names (`python.rs`). Nothing of it is ever run here, so it may
//! be for another architecture. It travels in layers, each a tar file that is made once and then cached (`layer.rs`): the
//! interpreter, its standard library and its C library (`base_layers.rs`), and one for each package that a module imports
//! (`packages.rs`). So a host gets only those that it lacks.

mod base_layers;
mod binaries;
mod distributions;
mod layer;
mod packages;
mod python;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::diagnostic::Result;
pub use layer::PackedLayer;
use layer::{Cache, Stamps};
pub use packages::{is_bound_to_system, parts_sent_if_imported};
use parking_lot::Mutex;
use protocol::LentPython;
pub use python::Python;

pub struct Lender {
    pub python: Python,
    cache: Cache,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// Those of the folders of packages. A task on the controller may install more.
    stamps: Stamps,
    base: Vec<Arc<PackedLayer>>,
    /// By top-level name. `None` for one that is not installed, or is part of the standard library.
    packages: HashMap<String, Option<Arc<PackedLayer>>>,
}

impl Lender {
    /// `cache` is a folder on the controller.
    pub fn new(python: Python, cache: &Path) -> Self {
        Self { python, cache: Cache(cache.into()), known: Mutex::default() }
    }

    /// The layers for a module that imports these names. The interpreter's comes first.
    pub fn layers(&self, imports: &BTreeSet<String>) -> Result<Vec<Arc<PackedLayer>>> {
        let mut known = self.known.lock();
        if known.base.is_empty() {
            known.base = base_layers::pack(&self.python, &self.cache)?;
        }
        if known.packages.is_empty() || !known.stamps.is_current() {
            known.stamps = Stamps::of(self.python.sites.iter().map(PathBuf::as_path));
            known.packages.clear();
        }
        let (mut layers, mut seen) = (known.base.clone(), BTreeSet::new());
        let mut wanted: Vec<String> = imports.iter().cloned().collect();
        while let Some(name) = wanted.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            if !known.packages.contains_key(&name) {
                let layer = packages::pack(&self.python, &name, &self.cache)?;
                known.packages.insert(name.clone(), layer);
            }
            if let Some(layer) = &known.packages[&name] {
                wanted.extend(layer.facts.needs.iter().cloned());
                layers.push(layer.clone());
            }
        }
        Ok(layers)
    }

    /// Those of these names that it would lend, if they were installed.
    pub fn missing<'a>(&self, imports: &'a BTreeSet<String>) -> impl Iterator<Item = &'a String> {
        imports.iter().filter(|name| packages::is_missing(&self.python, name))
    }
}

/// The loader's path on a host, and the version of the glibc that goes along.
pub fn loader_and_libc(layers: &[Arc<PackedLayer>]) -> (Option<String>, Option<(u32, u32)>) {
    let libc = layers.iter().find(|layer| layer.name == LentPython::LIBC);
    (layers.first().and_then(|layer| layer.facts.loader.clone()), libc.and_then(|layer| layer.facts.libc_version))
}
