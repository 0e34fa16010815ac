//! Errors and warnings: what went wrong, where, why, and what to do.
//!
//! A `Diagnostic` is a chain of messages from the root cause outwards, each with an optional place in a source file,
//! plus a hint. Every layer adds its context as the error passes up, and the command line renders the result.

mod notices;
mod quotations;
mod render;
pub mod secrets;
mod source;
pub mod status_line;

use std::fmt;

pub use notices::{
    Notice, REMOVAL, deprecate, deprecation, relay, set_notice_handler, set_verbosity, trace, verbose, verbosity, warn,
    warnings_raised,
};
pub use quotations::quoted_parts;
pub use source::{Origin, Source};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// What callers tell errors apart by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    General,
    /// Content that cannot be loaded: bad YAML, an unknown keyword or module.
    Parse,
    /// An undefined variable was used.
    Undefined,
    /// Flags or settings that make no sense.
    Options,
}

/// A message and the place that it is about.
#[derive(Clone, Debug)]
pub struct Note {
    pub message: String,
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug)]
struct Inner {
    kind: DiagnosticKind,
    /// From the root cause outwards. Never empty.
    chain: Vec<Note>,
    notes: Vec<Note>,
    hint: Option<String>,
    is_past_limit: bool,
    ciphertext: Option<String>,
}

/// `Display` gives the one line that goes into a result's `msg`; [`Diagnostic::render`] gives the full report.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Inner>);

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        let chain = vec![Note { message: message.into(), origin: None }];
        Self(Box::new(Inner {
            kind: DiagnosticKind::General,
            chain,
            notes: Vec::new(),
            hint: None,
            is_past_limit: false,
            ciphertext: None,
        }))
    }

    pub fn parse(message: impl Into<String>) -> Self {
        Self::new(message).with_kind(DiagnosticKind::Parse)
    }

    pub fn with_kind(mut self, kind: DiagnosticKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Says that the content is too large, not malformed, so that no caller tries it as something else or goes on
    /// without it.
    pub fn past_limit(mut self) -> Self {
        self.0.is_past_limit = true;
        self
    }

    pub fn is_past_limit(&self) -> bool {
        self.0.is_past_limit
    }

    /// Says which `!vault` value could not be decrypted. A template may yet open it with a password of its own.
    pub fn about_ciphertext(mut self, ciphertext: &str) -> Self {
        self.0.ciphertext = Some(ciphertext.into());
        self
    }

    pub fn ciphertext(&self) -> Option<&str> {
        self.0.ciphertext.as_deref()
    }

    /// Gives the outermost message a place, unless it has one.
    pub fn at(mut self, origin: impl Into<Option<Origin>>) -> Self {
        if let Some(outermost) = self.0.chain.last_mut() {
            outermost.origin = outermost.origin.or(origin.into());
        }
        self
    }

    /// Says what was being done when this happened. The message becomes `context: message`.
    pub fn context(mut self, message: impl Into<String>) -> Self {
        self.0.chain.push(Note { message: message.into(), origin: None });
        self
    }

    /// Puts `new` in the place of each message that is `old`.
    pub fn reword(mut self, old: &str, new: &str) -> Self {
        self.0.chain.iter_mut().filter(|link| link.message == old).for_each(|link| link.message = new.into());
        self
    }

    /// The message that was added last.
    pub fn outermost(&self) -> &str {
        self.0.chain.last().map_or("", |link| &link.message)
    }

    /// Adds a related place to the full report only, such as a definition that led here.
    pub fn note(mut self, message: impl Into<String>, origin: impl Into<Option<Origin>>) -> Self {
        self.0.notes.push(Note { message: message.into(), origin: origin.into() });
        self
    }

    /// Says what to do. The first hint stays, since it was given closest to the cause.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint.get_or_insert_with(|| hint.into());
        self
    }

    /// Hints at the candidate that `name` is most likely a misspelling of, if there is one.
    pub fn suggest<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        match pycompat::spelling::nearest(name, candidates) {
            Some(nearest) => self.hint(format!("Did you mean '{}'?", nearest.as_ref())),
            None => self,
        }
    }

    /// What to do about it.
    pub fn advice(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    pub fn kind(&self) -> DiagnosticKind {
        self.0.kind
    }

    /// The place closest to the cause.
    pub fn origin(&self) -> Option<Origin> {
        self.0.chain.iter().find_map(|link| link.origin)
    }

    /// The root cause alone, without the contexts around it.
    pub fn cause(&self) -> &str {
        &self.0.chain[0].message
    }

    /// One of its messages, without the text of any encrypted file that it is about.
    fn quotable<'a>(&self, message: &'a str, own_place: Option<Origin>) -> std::borrow::Cow<'a, str> {
        let places = self.0.chain.iter().filter_map(|link| link.origin).chain(own_place);
        quotations::without_encrypted_text(message, places)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for context in self.0.chain[1..].iter().rev() {
            write!(formatter, "{}: ", self.quotable(&context.message, None).trim_end_matches('.'))?;
        }
        formatter.write_str(&self.quotable(self.cause(), None))
    }
}

impl std::error::Error for Diagnostic {}

impl From<std::io::Error> for Diagnostic {
    fn from(error: std::io::Error) -> Self {
        Self::new(pycompat::describe_io_error(&error))
    }
}

/// Adds a context to any error that converts to a [`Diagnostic`].
pub trait Context<T> {
    fn context<S: Into<String>>(self, message: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: Into<Diagnostic>> Context<T> for Result<T, E> {
    fn context<S: Into<String>>(self, message: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|error| error.into().context(message()))
    }
}
