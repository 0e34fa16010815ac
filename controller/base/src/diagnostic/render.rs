//! The full report of a diagnostic, with source excerpts.

use std::fmt::Write;

use super::{Diagnostic, Origin, secrets};

const LINES_BEFORE: usize = 2;
const EXCERPT_WIDTH: usize = 120;

impl Diagnostic {
    /// The message and each place with its excerpt, laid out as Ansible does, and then the notes and the hint. It holds
    /// no secret.
    pub fn render(&self) -> String {
        let (mut report, steps) = (secrets::hide(&self.to_string()).into_owned(), self.steps());
        for (index, (message, origin)) in steps.iter().enumerate() {
            if steps.len() > 1 {
                report.extend([if index == 0 { "\n\n" } else { "\n\n<<< caused by >>>\n\n" }, message]);
            }
            write_place(&mut report, "Origin", *origin, LINES_BEFORE);
        }
        let help = self.help(|help, label, origin| write_place(help, label, origin, 0));
        if !steps.is_empty() && !help.is_empty() {
            report.push('\n');
        }
        report + &help
    }

    /// For a file that is handed on. An excerpt may show the next task, which could be under `no_log`.
    pub fn render_without_source(&self) -> String {
        let write_place = |report: &mut String, label: &str, origin| _ = write!(report, "\n{label}: {origin}");
        let mut report = secrets::hide(&self.to_string()).into_owned();
        for (index, (_, origin)) in self.steps().into_iter().rev().enumerate() {
            write_place(&mut report, if index == 0 { "Origin" } else { "Reached from" }, origin);
        }
        report + &self.help(write_place)
    }

    fn hidden(&self, message: &str, place: Option<Origin>) -> String {
        secrets::hide(&self.quotable(message, place)).into_owned()
    }

    /// The places from the outermost inwards, each with the messages about it. One without a place goes with its cause.
    fn steps(&self) -> Vec<(String, Origin)> {
        let Some(mut place) = self.origin() else { return Vec::new() };
        let mut steps: Vec<(String, Origin)> = Vec::new();
        for link in &self.0.chain {
            let message = self.hidden(&link.message, None);
            let context = message.trim_end_matches('.');
            place = link.origin.unwrap_or(place);
            match steps.last_mut() {
                Some((cause, origin)) if *origin == place => *cause = format!("{context}: {cause}"),
                Some(_) => steps.push((format!("{context}."), place)),
                None => steps.push((message, place)),
            }
        }
        steps.reverse();
        steps
    }

    /// The notes and the hint, each on a new line.
    fn help(&self, write_place: impl Fn(&mut String, &str, Origin)) -> String {
        let mut help = String::new();
        for note in &self.0.notes {
            let message = self.hidden(&note.message, note.origin);
            match note.origin {
                Some(origin) => write_place(&mut help, &message, origin),
                None => _ = write!(help, "\n{message}"),
            }
        }
        if let Some(hint) = &self.0.hint {
            _ = write!(help, "\nHint: {}", self.hidden(hint, None));
        }
        help
    }
}

fn write_place(report: &mut String, label: &str, origin: Origin, lines_before: usize) {
    _ = write!(report, "\n{label}: {origin}");
    let (line, column) = (origin.line as usize, origin.column as usize);
    if line == 0 {
        return;
    }
    let Some(text) = origin.source.text() else { return };
    if lines_before > 0 {
        report.push('\n');
    }
    let gutter = line.to_string().len();
    let width = EXCERPT_WIDTH - gutter - 1;
    // A long line is shown from shortly before the column.
    let skipped = if column > width - 3 { column - width / 2 } else { 0 };
    for (index, content) in text.split('\n').enumerate().take(line).skip(line.saturating_sub(lines_before + 1)) {
        let visible = content.trim_end_matches('\r').chars().skip(skipped);
        let is_cut = visible.clone().nth(width).is_some();
        let visible = visible.take(if is_cut { width - 3 } else { width });
        let visible: String = visible.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let space = if visible.is_empty() { "" } else { " " };
        _ = write!(report, "\n{:>gutter$}{space}{visible}{}", index + 1, if is_cut { "..." } else { "" });
    }
    if column > 0 {
        _ = write!(report, "\n{}^ column {column}", " ".repeat(gutter + column - skipped));
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnostic::{Diagnostic, Source};

    #[test]
    fn the_report_shows_the_line_the_column_and_the_nearest_name() {
        let source = Source::register("site.yml", Some("- hosts: all\n  taks: []\n".into()));
        let error = Diagnostic::new("unknown keyword").at(source.at(2, 3)).suggest("taks", ["tasks", "roles"]);
        assert_eq!(
            error.context("Loading failed.").render(),
            "Loading failed: unknown keyword\nOrigin: site.yml:2:3\n\n1 - hosts: all\n2   taks: []\n    ^ column 3\n\n\
             Hint: Did you mean 'tasks'?"
        );
    }

    #[test]
    fn a_source_without_text_gives_no_excerpt() {
        let source = Source::register("secrets.yml", None);
        assert_eq!(Diagnostic::new("bad").at(source.at(1, 1)).render(), "bad\nOrigin: secrets.yml:1:1");
    }
}
