//! The INI inventory format.

use base::config::{comment_in_value, lines};
use base::diagnostic::{Diagnostic, Origin, Result, Source, warn};
use base::value::{Map, Text, Value};
use indexmap::IndexMap;
use jinja::literal_eval;
use pycompat::shlex;

use super::{Sources, add_hosts};
use crate::inventory::{Inventory, UNGROUPED, split_port};

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Vars,
}

/// A group that is used before any section defines it.
struct Awaited {
    origin: Origin,
    parents: Vec<String>,
}

struct Reader<'a> {
    inventory: &'a mut Inventory,
    sources: &'a Sources<'a>,
    vaulted: bool,
    group: String,
    section: Section,
    awaited: IndexMap<String, Awaited>,
}

pub fn read(inventory: &mut Inventory, text: &str, source: Source, vaulted: bool, sources: &Sources) -> Result<()> {
    let (group, awaited) = (UNGROUPED.into(), IndexMap::new());
    let mut reader = Reader { inventory, sources, vaulted, group, section: Section::Hosts, awaited };
    for (index, line) in lines(text).enumerate() {
        let origin = source.at(index + 1, line.chars().take_while(|c| c.is_whitespace()).count() + 1);
        reader.line(line.trim(), origin).map_err(|error| error.at(origin))?;
    }
    let Some((name, Awaited { origin, parents })) = reader.awaited.first() else { return Ok(()) };
    let message = match parents.first() {
        Some(parent) => format!("Section [{parent}:children] includes undefined group '{name}'."),
        None => format!("Section [{name}:vars] not valid for undefined group '{name}'."),
    };
    let defined = reader.inventory.group_names().filter(|group| &***group != name);
    Err(Diagnostic::new(message).at(*origin).suggest(name, defined).hint(format!("Add a [{name}] section.")))
}

/// `text` if nothing but a comment follows it.
fn before_comment<'a>(text: &'a str, rest: &str) -> Option<&'a str> {
    (rest.trim_start().is_empty() || rest.trim_start().starts_with('#')).then_some(text)
}

fn is_group_name(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || ":]".contains(c))
}

