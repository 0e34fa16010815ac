//! Rewrites a Python pattern so that fancy-regex reads it the same way.
//!
//! Every literal is re-escaped and every flag but `i` is spelled out, so syntax that only Rust has (`\<`, `&&`,
//! nested classes) cannot take effect by accident.

use std::fmt::{Display, Write};

use super::{Error, Flags, Result};

const ASCII_WORD: &str = "[0-9A-Za-z_]";

pub struct Translation {
    pub pattern: String,
    pub names: Vec<(String, usize)>,
    pub groups: usize,
}

pub fn error_at(message: impl Display, position: usize) -> Error {
    Error(format!("{message} at position {position}"))
}

pub fn control_escape(letter: char) -> Option<char> {
    "abfnrtv".find(letter).map(|index| char::from(b"\x07\x08\x0c\n\r\t\x0b"[index]))
}

pub struct Scanner {
    characters: Vec<char>,
    pub position: usize,
}

impl Iterator for Scanner {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        self.peek().inspect(|_| self.position += 1)
    }
}

impl Scanner {
    pub fn new(text: &str) -> Self {
        Self { characters: text.chars().collect(), position: 0 }
    }

    fn peek(&self) -> Option<char> {
        self.characters.get(self.position).copied()
    }

    pub fn eat(&mut self, expected: char) -> bool {
        self.peek() == Some(expected) && self.next().is_some()
    }

    pub fn run(&mut self, limit: usize, accept: impl Fn(char) -> bool) -> String {
        let rest = self.characters[self.position..].iter().copied();
        let taken: String = rest.take(limit).take_while(|character| accept(*character)).collect();
        self.position += taken.chars().count();
        taken
    }

    pub fn name(&mut self, terminator: char) -> Result<String> {
        let start = self.position;
        let name = self.run(usize::MAX, |character| character != terminator);
        match self.eat(terminator) {
            _ if name.is_empty() => Err(error_at("missing group name", start)),
            false => Err(error_at(format!("missing {terminator}, unterminated name"), start)),
            true => Ok(name),
        }
    }

    /// The octal escape after a backslash. Outside a class, one or two digits that start above 0 name a group.
    pub fn octal(&mut self, in_class: bool) -> Result<Option<char>> {
        let start = self.position;
        let digits = self.run(3, |digit| digit.is_digit(8));
        if digits.is_empty() || !(in_class || digits.starts_with('0') || digits.len() == 3) {
            self.position = start;
            return Ok(None);
        }
        u8::from_str_radix(&digits, 8)
            .map(|byte| Some(byte.into()))
            .map_err(|_| error_at(format!("octal escape value \\{digits} outside of range 0-0o377"), start - 1))
    }
}

/// What a quantifier would apply to.
#[derive(Clone, Copy, PartialEq)]
enum Previous {
    Nothing,
    Atom,
    /// Python lets a lookaround or an empty group be repeated; fancy-regex does not.
    ZeroWidth(usize),
    Quantifier,
}

struct OpenGroup {
    position: usize,
    output_start: usize,
    body_start: usize,
    outer_flags: Flags,
    lookaround: bool,
}

struct Translator {
    scanner: Scanner,
    flags: Flags,
    open: Vec<OpenGroup>,
    previous: Previous,
    /// Where the latest atom starts in the result.
    atom_start: usize,
    in_strides: bool,
    result: Translation,
}

/// `in_strides` gives a slower pattern, whose repetitions can cover any length of text.
pub fn translate(pattern: &str, flags: Flags, in_strides: bool) -> Result<Translation> {
    let result = Translation { pattern: String::new(), names: Vec::new(), groups: 0 };
    let mut translator = Translator {
        scanner: Scanner::new(pattern),
        flags,
        open: Vec::new(),
        previous: Previous::Nothing,
        atom_start: 0,
        in_strides,
        result,
    };
    while let Some(character) = translator.scanner.next() {
        translator.step(character)?;
    }
    if let Some(group) = translator.open.last() {
        return Err(error_at("missing ), unterminated subpattern", group.position));
    }
    if translator.flags.ignore_case {
        translator.result.pattern.insert_str(0, "(?i)");
    }
    Ok(translator.result)
}

