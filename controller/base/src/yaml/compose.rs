//! Builds values from the parser's events: tags, anchors and merge keys.

use std::collections::HashMap;

use base64::Engine;

use super::advice::refuse;
use super::events::{ParseEvent, Properties, YamlParser};
use super::{DuplicateKeys, LoadOptions, advice, duplicate_key_policy, scalar};
use crate::diagnostic::{Diagnostic, Origin, Result, warn};
use crate::diagnostic::{deprecate, deprecation};
use crate::value::{Map, Text, Value};

const MAX_DEPTH: usize = 250;
/// Aliases share their data, but whoever walks the result visits every copy.
const MAX_ALIASED_NODES: usize = 5_000_000;
const MAX_DATA_NODES: usize = 6_000_000;
/// Towards that limit, a long text counts as one more value for each this many bytes.
const BYTES_PER_NODE: usize = 64;
const STANDARD_TAG: &str = "tag:yaml.org,2002:";

struct Anchored {
    value: Value,
    nodes: usize,
    height: usize,
}

pub struct Composer<'a> {
    parser: YamlParser<'a>,
    text: &'a str,
    reading: &'a LoadOptions<'a>,
    anchors: HashMap<String, Anchored>,
    nodes: usize,
    aliased_nodes: usize,
    deepest: usize,
}

#[derive(Clone, Copy)]
struct NodePlace {
    depth: usize,
    trusted: bool,
}

impl<'a> Composer<'a> {
    pub fn new(text: &'a str, reading: &'a LoadOptions) -> Self {
        let anchors = HashMap::new();
        Self { parser: YamlParser::new(text), text, reading, anchors, nodes: 0, aliased_nodes: 0, deepest: 0 }
    }

    /// The next document and where it starts.
    pub fn next_document(&mut self) -> Result<Option<(Value, Origin)>> {
        let (ParseEvent::DocumentStart, start) = self.next_event()? else { return Ok(None) };
        self.anchors.clear();
        let (event, origin) = self.next_event()?;
        let value = self.node(event, origin, NodePlace { depth: 0, trusted: self.reading.trusted })?;
        self.next_event()?;
        Ok(Some((value, start)))
    }

    fn next_event(&mut self) -> Result<(ParseEvent, Origin)> {
        match self.parser.next_event() {
            Ok((event, (line, column))) => Ok((event, self.reading.source.at(line, column))),
            Err(error) if !self.reading.trusted => {
                let context = error.context.as_deref().map(|context| (context, error.context_position));
                Err(advice::complaint(context, &error.problem, error.position))
            }
            Err(error) => Err(advice::explain(&error, self.text, self.reading.source)),
        }
    }

