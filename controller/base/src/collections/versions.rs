//! The versions of collections, and ranges such as `>=1.2,!=1.4.0,<2`.

use std::cmp::Ordering;

use semver::Version;

use crate::diagnostic::{Diagnostic, Result};

/// As a range it accepts all versions. As a version it belongs to a collection that states none, and fits all ranges.
pub const ANY: &str = "*";

/// Missing numbers are zeros.
pub fn parse(text: &str) -> Option<Version> {
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let zeros = ".0".repeat(2_usize.saturating_sub(numbers.matches('.').count()));
    Version::parse(&format!("{numbers}{zeros}{rest}")).ok()
}

#[derive(Clone, Debug)]
pub struct VersionRange {
    pub text: String,
    /// How a version may compare with each bound.
    bounds: Vec<(&'static [Ordering], Version)>,
}

impl VersionRange {
    pub fn parse(text: &str) -> Result<Self> {
        use Ordering::{Equal, Greater, Less};
        let refuse =
            || Diagnostic::new(format!("'{text}' is no range of versions.")).hint("Write one like '>=1.2.0,<2.0.0'.");
        let bound = |part: &str| {
            let (operator, version) = part.split_at(part.find(|c| !"<>=!".contains(c))?);
            let accepted: &[Ordering] = match operator {
                "" | "=" | "==" => &[Equal],
                "!=" => &[Less, Greater],
                "<" => &[Less],
                "<=" => &[Less, Equal],
                ">" => &[Greater],
                ">=" => &[Greater, Equal],
                _ => return None,
            };
            Some((accepted, parse(version.trim())?))
        };
        let parts = text.split(',').map(str::trim).filter(|part| !matches!(*part, "" | ANY));
        Ok(Self { text: text.into(), bounds: parts.map(bound).collect::<Option<_>>().ok_or_else(refuse)? })
    }

    pub fn accepts(&self, version: &str) -> bool {
        let fits = |version: Version| {
            self.bounds.iter().all(|(accepted, bound)| accepted.contains(&version.cmp_precedence(bound)))
        };
        version == ANY || self.bounds.is_empty() || parse(version).is_some_and(fits)
    }

    pub fn is_exact(&self) -> bool {
        self.bounds.iter().any(|(accepted, _)| *accepted == [Ordering::Equal])
    }
}

/// The release of ansible-core whose behaviour errand has.
pub const ANSIBLE_VERSION: [i64; 3] = [2, 21, 5];

pub fn ansible_version() -> String {
    ANSIBLE_VERSION.map(|part| part.to_string()).join(".")
}

/// Judges a collection's `requires_ansible`. A demand that errand cannot read counts as met.
pub fn suits_core(demand: &str) -> bool {
    VersionRange::parse(demand).ok().is_none_or(|range| range.accepts(&ansible_version()))
}
