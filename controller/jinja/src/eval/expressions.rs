//! Expressions and calls.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::composition::BlockReference;
use super::loops::LoopObject;
use super::macros::MacroObject;
use super::{Renderer, rendering_error};
use crate::call::FunctionCall;
use crate::callable;
use crate::data::{self, access, mutable, objects::Markup};
use crate::operator::Comparison;
use crate::operator::Operator;
use crate::registry;
use crate::secrecy::{Joined, SecretWatch};
use crate::stdlib::methods;
use crate::stdlib::operators;
use crate::syntax::tree::{Application, Argument, Expr, Node, Place};
use crate::{globals, limits, plugins, tracking};

/// Gives a failure, or a new undefined value, its place in a file.
fn placed(result: Result<Value>, place: Place) -> Result<Value> {
    let note = |error: Diagnostic| match error.origin() {
        None => error.at(place),
        Some(_) => error,
    };
    match result {
        _ if place.is_none() => result,
        Ok(Value::Undefined(error)) if error.origin().is_none() => {
            Ok(data::deferred_error(note(Arc::unwrap_or_clone(error))))
        }
        other => other.map_err(note),
    }
}

impl<'a> Renderer<'a> {
    pub fn evaluate(&mut self, expr: &Expr) -> Result<Value> {
        let value = placed(self.node(&expr.node), expr.place)?;
        // A large result counts as many steps, so that a loop that keeps building them meets the limit too.
        match (&expr.node, &value) {
            (Node::Variable(_) | Node::Attribute(..) | Node::Item(_) | Node::Constant(_), _) => {}
            (_, Value::List(items)) if !items.is_shared() => tracking::spend(items.len() / 32)?,
            // Joining only copies, and is how a loop builds up a text.
            (Node::Concat(_), Value::Str(text)) => tracking::spend_turns(text.len() / 4096)?,
            (Node::Arithmetic(Operator::Add, _), Value::Str(text)) => tracking::spend_turns(text.len() / 4096)?,
            (_, Value::Str(text)) => tracking::spend(text.len() / 1024)?,
            _ => {}
        }
        Ok(match (&expr.node, value) {
            (Node::Variable(_), Value::Undefined(error)) if expr.place.is_some() && error.origin() != expr.place => {
                data::deferred_error(Arc::unwrap_or_clone(error).note("Needed by", expr.place))
            }
            (_, value) if !self.may_mutate => value,
            (Node::List(_) | Node::Map(_), value) => mutable::literal(value),
            (Node::Apply(_) | Node::Call(..), value) => mutable::thaw(mutable::passed(value)),
            (_, value) => mutable::thaw(value),
        })
    }

    pub fn holds(&mut self, condition: &Expr) -> Result<bool> {
        data::truthy(&self.evaluate(condition)?)
    }

