//! The full report of a diagnostic, with source excerpts.

use std::fmt::Write;

use super::{Diagnostic, Origin, secrets};

const LINES_BEFORE: usize = 2;
const EXCERPT_WIDTH: usize = 120;

impl Diagnostic {
    /// The message, each place with its excerpt, the notes and the hint. It holds no secret.
    pub fn render(&self) -> String {
        self.render_with(write_place)
    }

    /// For a file that is handed on. An excerpt may show the next task, which could be under `no_log`.
    pub fn render_without_source(&self) -> String {
        self.render_with(|report, label, origin, _| _ = write!(report, "\n{label}: {origin}"))
    }

    fn render_with(&self, write_place: fn(&mut String, &str, Origin, usize)) -> String {
        let mut report = secrets::hide(&self.to_string()).into_owned();
        let hidden = |message, place| secrets::hide(&self.quotable(message, place)).into_owned();
        let mut shown: Vec<Origin> = Vec::new();
        for origin in self.0.chain.iter().filter_map(|link| link.origin) {
            if !shown.iter().any(|earlier| (earlier.source, earlier.line) == (origin.source, origin.line)) {
                let label = if shown.is_empty() { "Origin" } else { "Reached from" };
                write_place(&mut report, label, origin, if shown.is_empty() { LINES_BEFORE } else { 0 });
                shown.push(origin);
            }
        }
        for note in &self.0.notes {
            let message = hidden(&note.message, note.origin);
            match note.origin {
                Some(origin) => write_place(&mut report, &message, origin, 0),
                None => _ = write!(report, "\n{message}"),
            }
        }
        if let Some(hint) = &self.0.hint {
            _ = write!(report, "\nHint: {}", hidden(hint, None));
        }
        report
    }
}

fn write_place(report: &mut String, label: &str, origin: Origin, lines_before: usize) {
    _ = write!(report, "\n{label}: {origin}");
    let (line, column) = (origin.line as usize, origin.column as usize);
    if line == 0 {
        return;
    }
    let Some(text) = origin.source.text() else { return };
    let gutter = line.to_string().len() + 2;
    // A long line is shown from shortly before the column.
    let skipped = if column > EXCERPT_WIDTH { column - EXCERPT_WIDTH / 2 } else { 0 };
    for (index, content) in text.split('\n').enumerate().take(line).skip(line.saturating_sub(lines_before + 1)) {
        let visible = content.trim_end().chars().skip(skipped).take(EXCERPT_WIDTH);
        let visible: String = visible.map(|c| if c.is_control() { ' ' } else { c }).collect();
        _ = write!(report, "\n{:>gutter$} | {visible}", index + 1);
    }
    if column > 0 {
        _ = write!(report, "\n{:>gutter$} | {}^", "", " ".repeat(column - skipped - 1));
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
            "Loading failed: unknown keyword\nOrigin: site.yml:2:3\n  1 | - hosts: all\n  2 |   taks: []\n    |   ^\n\
             Hint: Did you mean 'tasks'?"
        );
    }

    #[test]
    fn a_source_without_text_gives_no_excerpt() {
        let source = Source::register("secrets.yml", None);
        assert_eq!(Diagnostic::new("bad").at(source.at(1, 1)).render(), "bad\nOrigin: secrets.yml:1:1");
    }
}
