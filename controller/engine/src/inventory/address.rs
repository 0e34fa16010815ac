//! Host names as an inventory writes them: with a port, with ranges.

use std::net::Ipv6Addr;

use base::diagnostic::{Diagnostic, Result};

pub(super) const MAX_HOSTS: usize = 1_000_000;
/// The limit that DNS sets.
const MAX_NAME_BYTES: usize = 255;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// `host:22` and `[::1]:22`. Anything else is a name as it stands.
pub fn split_port(text: &str) -> (&str, Option<i64>) {
    let split = || {
        let (host, port) = text.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))?;
        let bracketed =
            host.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).filter(|inner| is_address(inner));
        let host = bracketed.or(Some(host).filter(|host| is_address(host) && !without_ranges(host).contains(':')))?;
        Some((host, Some(port.parse().ok()?)))
    };
    split().unwrap_or((text, None))
}

/// A host name or an IP address, with ranges or without.
pub(super) fn is_address(text: &str) -> bool {
    let plain = without_ranges(text);
    let is_label = |label: &str| {
        label.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
            && !label.starts_with('-')
            && label.ends_with(char::is_alphanumeric)
    };
    plain.parse::<Ipv6Addr>().is_ok() || plain.split('.').all(is_label)
}

fn without_ranges(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((head, _, tail)) = first_range(rest) {
        plain.extend([head, "0"]);
        rest = tail;
    }
    plain + rest
}

fn first_range(text: &str) -> Option<(&str, &str, &str)> {
    let (head, rest) = text.split_once('[')?;
    let (range, tail) = rest.split_once(']').filter(|(range, _)| range.contains(':'))?;
    Some((head, range, tail))
}

/// The names that `web[01:20]` stands for.
pub(super) fn expand(pattern: &str) -> Result<Vec<String>> {
    let refuse = |why: &str| {
        Diagnostic::new(format!("The host range in '{pattern}' {why}."))
            .hint("Write a range as [01:20], [a:f] or [0:10:2].")
    };
    if pattern.len() > MAX_NAME_BYTES && first_range(pattern).is_some() {
        let error = Diagnostic::new(format!("A host name with a range is longer than {MAX_NAME_BYTES} bytes."));
        return Err(error.past_limit());
    }
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((head, range, tail)) = first_range(rest) {
        let most = MAX_HOSTS / names.len().max(1);
        let Some(values) = range_values(range, most).map_err(refuse)? else {
            let error = Diagnostic::new(format!("The host range in '{pattern}' gives more than {MAX_HOSTS} hosts."));
            return Err(error.past_limit().hint("Check its bounds."));
        };
        names = names.iter().flat_map(|name| values.iter().map(move |value| format!("{name}{head}{value}"))).collect();
        rest = tail;
    }
    if rest.contains('[') {
        return Err(refuse("must be begin:end or begin:end:step"));
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

/// `None` if there are more than `most`.
fn range_values(range: &str, most: usize) -> Result<Option<Vec<String>>, &'static str> {
    let (begin, end, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [begin, end] => (begin, end, "1"),
        [begin, end, step] => (begin, end, step),
        _ => return Err("must be begin:end or begin:end:step"),
    };
    let begin = if begin.is_empty() { "0" } else { begin };
    let step: usize = step.parse().ok().filter(|step| *step > 0).ok_or("needs a step above zero")?;
    let letter = |text: &str| if text.len() == 1 { LETTERS.find(text) } else { None };
    let (first, last, lettered) = match (letter(begin), letter(end), begin.parse(), end.parse()) {
        (Some(first), Some(last), ..) if first > last => return Err("must have begin <= end"),
        (Some(first), Some(last), ..) => (first, last, true),
        (.., Ok(first), Ok(last)) => (first, last, false),
        _ => return Err("needs two numbers or two letters"),
    };
    let width = if begin.starts_with('0') { begin.len() } else { 0 };
    if width > 1 && width != end.len() {
        return Err("must have a begin and an end of equal length");
    }
    if last.saturating_sub(first) / step >= most {
        return Ok(None);
    }
    let spell = |index: usize| if lettered { LETTERS[index..=index].into() } else { format!("{index:0width$}") };
    Ok(Some((first..=last).step_by(step).map(spell).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_port_is_split_off() {
        assert_eq!(split_port("web[1:3]:22"), ("web[1:3]", Some(22)));
        assert_eq!(split_port("[2001:db8::7]:22"), ("2001:db8::7", Some(22)));
        assert_eq!(split_port("2001:db8::7"), ("2001:db8::7", None));
        assert_eq!(split_port("[1:3]:22"), ("[1:3]", Some(22)));
    }

    #[test]
    fn bad_and_huge_ranges_are_refused() {
        for pattern in ["a[1:]", "a[01:100]", "a[c:a]", "a[1:2:0]", "a[1]", "a[0:2000][0:2000]"] {
            assert!(expand(pattern).is_err(), "{pattern}");
        }
    }
}