    fn all(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.evaluate(expr)).collect()
    }

    fn node(&mut self, node: &Node) -> Result<Value> {
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Embedded(text) => Ok(self.context.open_embedded(text)),
            Node::Variable(name) => self.read(name),
            Node::Captured => Ok(std::mem::take(&mut self.captured)),
            Node::List(items) => self.all(items).map(Value::from),
            Node::Tuple(items) => self.all(items).map(data::tuple),
            Node::Map(entries) => self.map(entries),
            Node::Attribute(value, name) => methods::attribute(&self.evaluate(value)?, name),
            Node::Item(parts) => {
                let (container, key) = (self.evaluate(&parts[0])?, self.evaluate(&parts[1])?);
                match container.as_text() {
                    Some(_) => SecretWatch::over([&container]).follow(methods::item(&container, &key)),
                    None => methods::item(&container, &key),
                }
            }
            Node::Slice(parts) => {
                let [sequence, start, stop, step] = &**parts;
                let sequence = self.evaluate(sequence)?;
                let bounds = [self.evaluate(start)?, self.evaluate(stop)?, self.evaluate(step)?];
                SecretWatch::over([&sequence]).follow(access::slice(&sequence, &bounds)).map_err(rendering_error)
            }
            Node::Not(operand) => self.holds(operand).map(|holds| Value::Bool(!holds)),
            Node::Negate(operand) => operators::negate(&self.evaluate(operand)?).map_err(rendering_error),
            Node::And(operands) | Node::Or(operands) => {
                let left = self.evaluate(&operands[0])?;
                if data::truthy(&left)? == matches!(node, Node::Or(_)) { Ok(left) } else { self.evaluate(&operands[1]) }
            }
            Node::Arithmetic(operator, operands) => {
                let (left, right) = (self.evaluate(&operands[0])?, self.evaluate(&operands[1])?);
                let watch = SecretWatch::over([&left, &right]);
                let result = watch
                    .follow_except_containers(operators::arithmetic(*operator, &left, &right))
                    .map_err(rendering_error)?;
                let stays_literal =
                    mutable::is_literal(&left) && (mutable::is_literal(&right) || !data::is_list(&right));
                Ok(if stays_literal { mutable::literal(result) } else { result })
            }
            Node::Concat(parts) => self.concat(parts),
            Node::Compare(first, rest) => self.compare(first, rest),
            Node::Choice(parts) => {
                let chosen = if self.holds(&parts[0])? { &parts[1] } else { &parts[2] };
                self.evaluate(chosen)
            }
            Node::Apply(application) => self.apply(application),
            Node::Call(callee, args) => {
                let (callee, call) = (self.evaluate(callee)?, self.arguments(args)?);
                self.call(&callee, call)
            }
        }
    }

    fn map(&mut self, entries: &[(Expr, Expr)]) -> Result<Value> {
        let mut map = Map::new();
        for (key, value) in entries {
            map.insert(data::hashable(&self.evaluate(key)?).map_err(rendering_error)?, self.evaluate(value)?);
        }
        Ok(map.into())
    }

    fn concat(&mut self, parts: &[Expr]) -> Result<Value> {
        let (parts, mut joined) = (self.all(parts)?, Joined::default());
        // Ansible prints native values, so this is the only place where `autoescape` shows.
        let escapes = self.autoescape && parts.iter().any(|part| data::downcast::<Markup>(part).is_some());
        for part in &parts {
            let text = if escapes {
                SecretWatch::over([part])
                    .follow(Markup::escape(part).map(Value::from))
                    .and_then(|text| data::text(&text))?
            } else {
                data::text(part)?
            };
            limits::check_text(joined.len() + text.len())?;
            joined.push(part, &text);
        }
        Ok(if escapes { Markup::value(joined.finish()) } else { joined.finish().into() })
    }

    fn compare(&mut self, first: &Expr, rest: &[(Comparison, Expr)]) -> Result<Value> {
        let mut left = self.evaluate(first)?;
        for (comparison, right) in rest {
            let right = self.evaluate(right)?;
            if !operators::compare(*comparison, &left, &right).map_err(rendering_error)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn apply(&mut self, application: &Application) -> Result<Value> {
        let (input, kind, name) = (self.evaluate(&application.input)?, application.kind, &application.name);
        match application.plugin.filter(|_| !plugins::is_overridden(self.context, kind, name)) {
            Some(plugin) if plugin.picks_an_argument() => {
                self.choose(&application.args, |call| plugin.call(kind, input, call))
            }
            Some(plugin) => plugin.call(kind, input, self.arguments(&application.args)?),
            None => registry::call_by_name(kind, name, input, self.arguments(&application.args)?),
        }
    }

    /// For a filter that picks one of its arguments. As in Ansible, a lookup that fails in another one does no harm.
    fn choose(&mut self, args: &[Argument], pick: impl FnOnce(FunctionCall) -> Result<Value>) -> Result<Value> {
        let (mut call, mut failures) = (FunctionCall::new(self.context, Vec::new()), Vec::new());
        for argument in args {
            match self.arguments(std::slice::from_ref(argument)) {
                Ok(one) => {
                    call.positional.extend(one.positional);
                    call.named.extend(one.named);
                }
                Err(error) if matches!(argument, Argument::Positional(_)) && !error.is_past_limit() => {
                    let failure = Arc::new(error);
                    call.positional.push(Value::Undefined(failure.clone()));
                    failures.push(failure);
                }
                Err(error) => return Err(error),
            }
        }
        match pick(call)? {
            Value::Undefined(cause) if failures.iter().any(|it| Arc::ptr_eq(it, &cause)) => Err((*cause).clone()),
            picked => Ok(picked),
        }
    }

    pub fn arguments(&mut self, args: &[Argument]) -> Result<FunctionCall<'a>> {
        let mut call = FunctionCall::new(self.context, Vec::new());
        for arg in args {
            match arg {
                Argument::Positional(expr) => call.positional.push(self.evaluate(expr)?),
                Argument::Named(name, expr) => call.named.push((name.clone(), self.evaluate(expr)?)),
                Argument::Spread(expr) => {
                    call.positional.extend_from_slice(&data::elements(&self.evaluate(expr)?).map_err(rendering_error)?);
                }
                Argument::SpreadNamed(expr) => {
                    let refuse =
                        || rendering_error(Diagnostic::new("argument after ** must be a mapping with string keys"));
                    for (name, value) in data::shallow(&self.evaluate(expr)?)?.as_map().ok_or_else(refuse)? {
                        call.named.push((name.as_text().ok_or_else(refuse)?.shared(), value.clone()));
                    }
                }
            }
        }
        Ok(call)
    }

    pub fn call(&mut self, callee: &Value, mut call: FunctionCall<'a>) -> Result<Value> {
        if self.may_mutate {
            let arguments = call.positional.iter_mut().chain(call.named.iter_mut().map(|(_, value)| value));
            arguments.for_each(|value| *value = mutable::passed(std::mem::take(value)));
        }
        let result = if let Value::Undefined(_) = callee {
            Ok(callee.clone())
        } else if let Some(object) = data::downcast::<MacroObject>(callee) {
            self.call_macro(object, call)
        } else if let Some(function) = data::downcast::<globals::Global>(callee) {
            function.call(call)
        } else if let Some(undefined) = call.undefined_argument() {
            Ok(undefined)
        } else if let Some(state) = data::downcast::<LoopObject>(callee) {
            self.recurse(state, call)
        } else if let Some(block) = data::downcast::<BlockReference>(callee) {
            call.no_arguments().and_then(|()| self.call_block_reference(block))
        } else {
            callable::call(callee, call).map_err(rendering_error)
        };
        data::catch_undefined(result)
    }
}
