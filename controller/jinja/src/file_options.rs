//! How a template file is read.

use base::value::Map;

/// The options of the `template` module and lookup. `None` means Jinja's default.
#[derive(Clone, Debug)]
pub struct FileOptions {
    pub block_start_string: Option<String>,
    pub block_end_string: Option<String>,
    pub variable_start_string: Option<String>,
    pub variable_end_string: Option<String>,
    pub comment_start_string: Option<String>,
    pub comment_end_string: Option<String>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    /// `\n`, `\r` or `\r\n`, as control characters or spelled with backslashes.
    pub newline_sequence: Option<String>,
    /// The file's name as the task gave it, for `template_path`.
    pub name: Option<String>,
    /// For `template_destpath`.
    pub dest: Option<String>,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self {
            block_start_string: None,
            block_end_string: None,
            variable_start_string: None,
            variable_end_string: None,
            comment_start_string: None,
            comment_end_string: None,
            trim_blocks: true,
            lstrip_blocks: false,
            newline_sequence: None,
            name: None,
            dest: None,
        }
    }
}

impl FileOptions {
    /// The delimiters that the arguments of a `template` task choose. `None` if only a run can tell them.
    pub fn of_literal_arguments(args: &Map) -> Option<Self> {
        let delimiter = |name: &str| match args.get(name) {
            None => Some(None),
            Some(value) => value.as_text().filter(|text| !text.is_template()).map(|text| Some(text.to_string())),
        };
        Some(Self {
            block_start_string: delimiter("block_start_string")?,
            block_end_string: delimiter("block_end_string")?,
            variable_start_string: delimiter("variable_start_string")?,
            variable_end_string: delimiter("variable_end_string")?,
            comment_start_string: delimiter("comment_start_string")?,
            comment_end_string: delimiter("comment_end_string")?,
            ..Self::default()
        })
    }
}
