//! The versions of Python packages, and their order (PEP 440).
//!
//! This is not the `pep440_rs` crate, because it is part of the runner that every run uploads. It is one pattern for the
//! regex engine that is there anyway, where the crate brings its own parser and four dependencies. The crate also refuses
//! numbers beyond 64 bits, which Python takes.

use super::regex::{self, Flags};

const PATTERN: &str = concat!(
    r"v?(?:(\d+)!)?(\d+(?:\.\d+)*)",
    r"(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?",
    r"(?:-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?",
    r"(?:[-_.]?dev[-_.]?(\d*))?",
    r"(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?",
);

/// The fields stand in the order in which they count.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// The epoch, then the release without zeros at its end.
    pub release: Vec<u128>,
    pub stage: Stage,
    pub post: Option<u128>,
    /// The highest number if it is no development release.
    development: u128,
    local: Vec<LocalPart>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Development,
    Alpha(u128),
    Beta(u128),
    Candidate(u128),
    Final,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum LocalPart {
    Word(String),
    Number(u128),
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let pattern = regex::compile(PATTERN, Flags { ascii: true, ..Flags::default() }).ok()?;
        let found = pattern.fullmatch(&text).ok()??;
        // A number that is left out is 0.
        let number = |digits: &str| format!("0{digits}").parse().unwrap_or(u128::MAX);
        let number_in = |group| found.group(group).map(number);

        let mut release = vec![number_in(1).unwrap_or(0)];
        release.extend(found.group(2)?.split('.').map(number));
        while release.pop_if(|last| *last == 0).is_some() {}
        let (post, development) = (number_in(5).or(number_in(6)), number_in(7));
        let stage = match found.group(3).zip(number_in(4)) {
            None if post.is_none() && development.is_some() => Stage::Development,
            Some(("alpha" | "a", number)) => Stage::Alpha(number),
            Some(("beta" | "b", number)) => Stage::Beta(number),
            Some((_, number)) => Stage::Candidate(number),
            None => Stage::Final,
        };
        let local_part = |part: &str| part.parse().map_or_else(|_| LocalPart::Word(part.into()), LocalPart::Number);
        let local = found.group(8).iter().flat_map(|local| local.split(['-', '_', '.'])).map(local_part).collect();
        Some(Self { release, stage, post, development: development.unwrap_or(u128::MAX), local })
    }

    /// Without what follows a `+`.
    pub fn public(&self) -> Self {
        Self { local: Vec::new(), ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered() {
        let rising =
            "0.9 1.dev 1.0.dev2 1.0a1.dev3 1.0a1 1.0b 1.0rc2 1 1.0+abc 1.0+abc.2 1.0+7 1.0.post1.dev1 1.0-1 1.10 1!0";
        let versions: Vec<_> = rising.split(' ').map(|text| Version::parse(text).unwrap()).collect();
        assert!(versions.is_sorted_by(|earlier, later| earlier < later));
        assert!(Version::parse("V1.0.0-RC.1") == Version::parse("1c1"));
        assert!(["", "1..0", "1.0x", "1.0+"].into_iter().all(|text| Version::parse(text).is_none()));
    }
}
