//! `--slice K/N`.

use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::{Inventory, Name};

/// A host's slice follows from its name and the number of slices alone. The default holds every host.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slice(Option<(u64, u64)>);

impl FromStr for Slice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(own, count)| Some((own.parse().ok()?, count.parse().ok()?)));
        let numbers = numbers.filter(|(own, count)| (1..=*count).contains(own));
        numbers.map(|numbers| Self(Some(numbers))).ok_or("write K/N with K from 1 to N, such as 2/5")
    }
}

impl Slice {
    /// As it is written. `None` for the default.
    pub fn text(self) -> Option<String> {
        self.0.map(|(own, count)| format!("{own}/{count}"))
    }

    /// The implicit localhost is each controller itself, so every slice has it.
    pub fn of(self, mut hosts: Vec<Name>, inventory: &Inventory) -> Vec<Name> {
        if let Some((own, count)) = self.0 {
            let number = |host: &str| Sha256::digest(host)[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
            hosts.retain(|host| number(host) % count + 1 == own || inventory.is_implicit_localhost(host));
        }
        hosts
    }
}
