//! Delimiters and whitespace rules, and the `#jinja2:` header that changes them.

use std::borrow::Cow;
use std::sync::LazyLock;

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Value;
use minijinja::syntax::SyntaxConfig;

use crate::literal_eval;

pub const HEADER: &str = "#jinja2:";

type Marker = Cow<'static, str>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub block: [Marker; 2],
    pub variable: [Marker; 2],
    pub comment: [Marker; 2],
    pub line_statement_prefix: Option<String>,
    pub line_comment_prefix: Option<String>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
    pub newline: &'static str,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            block: ["{%".into(), "%}".into()],
            variable: ["{{".into(), "}}".into()],
            comment: ["{#".into(), "#}".into()],
            line_statement_prefix: None,
            line_comment_prefix: None,
            trim_blocks: true,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline: "\n",
        }
    }
}

impl Syntax {
    pub fn usual() -> &'static Self {
        static USUAL: LazyLock<Syntax> = LazyLock::new(Syntax::default);
        &USUAL
    }

    /// Applies the header, if there is one, and returns the text after it.
    pub(super) fn read_header<'a>(&mut self, text: &'a str) -> Result<&'a str> {
        let Some(rest) = text.strip_prefix(HEADER) else { return Ok(text) };
        let (header, body) =
            rest.split_once('\n').ok_or_else(|| Diagnostic::new("Missing newline after '#jinja2:' override."))?;
        for pair in header.split(',') {
            if pair.trim().is_empty() {
                return Err(Diagnostic::new("Empty '#jinja2:' override pair not allowed."));
            }
            let (name, literal) = pair.split_once(':').ok_or_else(|| {
                Diagnostic::new(format!(
                    "Missing key-value separator `:` in '#jinja2:' override pair '{}'.",
                    pair.trim()
                ))
            })?;
            let value = literal_eval(literal.trim()).ok_or_else(|| {
                Diagnostic::new(format!(
                    "Invalid value '{}' for '#jinja2:' override key '{}'.",
                    literal.trim(),
                    name.trim()
                ))
                .hint("Write a Python literal: True, False or a quoted string.")
            })?;
            self.set(name.trim(), &value)?;
        }
        Ok(body)
    }

    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let refuse = |expected: &str, got: &str| {
            Diagnostic::new(format!("TemplateOverrides.{name} must be {expected} instead of {got}"))
        };
        let text = || match value.as_str() {
            Some("") => Err(refuse("a delimiter", "''")),
            text => text.map(String::from).ok_or_else(|| refuse("<class 'str'>", &value.class())),
        };
        let prefix = || if value.is_none() { Ok(None) } else { text().map(Some) };
        let flag =
            || if let Value::Bool(flag) = value { Ok(*flag) } else { Err(refuse("<class 'bool'>", &value.class())) };
        match name {
            "block_start_string" => self.block[0] = text()?.into(),
            "block_end_string" => self.block[1] = text()?.into(),
            "variable_start_string" => self.variable[0] = text()?.into(),
            "variable_end_string" => self.variable[1] = text()?.into(),
            "comment_start_string" => self.comment[0] = text()?.into(),
            "comment_end_string" => self.comment[1] = text()?.into(),
            "line_statement_prefix" => self.line_statement_prefix = prefix()?,
            "line_comment_prefix" => self.line_comment_prefix = prefix()?,
            "trim_blocks" => self.trim_blocks = flag()?,
            "lstrip_blocks" => self.lstrip_blocks = flag()?,
            "keep_trailing_newline" => self.keep_trailing_newline = flag()?,
            "newline_sequence" => {
                let known = ["\n", "\r", "\r\n"].into_iter().find(|newline| value.as_str() == Some(newline));
                self.newline = known.ok_or_else(|| refuse(r"one of ('\n', '\r\n', '\r')", &value.repr()))?;
            }
            _ => return Err(Diagnostic::new(format!("Invalid '#jinja2:' override key '{name}'."))),
        }
        Ok(())
    }

    pub(super) fn for_minijinja(&self) -> Result<SyntaxConfig> {
        static USUAL: LazyLock<Result<SyntaxConfig>> = LazyLock::new(|| Syntax::usual().build());
        if self == Self::usual() { USUAL.clone() } else { self.build() }
    }

    fn build(&self) -> Result<SyntaxConfig> {
        let mut builder = SyntaxConfig::builder();
        builder
            .block_delimiters(self.block[0].clone(), self.block[1].clone())
            .variable_delimiters(self.variable[0].clone(), self.variable[1].clone())
            .comment_delimiters(self.comment[0].clone(), self.comment[1].clone())
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline);
        if let Some(prefix) = &self.line_statement_prefix {
            builder.line_statement_prefix(prefix.clone());
        }
        if let Some(prefix) = &self.line_comment_prefix {
            builder.line_comment_prefix(prefix.clone());
        }
        builder.build().map_err(|_| Diagnostic::new("Block, variable and comment start strings must be different."))
    }
}

/// The tags that exist only if `jinja2_extensions` asks for them.
#[derive(Clone, Copy, Default)]
pub struct Extensions {
    pub do_tag: bool,
    pub loop_controls: bool,
}

impl Extensions {
    /// A template that uses a tag or a function of any other extension fails, and names it.
    pub fn named<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut extensions = Self::default();
        for name in names {
            match name {
                "jinja2.ext.do" | "jinja2.ext.ExprStmtExtension" => extensions.do_tag = true,
                "jinja2.ext.loopcontrols" | "jinja2.ext.LoopControlExtension" => extensions.loop_controls = true,
                _ => warn(
                    Diagnostic::new(format!(
                        "errand lacks the Jinja extension '{name}', so a template that uses it fails."
                    ))
                    .hint("Remove it from jinja2_extensions."),
                ),
            }
        }
        extensions
    }
}
