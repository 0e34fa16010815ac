//! Hides what a secret replaces in a diff. The old password is in no vault any more, so no search finds it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::{Map, Value};
use crate::diagnostic::secrets::MASK;

/// Stands for the replaced value. It differs from the mask, or the line would not show as changed.
const OLD: &str = "******** (old)";
/// After this long the lines are matched only roughly, which hides more of them.
const MATCHING_TIME: Duration = Duration::from_secs(1);

/// `hidden` is `exact` without the secrets that are known. Nothing happens unless they are a diff.
pub fn hide_replaced(exact: &Map, hidden: &mut Map) {
    if let Some((old, new)) = sides(exact).zip(sides(hidden)).map(|([old, new], [old_shown, new_shown])| {
        (DiffSide { exact: old, shown: old_shown }, DiffSide { exact: new, shown: new_shown })
    }) {
        let before = old_value(&old, &new);
        if let (Some(before), Some(after)) = (before.as_str(), new.shown.as_str())
            && new.is_secret()
        {
            let [before, after] = without_other_passwords(before, after);
            hidden.update(&Map::new().with("before", before).with("after", after));
        } else {
            hidden.insert("before", before);
        }
    }
    if let Some(text) = hidden.get("prepared").and_then(Value::as_str).filter(|text| text.contains(MASK)) {
        hidden.insert("prepared", unified(text));
    }
}

/// A file that gets one secret often holds others, which a later task or loop item is about to replace.
fn without_other_passwords(before: &str, after: &str) -> [String; 2] {
    let hide = |line: &str, mask: &str| {
        if line.contains(MASK) {
            return None;
        }
        let (name, value) = line.split_once(['=', ':'])?;
        let name = name.trim_end_matches([' ', '\t', '"', '\'']).to_lowercase();
        let is_password =
            ["_pass", "passwd", "password", "_pw", "secret", "token"].iter().any(|end| name.ends_with(end));
        let (start, end) = (line.len() - value.trim_start().len(), line.trim_end().len());
        (is_password && start < end).then(|| format!("{}{mask}{}", &line[..start], &line[end..]))
    };
    let [old_lines, new_lines] = [before, after].map(|text| text.split_inclusive('\n').collect::<HashSet<_>>());
    let old = |line| hide(line, if new_lines.contains(line) { MASK } else { OLD }).unwrap_or_else(|| line.into());
    let new = |line| match hide(line, MASK) {
        Some(hidden) if old_lines.contains(line) => hidden,
        _ => line.into(),
    };
    [before.split_inclusive('\n').map(old).collect(), after.split_inclusive('\n').map(new).collect()]
}

fn sides(diff: &Map) -> Option<[&Value; 2]> {
    Some([diff.get("before")?, diff.get("after")?])
}

struct DiffSide<T> {
    exact: T,
    shown: T,
}

impl<T: PartialEq> DiffSide<T> {
    fn is_secret(&self) -> bool {
        self.exact != self.shown
    }
}

impl<'a> DiffSide<&'a Value> {
    fn entry(&self, key: &Value) -> Option<Self> {
        let entry = |map: &'a Value| map.as_map()?.get_by_value(key);
        Some(Self { exact: entry(self.exact)?, shown: entry(self.shown)? })
    }

    fn lines(&self) -> Option<Vec<DiffSide<&'a str>>> {
        let lines = |text: &'a Value| Some(text.as_str()?.split_inclusive('\n'));
        Some(lines(self.exact)?.zip(lines(self.shown)?).map(|(exact, shown)| DiffSide { exact, shown }).collect())
    }
}

fn old_value(old: &DiffSide<&Value>, new: &DiffSide<&Value>) -> Value {
    if old.exact == new.exact {
        return new.shown.clone();
    } else if !old.is_secret() && !new.is_secret() {
        return old.shown.clone();
    }
    if let Some((old, new)) = old.lines().zip(new.lines()) {
        return old_text(&old, &new).into();
    }
    match (old.shown, new.shown) {
        (Value::Map(entries), Value::Map(_)) => {
            let entry = |(key, shown): (&Value, &Value)| match old.entry(key).zip(new.entry(key)) {
                Some((old, new)) => (key.clone(), old_value(&old, &new)),
                None => (key.clone(), shown.clone()),
            };
            Value::Map(entries.iter().map(entry).collect())
        }
        (shown, _) if shown.is_truthy() && new.is_secret() => OLD.into(),
        (shown, _) => shown.clone(),
    }
}

/// What a line sets: its text before `=` or `:`, or else its first word. Empty if the line starts with a secret.
fn setting(line: &str) -> &str {
    let start = line.split(MASK).next().unwrap_or_default().trim_start();
    let name = start.split_once(['=', ':']).or_else(|| start.split_once(char::is_whitespace));
    name.map(|(name, _)| name.trim()).filter(|name| name.contains(char::is_alphanumeric)).unwrap_or_default()
}

