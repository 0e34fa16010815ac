//! YAML 1.1 and JSON into values with positions.
//!
//! libyaml's parser gives events (`events.rs`), `compose.rs` builds values from them, and `scalar.rs` types plain
//! scalars as PyYAML does. The `load_` functions are for what the author wrote, whose strings may be templates. The
//! `parse_` functions are for data, which is never rendered.

mod advice;
mod cache;
mod compose;
mod emit;
mod emit_events;
mod emit_options;
mod events;
mod scalar;
mod side_file;

use std::path::Path;
use std::sync::OnceLock;

pub use cache::FileCache;
use compose::Composer;
pub use emit::emit;
pub use emit_options::EmitOptions;
use protocol::Json;
pub use scalar::resolve_plain;
pub use side_file::SideFile;

use crate::config::decode;
use crate::diagnostic::{Result, Source};
use crate::value::{Text, Value};
use crate::vault::Vault;

#[derive(Clone, Copy)]
pub enum DuplicateKeys {
    Ignore,
    Warn,
    Refuse,
}

static DUPLICATE_KEYS: OnceLock<DuplicateKeys> = OnceLock::new();

/// The first policy stays for the life of the process.
pub fn set_duplicate_key_policy(policy: DuplicateKeys) {
    _ = DUPLICATE_KEYS.set(policy);
}

fn duplicate_key_policy() -> DuplicateKeys {
    DUPLICATE_KEYS.get().copied().unwrap_or(DuplicateKeys::Warn)
}

/// The marks that a text's strings get.
struct LoadOptions<'a> {
    source: Source,
    trusted: bool,
    vaulted: bool,
    vault: Option<&'a Vault>,
}

/// A file that the author wrote, encrypted or not. An empty one gives `Value::None`.
pub fn load_file(path: &Path, vault: &Vault) -> Result<Value> {
    load_content(path, &Vault::read_unopened(path)?, vault)
}

fn load_content(path: &Path, content: &[u8], vault: &Vault) -> Result<Value> {
    let plain = vault.open_file(path, content)?;
    let vaulted = plain.is_some();
    // Joining files leaves a byte order mark at the start of a line, where YAML would count it as indentation.
    let text = decode(plain.as_deref().unwrap_or(content)).checked(path)?.replace("\n\u{feff}", "\n");
    let source = Source::of_file(path, &text, vaulted);
    let value = load(&text, &LoadOptions { source, trusted: true, vaulted, vault: Some(vault) })?;
    if vaulted {
        value.remember_as_secret();
    }
    Ok(value)
}

/// Text that the author wrote somewhere else than in a file. `name` says where.
pub fn load_text(text: &str, name: &str, vault: &Vault) -> Result<Value> {
    let source = Source::register(name, Some(text.into()));
    load(text, &LoadOptions { source, trusted: true, vaulted: false, vault: Some(vault) })
}

/// JSON from a program that the author chose, such as an inventory script.
pub fn adopt_json(json: Json, source: Source, vault: &Vault) -> Value {
    from_json(json, &LoadOptions { source, trusted: true, vaulted: false, vault: Some(vault) })
}

/// One document of inert data.
pub fn parse_data(text: &str) -> Result<Value> {
    single_document(text, &inert())
}

pub fn parse_all_data(text: &str) -> Result<Vec<Value>> {
    let reading = inert();
    let mut composer = Composer::new(text, &reading);
    std::iter::from_fn(|| composer.next_document().transpose()).map(|document| Ok(document?.0)).collect()
}

fn inert() -> LoadOptions<'static> {
    static SOURCE: OnceLock<Source> = OnceLock::new();
    LoadOptions {
        source: *SOURCE.get_or_init(|| Source::register("<data>", None)),
        trusted: false,
        vaulted: false,
        vault: None,
    }
}

/// JSON comes first, since YAML 1.1 reads `1e3`, tabs and surrogate pairs differently.
fn load(text: &str, reading: &LoadOptions) -> Result<Value> {
    match pycompat::json::loads(text) {
        Ok(json) => Ok(from_json(json, reading)),
        Err(_) => single_document(text, reading),
    }
}

fn single_document(text: &str, reading: &LoadOptions) -> Result<Value> {
    let mut composer = Composer::new(text, reading);
    let Some((value, first)) = composer.next_document()? else { return Ok(Value::None) };
    match composer.next_document()? {
        None => Ok(value),
        Some((_, second)) if !reading.trusted => {
            let [first, second] = [first, second].map(|start| (start.line as usize, start.column as usize));
            let context = ("expected a single document in the stream", first);
            Err(advice::complaint(Some(context), "but found another document", second))
        }
        Some((_, origin)) => {
            Err(advice::refuse("Expected a single document in the stream but found another document.", origin)
                .hint("Remove this '---', or move what follows it to a file of its own."))
        }
    }
}

fn from_json(json: Json, reading: &LoadOptions) -> Value {
    let origin = Some(reading.source.at(0, 0));
    let text = |content: &str| Text::authored(content, origin).with_vault_mark(reading.vaulted);
    match json {
        _ if pycompat::json::large_integer(&json).is_some() => json.into(),
        Json::String(content) => text(&content).into(),
        Json::Array(items) => items.into_iter().map(|item| from_json(item, reading)).collect(),
        Json::Object(entries) => {
            let marked = |key| entries.get(key).and_then(Json::as_str);
            match (marked("__ansible_unsafe"), marked("__ansible_vault").zip(reading.vault)) {
                (Some(content), _) => text(content).with_trust(false).into(),
                (_, Some((ciphertext, vault))) => vault.inline(ciphertext, origin),
                _ => {
                    Value::Map(entries.into_iter().map(|(key, item)| (text(&key), from_json(item, reading))).collect())
                }
            }
        }
        other => other.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> Result<Value> {
        load_text(text, "test.yml", &Vault::default())
    }

    #[test]
    fn unsafe_reaches_into_collections_and_aliases() {
        let value = load("a: &a '{{ x }}'\nb: !unsafe [*a, '{{ y }}']").unwrap();
        assert!(value.get("a").unwrap().as_text().unwrap().is_template());
        assert!(value.get("b").unwrap().as_list().unwrap().iter().all(|item| !item.as_text().unwrap().is_template()));
    }

    #[test]
    fn an_unquoted_template_is_explained() {
        for text in ["a: {{ x }}", "a: {{ x }}/bin"] {
            assert!(load(text).unwrap_err().render().contains("Quote a value that starts with a template"));
        }
    }

    #[test]
    fn nesting_and_alias_expansion_are_bounded() {
        assert!(load(&"[".repeat(5000)).unwrap_err().to_string().contains("nested more than"));
        let level = |n: usize| format!("a{0}: &a{0} [{1}]\n", n + 1, vec![format!("*a{n}"); 10].join(","));
        let bomb = format!("a0: &a0 x\n{}", (0..12).map(level).collect::<String>());
        assert!(load(&bomb).unwrap_err().to_string().contains("aliases expand"));
    }
}
