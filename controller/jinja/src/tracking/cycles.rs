//! Finds variables that are defined in terms of themselves, from the stack of templates that are being rendered.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::Text;

use super::{DepthGuard, RENDER, enter};
use crate::control::RenderControl;
use crate::variables::Variables;

const ENDLESS: &str = "Recursive loop detected in template: maximum recursion depth exceeded";

/// The templates that have begun and not ended, outermost first.
#[derive(Default)]
pub(super) struct OpenTemplates {
    stack: Vec<OpenTemplate>,
    begun: u64,
}

struct OpenTemplate {
    /// The variable that it defines.
    name: Option<Arc<str>>,
    text: Text,
    /// The address of the variables that it sees.
    variables: usize,
    serial: u64,
}

impl OpenTemplates {
    /// A number that tells the innermost one from every other that this thread has rendered.
    pub(super) fn current(&self) -> u64 {
        self.stack.last().map_or(0, |template| template.serial)
    }

    /// The error for too deep a recursion, which names the loop if there is one.
    pub(super) fn too_deep(&self) -> Diagnostic {
        for (end, later) in self.stack.iter().enumerate() {
            if let Some(start) = self.stack[..end].iter().position(|earlier| same_text(&earlier.text, &later.text)) {
                return loop_error(&self.stack[start..end]);
            }
        }
        Diagnostic::new(ENDLESS).hint("Look for a macro, include or lookup that calls itself without end.")
    }

    fn push(&mut self, name: Option<&Arc<str>>, text: &Text, variables: usize) -> Result<()> {
        self.begun += 1;
        // An outermost template has no name even if it is a variable's, so a loop is met on its second turn.
        let is_same =
            |open: &OpenTemplate| open.name.is_some() && open.variables == variables && same_text(&open.text, text);
        if let Some(start) = self.stack.iter().position(is_same) {
            return Err(loop_error(&self.stack[start..]));
        }
        self.stack.push(OpenTemplate { name: name.cloned(), text: text.clone(), variables, serial: self.begun });
        Ok(())
    }
}

fn same_text(left: &Text, right: &Text) -> bool {
    std::ptr::eq(left.as_str(), right.as_str())
}

fn loop_error(cycle: &[OpenTemplate]) -> Diagnostic {
    let mut names: Vec<&str> = cycle.iter().filter_map(|link| link.name.as_deref()).collect();
    names.extend(names.first().copied());
    let chain = if names.is_empty() { "a value refers to itself".into() } else { names.join(" -> ") };
    Diagnostic::new(ENDLESS)
        .note(format!("The loop: {chain}"), None)
        .hint("A variable cannot use its own name, not even to reach a definition that it overrides. Rename one.")
}

/// Keeps a template on the stack until it is dropped.
pub struct Rendering {
    _level: DepthGuard,
}

/// Fails if this very template is already being rendered with these variables.
pub fn begin(
    control: &RenderControl,
    name: Option<&Arc<str>>,
    text: &Text,
    variables: &Arc<dyn Variables>,
) -> Result<Rendering> {
    let level = enter(control)?;
    RENDER.with_borrow_mut(|render| render.templates.push(name, text, Arc::as_ptr(variables).addr()))?;
    Ok(Rendering { _level: level })
}

impl Drop for Rendering {
    fn drop(&mut self) {
        RENDER.with_borrow_mut(|render| render.templates.stack.pop());
    }
}
