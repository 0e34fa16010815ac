//! From source text to a tree. minijinja parses; `dialect` covers where its grammar differs from Jinja2's.
//!
//! `dialect` first rewrites the text, minijinja parses that, and the `lower_*` files turn its tree into ours (`tree`).

mod dialect;
mod lower_expression;
mod lower_statement;
mod options;
mod phrases;
mod scan;
pub mod tree;

use std::borrow::Cow;

use base::diagnostic::{Diagnostic, Origin, Result, Source};
use minijinja::machinery;

use self::dialect::Adapted;
use self::lower_statement::Lowering;
use self::options::HEADER;
pub use self::options::{Extensions, Syntax};
use self::tree::{Stmt, Template};

/// How a string in a playbook is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Template,
    Expression,
    /// An expression in whose string literals templates are rendered.
    Condition,
}

/// A file that another includes, imports or extends has that one's syntax, and no header of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileRole {
    Main,
    Included,
}

pub fn compile_inline(text: &str, form: Form, extensions: Extensions) -> Result<Template> {
    if form == Form::Template {
        return compile_template(text, None, FileRole::Main, &Syntax::default(), extensions)
            .map_err(|error| error.context("Syntax error in template"));
    }
    compile_expression(text, form).map_err(|error| {
        if base::value::Text::authored(text, None).is_template() {
            error.context("Syntax error in expression. Template delimiters are not supported in expressions")
        } else {
            error.context("Syntax error in expression")
        }
    })
}

pub fn compile_file(
    text: &str,
    source: Source,
    role: FileRole,
    syntax: &Syntax,
    extensions: Extensions,
) -> Result<Template> {
    let has_tags = [&syntax.block, &syntax.variable, &syntax.comment].iter().any(|[open, _]| text.contains(&**open));
    if role == FileRole::Main && !has_tags && !text.starts_with(HEADER) {
        // Not a template at all, so even its line endings stay.
        return Ok(Template { body: vec![Stmt::Text(text.into())], ..Template::default() });
    }
    compile_template(text, Some(source), role, syntax, extensions)
        .map_err(|error| error.context("Syntax error in template"))
}

fn compile_expression(text: &str, form: Form) -> Result<Template> {
    let text = unify_newlines(text);
    let adapted = dialect::adapt_expression(&text)?;
    let places = Places::new(None, &text, 0, &adapted);
    let parsed = machinery::parse_expr(&adapted.text).map_err(|error| places.describe(&error, None))?;
    let mut lowering = Lowering::new(&places, Syntax::default(), Extensions::default());
    lowering.renders_literals = form == Form::Condition;
    let body = vec![Stmt::Print(lowering.expression(&parsed)?)];
    Ok(Template { is_expression: true, ..lowering.into_template(body) })
}

fn compile_template(
    text: &str,
    source: Option<Source>,
    role: FileRole,
    syntax: &Syntax,
    extensions: Extensions,
) -> Result<Template> {
    let (final_newline, mut syntax) = (syntax.newline, syntax.clone());
    let body = if role == FileRole::Main { syntax.read_header(text) } else { Ok(text) };
    let body = body.map_err(|error| error.at(source.map(|source| source.at(1, 1))))?;
    let unified = unify_newlines(body);
    // In a playbook, YAML has already given meaning to the backslashes of a printed expression.
    let adapted = dialect::adapt_template(&unified, &syntax, source.is_none())?;
    let places = Places::new(source, &unified, usize::from(body.len() < text.len()), &adapted);
    let parsed = machinery::parse(&adapted.text, "", syntax.for_minijinja()?)
        .map_err(|error| places.describe(&error, Some(&syntax)))?;
    let mut lowering = Lowering::new(&places, syntax, extensions);
    let statements = lowering.statements(std::slice::from_ref(&parsed))?;
    let trailing_newlines = body.len() - body.trim_end_matches('\n').len();
    Ok(Template { trailing_newlines, final_newline, ..lowering.into_template(statements) })
}

fn unify_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

/// Turns offsets in the adapted text into places in the file.
struct Places<'a> {
    source: Option<Source>,
    original: &'a str,
    adapted: &'a Adapted,
    header_lines: usize,
    line_starts: Vec<usize>,
}

impl<'a> Places<'a> {
    /// Columns are counted in characters only this far into a line, which keeps one huge line linear.
    const EXACT_COLUMNS: usize = 400;

    fn new(source: Option<Source>, original: &'a str, header_lines: usize, adapted: &'a Adapted) -> Self {
        let line_starts = source.map(|_| original.match_indices('\n').map(|(index, _)| index + 1).collect());
        Self { source, original, adapted, header_lines, line_starts: line_starts.unwrap_or_default() }
    }

    fn at(&self, offset: usize) -> Option<Origin> {
        let source = self.source?;
        let offset = self.adapted.original_offset(offset).min(self.original.len());
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let start = line.checked_sub(1).map_or(0, |previous| self.line_starts[previous]);
        let before = self.original.get(start..offset).filter(|before| before.len() <= Self::EXACT_COLUMNS);
        let column = before.map_or(offset - start, |before| before.chars().count());
        Some(source.at(line + 1 + self.header_lines, column + 1))
    }

    /// An expression has no `syntax`.
    fn describe(&self, error: &minijinja::Error, syntax: Option<&Syntax>) -> Diagnostic {
        let offset = error.range().map_or(0, |range| range.start);
        let complaint = error.detail().unwrap_or("invalid syntax");
        let message = phrases::as_jinja_says(complaint, self.original, self.adapted.original_offset(offset), syntax);
        Diagnostic::new(message).at(self.at(offset))
    }
}
