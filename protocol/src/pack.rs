//! Packs: the programs that hold the modules which most plays can do without.

use serde::{Deserialize, Serialize};

/// Each is a program in `module-runner/src/bin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pack {
    /// What needs HTTP and TLS.
    Http,
    Archives,
    /// Modules that many plays use, but not most.
    Extras,
    /// The package managers other than apt, and the repositories of all.
    Packages,
    /// Modules that few plays use.
    Rare,
    /// What takes a recorded run back, and guards one.
    Undo,
}

impl Pack {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Archives => "archives",
            Self::Extras => "extras",
            Self::Packages => "packages",
            Self::Rare => "rare",
            Self::Undo => "undo",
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
    /// Set if it travels compressed, with the runner's own executable as the dictionary.
    pub packed_size: Option<u64>,
    /// Whether the runner's cache folder is to be used for it.
    pub is_cached: bool,
    /// Whether it follows the request unasked, as an inline attachment does.
    pub inline: bool,
}

impl PackOffer {
    /// How many bytes travel.
    pub fn sent_size(&self) -> u64 {
        self.packed_size.unwrap_or(self.size)
    }

    /// The offer that a runner makes to another on the same host.
    pub fn handed_on(&self) -> Self {
        Self { packed_size: None, is_cached: false, inline: false, ..self.clone() }
    }
}
