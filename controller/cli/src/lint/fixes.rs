//! `--fix`: replaces single words in a file, so that its comments and layout stay as they are.

use std::collections::BTreeMap;
use std::path::Path;

use base::diagnostic::{Context, Origin, Result};
use base::vault::{Rewrite, RewriteMode};

use super::Finding;

#[derive(Clone)]
pub enum Fix {
    /// The module's name at this place becomes that one.
    Rename { origin: Origin, old: String, new: String },
    /// The number after the key at this place becomes octal digits in quotes.
    QuoteMode { key: Origin },
}

impl Fix {
    fn origin(&self) -> Origin {
        let (Self::Rename { origin, .. } | Self::QuoteMode { key: origin }) = self;
        *origin
    }

    /// `rest` is the line from the origin on. `None` where it is written in an unusual way, such as through an alias.
    fn apply(&self, rest: &str) -> Option<String> {
        match self {
            Self::Rename { old, new, .. } => {
                let (quote, name) = rest.split_at(usize::from(rest.starts_with(['"', '\''])));
                name.strip_prefix(old.as_str()).map(|after| format!("{quote}{new}{after}"))
            }
            Self::QuoteMode { .. } => {
                let (key, value) = rest.split_once(':')?;
                let number = value.trim_start();
                let after = number.trim_start_matches(|character: char| character.is_digit(8));
                let (space, digits) = (&value[..value.len() - number.len()], &number[..number.len() - after.len()]);
                let is_whole =
                    (3..=4).contains(&digits.len()) && !after.starts_with(|it: char| it.is_alphanumeric() || it == '_');
                is_whole.then(|| format!("{key}:{space}\"{digits:0>4}\"{after}"))
            }
        }
    }
}

/// Changes all files or none, and returns how many findings it has mended.
pub fn apply<'a>(findings: impl Iterator<Item = &'a Finding>) -> Result<usize> {
    let mut by_file: BTreeMap<&Path, Vec<&Fix>> = BTreeMap::new();
    for finding in findings {
        by_file.entry(&finding.path).or_default().extend(&finding.violation.fix);
    }
    let (mut rewrite, mut count) = (Rewrite::default(), 0);
    for (path, mut fixes) in by_file.into_iter().filter(|(_, fixes)| !fixes.is_empty()) {
        let bytes = std::fs::read(path).context(|| format!("Unable to read {}", path.display()))?;
        // Another encoding could not be written back as it was.
        let Ok(text) = str::from_utf8(&bytes) else { continue };
        let body = text.trim_start_matches('\u{feff}');
        let mut lines = Vec::from_iter(body.split_inclusive('\n').map(String::from));
        // From the right, so that the columns of a line stay true.
        fixes.sort_by_key(|fix| std::cmp::Reverse(fix.origin().column));
        let mended = fixes.iter().filter_map(|fix| mend(&mut lines, fix)).count();
        if mended > 0 {
            let mark = &text[..text.len() - body.len()];
            rewrite.stage(path, format!("{mark}{}", lines.concat()).as_bytes(), RewriteMode::Kept)?;
            count += mended;
        }
    }
    rewrite.commit().map(|()| count)
}

fn mend(lines: &mut [String], fix: &Fix) -> Option<()> {
    let origin = fix.origin();
    let line = lines.get_mut((origin.line as usize).checked_sub(1)?)?;
    let (start, _) = line.char_indices().nth((origin.column as usize).checked_sub(1)?)?;
    *line = format!("{}{}", &line[..start], fix.apply(&line[start..])?);
    Some(())
}
