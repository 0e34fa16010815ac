//! Tags.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::output::Output;
use super::{Renderer, rendering_error};
use crate::data::objects::Namespace;
use crate::data::{
    self,
    mutable::{self, Mutable},
};
use crate::limits;
use crate::syntax::tree::{AssignTarget, Expr, Stmt};

#[derive(PartialEq)]
pub enum Flow {
    Onward,
    Break,
    Continue,
}

impl Renderer<'_> {
    pub fn run(&mut self, body: &[Stmt], out: &mut Output) -> Result<Flow> {
        for statement in body {
            let flow = self.statement(statement, out)?;
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    fn statement(&mut self, statement: &Stmt, out: &mut Output) -> Result<Flow> {
        match statement {
            Stmt::Text(_) | Stmt::Print(_) if self.is_silenced() => {}
            Stmt::Text(text) => out.push(text.clone())?,
            Stmt::Print(expr) => {
                let value = self.evaluate(expr)?;
                out.push(if self.may_mutate { mutable::passed(value) } else { value })
                    .map_err(|error| error.at(expr.place))?;
            }
            Stmt::Do(expr) => _ = self.evaluate(expr)?,
            Stmt::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.holds(condition)? {
                        return self.run(body, out);
                    }
                }
                return self.run(otherwise, out);
            }
            Stmt::For(each) => {
                let items = self.evaluate(&each.items)?;
                self.for_loop(each, &items, 0, out)?;
            }
            Stmt::Break => return Ok(Flow::Break),
            Stmt::Continue => return Ok(Flow::Continue),
            Stmt::Set(target, expr) => {
                let value = self.evaluate(expr)?;
                self.assign(target, value).map_err(|error| error.at(expr.place))?;
            }
            Stmt::SetBlock { target, filter, body } => {
                let value = self.filtered(filter.as_deref(), body)?;
                self.assign(target, value)?;
            }
            Stmt::FilterBlock { filter, body } => {
                let value = self.filtered(Some(filter), body)?;
                out.push(value)?;
            }
            Stmt::With { assignments, body } => {
                let values = assignments.iter().map(|(_, expr)| self.evaluate(expr)).collect::<Result<Vec<_>>>()?;
                return self.scoped(self.frame, |this| {
                    assignments.iter().zip(values).try_for_each(|((target, _), value)| this.assign(target, value))?;
                    this.run(body, out)
                });
            }
            Stmt::Autoescape { enabled, body } => {
                let enabled = self.holds(enabled)?;
                let outer = std::mem::replace(&mut self.autoescape, enabled);
                let flow = self.scoped(self.frame, |this| this.run(body, out));
                self.autoescape = outer;
                return flow;
            }
            Stmt::Macro(definition) => self.define_macro(definition),
            Stmt::CallBlock { callee, args, caller } => {
                let value = self.call_block(callee, args, caller)?;
                out.push(value)?;
            }
            Stmt::Block(block) => self.block(block, out)?,
            Stmt::Extends(name) => self.extend(name)?,
            Stmt::Include { name, ignore_missing, with_context } => {
                self.include(name, *ignore_missing, *with_context, out)?
            }
            Stmt::Import { name, with_context, bindings } => self.import(name, *with_context, bindings)?,
        }
        Ok(Flow::Onward)
    }

    /// Runs `body` in a scope of its own inside `parent`, and gives what it printed.
    pub fn capture(
        &mut self,
        parent: usize,
        body: &[Stmt],
        prepare: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Value> {
        let mut out = Output::default();
        self.scoped(parent, |this| {
            prepare(this)?;
            this.audibly(|this| this.run(body, &mut out))
        })?;
        out.join()
    }

    fn filtered(&mut self, filter: Option<&Expr>, body: &[Stmt]) -> Result<Value> {
        let value = self.capture(self.frame, body, |_| Ok(()))?;
        let Some(filter) = filter else { return Ok(value) };
        self.captured = value;
        self.evaluate(filter)
    }

    pub fn assign(&mut self, target: &AssignTarget, value: Value) -> Result<()> {
        match target {
            AssignTarget::Name(name) => self.set(name, value),
            AssignTarget::Attribute(place) => {
                let (namespace, name) = &**place;
                let namespace = self.evaluate(namespace)?;
                let Some(namespace) = data::downcast::<Namespace>(&namespace) else {
                    let error = Diagnostic::new("cannot assign attribute on non-namespace object");
                    return Err(rendering_error(error).hint("Use namespace(), or the mapping's update() method."));
                };
                // Only a namespace lets a loop wrap a value in itself. Checking now and then keeps that cheap.
                self.namespace_writes += 1;
                if self.namespace_writes >= limits::NESTING && self.namespace_writes.is_power_of_two() {
                    check_depth(&value, 0)?;
                }
                let value = self.identified(value);
                namespace.0.lock().insert(name.clone(), value);
            }
            AssignTarget::Unpack(targets) => {
                let (items, expected) = (data::unpacked(&value).map_err(rendering_error)?, targets.len());
                if items.len() != expected {
                    return Err(rendering_error(data::unpacking_error(expected, items.len())));
                }
                targets.iter().zip(items.iter()).try_for_each(|(target, item)| self.assign(target, item.clone()))?;
            }
        }
        Ok(())
    }
}

fn check_depth(value: &Value, depth: usize) -> Result<()> {
    limits::check_nesting(depth)?;
    crate::tracking::spend(1)?;
    let content = data::downcast::<Mutable>(value).map(|mutable| mutable.inspect(Value::clone));
    match content.as_ref().unwrap_or(value) {
        Value::List(items) | Value::Tuple(items) => items.iter().try_for_each(|item| check_depth(item, depth + 1)),
        Value::Map(map) => map.values().try_for_each(|item| check_depth(item, depth + 1)),
        _ => Ok(()),
    }
}
