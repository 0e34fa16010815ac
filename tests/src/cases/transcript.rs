//! The part of a run that is compared: its report without diagnostics, and the files under `out/`.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

pub fn of(output: &str, root: &Path) -> io::Result<Vec<String>> {
    let anonymous = |text: &str| text.replace(&*root.to_string_lossy(), "$ROOT");
    let files = describe_files(root)?;
    Ok(report_lines(&anonymous(output)).into_iter().chain(files.iter().map(|line| anonymous(line))).collect())
}

fn report_lines(output: &str) -> Vec<String> {
    let [stars, temp_file, diagnostic, report_line, failure] = [
        r" \*{3,}$",
        r"^\+\+\+ after: /\S*/ansible-local-\S+",
        r"^\[(ERROR|WARNING|DEPRECATION WARNING)\]",
        r"^((fatal|failed|ok|changed|skipping|included): |(PLAY|TASK|RUNNING HANDLER|NO MORE HOSTS) |\S+ \| [A-Z]+|\.\.\.ignoring|FAILED - RETRYING|\$ |\[exit \d+\])",
        r"^((?:fatal|failed): .*?|\S+ \| (?:FAILED|UNREACHABLE)!) => \{",
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"));
    let (mut kept, mut in_diagnostic, mut in_failure) = (Vec::new(), false, false);
    for line in output.split(['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}']) {
        let line = temp_file.replace(&stars.replace(line.trim_end(), " ***"), "+++ after: $$TEMP").into_owned();
        if in_failure {
            in_failure = line != "}";
            continue;
        }
        in_diagnostic = diagnostic.is_match(&line) || (in_diagnostic && !report_line.is_match(&line));
        if !in_diagnostic && !line.is_empty() {
            let headline = failure.captures(&line).map(|found| found[1].to_owned());
            in_failure = headline.is_some() && line.ends_with('{');
            kept.push(headline.unwrap_or(line));
        }
    }
    kept
}

/// By name, without following links.
pub fn entries_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        entries.push(entry.path());
        if entry.file_type()?.is_dir() {
            entries.extend(entries_below(&entry.path())?);
        }
    }
    entries.sort();
    Ok(entries)
}

fn describe_files(root: &Path) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    for path in entries_below(&root.join("out"))? {
        let (name, metadata) = (path.strip_prefix(root).unwrap_or(&path).display(), path.symlink_metadata()?);
        let mode = metadata.permissions().mode() & 0o7777;
        if metadata.is_symlink() {
            lines.push(format!("{name} -> {}", path.read_link()?.display()));
        } else if metadata.is_dir() {
            lines.push(format!("{name}/ {mode:04o}"));
        } else {
            lines.push(format!("{name} {mode:04o}"));
            lines.extend(rows(&std::fs::read(&path)?).map(|row| format!("    {}", quoted(row))));
        }
    }
    Ok(lines)
}

/// Each with its ending, which is LF, CRLF or a lone CR.
fn rows(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.chunk_by(|this, next| *this != b'\n' && (*this != b'\r' || *next == b'\n'))
}

/// As Python writes bytes.
fn quoted(row: &[u8]) -> String {
    let quote = if row.contains(&b'\'') && !row.contains(&b'"') { '"' } else { '\'' };
    let escaped = |byte: &u8| match char::from(*byte) {
        other @ ('"' | '\'') if other != quote => other.to_string(),
        _ => byte.escape_ascii().to_string(),
    };
    format!("{quote}{}{quote}", row.iter().map(escaped).collect::<String>())
}
