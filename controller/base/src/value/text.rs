//! Strings, and the three marks that travel with them.
//!
//! The origin lets an error point at the line where the string was written. Trust decides whether it may be rendered as
//! a template, which text from a host never is. The vault mark keeps it out of output.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::diagnostic::Origin;

/// A string with its marks. Made by `From`, it has none: it is inert, whatever it contains.
#[derive(Clone)]
pub struct Text {
    content: Arc<str>,
    origin: Option<Origin>,
    trusted: bool,
    vaulted: bool,
}

impl Text {
    /// Text that the author wrote. Nothing else is ever rendered as a template.
    pub fn authored(content: &str, origin: Option<Origin>) -> Self {
        Self { content: content.into(), origin, trusted: true, vaulted: false }
    }

    pub fn as_str(&self) -> &str {
        &self.content
    }

    pub fn shared(&self) -> Arc<str> {
        self.content.clone()
    }

    pub fn origin(&self) -> Option<Origin> {
        self.origin
    }

    pub fn is_trusted(&self) -> bool {
        self.trusted
    }

    pub fn is_vaulted(&self) -> bool {
        self.vaulted
    }

    pub fn with_origin(self, origin: Option<Origin>) -> Self {
        Self { origin, ..self }
    }

    pub fn with_trust(self, trusted: bool) -> Self {
        Self { trusted, ..self }
    }

    pub fn with_vault_mark(self, vaulted: bool) -> Self {
        Self { vaulted, ..self }
    }

    /// Other content under the same marks, for a part cut out of this text.
    pub fn derive(&self, content: &str) -> Self {
        Self { content: content.into(), ..*self }
    }

    /// Whether this is trusted and has Jinja delimiters in it.
    pub fn is_template(&self) -> bool {
        let opens_tag = |(index, _)| matches!(self.as_bytes().get(index + 1), Some(b'{' | b'%' | b'#'));
        self.trusted && (self.match_indices('{').any(opens_tag) || self.starts_with("#jinja2:"))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.content
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.content
    }
}

impl From<Arc<str>> for Text {
    fn from(content: Arc<str>) -> Self {
        Self { content, origin: None, trusted: false, vaulted: false }
    }
}

impl From<&str> for Text {
    fn from(content: &str) -> Self {
        Arc::<str>::from(content).into()
    }
}

impl From<String> for Text {
    fn from(content: String) -> Self {
        Arc::<str>::from(content).into()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.content)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.vaulted { formatter.write_str("<vaulted>") } else { fmt::Debug::fmt(&self.content, formatter) }
    }
}
