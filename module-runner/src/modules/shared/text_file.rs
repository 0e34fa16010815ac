//! A file that is edited as text. Edits see only `\n`; the lines that they leave alone keep their bytes.

use std::collections::{HashMap, VecDeque};

use crate::prelude::*;
use crate::python::bytes::displayable;
use crate::python::codec::Codec;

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
    codec: Codec,
    /// As it is on disk, if it exists.
    original: Option<String>,
    verbatim: bool,
    follow: bool,
    pub text: String,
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
        let codec = Codec::named(&options.encoding).map_err(|message| Failure::new(message).parameter("encoding"))?;
        if target.is_dir(path) {
            return Err(failure!("Path {path} is a directory !").with(fields! { rc: 256 }));
        }
        let decode = |content: Vec<u8>| {
            codec
                .decode(&content)
                .ok_or_else(|| failure!("{path} is not valid {}.", options.encoding).parameter("encoding"))
        };
        let original = target.read_if_exists(path)?.map(decode).transpose()?;
        let text = original.as_deref().unwrap_or_default().replace("\r\n", "\n");
        Ok(Self { path, options, codec, original, verbatim: false, follow: true, text })
    }

    /// For an edit that is to see carriage returns, and to decide line endings itself.
    pub fn verbatim(self) -> Self {
        Self { text: self.original.clone().unwrap_or_default(), verbatim: true, ..self }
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
        let restored =
            restore_line_endings(self.original.as_deref().filter(|_| !self.verbatim).unwrap_or_default(), edited);
        let content_changed =
            self.original.as_ref().map_or(create || !edited.is_empty(), |original| *original != restored);
        let written = if content_changed {
            let content = self.codec.encode(&restored).map_err(|character| {
                failure!("'{character}' cannot be written in {}.", options.encoding).parameter("encoding")
            })?;
            if !self.exists() {
                target.apply(step::Directories(parent(&real_path), &FileAttributes::default()))?;
            }
            let write = step::Write::bytes(&real_path, &content, &options.attributes).without_diff();
            target.apply(write.backup(options.backup).validate(options.validate.as_deref()))?
        } else {
            let attributes_changed =
                self.exists() && target.apply(step::Attributes(&real_path, &options.attributes))?;
            step::Written { attributes_changed, ..Default::default() }
        };

        let shown = |text| if target.diff_mode() { displayable(text) } else { String::new() };
        let content_diff = fields! { before: shown(&self.text), after: shown(edited) };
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
    let crlf_count = original.matches("\r\n").count();
    if crlf_count == 0 {
        return edited.into();
    }
    let usual = if crlf_count * 2 > original.matches('\n').count() { "\r\n" } else { "\n" };
    let mut endings: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in original.split_inclusive('\n') {
        if let Some(body) = line.strip_suffix("\r\n").or(line.strip_suffix('\n')) {
            endings.entry(body).or_default().push_back(&line[body.len()..]);
        }
    }
    let mut restored = String::with_capacity(edited.len() + crlf_count);
    for line in edited.split_inclusive('\n') {
        let Some(body) = line.strip_suffix('\n') else { return restored + line };
        let known = endings.get_mut(body).and_then(VecDeque::pop_front);
        restored.extend([body, known.unwrap_or(if body.ends_with('\r') { "\n" } else { usual })]);
    }
    restored
}

/// The lines of a text, each with its newline.
pub fn lines_of(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Joins lines, giving a newline to each but the last that lacks one, so that none is glued to the next.
pub fn join_lines<S: AsRef<str>>(lines: &[S]) -> String {
    let mut text = String::new();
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
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let original: String =
                (0..random.usize(..12)).map(|_| ["a", "\r", "\n", "\r\n"][random.usize(..4)]).collect();
            assert_eq!(restore_line_endings(&original, &original.replace("\r\n", "\n")), original);
        }
    }
}