fn old_text(old: &[DiffSide<&str>], new: &[DiffSide<&str>]) -> String {
    let [old_lines, new_lines] = [old, new].map(|side| side.iter().map(|line| line.exact).collect::<Vec<_>>());
    let deadline = Some(Instant::now() + MATCHING_TIME);
    let secret_lines: Vec<&str> = new.iter().filter(|line| line.is_secret()).map(|line| line.shown).collect();
    let secret_settings: HashSet<&str> = secret_lines.iter().map(|line| setting(line)).collect();
    let mut text = String::new();
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline) {
        let (tag, removed, added) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            text.extend(new[added].iter().map(|line| line.shown));
            continue;
        }
        // A secret of several lines may have become shorter, so its neighbours count as well.
        let has_text = |line: &&DiffSide<&str>| !line.exact.trim().is_empty();
        let neighbours = [new[..added.start].iter().rfind(has_text), new[added.end..].iter().find(has_text)];
        let is_inside_secret = neighbours.iter().flatten().any(|line| line.shown.trim() == MASK);
        let (removed, added) = (&old[removed], &new[added]);
        let old_settings: HashSet<&str> = removed.iter().map(|line| setting(line.exact)).collect();
        let is_paired =
            |line: &DiffSide<&str>| !setting(line.shown).is_empty() && old_settings.contains(setting(line.shown));
        let is_unclear = is_inside_secret || added.iter().any(|line| line.is_secret() && !is_paired(line));
        let plain_settings: HashSet<&str> =
            added.iter().filter(|line| !line.is_secret()).map(|line| setting(line.exact)).collect();
        for line in removed {
            let name = Some(setting(line.exact)).filter(|name| !name.is_empty());
            let is_replaced = name.is_some_and(|name| secret_settings.contains(name))
                || (is_unclear && !name.is_some_and(|name| plain_settings.contains(name)));
            match (is_replaced || line.is_secret()) && has_text(&line) {
                true => text.push_str(&old_line(line.exact, &secret_lines)),
                false => text.push_str(line.shown),
            }
        }
    }
    text
}

/// Hides an old line, except for the start that it shares with a new line, which is shown anyway.
fn old_line(line: &str, secret_lines: &[&str]) -> String {
    let mut starts = secret_lines.iter().filter_map(|new| Some(new.split_once(MASK)?.0));
    let start = starts.find(|start| !start.trim().is_empty() && line.starts_with(start)).unwrap_or_default();
    format!("{start}{OLD}{}", if line.ends_with('\n') { "\n" } else { "" })
}

/// In a diff that a module has made itself, the removed lines before an added secret go.
fn unified(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    let mut is_replaced = false;
    for line in text.split('\n').rev() {
        let is_removed = line.starts_with('-') && !line.starts_with("--- ");
        is_replaced = match line.chars().next() {
            Some('+') => is_replaced || line.contains(MASK),
            Some('-' | '\\') => is_replaced,
            _ => false,
        };
        lines.push(if is_replaced && is_removed { format!("-{OLD}") } else { line.into() });
    }
    lines.reverse();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::secrets;

    fn before(old: &str, new: &str) -> String {
        secrets::remember(b"New-Secret-1\nNew-Secret-2");
        Map::new().with("before", old).with("after", new).hidden().get("before").unwrap().to_string()
    }

    #[test]
    fn only_the_line_that_a_secret_replaces_is_hidden() {
        let new = "port = 81\npassword = New-Secret-1\nend\n";
        assert_eq!(
            before("port = 80\npassword = old\ndebug = 1\nend\n", new),
            "port = 80\npassword = ******** (old)\ndebug = 1\nend\n"
        );
        assert_eq!(before("port = 80\npass old\nend\n", new), "port = 80\n******** (old)\nend\n");
        assert_eq!(before("port = 81\nend\npassword=old", new), "port = 81\nend\n******** (old)");
    }

    #[test]
    fn a_line_that_a_long_secret_has_lost_is_hidden() {
        let old = "a\nNew-Secret-1\nrevoked\nNew-Secret-2\n";
        assert_eq!(before(old, "a\nNew-Secret-1\nNew-Secret-2\n"), "a\n********\n******** (old)\n********\n");
    }

    #[test]
    fn a_modules_own_diff_loses_the_old_line_too() {
        assert_eq!(
            unified("--- a\n+++ b\n-x\n y\n-old\n+a\n+********"),
            "--- a\n+++ b\n-x\n y\n-******** (old)\n+a\n+********"
        );
    }
}
