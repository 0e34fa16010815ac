//! `--report`: the run as a page for a browser, or as Markdown for a pull request.
//!
//! [`record`] keeps what both show, and [`verdict`] sums it up.

mod html;
mod markdown;
mod record;
mod verdict;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::{Config, paths};
use base::diagnostic::{Context, Diagnostic, Result};
use engine::executor::{Event, EventListener};
use parking_lot::Mutex;

use self::record::{Note, Record};
use self::verdict::Verdict;
use super::{Screen, diff, files};

/// Near the start of both kinds of file.
const MARK: &str = "<!-- errand report -->";

type Format = fn(&Record, &Verdict) -> String;

pub struct Documents {
    files: Vec<(PathBuf, Format)>,
    screen: Arc<Screen>,
    diff_context: usize,
    record: Mutex<Record>,
}

impl Documents {
    /// Refuses now what it could not write at the end. `None` if there is no path.
    pub fn new(paths: &[PathBuf], screen: Arc<Screen>, config: &Config) -> Result<Option<Self>> {
        let check = |path: &PathBuf| {
            let format = format_for(path).context(|| format!("Could not write the report to {}", path.display()))?;
            Ok((paths::absolute(path), format))
        };
        let files = paths.iter().map(check).collect::<Result<Vec<_>>>()?;
        let diff_context = diff::context_lines(config);
        Ok((!files.is_empty()).then(|| Self { files, screen, diff_context, record: Record::new().into() }))
    }

    pub fn note_check_mode(&self, is_check: bool) {
        self.record.lock().is_check = is_check;
    }

    pub fn finish(&self, exit_code: u8, error: Option<&Diagnostic>) {
        let mut record = self.record.lock();
        record.end();
        let verdict = Verdict::of(&record, exit_code, error);
        for (path, format) in &self.files {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            files::save(path.parent().unwrap_or(path), &name, &format(&record, &verdict));
        }
    }
}

/// A file that is there already must be an earlier report, since `--report README.md` is easily typed.
fn format_for(path: &Path) -> Result<Format> {
    let format: Format = match path.extension().and_then(|it| it.to_str()).map(str::to_lowercase).as_deref() {
        Some("html" | "htm") => html::page,
        Some("md") => markdown::text,
        _ => return Err(Diagnostic::new("its name must end in .html or .md")),
    };
    if path.exists() {
        let mut start = Vec::new();
        File::open(path)?.take(100).read_to_end(&mut start)?;
        if !start.is_empty() && !String::from_utf8_lossy(&start).contains(MARK) {
            let error = Diagnostic::new("the file exists, and is not a report of errand's");
            return Err(error.hint("Name another file after --report, or remove this one."));
        }
    }
    let path = paths::absolute(path);
    tempfile::tempfile_in(path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&path))?;
    Ok(format)
}

impl EventListener for Documents {
    fn observe(&self, event: &Event) {
        match event {
            Event::Abandoned { exit_code } => self.finish(*exit_code, None),
            Event::Item(report) | Event::Result(report) => {
                // A diff may take long, and other hosts need not wait for it.
                let note = Note::of(report, self.diff_context, &self.screen);
                self.record.lock().add_result(report, matches!(event, Event::Item(_)), note);
            }
            _ => self.record.lock().observe(event),
        }
    }
}
