//! To and from JSON and YAML.

use base::diagnostic::{Diagnostic, Result, deprecate, warn};
use base::value::{JsonStyle, Map, Text, Value};
use base::yaml::{self, EmitOptions};

use super::digests::to_bytes;
use crate::call::{Arg, FunctionCall};
use crate::data::{self, objects::Markup};
use crate::plugins::{Function, on_data};
use crate::recent::Recent;
use crate::stdlib::strings::{self, Side};
use crate::stdlib::{codecs, json};
use crate::{limits, tracking};

pub const FILTERS: &[Function] = &[
    on_data("to_json", |input, call| {
        let (indent, sorts) = (call.keyword("indent"), call.keyword("sort_keys").flag());
        to_json(&input, call, indentation(&indent, None)?, sorts)
    }),
    on_data("to_nice_json", to_nice_json),
    on_data("tojson", tojson),
    on_data("from_json", from_json),
    on_data("to_yaml", |input, call| {
        let indent = call.keyword("indent").size_or(2)?;
        to_yaml(&input, call, EmitOptions { indent, flow: None, ..EmitOptions::default() })
    }),
    on_data("to_nice_yaml", |input, call| {
        let indent = call.next_or_keyword("indent");
        to_yaml(&input, call, EmitOptions { indent: indent.size_or(4)?, flow: Some(false), ..EmitOptions::default() })
    }),
    on_data("from_yaml", from_yaml),
    on_data("from_yaml_all", |input, _| match &input {
        Value::None => Ok(Vec::new().into()),
        Value::Str(text) => yaml::parse_all_data(text).map(Value::from),
        _ => Ok(not_text("from_yaml_all", &input)),
    }),
];

fn from_yaml(input: Value, _: &mut FunctionCall) -> Result<Value> {
    static PARSED: Recent = Recent::new();
    match &input {
        Value::Str(text) => PARSED.get(text, || yaml::parse_data(text)),
        _ => Ok(not_text("from_yaml", &input)),
    }
}

fn not_text(filter: &str, input: &Value) -> Value {
    if !input.is_none() {
        let message = format!("The {filter} filter ignored non-string input of type '{}'.", input.type_name());
        deprecate(base::diagnostic::deprecation(message, "2.23"));
    }
    input.clone()
}

fn indentation(indent: &Arg, default: Option<usize>) -> Result<Option<String>> {
    match (indent.passed(), indent.str()) {
        (_, Ok(text)) => Ok(Some(text.into())),
        (None, _) => Ok(default.map(|width| " ".repeat(width))),
        (Some(Value::None), _) => Ok(None),
        _ => strings::pad("", indent.size_or(0)?, ' ', Side::Left).map(Some),
    }
}

#[derive(Default)]
struct JsonRules {
    refuses_nan: bool,
    skips_keys: bool,
    keeps_encrypted: bool,
    /// Ansible turns keys into strings before it sorts them. Jinja's `tojson` does not.
    keys_as_text: bool,
}

fn is_json_as_it_is(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().all(is_json_as_it_is),
        Value::Map(map) => map.iter().all(|(key, item)| key.as_str().is_some() && is_json_as_it_is(item)),
        Value::Float(number) => number.is_finite(),
        _ => matches!(value, Value::None | Value::Bool(_) | Value::Int(_) | Value::Str(_)),
    }
}

impl JsonRules {
    /// The value in the types that JSON has.
    fn convert(&self, value: &Value) -> Result<Value> {
        match value {
            Value::Float(number) if self.refuses_nan && !number.is_finite() => {
                Err(Diagnostic::new(format!("Out of range float values are not JSON compliant: {value}")))
            }
            Value::Str(text) if self.keeps_encrypted => Ok(tracking::ciphertext(text)
                .map_or_else(|| value.clone(), |envelope| Map::new().with("__ansible_vault", envelope).into())),
            Value::List(_) | Value::Map(_) if is_json_as_it_is(value) && !self.keeps_encrypted => Ok(value.clone()),
            Value::List(items) | Value::Tuple(items) => items.iter().map(|item| self.convert(item)).collect(),
            Value::Map(map) => {
                let entry = |(key, item): (&Value, &Value)| {
                    self.key(key).transpose().map(|key| Ok((key?, self.convert(item)?)))
                };
                map.iter().filter_map(entry).collect::<Result<Map>>().map(Value::Map)
            }
            _ if value.type_name() == "range" => data::elements(value).map(Value::List),
            Value::Bytes(_) | Value::Omit | Value::Object(_) => Err(Diagnostic::new(format!(
                "Object of type '{}' is not JSON serializable by the 'tagless' profile.",
                value.type_name()
            ))),
            _ => Ok(value.clone()),
        }
    }

