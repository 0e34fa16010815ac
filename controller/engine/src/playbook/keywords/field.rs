//! The types that a keyword's field can have.
//!
//! Most keywords may be templates, so their value is known only for a given host. A literal is converted once, when it is
//! loaded, and a template each time that it is asked for. A literal of the wrong type is an error only at that point too,
//! as in Ansible: a task that is skipped may have `timeout: soon`.

use std::ops::Deref;
use std::sync::Arc;

use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::{Map, Value};
use jinja::Templar;

/// A value that may be written as a list or as one item.
pub fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::None | Value::Omit => Vec::new(),
        _ => value.as_list().unwrap_or(std::slice::from_ref(value)).to_vec(),
    }
}

/// The [`items`] under `name`.
pub fn list(map: &Map, name: &str) -> Vec<Value> {
    map.get(name).map(items).unwrap_or_default()
}

/// A type that a keyword's value converts to.
pub trait KeywordType: Clone {
    /// What an error calls it.
    const TYPE: &'static str;
    fn convert(value: &Value) -> Option<Self>;
}

macro_rules! keyword_types {
    ($($type:ty, $name:literal, $convert:expr;)*) => {$(
        impl KeywordType for $type {
            const TYPE: &'static str = $name;
            fn convert(value: &Value) -> Option<Self> {
                $convert(value)
            }
        }
    )*};
}

keyword_types! {
    bool, "bool", Value::to_bool;
    i64, "int", Value::to_int;
    f64, "float", |value: &Value| value.to_float().filter(|number| number.is_finite());
    String, "string", |value: &Value| (!matches!(value, Value::List(_) | Value::Map(_))).then(|| value.to_string());
    Value, "any", |value: &Value| Some(value.clone());
}

/// A keyword with one value. If it is inherited, it is a chain from the innermost definition outwards, because a
/// template that gives `omit` leaves the choice to the enclosing block.
#[derive(Clone)]
pub struct Keyword<T>(Option<Arc<KeywordDefinition<T>>>);

struct KeywordDefinition<T> {
    name: &'static str,
    origin: Option<Origin>,
    written: Value,
    /// The converted value, unless it has to be rendered or is of the wrong type.
    literal: Option<T>,
    outer: Keyword<T>,
}

impl<T> Default for Keyword<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: KeywordType> Keyword<T> {
    /// Puts a definition in front of those that it has.
    pub(super) fn define(&mut self, name: &'static str, origin: Option<Origin>, written: &Value) {
        let literal = match written {
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => T::convert(written),
            Value::Str(text) if !text.is_template() => T::convert(written),
            _ => None,
        };
        let outer = std::mem::take(self);
        self.0 = Some(Arc::new(KeywordDefinition { name, origin, written: written.clone(), literal, outer }));
    }

    /// The value of the innermost definition that does not give `omit`. `None` if there is none, or if it is null.
    pub fn get(&self, templar: &Templar) -> Result<Option<T>> {
        for definition in self.definitions() {
            if definition.literal.is_some() {
                return Ok(definition.literal.clone());
            }
            match definition.render(templar)? {
                Value::Omit => {}
                Value::None => break,
                value => return definition.convert(&value).map(Some),
            }
        }
        Ok(None)
    }

    /// Like [`Keyword::get`], where only an error matters.
    pub(super) fn check(&self, templar: &Templar) -> Result<()> {
        if self.literal().is_some() { Ok(()) } else { self.get(templar).map(drop) }
    }

    /// Whether any definition is written, also one that is null.
    pub fn is_written(&self) -> bool {
        self.0.is_some()
    }

    /// Like [`Keyword::get`], but the value keeps the type that the author gave it.
    pub fn get_unconverted(&self, templar: &Templar) -> Result<Option<Value>> {
        for definition in self.definitions() {
            match definition.render(templar)? {
                Value::Omit => {}
                Value::None => break,
                value => return Ok(Some(value)),
            }
        }
        Ok(None)
    }

    /// The innermost definition, not rendered.
    pub fn written(&self) -> Option<&Value> {
        self.0.as_ref().map(|definition| &definition.written)
    }

    /// Like [`Keyword::written`], but null counts as not written.
    pub fn given(&self) -> Option<&Value> {
        self.written().filter(|written| !written.is_none())
    }

    pub(super) fn as_written(&self) -> Option<Value> {
        self.given().cloned()
    }

    /// The innermost definition, if it is the same for every host.
    pub fn literal(&self) -> Option<&T> {
        self.0.as_ref()?.literal.as_ref()
    }

    /// Where the innermost definition's key is.
    pub fn origin(&self) -> Option<Origin> {
        self.0.as_ref()?.origin
    }

    /// `None` unless it is written.
    pub fn name(&self) -> Option<&'static str> {
        self.0.as_ref().map(|definition| definition.name)
    }

    fn definitions(&self) -> impl Iterator<Item = &KeywordDefinition<T>> {
        std::iter::successors(self.0.as_deref(), |definition| definition.outer.0.as_deref())
    }
}

impl<T: KeywordType> KeywordDefinition<T> {
    fn render(&self, templar: &Templar) -> Result<Value> {
        templar.render(&self.written).map_err(|error| self.blame(error))
    }

    fn convert(&self, value: &Value) -> Result<T> {
        T::convert(value).ok_or_else(|| {
            let shown = if value.holds_secret() { "<vaulted>".into() } else { value.repr() };
            self.blame(Diagnostic::new(format!("The value {shown} could not be converted to '{}'.", T::TYPE)))
        })
    }

    fn blame(&self, error: Diagnostic) -> Diagnostic {
        error.at(self.origin).context(format!("Error processing keyword '{}'", self.name))
    }
}

/// A keyword that takes a list or one item, none of which is rendered yet. If it is inherited, the items of all its
/// definitions count, outermost first.
#[derive(Clone, Default)]
pub struct KeywordList(Option<Arc<(Vec<Value>, Option<Origin>)>>);

impl KeywordList {
    pub(super) fn define(&mut self, _name: &'static str, origin: Option<Origin>, written: &Value) {
        self.0 = Some(Arc::new((self.iter().cloned().chain(items(written)).collect(), origin)));
    }

    pub(super) fn as_written(&self) -> Option<Value> {
        self.is_written().then(|| self.to_vec().into())
    }

    /// Whether the key is there, even without items.
    pub fn is_written(&self) -> bool {
        self.0.is_some()
    }

    /// Where the innermost definition's key is.
    pub fn origin(&self) -> Option<Origin> {
        self.0.as_ref()?.1
    }
}

impl Deref for KeywordList {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.0.as_ref().map_or(&[], |list| &list.0)
    }
}
