//! Host patterns: unions, `&`, `!`, wildcards, `~regex` and subscripts.

use base::diagnostic::{Diagnostic, Result};
use pycompat::{fnmatch, regex};

use super::address::{is_address, split_port};
use super::{ALL, Inventory, Name, Names};

/// The terms of a pattern. Commas separate them; failing those, colons and spaces do.
pub fn split_pattern(pattern: &str) -> Vec<String> {
    let terms: Vec<&str> = if pattern.contains(',') {
        pattern.split(',').collect()
    } else if is_address(split_port(pattern).0) {
        vec![pattern]
    } else {
        let mut in_brackets = false;
        let separates = move |character: char| {
            in_brackets = character == '[' || (in_brackets && character != ']');
            !in_brackets && (character == ':' || character.is_whitespace())
        };
        pattern.split(separates).collect()
    };
    terms.into_iter().map(str::trim).filter(|term| !term.is_empty()).map(String::from).collect()
}

/// The hosts that a pattern selects, and its terms that named nothing.
#[derive(Debug, Default)]
pub struct Selection {
    pub hosts: Names,
    pub unmatched: Vec<String>,
}

impl Inventory {
    /// Unions come first, then intersections, then exclusions, however the terms are ordered.
    pub fn select(&self, terms: &[String]) -> Result<Selection> {
        let mut selection = Selection::default();
        let mut unions = terms.iter().filter(|term| !term.starts_with(['&', '!'])).peekable();
        if unions.peek().is_none() {
            selection.hosts.extend(self.members(ALL));
        }
        for term in unions {
            match self.hosts.get_key_value(term.as_str()) {
                Some((name, _)) => _ = selection.hosts.insert(name.clone()),
                None => selection.hosts.extend(self.select_term(term, &mut selection.unmatched)?),
            }
        }
        for (operator, keep) in [('&', true), ('!', false)] {
            for term in terms.iter().filter_map(|term| term.strip_prefix(operator)) {
                let named = self.select_term(term, &mut selection.unmatched)?;
                selection.hosts.retain(|host| named.contains(host) == keep);
            }
        }
        Ok(selection)
    }

    fn select_term(&self, term: &str, unmatched: &mut Vec<String>) -> Result<Names> {
        let has_dash = term.rsplit_once('[').is_some_and(|(_, inner)| inner.contains('-'));
        let (term, subscript) = split_subscript(term);
        if has_dash && matches!(subscript, Some(Subscript::Range(..))) {
            base::diagnostic::warn(Diagnostic::new(
                "Use [x:y] inclusive subscripts instead of [x-y] which has been removed",
            ));
        }
        let expression = term.strip_prefix('~').map(|text| regex::compile(text, regex::Flags::default())).transpose();
        let invalid =
            |error: &dyn std::fmt::Display| Diagnostic::new(format!("Invalid host list pattern: {term}: {error}"));
        let expression = expression.map_err(|error| invalid(&error))?;
        let is_wild = term.contains(['*', '?', '[']);
        let matching = |names: &mut dyn Iterator<Item = &Name>| -> Result<Vec<Name>> {
            let mut found = Vec::new();
            for name in names {
                let matches = match &expression {
                    Some(expression) => expression.match_start(name).map_err(|error| invalid(&error))?.is_some(),
                    None if is_wild => fnmatch::matches(name, term),
                    None => &**name == term,
                };
                if matches {
                    found.extend([name.clone()]);
                }
            }
            Ok(found)
        };
        let groups = matching(&mut self.groups.keys())?;
        let mut hosts: Names = groups.iter().flat_map(|group| self.members(group)).collect();
        if is_wild || expression.is_some() {
            hosts.extend(matching(&mut self.host_names())?);
        } else if groups.is_empty() || term.contains('.') {
            hosts.extend(self.resolve_host(term));
        }
        if hosts.is_empty() && groups.is_empty() {
            unmatched.push(term.into());
        }
        match subscript {
            None => Ok(hosts),
            Some(Subscript::Range(first, last)) => {
                Ok(hosts.into_iter().take(last.saturating_add(1)).skip(first).collect())
            }
            Some(Subscript::Index(index)) => {
                let position = if index < 0 { hosts.len().checked_add_signed(index) } else { Some(index as usize) };
                let host = position.and_then(|position| hosts.get_index(position)).cloned();
                let message = || format!("No hosts matched the subscripted pattern '{term}[{index}]'");
                Ok(Names::from_iter([host.ok_or_else(|| Diagnostic::new(message()).hint("Positions count from 0."))?]))
            }
        }
    }
}

enum Subscript {
    Index(isize),
    /// Both ends are included.
    Range(usize, usize),
}

fn split_subscript(term: &str) -> (&str, Option<Subscript>) {
    let split = || {
        let (name, inner) = term.strip_suffix(']')?.rsplit_once('[').filter(|(name, _)| !name.is_empty())?;
        let subscript = match (inner.parse(), inner.split_once([':', '-'])) {
            (Ok(index), _) => Subscript::Index(index),
            (_, Some((first, ""))) => Subscript::Range(first.parse().ok()?, usize::MAX),
            (_, Some((first, last))) => Subscript::Range(first.parse().ok()?, last.parse().ok()?),
            _ => return None,
        };
        Some((name, Some(subscript)))
    };
    // In a regular expression, brackets are a class of characters.
    if term.starts_with('~') { (term, None) } else { split().unwrap_or((term, None)) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    /// Host `hN` is in group `gK` if bit K of N is set.
    fn inventory() -> Inventory {
        let mut inventory = Inventory::default();
        for host in 0..16 {
            inventory.add_host(&format!("h{host}"), ALL);
            for bit in (0..4).filter(|bit| host >> bit & 1 == 1) {
                inventory.add_host(&format!("h{host}"), &format!("g{bit}"));
            }
        }
        inventory.reconcile().unwrap();
        inventory
    }

    #[test]
    fn addresses_and_subscripts_keep_their_colons() {
        assert_eq!(split_pattern("2001:db8::7"), ["2001:db8::7"]);
        assert_eq!(split_pattern("web[1:2]:!db &up"), ["web[1:2]", "!db", "&up"]);
    }

    proptest! {

        #[test]
        fn terms_combine_as_sets_in_any_order(terms in prop::collection::vec(("[&!]?", 0..4), 1..6), separator in "[,:]") {
            let bits = |operator: &str| terms.iter().filter(|(o, _)| o == operator).fold(0, |bits, (_, bit)| bits | 1 << bit);
            let selected = |host: &i32| (bits("") == 0 || host & bits("") != 0) && host & bits("&") == bits("&") && host & bits("!") == 0;
            let expected: BTreeSet<Name> = (0..16).filter(selected).map(|host| format!("h{host}").into()).collect();
            let pattern: Vec<_> = terms.iter().map(|(operator, bit)| format!("{operator}g{bit}")).collect();
            let found = inventory().select(&split_pattern(&pattern.join(&separator))).unwrap();
            prop_assert_eq!(found.hosts.into_iter().collect::<BTreeSet<_>>(), expected);
        }

        #[test]
        fn any_pattern_gives_known_hosts_or_an_error(pattern in "[gh0-3*?~!&:,\\[\\]()é -]{0,12}") {
            let inventory = inventory();
            let hosts = inventory.select(&split_pattern(&pattern)).unwrap_or_default().hosts;
            prop_assert!(hosts.iter().all(|host| inventory.host(host).is_some()));
        }
    }
}