    fn key(&self, key: &Value) -> Result<Option<Value>> {
        match key {
            Value::Str(_) => Ok(Some(key.clone())),
            Value::Tuple(_) | Value::Bytes(_) | Value::Omit | Value::Object(_) if self.skips_keys => Ok(None),
            Value::Tuple(_) | Value::Bytes(_) | Value::Omit | Value::Object(_) => {
                Err(Diagnostic::new(format!("keys must be str, int, float, bool or None, not {}", key.type_name())))
            }
            _ if self.keys_as_text => Ok(Some(key.json_text(&JsonStyle::LINE).trim_matches('"').into())),
            _ => Ok(Some(key.clone())),
        }
    }
}

fn check_profile(profile: &Arg) -> Result<()> {
    match profile.str_or("tagless")? {
        "tagless" => Ok(()),
        other => Err(Diagnostic::new(format!("Unknown profile name '{other}'.")).hint("errand has only 'tagless'.")),
    }
}

fn to_json(input: &Value, call: &mut FunctionCall, indent: Option<String>, sort_keys: bool) -> Result<Value> {
    // No value here is circular, and text is never marked unsafe in the result, whatever these two say.
    let names = [
        "profile?",
        "vault_to_text?",
        "preprocess_unsafe?",
        "check_circular?",
        "ensure_ascii?",
        "allow_nan?",
        "skipkeys?",
        "separators?",
    ];
    let [profile, vault_to_text, _, _, ascii, nan, skips_keys, separators] = call.bind(names)?;
    check_profile(&profile)?;
    let separators = separators.given().map(data::items).transpose()?;
    let (item_separator, key_separator) = match separators.as_ref().map(|pair| &pair[..]) {
        None => (if indent.is_some() { "," } else { ", " }, ": "),
        Some([Value::Str(item), Value::Str(key)]) => (item.as_str(), key.as_str()),
        Some(_) => return Err(Diagnostic::new("separators must be two strings")),
    };
    let keeps_encrypted = vault_to_text.given().is_some_and(|flag| !flag.is_truthy());
    let rules = JsonRules {
        refuses_nan: !nan.flag_or(true),
        skips_keys: skips_keys.flag(),
        keeps_encrypted,
        keys_as_text: true,
    };
    let style = JsonStyle {
        indent: indent.as_deref(),
        item_separator,
        key_separator,
        sort_keys,
        ensure_ascii: ascii.flag_or(true),
        most_bytes: limits::TEXT_BYTES,
    };
    Ok(rules.convert(input)?.json_text(&style).into())
}

fn to_nice_json(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [indent, sorts] = ["indent", "sort_keys"].map(|name| call.next_or_keyword(name));
    // Ansible always uses its own separators here.
    call.named.retain(|(name, _)| &**name != "separators");
    call.named.push(("separators".into(), Value::from_iter([",", ": "])));

    to_json(&input, call, indentation(&indent, Some(4))?, sorts.flag_or(true))
}

fn tojson(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let indent = indentation(&call.bind(["indent?"])?[0], None)?;
    let base = if indent.is_some() { JsonStyle::BLOCK } else { JsonStyle::LINE };
    let text = JsonRules::default().convert(&input)?.json_text(&JsonStyle {
        indent: indent.as_deref(),
        ensure_ascii: true,
        most_bytes: limits::TEXT_BYTES,
        ..base
    });
    limits::check_text(text.len() + 5 * text.bytes().filter(|byte| b"<>&'".contains(byte)).count())?;
    Ok(Markup::value(
        text.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026").replace('\'', "\\u0027"),
    ))
}

