//! The verdict, the failures and the changes, short enough for a comment on a pull request.
//!
//! All that a user or a host has written stands in code spans and blocks, where it can be neither a link nor a mention.

use indexmap::IndexSet;

use super::MARK;
use super::record::{Mark, NoteKind, Record, Row};
use super::verdict::{COUNTERS, Verdict, columns, counted};

/// The bytes of each section. GitHub takes 65,536 in all.
const SECTION_SIZE: usize = 6_000;
const BLOCK_LINES: usize = 30;
const LINE_LENGTH: usize = 160;
const NAMED_HOSTS: usize = 5;

pub fn text(record: &Record, verdict: &Verdict) -> String {
    let playbooks = Vec::from_iter(record.playbooks.iter().take(NAMED_HOSTS).map(|name| code(name) + ": ")).concat();
    let mut text = format!("{MARK}\n## {}\n\n{playbooks}{}.\n\n", verdict.headline, verdict.facts);
    text.extend(verdict.error.iter().map(|error| block("text", error)));
    let total = |column: usize| record.counts.values().map(|counts| columns(counts)[column]).sum::<usize>().to_string();
    let totals = Vec::from_iter((0..COUNTERS.len()).map(total));
    text += &format!("| {} |\n|{}\n| {} |\n\n", COUNTERS.join(" | "), "--:|".repeat(totals.len()), totals.join(" | "));
    let notes = |kind, marks| record.rows.iter().flat_map(move |row| entries(record, row, kind, marks));
    let listed = |mark| {
        let marked = record.rows.iter().map(move |row| (row, row.hosts_marked(&[mark])));
        marked.filter(|(_, hosts)| !hosts.is_empty()).map(|(row, hosts)| line(record, row, "", &hosts))
    };
    text += &section("Failures", notes(NoteKind::Failure, &[Mark::Failed, Mark::Unreachable, Mark::Unfinished]));
    text += &section("Without a result", listed(Mark::Unfinished));
    text += &section(if record.is_check { "Would change" } else { "Changes" }, notes(NoteKind::Change, &[]));
    text += &section("Could not be checked", listed(Mark::Unchecked));
    text.trim_end().to_owned() + "\n"
}

/// `marks` chooses the hosts, unless it is empty.
fn entries(record: &Record, row: &Row, kind: NoteKind, marks: &[Mark]) -> Vec<String> {
    let entries = row.notes.iter().filter(|(topic, _)| topic.kind == kind).filter_map(|(topic, members)| {
        let members = members.iter().filter(|(host, _)| marks.is_empty() || marks.contains(&row.cells[*host].mark));
        let mut hosts = Vec::from_iter(members.clone().map(|(host, _)| *host).collect::<IndexSet<_>>());
        hosts.sort_unstable();
        let body = &record.texts[members.clone().next()?.1];
        let body = match kind {
            _ if body.is_empty() => String::new(),
            NoteKind::Change => block("diff", body),
            _ => format!("<details><summary>Details</summary>\n\n{}</details>\n\n", block("text", body)),
        };
        Some(line(record, row, &record.texts[topic.heading], &hosts) + &body)
    });
    entries.collect()
}

fn line(record: &Record, row: &Row, heading: &str, hosts: &[usize]) -> String {
    let mut names =
        Vec::from_iter(hosts.iter().take(NAMED_HOSTS).map(|host| code(&record.host_name(*host)))).join(", ");
    if hosts.len() > NAMED_HOSTS {
        names = format!("{} ({names} and {} more)", counted(hosts.len(), "host"), hosts.len() - NAMED_HOSTS);
    }
    let heading = if heading.is_empty() { String::new() } else { format!(": {}", code(heading)) };
    format!("**{}** on {names}{heading}\n\n", code(&row.title))
}

/// An entry that does not fit is cut to its first line, and at last left out.
fn section(title: &str, entries: impl Iterator<Item = String>) -> String {
    let (mut text, mut left_out) = (String::new(), 0);
    for entry in entries {
        match text.len() {
            size if size + entry.len() <= SECTION_SIZE * 2 / 3 || size == 0 => text += &entry,
            size if size < SECTION_SIZE => text.extend([entry.lines().next().unwrap_or_default(), "\n\n"]),
            _ => left_out += 1,
        }
    }
    if left_out > 0 {
        text += &format!("And {left_out} more, which `--report FILE.html` shows.\n\n");
    }
    if text.is_empty() { text } else { format!("### {title}\n\n{text}") }
}

fn shortened(line: &str) -> String {
    let end = line.floor_char_boundary(LINE_LENGTH);
    if end < line.len() { format!("{}…", &line[..end]) } else { line.into() }
}

/// Longer than any run of backticks in `text`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|character| character != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

fn code(text: &str) -> String {
    let text = shortened(&Vec::from_iter(text.split_whitespace()).join(" "));
    let (fence, space) = (fence(&text, 1), if text.contains('`') || text.is_empty() { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}

fn block(language: &str, text: &str) -> String {
    let lines = Vec::from_iter(text.trim_end().lines());
    let mut kept: String = lines.iter().take(BLOCK_LINES).map(|line| shortened(line) + "\n").collect();
    if lines.len() > BLOCK_LINES {
        kept += &format!("[{} left out]\n", counted(lines.len() - BLOCK_LINES, "line"));
    }
    let fence = fence(&kept, 3);
    format!("{fence}{language}\n{kept}{fence}\n\n")
}
