//! The controller's one value type: cheap to clone, with Python's comparison and text forms.
//!
//! Variables, arguments and results are all `Value`s. A string also carries its origin, whether it is trusted as a
//! template, and whether it came from the vault: see `text.rs`.

mod compare;
mod hidden;
mod hidden_diff;
mod json;
pub mod key_value;
mod list;
mod map;
mod repr;
mod summary;
#[cfg(test)]
mod tests;
mod text;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use chrono::{FixedOffset, NaiveDate, NaiveDateTime};
pub use json::JsonStyle;
pub use list::List;
pub use map::{HashedName, Map};
use num_bigint::BigInt;
pub use summary::Summary;
pub use text::Text;

use crate::diagnostic::{Diagnostic, Origin, Result, secrets};

/// From this many items on, a list or mapping is shared where a shorter one is copied.
const LONG: usize = 64;

/// `Display` is Python's `str()`, and [`Value::repr`] its `repr()`.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    None,
    Bool(bool),
    Int(i128),
    /// Only for numbers that do not fit an `Int`.
    BigInt(Arc<BigInt>),
    Float(f64),
    Str(Text),
    Bytes(Arc<[u8]>),
    List(List),
    Tuple(List),
    Map(Map),
    Date(NaiveDate),
    DateTime(DateTime),
    /// An inline `!vault` value. It is decrypted only when used, so a missing password hurts only then.
    Vaulted(Arc<dyn VaultedValue>),
    /// Passes through templates until it is used, and then raises this error.
    Undefined(Arc<Diagnostic>),
    Omit,
    /// Lives only while a template is evaluated: a lazy or mutable container, a macro, `hostvars`.
    Object(Arc<dyn Object>),
}

/// A wall-clock time, with its distance from UTC if that is known.
#[derive(Clone, Copy, Debug)]
pub struct DateTime {
    pub local: NaiveDateTime,
    pub offset: Option<FixedOffset>,
    /// Whether the local clock shows it for the second time, having been put back. Python calls this `fold`.
    pub is_repeated: bool,
}

impl DateTime {
    pub fn new(local: NaiveDateTime, offset: Option<FixedOffset>) -> Self {
        Self { local, offset, is_repeated: false }
    }
}

pub trait VaultedValue: Debug + Send + Sync {
    fn ciphertext(&self) -> &str;
    fn reveal(&self) -> Result<Text>;
}

/// What an object returns is final: whoever reads it does not render it again.
pub trait Object: Any + Debug + Send + Sync {
    /// Python's name for the type.
    fn type_name(&self) -> &'static str;

    /// The keys, if this is a mapping.
    fn keys(&self) -> Option<Vec<Value>> {
        None
    }

    /// An item or attribute.
    fn get(&self, _key: &Value) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Python's `repr()`.
    fn repr(&self) -> String {
        format!("<{}>", self.type_name())
    }

    /// Its items as they are written, if `get` renders them.
    fn stored(&self) -> Option<Map> {
        None
    }
}

