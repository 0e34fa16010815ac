//! Reports that are files.

use std::io::Write;
use std::path::{Path, PathBuf};

use base::diagnostic::{Diagnostic, warn};
use base::value::{JsonStyle, Value};
use engine::executor::{Event, EventListener, Status};

use super::dump::abridged;

/// The file appears whole or not at all, and for its owner alone. A failure does not stop the run.
pub fn save(folder: &Path, name: &str, content: &str) {
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content.as_bytes())?;
        // A host's name may hold slashes.
        file.persist(folder.join(name.replace('/', "_"))).map_err(|error| error.error)
    };
    if let Err(error) = write() {
        warn(Diagnostic::from(error).context(format!("Unable to write a report into {}", folder.display())));
    }
}

/// The `tree` callback: each host's last result, in a file of its name.
pub struct Tree(pub PathBuf);

impl EventListener for Tree {
    fn observe(&self, event: &Event) {
        if let Event::Result(report) = event
            && report.status != Status::Skipped
        {
            let style = if report.always_shown { JsonStyle::BLOCK } else { JsonStyle::LINE };
            save(&self.0, report.host, &Value::Map(abridged(report)).json_text(&style));
        }
    }
}
