//! The methods of `bytes`. Most are those of `str`, on a text in which each byte beyond ASCII stands for itself.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use pycompat::bytes;

use super::{codecs, strings};
use crate::call::FunctionCall;
use crate::callable::Method;
use crate::data;

fn own(receiver: &Value) -> &[u8] {
    if let Value::Bytes(bytes) = receiver { bytes } else { &[] }
}

fn as_text(value: &Value) -> Result<Value> {
    let letter = |byte: &u8| if byte.is_ascii() { char::from(*byte) } else { bytes::escape(*byte) };
    Ok(match data::settle(value)? {
        Value::Bytes(bytes) => bytes.iter().map(letter).collect::<String>().into(),
        Value::Str(_) => return Err(Diagnostic::new("a bytes-like object is required, not 'str'")),
        Value::List(items) => items.iter().map(as_text).collect::<Result<_>>()?,
        Value::Tuple(items) => data::tuple(items.iter().map(as_text).collect::<Result<Vec<_>>>()?),
        other => other,
    })
}

fn as_bytes(value: &Value) -> Value {
    match value {
        Value::Str(text) => Value::Bytes(bytes::encode(text).as_ref().into()),
        Value::List(items) => items.iter().map(as_bytes).collect(),
        Value::Tuple(items) => data::tuple(items.iter().map(as_bytes)),
        other => other.clone(),
    }
}

fn as_for_text(receiver: &Value, call: &mut FunctionCall, name: &str) -> Result<Value> {
    for argument in call.positional.iter_mut().chain(call.named.iter_mut().map(|(_, value)| value)) {
        *argument = as_text(argument)?;
    }
    let method = strings::method(name).ok_or_else(|| Diagnostic::new(format!("bytes have no method '{name}'")))?;
    Ok(as_bytes(&method(&as_text(receiver)?, call)?))
}

pub fn method(name: &str) -> Option<Method> {
    macro_rules! shared_with_text {
        ($($name:literal)*) => {
            match name {
                $($name => |bytes, call| as_for_text(bytes, call, $name),)*
                _ => return None,
            }
        };
    }
    Some(match name {
        "hex" => |bytes, _| Ok(hex::encode(own(bytes)).into()),
        "decode" => |bytes, call| {
            let [encoding, errors] = call.bind(["encoding?", "errors?"])?;
            codecs::decode(own(bytes), encoding.str_or("utf-8")?, errors.str_or("strict")?).map(Value::from)
        },
        _ => shared_with_text!(
            "capitalize" "center" "count" "endswith" "find" "index" "isalnum" "isalpha" "isascii" "isdigit" "islower"
            "isspace" "isupper" "join" "ljust" "lower" "lstrip" "partition" "removeprefix" "removesuffix" "replace"
            "rfind" "rindex" "rjust" "rpartition" "rsplit" "rstrip" "split" "splitlines" "startswith" "strip"
            "swapcase" "title" "upper" "zfill"
        ),
    })
}
