//! A file that is edited as text. Edits see only `\n`; the lines that they leave alone keep their bytes.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use pycompat::bytes::displayable;
use pycompat::codec::BYTE_ORDER_MARK;
use sdk::prelude::*;

use super::encoding::Encoding;

params! {
    EditOptions {
        /// Before a change, keep the old file beside it, with the time in its name.
        backup: bool = false,
        /// A command that must accept the new content before it is put in place. `%s` stands for its path.
        validate: Option<String>,
        /// The file's encoding.
        encoding: String = "utf-8",
    }
    include { attributes: FileAttributes }
}

impl EditOptions {
    pub fn plain(backup: bool, attributes: FileAttributes) -> Self {
        Self { backup, validate: None, encoding: "utf-8".into(), attributes }
    }
}

pub struct TextFile<'p> {
    path: &'p str,
    options: &'p EditOptions,
    encoding: Encoding<'p>,
    /// Whether a byte order mark was taken off the text, to be put back when it is saved.
    has_mark: bool,
    /// The text as it is on disk, if the file exists.
    original: Option<String>,
    /// The text with `\n` for each `\r\n`, if it has any and the edit is not to see them.
    normalized: Option<String>,
    follow: bool,
}

pub struct Saved {
    pub content_changed: bool,
    pub written: step::Written,
    content_diff: JsonMap,
    attributes_diff: Option<JsonMap>,
}

impl<'p> TextFile<'p> {
    /// A file that is not there reads as empty.
    pub fn open(target: &Target, path: &'p str, options: &'p EditOptions) -> Result<Self> {
        let encoding = Encoding::named(target, &options.encoding).map_err(|failure| failure.parameter("encoding"))?;
        target.lock_for_editing(path)?;
        if target.is_dir(path) {
            return Err(failure!("Path {path} is a directory !").with(fields! { rc: 256 }));
        }
        let decode = |content: Vec<u8>| {
            encoding
                .decode(target, content)?
                .ok_or_else(|| failure!("{path} is not valid {}.", options.encoding).parameter("encoding"))
        };
        let original = target.read_if_exists(path)?.map(decode).transpose()?;
        let normalized = original.as_ref().filter(|text| text.contains("\r\n")).map(|text| text.replace("\r\n", "\n"));
        Ok(Self { path, options, encoding, has_mark: false, original, normalized, follow: true })
    }

    pub fn text(&self) -> &str {
        self.normalized.as_deref().or(self.original.as_deref()).unwrap_or_default()
    }

    /// For an edit that is to see carriage returns, and to decide line endings itself.
    pub fn verbatim(self) -> Self {
        Self { normalized: None, ..self }
    }

    /// For an edit of lines: a byte order mark is no part of the first, and stays at the start of the file.
    pub fn past_mark(mut self) -> Self {
        for text in [&mut self.original, &mut self.normalized].into_iter().flatten() {
            if text.starts_with(BYTE_ORDER_MARK) {
                text.remove(0);
                self.has_mark = true;
            }
        }
        self
    }

    /// Whether a link is written through, as it is unless told otherwise, or replaced.
    pub fn follow(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    pub fn exists(&self) -> bool {
        self.original.is_some()
    }

    /// `noun` is what the module's message calls the path.
    pub fn require(&self, noun: &str) -> Result<()> {
        if self.exists() {
            return Ok(());
        }
        Err(failure!("{noun} {} does not exist !", self.path).with(fields! { rc: 257 }).parameter("path"))
    }

    /// Writes `edited` if it differs or `create` asks for a file that is missing, then sets the attributes.
    pub fn save(&self, target: &mut Target, edited: &str, create: bool) -> Result<Saved> {
        let (options, real_path) =
            (self.options, if self.follow { target.through_link(self.path) } else { self.path.into() });
        let restored: Cow<str> = match (&self.original, &self.normalized) {
            (Some(original), Some(normalized)) if normalized == edited => original.into(),
            (Some(original), Some(_)) => restore_line_endings(original, edited).into(),
            _ => edited.into(),
        };
        let content_changed =
            self.original.as_ref().map_or(create || !edited.is_empty(), |original| *original != restored);
        let written = if content_changed {
            let restored = if self.has_mark { format!("{BYTE_ORDER_MARK}{restored}").into() } else { restored };
            let content = self.encoding.encode(target, &restored)?;
            if !self.exists() {
                let folder = parent(&real_path);
                let made = target.apply(step::Directories(folder, &FileAttributes::default()));
                made.map_err(|cause| failure!("Error creating {folder} ({})", cause.message()))?;
            }
            let write = step::Write::bytes(&real_path, &content, &options.attributes).without_diff();
            target.apply(write.backup(options.backup).validate(options.validate.as_deref()))?
        } else {
            let attributes_changed =
                self.exists() && target.apply(step::Attributes(&real_path, &options.attributes))?;
            step::Written { attributes_changed, ..Default::default() }
        };

        let shown = |text| if target.diff_mode() { displayable(text) } else { String::new() };
        let content_diff = fields! { before: shown(self.text()), after: shown(edited) };
        let properties = target.take_properties();
        let attributes_diff = match properties.before.is_empty() {
            _ if target.check_mode() && !self.exists() => None,
            true => Some(JsonMap::new()),
            false => Some(fields! { before: properties.before, after: properties.after }),
        };
        Ok(Saved { content_changed, written, content_diff, attributes_diff })
    }
}

impl Saved {
    /// `edit` if the content changed, and a note if the attributes did.
    pub fn message(&self, edit: &str) -> String {
        let parts = [
            (self.content_changed, edit),
            (self.written.attributes_changed, "ownership, perms or SE linux context changed"),
        ];
        parts.iter().filter(|(happened, _)| *happened).map(|(_, part)| *part).collect::<Vec<_>>().join(" and ")
    }

