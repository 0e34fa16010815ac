//! Macros and call blocks.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Object, Text, Value};

use super::{Closure, Renderer, rendering_error};
use crate::call::FunctionCall;
use crate::syntax::tree::{Argument, Expr, Macro, Name};
use crate::{data, tracking};

#[derive(Debug)]
pub struct MacroObject {
    definition: Arc<Macro>,
    closure: Closure,
}

impl Object for MacroObject {
    fn type_name(&self) -> &'static str {
        "Macro"
    }

    fn repr(&self) -> String {
        format!("<Macro '{}'>", self.definition.name)
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        let (definition, text) = (&self.definition, |name: &Name| Value::from(Text::from(name.clone())));
        Ok(Some(match key.as_str().unwrap_or_default() {
            "name" => text(&definition.name),
            "arguments" => data::tuple(definition.parameters.iter().map(|(name, _)| text(name))),
            "catch_varargs" => definition.takes_varargs.into(),
            "catch_kwargs" => definition.takes_kwargs.into(),
            "caller" => definition.takes_caller.into(),
            _ => return Ok(None),
        }))
    }
}

fn take_named(call: &mut FunctionCall, name: &str) -> Option<Value> {
    let index = call.named.iter().position(|(other, _)| &**other == name)?;
    Some(call.named.remove(index).1)
}

impl<'a> Renderer<'a> {
    fn macro_value(&self, definition: &Arc<Macro>) -> Value {
        data::object(MacroObject { definition: definition.clone(), closure: self.closure() })
    }

    pub fn define_macro(&mut self, definition: &Arc<Macro>) {
        self.pinned = self.frames.len();
        self.set(&definition.name, self.macro_value(definition));
    }

    pub fn call_block(&mut self, callee: &Expr, args: &[Argument], caller: &Arc<Macro>) -> Result<Value> {
        let (function, mut call) = (self.evaluate(callee)?, self.arguments(args)?);
        call.named.push(("caller".into(), self.macro_value(caller)));
        self.call(&function, call).map_err(|error| error.at(callee.place))
    }

    pub fn call_macro(&mut self, object: &MacroObject, call: FunctionCall<'a>) -> Result<Value> {
        let _level = tracking::descend()?;
        let definition = &object.definition;
        self.capture(self.reopen(object.closure)?, &definition.body, |this| this.bind_parameters(definition, call))
    }

    fn bind_parameters(&mut self, definition: &Macro, mut call: FunctionCall) -> Result<()> {
        let mut positional = call.take_positional().into_iter();
        let mut absent = Vec::new();
        for (name, default) in &definition.parameters {
            match positional.next().or_else(|| take_named(&mut call, name)) {
                Some(value) => self.set(name, value),
                None => absent.push((name, default)),
            }
        }
        for (name, default) in absent {
            let value = match default {
                Some(default) => self.evaluate(default)?,
                None => data::undefined(format!("parameter '{name}' was not provided")),
            };
            self.set(name, value);
        }
        if definition.takes_caller {
            let caller = take_named(&mut call, "caller").unwrap_or_else(|| data::undefined("No caller defined"));
            self.set(&"caller".into(), caller);
        }
        let refuse =
            |what: String| rendering_error(Diagnostic::new(format!("macro '{}' takes {what}", definition.name)));
        match call.named.first() {
            _ if definition.takes_kwargs => self.set(&"kwargs".into(), call.take_named().into()),
            Some((name, _)) => return Err(refuse(format!("no keyword argument '{name}'"))),
            None => {}
        }
        if definition.takes_varargs {
            self.set(&"varargs".into(), data::tuple(positional));
        } else if positional.next().is_some() {
            return Err(refuse(format!("not more than {} argument(s)", definition.parameters.len())));
        }
        Ok(())
    }
}
