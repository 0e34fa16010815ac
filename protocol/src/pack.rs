//! Packs: the programs that hold the modules which most plays can do without.

use serde::{Deserialize, Serialize};

/// Each is a program in `module-runner/src/bin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pack {
    /// What needs HTTP and TLS.
    Http,
    Archives,
    /// Modules that few plays use.
    Rare,
}

impl Pack {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Archives => "archives",
            Self::Rare => "rare",
        }
    }

    /// The name of its executable.
    pub fn program(self) -> String {
        format!("errand-pack-{}", self.name())
    }
}

/// A pack that a request may need. A runner that lacks it asks for it as for an attachment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackOffer {
    pub pack: Pack,
    /// Of the executable, in lower-case hex. A runner executes nothing else.
    pub sha256: String,
    pub size: u64,
    /// Set if it travels compressed, with its size then.
    pub compressed: Option<(Compression, u64)>,
    /// Whether the runner's cache folder is to be used for it.
    pub is_cached: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Compression {
    Gzip,
    /// LZMA2, with the runner's own executable as the dictionary.
    Delta,
}

impl PackOffer {
    /// How many bytes travel.
    pub fn sent_size(&self) -> u64 {
        self.compressed.map_or(self.size, |(_, size)| size)
    }

    /// The offer that a runner makes to another on the same host.
    pub fn handed_on(&self) -> Self {
        Self { compressed: None, is_cached: false, ..self.clone() }
    }
}