enum ClassItem {
    Character(char),
    Set(String),
}

fn literal(character: char) -> String {
    let mut text = String::new();
    match character {
        _ if character.is_alphanumeric() => text.push(character),
        _ => _ = write!(text, "\\x{{{:x}}}", u32::from(character)),
    }
    text
}

impl Translator {
    fn emit(&mut self, text: &str, previous: Previous) {
        self.atom_start = self.result.pattern.len();
        self.result.pattern.push_str(text);
        self.previous = previous;
    }

    fn step(&mut self, character: char) -> Result<()> {
        let start = self.scanner.position - 1;
        match character {
            ' ' | '\t'..='\r' if self.flags.verbose => {}
            '#' if self.flags.verbose => _ = self.scanner.run(usize::MAX, |character| character != '\n'),
            '^' => self.emit(if self.flags.multiline { "(?m:^)" } else { r"\A" }, Previous::Nothing),
            '$' => self.emit(if self.flags.multiline { "(?m:$)" } else { r"(?=\n?\z)" }, Previous::Nothing),
            '.' => self.emit(if self.flags.dot_all { "(?s:.)" } else { "." }, Previous::Atom),
            '|' => self.emit("|", Previous::Nothing),
            '*' | '+' | '?' => self.quantifier(&character.to_string(), character != '+', start)?,
            '{' => self.braces(start)?,
            '[' => self.class(start)?,
            '(' => self.open_group(start)?,
            ')' => self.close_group(start)?,
            '\\' => self.escape(start)?,
            _ => self.emit(&literal(character), Previous::Atom),
        }
        Ok(())
    }

    fn quantifier(&mut self, text: &str, optional: bool, start: usize) -> Result<()> {
        let suffix = self.scanner.run(1, |character| matches!(character, '?' | '+'));
        match self.previous {
            Previous::Nothing => return Err(error_at("nothing to repeat", start)),
            Previous::Quantifier => return Err(error_at("multiple repeat", start)),
            Previous::ZeroWidth(output_start) if optional => {
                self.result.pattern.insert_str(output_start, "(?:");
                self.emit("|)", Previous::Quantifier);
            }
            Previous::ZeroWidth(_) => self.previous = Previous::Quantifier,
            Previous::Atom => {
                let may_stride = self.in_strides && suffix.is_empty() && matches!(text, "*" | "+");
                let atom = may_stride.then(|| &self.result.pattern[self.atom_start..]);
                if let Some(strides) = atom.and_then(super::strides::one_or_more) {
                    self.result.pattern.truncate(self.atom_start);
                    self.emit(&format!("(?:{strides}{})", if optional { "|" } else { "" }), Previous::Quantifier);
                } else {
                    self.emit(&format!("{text}{suffix}"), Previous::Quantifier);
                }
            }
        }
        Ok(())
    }

    fn braces(&mut self, start: usize) -> Result<()> {
        let low = self.scanner.run(usize::MAX, |digit| digit.is_ascii_digit());
        let comma = self.scanner.eat(',');
        let high = if comma { self.scanner.run(usize::MAX, |digit| digit.is_ascii_digit()) } else { low.clone() };
        if (low.is_empty() && !comma) || !self.scanner.eat('}') {
            self.scanner.position = start + 1;
            self.emit(&literal('{'), Previous::Atom);
            return Ok(());
        }
        let too_large = |_| Error("the repetition number is too large".into());
        let low: u32 = if low.is_empty() { 0 } else { low.parse().map_err(too_large)? };
        if !high.is_empty() && high.parse::<u32>().map_err(too_large)? < low {
            return Err(error_at("min repeat greater than max repeat", start + 1));
        }
        self.quantifier(&format!("{{{low},{high}}}"), low == 0, start)
    }

