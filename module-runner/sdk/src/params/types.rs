//! The Rust types that a parameter can have.

use std::fmt;
use std::ops::Deref;

use protocol::{Json, JsonMap};

use super::Kind;

pub trait Param: Sized {
    const KIND: Kind;
    const OPTIONAL: bool = false;
    /// For a choice of which Ansible has more: why the others are refused.
    const REFUSAL: Option<&'static str> = None;

    /// Reads a value that was already coerced to [`Self::KIND`].
    fn from_json(value: Json) -> Option<Self>;
}

/// A path on the host, with `~` and `$NAME` expanded.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Path(pub String);

/// A string that is replaced wherever it appears in the result (Ansible's `no_log`).
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Deref for Path {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Deref for Secret {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

macro_rules! param {
    ($($type:ty: $kind:ident, $convert:expr;)*) => {$(
        impl Param for $type {
            const KIND: Kind = Kind::$kind;

            fn from_json(value: Json) -> Option<Self> {
                $convert(value)
            }
        }
    )*};
}

param! {
    String: Str, |value| if let Json::String(text) = value { Some(text) } else { None };
    Path: Path, |value| String::from_json(value).map(Path);
    Secret: Secret, |value| String::from_json(value).map(Secret);
    bool: Bool, |value: Json| value.as_bool();
    i64: Int, |value: Json| value.as_i64();
    f64: Float, |value: Json| value.as_f64();
    Json: Raw, Some;
    JsonMap: Dict, |value| if let Json::Object(map) = value { Some(map) } else { None };
}

impl<T: Param> Param for Option<T> {
    const KIND: Kind = T::KIND;
    const OPTIONAL: bool = true;
    const REFUSAL: Option<&'static str> = T::REFUSAL;

    fn from_json(value: Json) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_json(value).map(Some) }
    }
}

impl<T: Param> Param for Vec<T> {
    const KIND: Kind = Kind::List(&T::KIND);

    fn from_json(value: Json) -> Option<Self> {
        if let Json::Array(items) = value { items.into_iter().map(T::from_json).collect() } else { None }
    }
}