impl Value {
    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(Text::as_str)
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// The items of a list or tuple.
    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) | Self::Tuple(items) = self { Some(items) } else { None }
    }

    /// Its type as Python prints one, for the messages in which Ansible has that.
    pub fn class(&self) -> String {
        format!("<class '{}'>", self.type_name())
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// The entry `key`, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// Python's truth value.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::None | Self::Undefined(_) => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(items) | Self::Tuple(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(object) => object.keys().is_none_or(|keys| !keys.is_empty()),
            Self::BigInt(_) | Self::Date(_) | Self::DateTime(_) | Self::Vaulted(_) | Self::Omit => true,
        }
    }

    /// The boolean that a keyword or setting means by this value: `yes`, `off`, `1` and so on.
    pub fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::Int(_) | Self::Float(_) => [true, false].into_iter().find(|flag| *self == Self::Bool(*flag)),
            Self::Str(text) => pycompat::text::parse_bool(text),
            _ => None,
        }
    }

    /// The whole number that a keyword or setting means by this value.
    pub fn to_int(&self) -> Option<i64> {
        match self {
            Self::Bool(flag) => Some(i64::from(*flag)),
            Self::Int(number) => i64::try_from(*number).ok(),
            Self::Float(number) if number.fract() == 0.0 => Some(*number as i64),
            Self::Str(text) => text.trim().parse().ok().or_else(|| Self::Float(self.to_float()?).to_int()),
            _ => None,
        }
    }

    pub fn to_float(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::BigInt(number) => num_traits::ToPrimitive::to_f64(&**number),
            Self::Float(number) => Some(*number),
            Self::Str(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    /// Python's name for the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::BigInt(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Map(_) => "dict",
            Self::Date(_) => "date",
            Self::DateTime(_) => "datetime",
            Self::Vaulted(_) => "EncryptedString",
            Self::Undefined(_) => "UndefinedMarker",
            Self::Omit => "_OmitType",
            Self::Object(object) => object.type_name(),
        }
    }

    /// Where the author wrote this. Only strings know; a container answers with the first string in it.
    pub fn origin(&self) -> Option<Origin> {
        match self {
            Self::Str(text) => text.origin(),
            Self::List(items) | Self::Tuple(items) => items.iter().find_map(Self::origin),
            Self::Map(map) => map.keys().find_map(Self::origin),
            _ => None,
        }
    }

    /// A copy with `change` applied to every string in it, keys included.
    pub fn map_text(&self, change: &impl Fn(&Text) -> Text) -> Self {
        match self {
            Self::Str(text) => Self::Str(change(text)),
            Self::List(items) => items.iter().map(|item| item.map_text(change)).collect(),
            Self::Tuple(items) => Self::Tuple(items.iter().map(|item| item.map_text(change)).collect()),
            Self::Map(map) => Self::Map(map.iter().map(|(k, v)| (k.map_text(change), v.map_text(change))).collect()),
            other => other.clone(),
        }
    }

    /// Registers each value in it as a secret, to be hidden in output. Keys are only names, and stay visible.
    pub fn remember_as_secret(&self) {
        match self {
            Self::None | Self::Bool(_) | Self::Vaulted(_) => {}
            Self::List(items) | Self::Tuple(items) => items.iter().for_each(Self::remember_as_secret),
            Self::Map(map) => map.values().for_each(Self::remember_as_secret),
            Self::Bytes(bytes) => secrets::remember(bytes),
            _ => secrets::remember(self.to_string().as_bytes()),
        }
    }

    /// A copy in which no string is ever rendered.
    pub fn inert(&self) -> Self {
        self.map_text(&|text| text.clone().with_trust(false))
    }

    /// Whether any part of this came out of the vault.
    pub fn holds_secret(&self) -> bool {
        match self {
            Self::Str(text) => text.is_vaulted(),
            _ => self.summary().holds_secret(),
        }
    }
}

macro_rules! convert {
    ($($source:ty => |$input:ident| $value:expr,)*) => {$(
        impl From<$source> for Value {
            fn from($input: $source) -> Self {
                $value
            }
        }
    )*};
}

convert! {
    bool => |flag| Self::Bool(flag),
    i32 => |number| Self::Int(number.into()),
    i64 => |number| Self::Int(number.into()),
    u64 => |number| Self::Int(number.into()),
    i128 => |number| Self::Int(number),
    BigInt => |number| i128::try_from(&number).map_or_else(|_| Self::BigInt(Arc::new(number)), Self::Int),
    usize => |number| Self::Int(number as i128),
    f64 => |number| Self::Float(number),
    &str => |text| Self::Str(text.into()),
    String => |text| Self::Str(text.into()),
    &String => |text| Self::Str(text.as_str().into()),
    Text => |text| Self::Str(text),
    &std::path::Path => |path| Self::Str(path.to_string_lossy().as_ref().into()),
    Vec<Value> => |items| Self::List(items.into()),
    List => |items| Self::List(items),
    Map => |map| Self::Map(map),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
