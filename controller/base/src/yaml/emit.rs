//! Values to YAML text, exactly as PyYAML writes them through libyaml.

use std::borrow::Cow;
use std::ffi::CStr;

use base64::Engine;

use super::emit_events::{EmitEvent, Emitter};
use super::emit_options::EmitOptions;
use super::resolve_plain;
use crate::diagnostic::{Diagnostic, Result};
use crate::value::Value;

/// A `Value::Vaulted` stays encrypted, under its `!vault` tag.
pub fn emit(value: &Value, options: &EmitOptions) -> Result<String> {
    let mut emitter = Emitter::new(options);
    emitter.emit(EmitEvent::StreamStart)?;
    emitter.emit(EmitEvent::DocumentStart { explicit: options.explicit_start, version: options.version })?;
    write(&mut emitter, value, options)?;
    emitter.emit(EmitEvent::DocumentEnd { explicit: options.explicit_end })?;
    emitter.emit(EmitEvent::StreamEnd)?;
    emitter.into_text()
}

fn write(emitter: &mut Emitter, value: &Value, options: &EmitOptions) -> Result<()> {
    let is_bare = |item: &Value| {
        options.style.is_none()
            && !matches!(item, Value::List(_) | Value::Tuple(_) | Value::Map(_) | Value::Bytes(_) | Value::Vaulted(_))
    };
    match value {
        Value::List(items) | Value::Tuple(items) => {
            emitter
                .emit(EmitEvent::SequenceStart { flow: options.flow.unwrap_or_else(|| items.iter().all(is_bare)) })?;
            for item in items.iter() {
                write(emitter, item, options)?;
            }
            emitter.emit(EmitEvent::SequenceEnd)
        }
        Value::Map(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            // Keys that have no order among them stay as they are.
            if options.sort_keys
                && entries.iter().all(|(key, _)| !matches!(key, Value::Tuple(_)) && key.compare(entries[0].0).is_some())
            {
                entries.sort_by(|(left, _), (right, _)| left.compare(right).unwrap_or(std::cmp::Ordering::Equal));
            }
            let flow = options.flow.unwrap_or_else(|| map.iter().all(|(key, item)| is_bare(key) && is_bare(item)));
            emitter.emit(EmitEvent::MappingStart { flow })?;
            for (key, item) in entries {
                write(emitter, key, options)?;
                write(emitter, item, options)?;
            }
            emitter.emit(EmitEvent::MappingEnd)
        }
        _ => {
            let (tag, text) = scalar(value)?;
            let block = match options.block_text {
                Some(fit) if text.contains('\n') => Some(fit(&text)),
                _ => None,
            };
            let text = emitter.with_stand_ins(block.as_deref().unwrap_or(&text));
            let is_block = matches!(value, Value::Bytes(_) | Value::Vaulted(_));
            let is_string = matches!(value, Value::Str(_));
            emitter.emit(EmitEvent::Scalar {
                tag,
                plain_needs_no_tag: !is_block && (!is_string || reads_back_as_string(&text)),
                quoted_needs_no_tag: is_string,
                style: if is_block || block.is_some() { Some('|') } else { options.style },
                text: &text,
            })
        }
    }
}

fn reads_back_as_string(text: &str) -> bool {
    let shape = |byte: u8| if byte.is_ascii_digit() { b'0' } else { byte };
    // A date that the calendar lacks is still not a string to PyYAML.
    let is_date = text.len() == 10 && text.bytes().map(shape).eq(*b"0000-00-00");
    !is_date && !matches!(text, "=" | "<<") && matches!(resolve_plain(text), Value::Str(_))
}

fn scalar(value: &Value) -> Result<(&'static CStr, Cow<'_, str>)> {
    Ok(match value {
        Value::None => (c"tag:yaml.org,2002:null", "null".into()),
        Value::Bool(flag) => (c"tag:yaml.org,2002:bool", flag.to_string().into()),
        Value::Int(_) | Value::BigInt(_) => (c"tag:yaml.org,2002:int", value.to_string().into()),
        Value::Float(_) => {
            let text = value.to_string().replace("inf", ".inf").replace("nan", ".nan");
            (c"tag:yaml.org,2002:float", if text.contains('.') { text } else { text.replace('e', ".0e") }.into())
        }
        Value::Str(text) => (c"tag:yaml.org,2002:str", text.as_str().into()),
        Value::Date(_) | Value::DateTime(_) => (c"tag:yaml.org,2002:timestamp", value.to_string().into()),
        Value::Bytes(bytes) => {
            let lines = bytes.chunks(57).map(|line| base64::engine::general_purpose::STANDARD.encode(line) + "\n");
            (c"tag:yaml.org,2002:binary", lines.collect::<String>().into())
        }
        Value::Vaulted(secret) => (c"!vault", secret.ciphertext().into()),
        Value::Undefined(error) => return Err((**error).clone()),
        _ => return Err(Diagnostic::new(format!("cannot represent an object of type '{}'", value.type_name()))),
    })
}
