//! The ways in which a secret is written in a result or a file.

use base64::Engine;

use super::search::SHORTEST;

/// A larger file is searched for only line by line.
const LARGEST_WHOLE: usize = 64 << 10;

pub fn of(plain: &[u8]) -> Vec<String> {
    let is_small = plain.len() <= LARGEST_WHOLE;
    let mut forms = Vec::from_iter(is_small.then(|| base64::engine::general_purpose::STANDARD.encode(plain)));
    if plain.contains(&0) && !is_small {
        return forms;
    }
    let text = String::from_utf8_lossy(plain);
    let says_something =
        |part: &&str| part.len() >= SHORTEST && part.contains(char::is_alphanumeric) && !part.ends_with(':');
    let lines = text.lines().flat_map(|line| literal_parts(line).chain([line])).map(str::trim).filter(says_something);
    forms.extend(lines.chain(is_small.then(|| text.trim())).flat_map(quoted));
    forms
}

/// What a template's line keeps when it is rendered.
fn literal_parts(line: &str) -> impl Iterator<Item = &str> {
    let pieces = line.split("}}").flat_map(|piece| piece.split("%}"));
    pieces.filter_map(|piece| piece.split("{{").next()?.split("{%").next())
}

/// As it stands inside JSON, Python, YAML and shell quotes, and as a command line that has been split shows it.
fn quoted(text: &str) -> Vec<String> {
    if text.bytes().all(|byte| byte.is_ascii_graphic() && !b"'\"\\".contains(&byte)) {
        return vec![text.into()];
    }
    let in_json = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let json = in_json(text);
    let escaped = |unit: u16| if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
    let ascii: String = json.encode_utf16().map(escaped).collect();
    let python = json.replace("\\\"", "\"");
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut forms = vec![python.replace('\'', "\\'"), python, in_json(&json), ascii, json, text.into()];
    forms.extend([words.replace(['\'', '"', '\\'], ""), words].into_iter().filter(|form| form.len() >= SHORTEST));
    // A diff shows a file in another encoding in this way.
    forms.push(text.replace(|character: char| !character.is_ascii(), "\u{fffd}"));
    forms.extend(["''", "'\"'\"'", "'\\''"].map(|quote| text.replace('\'', quote)));
    forms
}
