//! Tells whether files have changed, without reading them.

use std::path::PathBuf;

use sdk::system::own_files::{Stamp, stamp};

pub struct Stamps(Vec<(PathBuf, Stamp)>);

impl Stamps {
    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    pub fn is_current(&self) -> bool {
        self.0.iter().all(|(path, before)| stamp(path) == *before)
    }
}
