//! `--diff`.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use base::config::Config;
use base::config::settings::output::DIFF_CONTEXT;
use base::value::{JsonStyle, Value};
use engine::executor::{HostResult, Status};
use engine::playbook::keywords;
use similar::{DiffOp, DiffTag};

use super::{Screen, Tone};

/// Once the run is interrupted, a diff gets this long. What is unmatched by then is shown as replaced whole.
const HURRIED_TIME: Duration = Duration::from_millis(500);

pub fn has_diff(report: &HostResult) -> bool {
    report.diff && report.status == Status::Changed && report.result.flag("diff")
}

fn all_lines(screen: &Screen, report: &HostResult, context: usize) -> Vec<(Tone, String)> {
    let started = Instant::now();
    let is_late = || screen.is_hurried() && started.elapsed() > HURRIED_TIME;
    keywords::list(&report.result, "diff").iter().flat_map(|diff| lines_of(&diff.hidden(), context, &is_late)).collect()
}

/// Empty if the result has no diff.
pub fn as_text(screen: &Screen, report: &HostResult, context: usize) -> String {
    let lines = if has_diff(report) { all_lines(screen, report, context) } else { Vec::new() };
    lines.iter().flat_map(|(_, line)| [line.strip_suffix('\n').unwrap_or(line), "\n"]).collect()
}

pub fn context_lines(config: &Config) -> usize {
    config.integer(&DIFF_CONTEXT).unwrap_or(3).max(0) as usize
}

pub fn print_diff(screen: &Screen, report: &HostResult, config: &Config) {
    let lines = all_lines(screen, report, context_lines(config));
    // The colour is reset before each line's end.
    let spans =
        lines.iter().flat_map(|(tone, line)| [(*tone, line.strip_suffix('\n').unwrap_or(line)), (Tone::Plain, "\n")]);
    if !lines.is_empty() {
        screen.write(false, &spans.collect::<Vec<_>>());
    }
}

fn lines_of(diff: &Value, context: usize, is_late: &dyn Fn() -> bool) -> Vec<(Tone, String)> {
    let mut lines = Vec::new();
    for (side, key) in [("destination", "dst"), ("source", "src")] {
        if diff.get(&format!("{key}_binary")).is_some() {
            lines.push((Tone::Plain, format!("diff skipped: {side} file appears to be binary")));
        }
    }
    for (side, key) in [("destination", "dst_larger"), ("source", "src_larger")] {
        lines.extend(
            diff.get(key).map(|limit| (Tone::Plain, format!("diff skipped: {side} file size is greater than {limit}"))),
        );
    }
    if let (Some(before), Some(after)) = (diff.get("before"), diff.get("after")) {
        let hunks = hunks(&split(before), &split(after), context, is_late);
        let header = |side: &str| {
            diff.get(&format!("{side}_header")).map_or_else(|| side.into(), |name| format!("{side}: {name}"))
        };
        if !hunks.is_empty() {
            lines.extend([
                (Tone::DiffRemove, format!("--- {}", header("before"))),
                (Tone::DiffAdd, format!("+++ {}", header("after"))),
            ]);
            lines.extend(hunks.into_iter().chain([(Tone::Plain, String::new())]));
        }
    }
    lines.extend(diff.get("prepared").filter(|text| text.is_truthy()).map(|text| (Tone::Plain, text.to_string())));
    lines
}

fn split(side: &Value) -> Vec<String> {
    let text = match side {
        Value::None => String::new(),
        Value::Map(_) => side.json_text(&JsonStyle { ensure_ascii: true, ..JsonStyle::BLOCK }) + "\n",
        _ => side.to_string(),
    };
    let ended =
        |line: &str| if line.ends_with('\n') { line.into() } else { format!("{line}\n\\ No newline at end of file\n") };
    text.split_inclusive('\n').map(ended).collect()
}

