//! The arguments of a filter, test, lookup, method or global function, bound as Python binds them.

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Text, Value};

use crate::context::{NamedArguments, RenderContext};
use crate::data;

#[derive(Clone)]
pub struct FunctionCall<'a> {
    pub context: &'a dyn RenderContext,
    pub positional: Vec<Value>,
    pub named: NamedArguments,
    /// For errors.
    pub callee: Callee,
}

#[derive(Clone, Copy, Default)]
pub struct Callee {
    pub name: &'static str,
    /// A filter's or test's input counts among its arguments.
    pub has_input: bool,
}

/// One parameter and what was passed for it.
#[derive(Clone)]
pub struct Arg {
    name: &'static str,
    passed: Option<Value>,
}

impl<'a> FunctionCall<'a> {
    pub fn new(context: &'a dyn RenderContext, positional: Vec<Value>) -> Self {
        Self { context, positional, named: Vec::new(), callee: Callee::default() }
    }

    /// Matches the arguments to `names`. A name that ends in `?` is optional. Anything left over is an error.
    pub fn bind<const N: usize>(&mut self, names: [&'static str; N]) -> Result<[Arg; N]> {
        let Callee { name: callee, has_input } = self.callee;
        let refuse =
            |fault: String| Diagnostic::new(if callee.is_empty() { fault } else { format!("{callee}() {fault}") });
        if self.positional.len() > N {
            let required = names.iter().filter(|name| !name.ends_with('?')).count();
            let [least, most, given] = [required, N, self.positional.len()].map(|count| count + usize::from(has_input));
            let range = if least < most { format!("from {least} to {most}") } else { most.to_string() };
            let (plural, verb) = (if range == "1" { "" } else { "s" }, if given == 1 { "was" } else { "were" });
            return Err(refuse(format!("takes {range} positional argument{plural} but {given} {verb} given")));
        }
        let mut positional = self.positional.drain(..);
        let mut args = names.map(|name| Arg { name: name.trim_end_matches('?'), passed: positional.next() });
        for (name, value) in self.named.drain(..) {
            let Some(arg) = args.iter_mut().find(|arg| arg.name == &*name) else {
                return Err(refuse(format!("got an unexpected keyword argument '{name}'"))
                    .suggest(&name, names.map(|name| name.trim_end_matches('?'))));
            };
            if arg.passed.replace(value).is_some() {
                return Err(refuse(format!("got multiple values for argument '{name}'")));
            }
        }
        let missing = names.iter().zip(&args).filter(|(name, arg)| arg.passed.is_none() && !name.ends_with('?'));
        let missing: Vec<String> = missing.map(|(name, _)| format!("'{name}'")).collect();
        match missing.len() {
            0 => Ok(args),
            1 => Err(refuse(format!("missing 1 required positional argument: {}", missing[0]))),
            count => Err(refuse(format!("missing {count} required positional arguments: {}", missing.join(" and ")))),
        }
    }

    /// For a function whose Python takes any keyword. Roles in use have stray ones, so they cannot be an error.
    pub fn pass_over_unknown(&mut self, known: &[&str]) {
        for (name, _) in self.named.extract_if(.., |(name, _)| !known.contains(&&**name)) {
            warn(Diagnostic::new(format!("'{}' has no option '{name}'. It has no effect.", self.callee.name)));
        }
    }

    /// Refuses all arguments.
    pub fn no_arguments(&mut self) -> Result<()> {
        self.bind([]).map(drop)
    }

    /// Python's `*args`.
    pub fn take_positional(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.positional)
    }

    /// Python's `**kwargs`.
    pub fn take_named(&mut self) -> Map {
        self.named.drain(..).map(|(name, value)| (Text::from(name), value)).collect()
    }

    /// A parameter that can be passed only by name.
    pub fn keyword(&mut self, name: &'static str) -> Arg {
        let index = self.named.iter().position(|(other, _)| &**other == name);
        Arg { name, passed: index.map(|index| self.named.remove(index).1) }
    }

    /// The first of the parameters that are left, for a function whose others need more than `bind`.
    pub fn next_or_keyword(&mut self, name: &'static str) -> Arg {
        if self.positional.is_empty() {
            self.keyword(name)
        } else {
            Arg { name, passed: Some(self.positional.remove(0)) }
        }
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }

    /// The first argument that is undefined, which is then the result of the whole call.
    pub fn undefined_argument(&self) -> Option<Value> {
        self.values().find(|value| matches!(value, Value::Undefined(_))).cloned()
    }

    /// Turns every argument into plain data.
    pub fn settle(&mut self) -> Result<()> {
        for value in self.positional.iter_mut().chain(self.named.iter_mut().map(|(_, value)| value)) {
            *value = data::settle(value)?;
        }
        Ok(())
    }
}

impl Arg {
    /// What was passed, even if that is `none`.
    pub fn passed(&self) -> Option<&Value> {
        self.passed.as_ref()
    }

    /// What was passed, unless that is `none`.
    pub fn given(&self) -> Option<&Value> {
        self.passed().filter(|value| !value.is_none())
    }

    pub fn value(&self) -> Value {
        self.or(Value::None)
    }

    pub fn or(&self, default: impl Into<Value>) -> Value {
        self.passed.clone().unwrap_or_else(|| default.into())
    }

    /// Python's truth value; false if absent.
    pub fn flag(&self) -> bool {
        self.flag_or(false)
    }

    pub fn flag_or(&self, default: bool) -> bool {
        self.passed().map_or(default, |value| data::truthy(value).unwrap_or(false))
    }

    pub fn int(&self) -> Result<i64> {
        data::index(&self.value()).map_err(|error| error.hint(format!("'{}' must be an integer.", self.name)))
    }

    pub fn optional_int(&self) -> Result<Option<i64>> {
        if self.given().is_some() { self.int().map(Some) } else { Ok(None) }
    }

    pub fn int_or(&self, default: i64) -> Result<i64> {
        Ok(self.optional_int()?.unwrap_or(default))
    }

    /// A count or width. A negative one counts as 0.
    pub fn size_or(&self, default: usize) -> Result<usize> {
        Ok(self.optional_int()?.map_or(default, |number| usize::try_from(number).unwrap_or(0)))
    }

    /// The argument, which must be a string.
    pub fn str(&self) -> Result<&str> {
        self.passed().and_then(data::as_text).map(Text::as_str).ok_or_else(|| self.wrong_type("str"))
    }

    pub fn optional_str(&self) -> Result<Option<&str>> {
        if self.given().is_some() { self.str().map(Some) } else { Ok(None) }
    }

    pub fn str_or<'a>(&'a self, default: &'a str) -> Result<&'a str> {
        Ok(self.optional_str()?.unwrap_or(default))
    }

    /// Python's `str()` of the argument.
    pub fn text_or(&self, default: &str) -> Result<Text> {
        data::text(&self.or(default))
    }

    pub fn wrong_type(&self, expected: &str) -> Diagnostic {
        Diagnostic::new(format!("'{}' must be {expected}, not {}", self.name, self.value().type_name()))
    }
}