impl Reader<'_> {
    fn line(&mut self, line: &str, origin: Origin) -> Result<()> {
        if line.is_empty() || line.starts_with(['#', ';']) {
            return Ok(());
        }
        let header = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        if let Some(header) = header.and_then(|(header, rest)| before_comment(header, rest)) {
            return self.start_section(header, origin);
        }
        match self.section {
            Section::Hosts => self.host_line(line, origin),
            Section::Children => self.child_line(line, origin),
            Section::Vars => {
                let refusal = || Diagnostic::new(format!("Expected key=value, got: {}", self.quotable(line)));
                let (key, value) = line.split_once('=').ok_or_else(refusal)?;
                let (key, value) = (key.trim(), value.trim());
                if let Some(warning) = comment_in_value(key, value, origin)
                    && literal_eval(value).is_none()
                {
                    warn(warning);
                }
                let vars = Map::from_iter([self.variable(key, value, origin)]);
                self.inventory.set_group_vars(&self.group, &vars)
            }
        }
    }

    fn quotable<'a>(&self, text: &'a str) -> &'a str {
        if self.vaulted { "..." } else { text }
    }

    fn start_section(&mut self, header: &str, origin: Origin) -> Result<()> {
        let (name, kind) = header.split_once(':').unwrap_or((header, "hosts"));
        let refusal = || {
            Diagnostic::new(format!("Invalid section entry: '[{header}]'."))
                .hint("Write [name], [name:children] or [name:vars], without spaces.")
        };
        self.section = match kind {
            _ if !is_group_name(name) => return Err(refusal()),
            "hosts" => Section::Hosts,
            "children" => Section::Children,
            "vars" => Section::Vars,
            _ if kind.contains(char::is_whitespace) => return Err(refusal()),
            _ => {
                return Err(Diagnostic::new(format!("Section [{header}] has unknown type: {kind}"))
                    .hint("Write [name], [name:children] or [name:vars]."));
            }
        };
        self.group = self.sources.group_name(name, Some(origin));
        let is_new = self.inventory.add_group(&self.group);
        if self.section != Section::Vars {
            for parent in self.awaited.shift_remove(&self.group).into_iter().flat_map(|awaited| awaited.parents) {
                self.inventory.add_child(&parent, &self.group)?;
            }
        } else if is_new {
            self.awaited.entry(self.group.clone()).or_insert(Awaited { origin, parents: Vec::new() });
        }
        Ok(())
    }

    fn child_line(&mut self, line: &str, origin: Origin) -> Result<()> {
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let refusal = || {
            Diagnostic::new(format!("Expected group name, got: {}", self.quotable(line)))
                .hint("Write one group a line.")
        };
        let name = before_comment(name, rest).filter(|name| is_group_name(name)).ok_or_else(refusal)?;
        let name = self.sources.group_name(name, None);
        if self.inventory.group(&name).is_some() {
            return self.inventory.add_child(&self.group, &name).map(drop);
        }
        self.awaited.entry(name).or_insert(Awaited { origin, parents: Vec::new() }).parents.push(self.group.clone());
        Ok(())
    }

    fn host_line(&mut self, line: &str, origin: Origin) -> Result<()> {
        let words = shlex::split(without_comment(line)).map_err(|error| {
            Diagnostic::new(format!("Error parsing host definition: {error}")).hint("Close the quote.")
        })?;
        let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
        if split_port(pattern).0.ends_with(':') || pattern == "---" {
            let why = match pattern == "---" {
                true => "'---' is normally a sign this is a YAML file",
                false => "ending in ':' is not allowed, this character is reserved to provide a port",
            };
            return Err(Diagnostic::new(format!("Invalid host pattern '{pattern}' supplied, {why}."))
                .hint("A port follows the colon. If this is YAML, check its syntax and name the file *.yml."));
        }
        let variable = |word: &String| {
            let refusal = || {
                let shown = self.quotable(word);
                Diagnostic::new(format!("Expected key=value host variable assignment, got: {shown}"))
                    .hint("Quote a value that has spaces in it.")
            };
            word.split_once('=').map(|(key, value)| self.variable(key, value, origin)).ok_or_else(refusal)
        };
        let vars = assignments.iter().map(variable).collect::<Result<Map>>()?;
        add_hosts(self.inventory, pattern, &self.group, &vars)
    }

    /// A value is a Python literal if it reads as one, and text otherwise.
    fn variable(&self, key: &str, written: &str, origin: Origin) -> (Value, Value) {
        let authored = |text: &str| Text::authored(text, Some(origin));
        let value = literal_eval(written).map_or_else(|| written.into(), without_tuples);
        if self.vaulted {
            value.remember_as_secret();
        }
        (authored(key).into(), value.map_text(&|text| authored(text).with_vault_mark(self.vaulted)))
    }
}

fn without_tuples(value: Value) -> Value {
    match value {
        Value::List(items) | Value::Tuple(items) => items.iter().cloned().map(without_tuples).collect(),
        Value::Map(map) => {
            Value::Map(map.iter().map(|(key, item)| (key.clone(), without_tuples(item.clone()))).collect())
        }
        Value::Bytes(bytes) => String::from_utf8_lossy(&bytes).as_ref().into(),
        other => other,
    }
}

/// On a host's line, any `#` outside quotes starts a comment.
fn without_comment(line: &str) -> &str {
    let (mut quote, mut escaped) = (None, false);
    for (index, character) in line.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = quote != Some('\''),
            '#' if quote.is_none() => return &line[..index],
            '"' | '\'' => quote = if quote == Some(character) { None } else { quote.or(Some(character)) },
            _ => {}
        }
    }
    line
}
