//! To and from JSON and YAML.

use base::diagnostic::{Diagnostic, Result, deprecate, warn};
use base::value::{JsonStyle, Map, Text, Value};
use base::yaml::{self, EmitOptions};

use super::digests::to_bytes;
use crate::call::{Arg, FunctionCall};
use crate::data::{self, objects::Markup};
use crate::plugins::{Function, on_data, on_lazy};
use crate::recent::Recent;
use crate::stdlib::strings::{self, Side};
use crate::stdlib::{codecs, json};
use crate::{limits, tracking};

const UNSAFE_KEY: &str = "__ansible_unsafe";
const VAULT_KEY: &str = "__ansible_vault";

pub const FILTERS: &[Function] = &[
    on_data("to_json", |input, call| {
        let (indent, sorts) = (call.keyword("indent"), call.keyword("sort_keys").flag());
        to_json(&input, call, indentation(&indent, None)?, sorts)
    }),
    on_data("to_nice_json", to_nice_json),
    on_data("tojson", tojson),
    on_data("from_json", from_json),
    on_lazy("to_yaml", |input, call| {
        let indent = call.keyword("indent").size_or(2)?;
        to_yaml(&input, call, EmitOptions { indent, flow: None, ..EmitOptions::default() })
    }),
    on_lazy("to_nice_yaml", |input, call| {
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

/// How JSON stands for what it has no type for.
#[derive(Clone, Copy, Default, PartialEq)]
enum Profile {
    #[default]
    Tagless,
    /// Text that is never rendered is `{"__ansible_unsafe": ...}`, and a `!vault` value `{"__ansible_vault": ...}`.
    Legacy,
    /// Only the latter.
    Inventory,
    /// Anything is written as its text.
    AsText,
}

#[derive(Default)]
struct JsonRules {
    refuses_nan: bool,
    skips_keys: bool,
    keeps_encrypted: bool,
    profile: Profile,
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
            Value::Str(text) if self.keeps_encrypted => Ok(match tracking::ciphertext(text) {
                Some(envelope) => Map::new().with(VAULT_KEY, envelope).into(),
                None if self.profile == Profile::Legacy && !text.is_trusted() => {
                    Map::new().with(UNSAFE_KEY, value.clone()).into()
                }
                None => value.clone(),
            }),
            Value::List(_) | Value::Map(_) if is_json_as_it_is(value) && !self.keeps_encrypted => Ok(value.clone()),
            Value::List(items) | Value::Tuple(items) => items.iter().map(|item| self.convert(item)).collect(),
            Value::Map(map) => {
                let entry = |(key, item): (&Value, &Value)| {
                    self.key(key).transpose().map(|key| Ok((key?, self.convert(item)?)))
                };
                map.iter().filter_map(entry).collect::<Result<Map>>().map(Value::Map)
            }
            _ if value.type_name() == "range" => data::elements(value).map(Value::List),
            Value::Bytes(_) | Value::Omit | Value::Object(_)
                if self.profile == Profile::AsText || value.type_name() == "time" =>
            {
                data::text(value).map(Value::from)
            }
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
            Value::Tuple(_) | Value::Bytes(_) | Value::Omit | Value::Object(_) => Err(Diagnostic::new(format!(
                "Key of type '{}' is not JSON serializable by the 'tagless' profile.",
                key.type_name()
            ))),
            _ if self.keys_as_text => Ok(Some(key.json_text(&JsonStyle::LINE).trim_matches('"').into())),
            _ => Ok(Some(key.clone())),
        }
    }
}

fn profile_named(name: &Arg) -> Result<Profile> {
    match name.str_or("tagless")? {
        "tagless" | "module_legacy_c2m" | "module_legacy_m2c" => Ok(Profile::Tagless),
        "legacy" => Ok(Profile::Legacy),
        "inventory_legacy" => Ok(Profile::Inventory),
        "fallback_to_str" => Ok(Profile::AsText),
        other => Err(Diagnostic::new(format!("Unknown profile name '{other}'.")).hint(
            "errand has tagless, legacy, inventory_legacy, fallback_to_str, module_legacy_c2m and module_legacy_m2c.",
        )),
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
    let [profile, vault_to_text, marks_unsafe, _, ascii, nan, skips_keys, separators] = call.bind(names)?;
    for (name, other) in [("vault_to_text", &vault_to_text), ("preprocess_unsafe", &marks_unsafe)] {
        if profile.given().is_some() && other.given().is_some() {
            return Err(Diagnostic::new(format!("Only one of `{name}` or `profile` can be specified.")));
        }
    }
    let profile = profile_named(&profile)?;
    let separators = separators.given().map(data::items).transpose()?;
    let (item_separator, key_separator) = match separators.as_ref().map(|pair| &pair[..]) {
        None => (if indent.is_some() { "," } else { ", " }, ": "),
        Some([Value::Str(item), Value::Str(key)]) => (item.as_str(), key.as_str()),
        Some(_) => return Err(Diagnostic::new("separators must be two strings")),
    };
    let keeps_encrypted = matches!(profile, Profile::Legacy | Profile::Inventory)
        || vault_to_text.given().is_some_and(|flag| !flag.is_truthy());
    let rules = JsonRules {
        refuses_nan: !nan.flag_or(true),
        skips_keys: skips_keys.flag(),
        keeps_encrypted,
        profile,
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
    let profile = profile_named(&call.bind(["profile?"])?[0])?;
    match &input {
        Value::Str(text) if matches!(profile, Profile::Legacy | Profile::Inventory) => {
            data::settle(&without_marks(&json::loads(text)?, call))
        }
        Value::Str(text) => PARSED.get(text, || json::loads(text)),
        Value::Bytes(_) => json::loads(&codecs::decode(&to_bytes(&input)?, "utf-8-sig", "strict")?),
        _ => {
            Err(Diagnostic::new(format!("the JSON object must be str, bytes or bytearray, not {}", input.type_name())))
        }
    }
}

/// Reads the mappings that stand for a string under the legacy profiles.
fn without_marks(value: &Value, call: &FunctionCall) -> Value {
    match (value, value.get(UNSAFE_KEY), value.get(VAULT_KEY).and_then(Value::as_str)) {
        (_, Some(text), _) => text.clone(),
        (.., Some(envelope)) => call.context.vault().inline(envelope, None),
        (Value::List(items), ..) => items.iter().map(|item| without_marks(item, call)).collect(),
        (Value::Map(map), ..) => {
            Value::Map(map.iter().map(|(key, item)| (key.clone(), without_marks(item, call))).collect())
        }
        _ => value.clone(),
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

/// Plain data, in which what the run has no password for stays a `!vault` value.
fn with_envelopes(value: &Value, call: &FunctionCall, depth: usize) -> Result<Value> {
    limits::check_nesting(depth)?;
    if let (Value::Undefined(_), Some(envelope)) = (value, tracking::ciphertext_of(value)) {
        return Ok(call.context.vault().inline(&envelope, None));
    }
    let inner = |part| with_envelopes(part, call, depth + 1);
    match &data::shallow(value)? {
        Value::List(items) | Value::Tuple(items) => items.iter().map(inner).collect(),
        Value::Map(map) => {
            map.iter().map(|(key, item)| Ok((key.clone(), inner(item)?))).collect::<Result<_>>().map(Value::Map)
        }
        other => data::settle(other),
    }
}

fn to_yaml(input: &Value, call: &mut FunctionCall, mut options: EmitOptions) -> Result<Value> {
    call.settle()?;
    let input = &match data::settle(input) {
        Err(error) if error.ciphertext().is_some() => with_envelopes(input, call, 0)?,
        settled => settled?,
    };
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
            return Err(Diagnostic::new("The vault parameter must be one of decrypt, keep_encrypted, redact, fail")
                .hint(format!("It is '{other}'.")));
        }
    };
    Ok(match encoding.optional_str()? {
        Some(encoding) => Value::Bytes(codecs::encode(&text, encoding, "strict")?.into()),
        None => text.into(),
    })
}
