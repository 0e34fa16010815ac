//! How YAML is to be laid out.

/// The options of PyYAML's `dump`. The default is block style, two spaces and sorted keys.
#[derive(Clone, Debug)]
pub struct EmitOptions {
    pub indent: usize,
    /// `None` writes only the containers that hold nothing but scalars in flow style.
    pub flow: Option<bool>,
    pub sort_keys: bool,
    /// Negative means that lines are never folded.
    pub width: Option<i32>,
    /// One of `'`, `"`, `|` and `>`, for every scalar.
    pub style: Option<char>,
    /// With this, a string of several lines is written as a `|` block, with the text that it gives.
    pub block_text: Option<fn(&str) -> String>,
    pub canonical: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    pub line_break: &'static str,
    /// The minor version for a `%YAML` directive.
    pub version: Option<i32>,
}

impl Default for EmitOptions {
    fn default() -> Self {
        Self {
            indent: 2,
            flow: Some(false),
            sort_keys: true,
            width: None,
            style: None,
            block_text: None,
            canonical: false,
            explicit_start: false,
            explicit_end: false,
            line_break: "\n",
            version: None,
        }
    }
}