    fn escape(&mut self, start: usize) -> Result<()> {
        if let Some(character) = self.scanner.octal(false)? {
            self.emit(&literal(character), Previous::Atom);
            return Ok(());
        }
        if let Ok(index) = self.scanner.run(2, |digit| digit.is_ascii_digit()).parse() {
            return self.backreference(index, start + 1);
        }
        let word = ASCII_WORD;
        let anchor = match self.scanner.peek() {
            Some('A') => r"\A".into(),
            Some('Z' | 'z') => r"\z".into(),
            Some('b') if self.flags.ascii => format!("(?:(?<!{word})(?={word})|(?<={word})(?!{word}))"),
            Some('B') if self.flags.ascii => format!("(?:(?<={word})(?={word})|(?<!{word})(?!{word}))"),
            Some(boundary @ ('b' | 'B')) => format!("\\{boundary}"),
            _ => {
                let text = match self.class_escape(start)? {
                    ClassItem::Character(character) => literal(character),
                    ClassItem::Set(set) => set,
                };
                self.emit(&text, Previous::Atom);
                return Ok(());
            }
        };
        self.scanner.next();
        self.emit(&anchor, Previous::Nothing);
        Ok(())
    }

    fn backreference(&mut self, index: usize, position: usize) -> Result<()> {
        if index > self.result.groups {
            return Err(error_at(format!("invalid group reference {index}"), position));
        }
        self.emit(&format!(r"(?:\{index})"), Previous::Atom);
        Ok(())
    }

