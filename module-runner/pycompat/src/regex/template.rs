//! Python's replacement strings: `\1`, `\g<name>` and string escapes.

use super::dialect::{Scanner, control_escape, error_at};
use super::{Error, GROWTH_BYTES, Match, Regex, Result};

#[derive(Debug)]
pub struct Template(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    Group(usize),
}

impl Template {
    pub fn parse(replacement: &str, regex: &Regex) -> Result<Self> {
        let mut scanner = Scanner::new(replacement);
        let (mut pieces, mut text) = (Vec::new(), String::new());
        while let Some(character) = scanner.next() {
            if character != '\\' {
                text.push(character);
                continue;
            }
            let start = scanner.position - 1;
            match escape(&mut scanner, regex)? {
                Piece::Text(literal) => text.push_str(&literal),
                Piece::Group(index) if index > regex.groups() => {
                    return Err(error_at(format!("invalid group reference {index}"), start + 1));
                }
                group => pieces.extend([Piece::Text(std::mem::take(&mut text)), group]),
            }
        }
        pieces.push(Piece::Text(text));
        Ok(Self(pieces))
    }

    /// Fails rather than let `output` grow past `most` bytes.
    pub fn expand(&self, found: &Match, output: &mut String, most: usize) -> Result<()> {
        for piece in &self.0 {
            let text = match piece {
                Piece::Text(text) => text,
                Piece::Group(index) => found.group(*index).unwrap_or_default(),
            };
            if output.len() + text.len() > most {
                return Err(Error(format!(
                    "The replacements add text beyond the limit of {} MiB.",
                    GROWTH_BYTES >> 20
                )));
            }
            output.push_str(text);
        }
        Ok(())
    }
}

fn escape(scanner: &mut Scanner, regex: &Regex) -> Result<Piece> {
    let start = scanner.position - 1;
    if let Some(character) = scanner.octal(false)? {
        return Ok(Piece::Text(character.into()));
    }
    if let Ok(index) = scanner.run(2, |digit| digit.is_ascii_digit()).parse() {
        return Ok(Piece::Group(index));
    }
    match scanner.next() {
        None => Err(error_at("bad escape (end of pattern)", start)),
        Some('g') if !scanner.eat('<') => Err(error_at("missing <", scanner.position)),
        Some('g') => {
            let name = scanner.name('>')?;
            let index = name.parse().ok().or_else(|| regex.group_index(&name));
            index.map(Piece::Group).ok_or_else(|| Error(format!("unknown group name '{name}'")))
        }
        Some('\\') => Ok(Piece::Text("\\".into())),
        Some(other) => match control_escape(other) {
            Some(control) => Ok(Piece::Text(control.into())),
            None if other.is_ascii_alphabetic() => Err(error_at(format!("bad escape \\{other}"), start)),
            None => Ok(Piece::Text(format!("\\{other}"))),
        },
    }
}