fn hunks(before: &[String], after: &[String], context: usize, is_late: &dyn Fn() -> bool) -> Vec<(Tone, String)> {
    let span = |range: Range<usize>| match range.len() {
        0 => format!("{},0", range.start),
        1 => format!("{}", range.start + 1),
        length => format!("{},{length}", range.start + 1),
    };
    let mut lines = Vec::new();
    for group in similar::group_diff_ops(operations(before, after, is_late), context) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let (old, new) = (first.old_range().start..last.old_range().end, first.new_range().start..last.new_range().end);
        lines.push((Tone::DiffLines, format!("@@ -{} +{} @@", span(old), span(new))));
        for (tag, old, new) in group.iter().map(DiffOp::as_tag_tuple) {
            let mut add = |tone, mark: char, part: &[String]| {
                lines.extend(part.iter().map(|line| (tone, format!("{mark}{line}"))))
            };
            if tag == DiffTag::Equal {
                add(Tone::Plain, ' ', &before[old]);
            } else {
                add(Tone::DiffRemove, '-', &before[old]);
                add(Tone::DiffAdd, '+', &after[new]);
            }
        }
    }
    lines
}

/// Ratcliff and Obershelp's matching: the longest common run, then the same on each side of it.
/// Ansible's diffs are made this way, and a shortest edit would group the same change differently.
fn operations(before: &[String], after: &[String], is_late: &dyn Fn() -> bool) -> Vec<DiffOp> {
    const LONG_FILE: usize = 200;
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, line) in after.iter().enumerate() {
        places.entry(line).or_default().push(index);
    }
    // In a long file, a line as common as a blank one anchors nothing.
    places.retain(|_, indexes| after.len() < LONG_FILE || indexes.len() <= after.len() / 100 + 1);
    let (mut operations, mut pending) = (Vec::new(), vec![(0..before.len(), 0..after.len())]);
    while let Some((old, new)) = pending.pop() {
        let (old_index, new_index, len) = longest_run(before, after, &places, &old, &new, is_late);
        if len > 0 {
            operations.push(DiffOp::Equal { old_index, new_index, len });
            pending.extend([
                (old.start..old_index, new.start..new_index),
                (old_index + len..old.end, new_index + len..new.end),
            ]);
        } else if !old.is_empty() || !new.is_empty() {
            operations.push(DiffOp::Replace {
                old_index: old.start,
                old_len: old.len(),
                new_index: new.start,
                new_len: new.len(),
            });
        }
    }
    operations.sort_by_key(|operation| (operation.old_range().start, operation.new_range().start));
    operations
}

/// Where it starts on each side, and its length. Of equal runs, the first.
fn longest_run(
    before: &[String],
    after: &[String],
    places: &HashMap<&str, Vec<usize>>,
    old: &Range<usize>,
    new: &Range<usize>,
    is_late: &dyn Fn() -> bool,
) -> (usize, usize, usize) {
    let (mut old_start, mut new_start, mut length) = (old.start, new.start, 0);
    let mut runs_ending_before: HashMap<usize, usize> = HashMap::new();
    for old_index in old.clone().take_while(|_| !is_late()) {
        let mut extended = HashMap::new();
        for &new_index in
            places.get(before[old_index].as_str()).into_iter().flatten().filter(|index| new.contains(index))
        {
            let run = runs_ending_before.get(&new_index).unwrap_or(&0) + 1;
            extended.insert(new_index + 1, run);
            if run > length {
                (old_start, new_start, length) = (old_index + 1 - run, new_index + 1 - run, run);
            }
        }
        runs_ending_before = extended;
    }
    let common = |left: &mut dyn Iterator<Item = (&String, &String)>| left.take_while(|(old, new)| old == new).count();
    let earlier = common(&mut before[old.start..old_start].iter().rev().zip(after[new.start..new_start].iter().rev()));
    let later = common(&mut before[old_start + length..old.end].iter().zip(&after[new_start + length..new.end]));
    (old_start - earlier, new_start - earlier, earlier + length + later)
}

#[cfg(test)]
mod tests {
    use base::value::Map;

    use super::*;

    #[test]
    fn a_missing_final_newline_is_a_difference() {
        let diff = Map::new().with("before", "a\nb").with("after", "a\nb\n").with("before_header", "f");
        let lines: Vec<String> = lines_of(&diff.into(), 3, &|| false).into_iter().map(|(_, line)| line).collect();
        assert_eq!(
            lines,
            ["--- before: f", "+++ after", "@@ -1,2 +1,2 @@", " a\n", "-b\n\\ No newline at end of file\n", "+b\n", ""]
        );
    }
}