    /// The escapes that mean the same inside and outside a class.
    fn class_escape(&mut self, start: usize) -> Result<ClassItem> {
        if let Some(character) = self.scanner.octal(true)? {
            return Ok(ClassItem::Character(character));
        }
        let letter = self.scanner.next().ok_or_else(|| error_at("bad escape (end of pattern)", start))?;
        let negation = if letter.is_uppercase() { "^" } else { "" };
        Ok(match letter {
            'd' | 'D' if self.flags.ascii => ClassItem::Set(format!("[{negation}0-9]")),
            'w' | 'W' if self.flags.ascii => ClassItem::Set(format!("[{negation}0-9A-Za-z_]")),
            's' | 'S' if self.flags.ascii => ClassItem::Set(format!(r"[{negation}\x09-\x0d\x20]")),
            's' | 'S' => ClassItem::Set(format!(r"[{negation}\s\x1c-\x1f]")),
            'd' | 'D' | 'w' | 'W' => ClassItem::Set(format!("\\{letter}")),
            'x' | 'u' | 'U' => {
                let length = match letter {
                    'x' => 2,
                    'u' => 4,
                    _ => 8,
                };
                let digits = self.scanner.run(length, |digit| digit.is_ascii_hexdigit());
                let code = u32::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == length);
                let incomplete = || error_at(format!("incomplete escape \\{letter}{digits}"), start);
                ClassItem::Character(code.and_then(char::from_u32).ok_or_else(incomplete)?)
            }
            _ => match control_escape(letter) {
                None if letter.is_ascii_alphanumeric() => {
                    return Err(error_at(format!("bad escape \\{letter}"), start));
                }
                control => ClassItem::Character(control.unwrap_or(letter)),
            },
        })
    }

    fn class_item(&mut self, class_start: usize) -> Result<ClassItem> {
        match self.scanner.next() {
            None => Err(error_at("unterminated character set", class_start)),
            Some('\\') => self.class_escape(self.scanner.position - 1),
            Some(character) => Ok(ClassItem::Character(character)),
        }
    }

    fn class(&mut self, start: usize) -> Result<()> {
        let negation = if self.scanner.eat('^') { "^" } else { "" };
        let mut body = String::new();
        while body.is_empty() || !self.scanner.eat(']') {
            let item_start = self.scanner.position;
            let first = self.class_item(start)?;
            let dash = self.scanner.eat('-');
            if dash && self.scanner.peek() != Some(']') {
                match (first, self.class_item(start)?) {
                    (ClassItem::Character(low), ClassItem::Character(high)) if low <= high => {
                        body += &format!("{}-{}", literal(low), literal(high));
                    }
                    _ => {
                        let range: String = self.scanner.characters[item_start..self.scanner.position].iter().collect();
                        return Err(error_at(format!("bad character range {range}"), item_start));
                    }
                }
                continue;
            }
            body += &match first {
                ClassItem::Character(character) => literal(character),
                ClassItem::Set(set) => set,
            };
            if dash {
                body.extend([literal('-')]);
            }
        }
        self.emit(&format!("[{negation}{body}]"), Previous::Atom);
        Ok(())
    }

    fn named_group(&mut self, terminator: char) -> Result<usize> {
        let position = self.scanner.position;
        let name = self.scanner.name(terminator)?;
        let known = self.result.names.iter().find(|(known, _)| *known == name).map(|(_, index)| *index);
        known.or(name.parse().ok()).ok_or_else(|| error_at(format!("unknown group name '{name}'"), position))
    }

    fn open_group(&mut self, start: usize) -> Result<()> {
        let outer_flags = self.flags;
        let opening = if !self.scanner.eat('?') {
            self.result.groups += 1;
            "(".into()
        } else {
            match self.scanner.next().ok_or_else(|| error_at("unexpected end of pattern", start + 2))? {
                kind @ (':' | '=' | '!' | '>') => format!("(?{kind}"),
                '<' if self.scanner.eat('=') => "(?<=".into(),
                '<' if self.scanner.eat('!') => "(?<!".into(),
                '(' => format!("(?({})", self.named_group(')')?),
                'P' if self.scanner.eat('=') => {
                    let index = self.named_group(')')?;
                    return self.backreference(index, start);
                }
                'P' if self.scanner.eat('<') => {
                    let name = self.scanner.name('>')?;
                    if self.result.names.iter().any(|(known, _)| *known == name) {
                        return Err(error_at(format!("redefinition of group name '{name}'"), start + 4));
                    }
                    self.result.groups += 1;
                    self.result.names.push((name, self.result.groups));
                    "(".into()
                }
                '#' => {
                    let closed = self.scanner.any(|character| character == ')');
                    return closed.then_some(()).ok_or_else(|| error_at("missing ), unterminated comment", start));
                }
                'a' | 'i' | 'm' | 's' | 'u' | 'x' | '-' => match self.inline_flags(start)? {
                    Some(opening) => opening,
                    None => return Ok(()),
                },
                other => return Err(error_at(format!("unknown extension ?{other}"), start + 1)),
            }
        };
        let output_start = self.result.pattern.len();
        let (body_start, lookaround) = (output_start + opening.len(), opening.ends_with(['=', '!']));
        self.open.push(OpenGroup { position: start, output_start, body_start, outer_flags, lookaround });
        self.emit(&opening, Previous::Nothing);
        Ok(())
    }

    /// The opening of a `(?flags:...)` group, or `None` for flags that hold for the whole pattern.
    fn inline_flags(&mut self, start: usize) -> Result<Option<String>> {
        self.scanner.position -= 1;
        let mut on = true;
        loop {
            match self.scanner.next() {
                Some('a') => self.flags.ascii = on,
                Some('u') => self.flags.ascii = !on,
                Some('i') => self.flags.ignore_case = on,
                Some('m') => self.flags.multiline = on,
                Some('s') => self.flags.dot_all = on,
                Some('x') => self.flags.verbose = on,
                Some('-') if on => on = false,
                Some(':') => return Ok(Some(if self.flags.ignore_case { "(?i:" } else { "(?-i:" }.into())),
                Some(')') if on && self.result.pattern.is_empty() => return Ok(None),
                Some(')') if on => return Err(error_at("global flags not at the start of the expression", start)),
                _ => return Err(error_at("missing -, : or )", self.scanner.position - 1)),
            }
        }
    }

    fn close_group(&mut self, start: usize) -> Result<()> {
        let group = self.open.pop().ok_or_else(|| error_at("unbalanced parenthesis", start))?;
        self.flags = group.outer_flags;
        let zero_width = group.lookaround || group.body_start == self.result.pattern.len();
        self.emit(")", if zero_width { Previous::ZeroWidth(group.output_start) } else { Previous::Atom });
        self.atom_start = group.output_start;
        Ok(())
    }
}
