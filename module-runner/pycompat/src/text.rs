//! Python's `repr()` of floats and strings.

use std::fmt::Write;

pub fn float_repr(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    if number.is_infinite() {
        return if number > 0.0 { "inf" } else { "-inf" }.into();
    }
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    match exponent.parse().unwrap_or(0) {
        -4..16 if number.fract() == 0.0 => format!("{number:.1}"),
        -4..16 => number.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

pub fn string_repr(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut repr = String::from(quote);
    for character in text.chars() {
        match character {
            '\\' => repr.push_str("\\\\"),
            '\n' => repr.push_str("\\n"),
            '\r' => repr.push_str("\\r"),
            '\t' => repr.push_str("\\t"),
            _ if character == quote => repr.extend(['\\', quote]),
            _ if is_printable(character) => repr.push(character),
            ..='\u{ff}' => _ = write!(repr, "\\x{:02x}", u32::from(character)),
            ..='\u{ffff}' => _ = write!(repr, "\\u{:04x}", u32::from(character)),
            _ => _ = write!(repr, "\\U{:08x}", u32::from(character)),
        }
    }
    repr.push(quote);
    repr
}

/// Python's `isprintable`, short of unassigned code points.
pub fn is_printable(character: char) -> bool {
    let invisible = matches!(
        character,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
            | '\u{e000}'..='\u{f8ff}' | '\u{f0000}'..
    );
    character == ' ' || !(invisible || character.is_control() || character.is_whitespace())
}

/// The words that Ansible takes for a boolean, in any case.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
        "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_switch_to_an_exponent_where_python_does() {
        let reprs = [1.0, 0.0001, 0.00001, 1e15, 1e16, -2.5e100].map(float_repr);
        assert_eq!(reprs, ["1.0", "0.0001", "1e-05", "1000000000000000.0", "1e+16", "-2.5e+100"]);
    }

    #[test]
    fn strings_pick_the_quote_that_needs_no_escape() {
        assert_eq!(string_repr("it's"), "\"it's\"");
        assert_eq!(string_repr("'\"é\u{a0}\n"), r#"'\'"é\xa0\n'"#);
    }
}