    pub fn content_diff(&self, header: &str) -> JsonMap {
        with_header(self.content_diff.clone(), header)
    }

    /// The content's diff, then the attributes'.
    pub fn diffs(&self, path: &str) -> Json {
        let content = self.content_diff(&format!("{path} (content)"));
        match self.attributes_diff.clone() {
            Some(attributes) => vec![content, with_header(attributes, &format!("{path} (file attributes)"))].into(),
            None => content.into(),
        }
    }
}

fn with_header(mut diff: JsonMap, header: &str) -> JsonMap {
    diff.extend(fields! { before_header: header, after_header: header });
    diff
}

/// Each line that was there before gets its own ending back, and a new line the ending that most lines have.
fn restore_line_endings(original: &str, edited: &str) -> String {
    let (crlf_count, line_count) = (original.matches("\r\n").count(), original.matches('\n').count());
    let usual = if crlf_count * 2 > line_count { "\r\n" } else { "\n" };
    // Only the lines from the first change to the last need a table, which takes far more memory than they do.
    let (old_head, new_head) = same_lines(original.split_inclusive('\n'), edited.split_inclusive('\n'));
    let (old, new) = (&original[old_head..], &edited[new_head..]);
    let (old_tail, new_tail) = same_lines(old.split_inclusive('\n').rev(), new.split_inclusive('\n').rev());
    let ((old, tail), new) = (old.split_at(old.len() - old_tail), &new[..new.len() - new_tail]);

    let mut endings: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in old.split_inclusive('\n') {
        if let Some(body) = body_of(line).filter(|body| crlf_count < line_count || body.ends_with('\r')) {
            endings.entry(body).or_default().push_back(&line[body.len()..]);
        }
    }
    let mut restored = String::with_capacity(edited.len() + crlf_count);
    restored.push_str(&original[..old_head]);
    for line in new.split_inclusive('\n') {
        let Some(body) = line.strip_suffix('\n') else { return restored + line };
        let known = endings.get_mut(body).and_then(VecDeque::pop_front);
        restored.extend([body, known.unwrap_or(if body.ends_with('\r') { "\n" } else { usual })]);
    }
    restored + tail
}

/// `None` for a line without an ending.
fn body_of(line: &str) -> Option<&str> {
    line.strip_suffix("\r\n").or(line.strip_suffix('\n'))
}

/// How many bytes of each side agree but for their line endings.
fn same_lines<'t>(old: impl Iterator<Item = &'t str>, new: impl Iterator<Item = &'t str>) -> (usize, usize) {
    let agree =
        |(old, new): &(&str, &str)| body_of(old).map_or(old == new, |body| new.strip_suffix('\n') == Some(body));
    old.zip(new).take_while(agree).fold((0, 0), |sum, (old, new)| (sum.0 + old.len(), sum.1 + new.len()))
}

/// Each line with its newline, and where it is.
pub fn placed_lines(text: &str) -> impl DoubleEndedIterator<Item = (Range<usize>, &str)> {
    text.split_inclusive('\n').map(|line| {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        (start..start + line.len(), line)
    })
}

/// The lines of a text, each with its newline.
pub fn lines_of(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Joins lines, giving a newline to each but the last that lacks one, so that none is glued to the next.
pub fn join_lines<S: AsRef<str>>(lines: &[S]) -> String {
    let mut text = String::with_capacity(lines.iter().map(|line| line.as_ref().len() + 1).sum());
    for line in lines {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(line.as_ref());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untouched_lines_keep_their_endings() {
        assert_eq!(restore_line_endings("a\r\nb\nc\r\n", "new\na\nb\nend"), "new\r\na\r\nb\nend");
        assert_eq!(restore_line_endings("a\r\nb\r\nc\nd\r\na\n", "a\nx\nc\ny\na\n"), "a\r\nx\r\nc\ny\r\na\n");
        assert_eq!(restore_line_endings("a\r\nb\r\r\nc\r\n", "x\nb\r\ny\n"), "x\r\nb\r\r\ny\r\n");
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let original: String =
                (0..random.usize(..12)).map(|_| ["a", "\r", "\n", "\r\n"][random.usize(..4)]).collect();
            assert_eq!(restore_line_endings(&original, &original.replace("\r\n", "\n")), original);
        }
    }
}
