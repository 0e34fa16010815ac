//! TOML, for inventories.

use toml::Value as Toml;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::value::{Map, Text, Value};

/// Its strings are the author's, and `vaulted` if the file was encrypted.
pub fn parse(text: &str, source: Source, vaulted: bool) -> Result<Map> {
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Diagnostic::parse(error.message()).at(source.at(before.split('\n').count(), 0)).context("TOML parsing failed")
    })?;
    let text = |text: &str| Text::authored(text, Some(source.at(0, 0))).with_vault_mark(vaulted);
    Ok(adopt_table(&table, &text))
}

fn adopt_table(table: &toml::Table, text: &dyn Fn(&str) -> Text) -> Map {
    table.iter().map(|(key, item)| (text(key), adopt(item, text))).collect()
}

fn adopt(value: &Toml, text: &dyn Fn(&str) -> Text) -> Value {
    match value {
        Toml::String(content) => text(content).into(),
        Toml::Integer(number) => (*number).into(),
        Toml::Float(number) => (*number).into(),
        Toml::Boolean(flag) => (*flag).into(),
        Toml::Datetime(time) if time.date.is_some() => crate::yaml::resolve_plain(&time.to_string()),
        Toml::Datetime(time) => time.to_string().into(),
        Toml::Array(items) => items.iter().map(|item| adopt(item, text)).collect(),
        Toml::Table(table) => adopt_table(table, text).into(),
    }
}

/// A vaulted value stays encrypted.
pub fn emit(map: &Map) -> Result<String> {
    toml::to_string(&table_of(map)?).map_err(|error| Diagnostic::new(error.to_string()))
}

fn table_of(map: &Map) -> Result<toml::Table> {
    map.iter().map(|(key, item)| Ok((key.to_string(), toml_of(item)?))).collect()
}

fn toml_of(value: &Value) -> Result<Toml> {
    let refusal = || {
        let message = format!("a value of type '{}' cannot be represented in TOML", value.type_name());
        Diagnostic::new(message).context("The source inventory contains a value that TOML lacks").hint("Use --yaml.")
    };
    Ok(match value {
        Value::Bool(flag) => Toml::Boolean(*flag),
        Value::Int(number) => Toml::Integer((*number).try_into().map_err(|_| refusal())?),
        Value::Float(number) => Toml::Float(*number),
        Value::Str(text) => Toml::String(text.to_string()),
        Value::Date(_) | Value::DateTime(_) => Toml::Datetime(value.to_string().parse().map_err(|_| refusal())?),
        Value::Vaulted(secret) => toml_of(&Map::new().with("__ansible_vault", secret.ciphertext()).into())?,
        Value::List(items) | Value::Tuple(items) => Toml::Array(items.iter().map(toml_of).collect::<Result<_>>()?),
        Value::Map(map) => Toml::Table(table_of(map)?),
        _ => return Err(refusal()),
    })
}
