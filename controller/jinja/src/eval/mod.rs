//! Walks a compiled template.
//!
//! A `Renderer` runs one template with all that it includes and imports. The names that the template sets live in frames,
//! which are searched from the inside out before the caller's variables and the globals. Each file here adds the methods
//! for one part of the language.

mod composition;
mod expressions;
mod loops;
mod macros;
mod output;
mod statements;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use base::diagnostic::{Diagnostic, DiagnosticKind, Result, warn};
use base::value::Value;
use foldhash::HashMap;

use self::composition::Unit;
use self::output::Output;
use super::data::finish::Problems;
use super::data::{self, mutable};
use super::environment::Environment;
use super::globals;
use super::syntax::Syntax;
use super::syntax::tree::{Name, Template};
use crate::context::RenderContext;

type FrameId = usize;

/// One scope of names that the template itself has set.
struct Frame {
    names: Vec<(Name, Value)>,
    parent: Option<FrameId>,
    unit: usize,
    /// False in a template that was imported or included without context.
    sees_variables: bool,
}

/// Where a macro, block or recursive loop was defined.
#[derive(Clone, Copy, Debug)]
struct Closure {
    renderer: u64,
    frame: FrameId,
}

struct Renderer<'a> {
    id: u64,
    context: &'a dyn RenderContext,
    environment: &'a Environment,
    /// Where included templates are looked for.
    folders: &'a [PathBuf],
    syntax: &'a Syntax,
    may_mutate: bool,
    autoescape: bool,
    frames: Vec<Frame>,
    frame: FrameId,
    /// The frames below this index are kept to the end, because a macro may refer to them.
    pinned: usize,
    units: Vec<Unit>,
    /// The variables read so far. Within one template each has one value and one identity.
    variables: HashMap<Name, Value>,
    /// The input of the filter of a `filter` or `set` block.
    captured: Value,
    namespace_writes: usize,
}

/// The template's native result, which may be lazy or undefined.
pub fn run(
    context: &dyn RenderContext,
    environment: &Environment,
    template: &Arc<Template>,
    folders: &[PathBuf],
) -> Result<Value> {
    let result = Renderer::new(context, environment, template, folders).render(template)?.join()?;
    Ok(restore_newlines(if template.may_mutate { mutable::freeze(&result, 0)? } else { result }, template))
}

/// Like [`run`], but the undefined parts of a text are described in it.
pub fn run_for_display(
    context: &dyn RenderContext,
    environment: &Environment,
    template: &Arc<Template>,
) -> Result<Value> {
    let mut output = Renderer::new(context, environment, template, &[]).render(template)?;
    let mut problems = Problems::default();
    output.describe_undefined(&mut problems)?;
    if let Some(warning) = problems.warning() {
        warn(warning);
    }
    Ok(restore_newlines(output.join()?, template))
}

fn restore_newlines(result: Value, template: &Template) -> Value {
    if template.trailing_newlines == 0 {
        return result;
    }
    let Some(text) = data::as_text(&result) else { return result };
    let present = text.len() - text.trim_end_matches('\n').len();
    match template.trailing_newlines.saturating_sub(present) {
        0 => result,
        missing => {
            text.derive(&[text.as_str(), &template.final_newline.repeat(missing)].concat()).with_trust(false).into()
        }
    }
}

/// Names the failure of an operator or method as Ansible does.
fn rendering_error(error: Diagnostic) -> Diagnostic {
    const CONTEXT: &str = "Error rendering template";
    let is_described =
        error.kind() == DiagnosticKind::Undefined || error.origin().is_some() || error.to_string().starts_with(CONTEXT);
    if is_described { error } else { error.context(CONTEXT) }
}

impl<'a> Renderer<'a> {
    fn new(
        context: &'a dyn RenderContext,
        environment: &'a Environment,
        template: &'a Template,
        folders: &'a [PathBuf],
    ) -> Self {
        static RENDERERS: AtomicU64 = AtomicU64::new(0);
        Self {
            id: RENDERERS.fetch_add(1, Ordering::Relaxed),
            context,
            environment,
            folders,
            syntax: template.syntax(),
            may_mutate: template.may_mutate,
            autoescape: false,
            frames: Vec::new(),
            frame: 0,
            pinned: 0,
            units: Vec::new(),
            variables: HashMap::default(),
            captured: Value::None,
            namespace_writes: 0,
        }
    }

    fn render(&mut self, template: &Arc<Template>) -> Result<Output> {
        let mut output = Output::default();
        self.run_unit(template, None, true, &mut output)?;
        Ok(output)
    }

    /// Runs `work` in a new scope inside `parent`.
    fn scoped<T>(&mut self, parent: FrameId, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Frame { unit, sees_variables, .. } = self.frames[parent];
        self.in_frame(Frame { names: Vec::new(), parent: Some(parent), unit, sees_variables }, work)
    }

    fn in_frame<T>(&mut self, frame: Frame, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (outer, inner) = (self.frame, self.frames.len());
        self.frames.push(frame);
        self.frame = inner;
        let result = work(self);
        self.frame = outer;
        self.frames.truncate(inner.max(self.pinned));
        result
    }

    fn closure(&self) -> Closure {
        Closure { renderer: self.id, frame: self.frame }
    }

    fn reopen(&self, closure: Closure) -> Result<FrameId> {
        if closure.renderer == self.id && closure.frame < self.frames.len() {
            return Ok(closure.frame);
        }
        Err(Diagnostic::new("A macro, block or loop can be called only from the template that defines or imports it."))
    }

    fn set(&mut self, name: &Name, value: Value) {
        let value = self.identified(value);
        let names = &mut self.frames[self.frame].names;
        match names.iter_mut().find(|(other, _)| other == name) {
            Some((_, slot)) => *slot = value,
            None => names.push((name.clone(), value)),
        }
    }

    /// Gives a container an identity, if this template could tell.
    fn identified(&self, value: Value) -> Value {
        if self.may_mutate { mutable::thaw(value) } else { value }
    }

    fn read(&mut self, name: &Name) -> Result<Value> {
        let mut next = Some(self.frame);
        while let Some(frame) = next.map(|id| &self.frames[id]) {
            if let Some((_, value)) = frame.names.iter().find(|(other, _)| other == name) {
                return Ok(value.clone());
            }
            next = frame.parent;
        }
        if &**name == "self" {
            return Ok(self.own_blocks());
        }
        if self.frames[self.frame].sees_variables {
            if let Some(value) = self.variables.get(name) {
                return Ok(value.clone());
            }
            if let Some(value) = self.context.variable(name)? {
                let value = self.identified(value);
                self.variables.insert(name.clone(), value.clone());
                return Ok(value);
            }
        }
        Ok(globals::find(name).unwrap_or_else(|| data::undefined(format!("'{name}' is undefined"))))
    }
}