    fn node(&mut self, event: ParseEvent, origin: Origin, mut place: NodePlace) -> Result<Value> {
        let (nodes_before, deepest_before) = (self.nodes, std::mem::replace(&mut self.deepest, 0));
        self.nodes += 1;
        // Text that is data may have been built by a template, and takes many times its size as values.
        if self.nodes > MAX_DATA_NODES && !self.reading.trusted {
            return Err(refuse(&format!("there are more than {MAX_DATA_NODES} values"), origin).past_limit());
        }
        self.check_depth(place.depth, origin)?;
        let start_depth = place.depth;
        place.depth += 1;
        if let ParseEvent::Scalar { properties, .. }
        | ParseEvent::SequenceStart(properties)
        | ParseEvent::MappingStart(properties) = &event
        {
            place.trusted &= properties.tag.as_deref() != Some("!unsafe");
        }
        let (value, anchor) = match event {
            ParseEvent::Alias(name) => (self.alias(&name, origin, place)?, None),
            ParseEvent::Scalar { properties: Properties { anchor, tag }, text, plain } => {
                self.nodes += text.len() / BYTES_PER_NODE;
                (self.scalar(&text, tag.as_deref(), plain, origin, place)?, anchor)
            }
            ParseEvent::SequenceStart(Properties { anchor, tag }) => {
                (self.tagged_collection(tag.as_deref(), origin, |this| this.sequence(place))?, anchor)
            }
            ParseEvent::MappingStart(Properties { anchor, tag }) => {
                (self.tagged_collection(tag.as_deref(), origin, |this| this.mapping(place))?, anchor)
            }
            _ => return Err(refuse("a value is missing", origin)),
        };
        if let Some(anchor) = anchor {
            let (nodes, height) = (self.nodes - nodes_before, self.deepest - start_depth);
            self.anchors.insert(anchor, Anchored { value: value.clone(), nodes, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn check_depth(&mut self, depth: usize, origin: Origin) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            let error = refuse(&format!("values are nested more than {MAX_DEPTH} deep"), origin);
            return Err(error.past_limit().hint("Flatten the data."));
        }
        Ok(())
    }

    fn alias(&mut self, name: &str, origin: Origin, place: NodePlace) -> Result<Value> {
        let Some(Anchored { value, nodes, height }) = self.anchors.get(name) else {
            let hint = "Define its anchor above and outside this place, or quote a value that starts with '*'.";
            return Err(refuse("Found undefined alias.", origin).suggest(name, self.anchors.keys()).hint(hint));
        };
        let (value, height) = (value.clone(), *height);
        self.nodes += nodes;
        self.aliased_nodes += nodes;
        if self.aliased_nodes > MAX_ALIASED_NODES {
            let message = format!("aliases expand to more than {MAX_ALIASED_NODES} values");
            return Err(refuse(&message, origin).past_limit().hint("Refer to shared data through a variable instead."));
        }
        self.check_depth(place.depth - 1 + height, origin)?;
        let loses_trust = self.reading.trusted && !place.trusted;
        Ok(if loses_trust { value.inert() } else { value })
    }

    fn scalar(&self, text: &str, tag: Option<&str>, plain: bool, origin: Origin, place: NodePlace) -> Result<Value> {
        let string = || {
            let origin = self.reading.trusted.then_some(origin);
            Value::Str(Text::authored(text, origin).with_trust(place.trusted).with_vault_mark(self.reading.vaulted))
        };
        let Some(tag) = tag else {
            return Ok(if plain { scalar::typed(text).unwrap_or_else(string) } else { string() });
        };
        if tag == "!vault-encrypted" {
            deprecate(
                deprecation("Use of the YAML `!vault-encrypted` tag is deprecated.", "2.23")
                    .at(origin)
                    .hint("Use the `!vault` tag instead."),
            );
        }
        let value = match (tag.strip_prefix(STANDARD_TAG).unwrap_or(tag), self.reading.vault) {
            ("!" | "!unsafe", _) => Some(scalar::typed(text).unwrap_or_else(string)),
            ("!vault" | "!vault-encrypted", Some(vault)) => Some(vault.inline(text, Some(origin))),
            ("str" | "python/unicode", _) => Some(string()),
            ("null", _) => Some(Value::None),
            ("bool", _) => scalar::typed(&text.to_lowercase()).filter(|value| matches!(value, Value::Bool(_))),
            ("int", _) => scalar::integer(text).map(Value::Int),
            ("float", _) => scalar::float(text).or_else(|| text.replace('_', "").parse().ok()).map(Value::Float),
            ("timestamp", _) => scalar::timestamp(text),
            ("binary", _) => {
                let encoded: String = text.split_whitespace().collect();
                base64::prelude::BASE64_STANDARD.decode(encoded).ok().map(|bytes| Value::Bytes(bytes.into()))
            }
            _ => return Err(unknown_tag(tag, origin)),
        };
        value.ok_or_else(|| refuse(&format!("this value does not fit its tag '{tag}'"), origin).hint("Remove the tag."))
    }

    fn tagged_collection(
        &mut self,
        tag: Option<&str>,
        origin: Origin,
        read: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let value = read(self)?;
        let pair = |item: &Value| {
            let (key, value) = item.as_map().filter(|map| map.len() == 1)?.iter().next()?;
            Some(Value::Tuple(vec![key.clone(), value.clone()].into()))
        };
        let Some(tag) = tag else { return Ok(value) };
        match (tag.strip_prefix(STANDARD_TAG).unwrap_or(tag), &value) {
            ("!" | "!unsafe", _) | ("seq", Value::List(_)) | ("map" | "python/dict", Value::Map(_)) => Ok(value),
            ("set", Value::Map(map)) => Ok(map.keys().cloned().collect()),
            ("omap" | "pairs", Value::List(items)) => items
                .iter()
                .map(|item| pair(item).ok_or_else(|| refuse("each item needs exactly one key", origin)))
                .collect(),
            _ => Err(unknown_tag(tag, origin)),
        }
    }

    fn sequence(&mut self, place: NodePlace) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next_event()? {
                (ParseEvent::CollectionEnd, _) => {
                    items.shrink_to_fit();
                    return Ok(items.into());
                }
                (event, origin) => items.push(self.node(event, origin, place)?),
            }
        }
    }

    fn mapping(&mut self, place: NodePlace) -> Result<Value> {
        let (mut merged, mut own) = (Map::new(), Map::new());
        loop {
            let (event, origin) = self.next_event()?;
            let merges = match &event {
                ParseEvent::CollectionEnd => break,
                ParseEvent::Scalar { text, plain, properties } => *plain && text == "<<" && properties.tag.is_none(),
                _ => false,
            };
            let key = self.node(event, origin, place)?;
            if matches!(key, Value::Map(_) | Value::List(_)) {
                return Err(refuse(advice::UNQUOTED_TEMPLATE, origin)
                    .note("As it stands, a key is a list or a mapping.", None)
                    .hint(advice::QUOTE_TEMPLATES));
            }
            if self.reading.trusted && key.as_str().is_some_and(|key| key.starts_with(advice::NO_BREAK_SPACE)) {
                let error = refuse("this key starts with a no-break space, which does not indent it", origin);
                return Err(error.hint(advice::REPLACE_NO_BREAK_SPACES));
            }
            let (event, value_origin) = self.next_event()?;
            let value = self.node(event, value_origin, place)?;
            if merges {
                for part in value.as_list().unwrap_or(std::slice::from_ref(&value)).iter().rev() {
                    let refusal = || refuse("'<<' takes a mapping or a list of mappings", value_origin);
                    merged.update(part.as_map().ok_or_else(refusal)?);
                }
            } else if own.insert(key.clone(), value).is_some() && self.reading.trusted {
                report_duplicate(&key, origin)?;
            }
        }
        merged.update(&own);
        Ok(merged.into())
    }
}

fn report_duplicate(key: &Value, origin: Origin) -> Result<()> {
    let message = format!("Found duplicate mapping key {}.", key.repr());
    match duplicate_key_policy() {
        DuplicateKeys::Ignore => {}
        DuplicateKeys::Warn => warn(Diagnostic::new(message).at(origin).hint("The last one counts. Remove the other.")),
        DuplicateKeys::Refuse => return Err(refuse(&message, origin).hint("Remove one of the two.")),
    }
    Ok(())
}

fn unknown_tag(tag: &str, origin: Origin) -> Diagnostic {
    if tag == "!vault" {
        return refuse("The '!vault' tag requires a string value.", origin);
    }
    refuse(&format!("Could not determine a constructor for the tag '{tag}'."), origin)
        .hint("Quote a value that starts with '!'. The tags beyond YAML's own are !unsafe and !vault.")
}
