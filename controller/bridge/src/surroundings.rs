//! What every worker of a run has in common: where plugins are, the vault, and which ansible-core there is.

use std::path::Path;
use std::sync::Arc;

use base::collections::Catalog;
use base::diagnostic::Diagnostic;
use base::vault::Vault;
use parking_lot::Mutex;

use super::message::Places;

/// The releases of ansible-core that have a file in `errand_worker`.
const SUPPORTED: [&str; 3] = ["2.19", "2.20", "2.21"];

fn version_in(package: &Path) -> Option<String> {
    super::source::constant(&std::fs::read_to_string(package.join("release.py")).ok()?, "__version__")
}

fn is_supported(version: &str) -> bool {
    SUPPORTED.iter().any(|minor| version.strip_prefix(minor).is_some_and(|rest| rest.starts_with('.')))
}

/// That of the installed ansible-core, if plugins can run on it.
pub fn core_version(catalog: &Catalog) -> Option<String> {
    version_in(catalog.installation()?.core.as_ref()?).filter(|version| is_supported(version))
}

pub struct Surroundings {
    pub catalog: Arc<Catalog>,
    pub vault: Vault,
    places: Mutex<Option<Arc<Places>>>,
}

impl Surroundings {
    pub fn new(catalog: Arc<Catalog>, vault: Vault) -> Arc<Self> {
        Arc::new(Self { catalog, vault, places: Mutex::default() })
    }

    pub fn places(&self) -> Arc<Places> {
        let mut places = self.places.lock();
        places.take_if(|known| known.revision != self.catalog.revision());
        places.get_or_insert_with(|| Places::of(&self.catalog).into()).clone()
    }

    /// Why plugins cannot run on ansible-core, as the end of a sentence about one, with what to do.
    pub fn lack_of_core(&self) -> Option<Diagnostic> {
        let (first, last) = (SUPPORTED[0], SUPPORTED[SUPPORTED.len() - 1]);
        let installation = self.catalog.installation();
        let found = match installation.and_then(|found| Some((found.core.as_ref()?, &found.python))) {
            None => "the controller has none".to_owned(),
            Some((package, python)) => {
                let version = version_in(package).unwrap_or_else(|| "an unknown one".into());
                if is_supported(&version) {
                    return None;
                }
                format!("{} has {version}", python.display())
            }
        };
        Some(Diagnostic::new(format!("needs ansible-core {first} to {last}, and {found}.")).hint(format!(
            "Install it: python3 -m pip install 'ansible-core=={last}.*'. A wheel of errand brings it with the extra [core]. If it is in \
             another Python, name that in \
             ERRAND_ANSIBLE_CORE_PYTHON."
        )))
    }
}