fn from_json(input: Value, call: &mut FunctionCall) -> Result<Value> {
    static PARSED: Recent = Recent::new();
    check_profile(&call.bind(["profile?"])?[0])?;
    match &input {
        Value::Str(text) => PARSED.get(text, || json::loads(text)),
        Value::Bytes(_) => json::loads(&codecs::decode(&to_bytes(&input)?, "utf-8-sig", "strict")?),
        _ => {
            Err(Diagnostic::new(format!("the JSON object must be str, bytes or bytearray, not {}", input.type_name())))
        }
    }
}

/// Applies `vault_behavior` to the strings that were written as `!vault`.
fn conceal(value: &Value, behavior: &str, call: &FunctionCall) -> Result<Value> {
    let all = |items: &[Value]| items.iter().map(|item| conceal(item, behavior, call)).collect();
    let envelope = |text: &Text| tracking::ciphertext(text);
    match (value, value.as_text().and_then(envelope)) {
        (Value::List(items) | Value::Tuple(items), _) => all(items),
        (Value::Map(map), _) => map
            .iter()
            .map(|(key, item)| Ok((key.clone(), conceal(item, behavior, call)?)))
            .collect::<Result<_>>()
            .map(Value::Map),
        (_, None) => Ok(value.clone()),
        (_, Some(_)) if behavior == "redact" => Ok("<redacted>".into()),
        (_, Some(_)) if behavior == "fail" => Err(Diagnostic::new("Attempted to dump a vaulted value.")),
        (_, Some(envelope)) => Ok(call.context.vault().inline(&envelope, None)),
    }
}

fn to_yaml(input: &Value, call: &mut FunctionCall, mut options: EmitOptions) -> Result<Value> {
    // Ansible passes over these in silence, so roles in use have them.
    if !call.take_positional().is_empty() {
        warn(
            Diagnostic::new("An unnamed argument of a YAML filter has no effect.")
                .hint("Name it, as in to_yaml(indent=4)."),
        );
    }
    let names = [
        "default_flow_style?",
        "default_style?",
        "canonical?",
        "width?",
        "line_break?",
        "encoding?",
        "explicit_start?",
        "explicit_end?",
        "version?",
        "sort_keys?",
        "vault_behavior?",
    ];
    let [flow, style, canonical, width, line_break, encoding, start, end, version, sorts, vault] = call.bind(names)?;
    if let Some(flow) = flow.passed() {
        options.flow = if flow.is_none() { None } else { Some(flow.is_truthy()) };
    }
    options.style = style.optional_str()?.and_then(|style| style.chars().next());
    options.width = match width.given() {
        Some(Value::Float(width)) => Some(*width as i32),
        _ => width.optional_int()?.map(|width| width.clamp(-1, i32::MAX.into()) as i32),
    };
    options.line_break =
        ["\r", "\r\n"].into_iter().find(|ending| line_break.value().as_str() == Some(ending)).unwrap_or("\n");
    options.version = match version.given().map(data::items).transpose()?.as_ref().map(|pair| &pair[..]) {
        None => None,
        Some([Value::Int(1), Value::Int(minor @ (1 | 2))]) => Some(*minor as i32),
        Some(_) => return Err(Diagnostic::new("version must be (1, 1) or (1, 2)")),
    };
    (options.canonical, options.sort_keys) = (canonical.flag(), sorts.flag_or(true));
    (options.explicit_start, options.explicit_end) = (start.flag(), end.flag());
    let text = match vault.str_or("decrypt")? {
        "decrypt" => yaml::emit(input, &options)?,
        behavior @ ("redact" | "keep_encrypted" | "fail") => yaml::emit(&conceal(input, behavior, call)?, &options)?,
        other => {
            return Err(Diagnostic::new(format!(
                "The vault parameter must be one of decrypt, keep_encrypted, redact, fail, not '{other}'"
            )));
        }
    };
    Ok(match encoding.optional_str()? {
        Some(encoding) => Value::Bytes(codecs::encode(&text, encoding, "strict")?.into()),
        None => text.into(),
    })
}
