//! A page, and its snippet, as text. Both start from the page's JSON shape.

use std::sync::LazyLock;

use base::collections::PluginType;
use base::value::{JsonStyle, Value};
use engine::playbook::keywords::items;
use fancy_regex::Regex;

use super::json::REFUSAL;

const WIDTH: usize = 100;

/// `first` starts the first line and `rest` the others.
fn wrap(text: &str, first: &str, rest: &str) -> String {
    let (mut wrapped, mut line, mut is_bare) = (String::new(), first.to_owned(), true);
    for word in text.split_whitespace() {
        if !is_bare && line.len() + word.len() >= WIDTH {
            wrapped += &(std::mem::replace(&mut line, rest.into()) + "\n");
        } else if !is_bare {
            line.push(' ');
        }
        line += word;
        is_bare = false;
    }
    wrapped + &line + "\n"
}

fn field<'a>(holder: &'a Value, name: &str) -> &'a Value {
    holder.get(name).unwrap_or(&Value::None)
}

fn entries(mapping: &Value) -> Vec<(&str, &Value)> {
    let mut entries: Vec<_> = mapping.as_map().iter().flat_map(|map| map.named()).collect();
    entries.sort_by_key(|(name, _)| *name);
    entries
}

/// The paragraphs under `name`, with Ansible's markup, such as `C(code)`, as plain text.
fn paragraphs(holder: &Value, name: &str) -> Vec<String> {
    static MARKUP: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
        let rules = [(r"\b(?:C|O|V|E|M|P|RV)\(([^)]*)\)", "`$1`"), (r"\b[BIULR]\(([^)]*)\)", "$1")];
        rules.map(|(pattern, plain)| (Regex::new(pattern).expect("the pattern is valid"), plain))
    });
    let plain = |text: &Value| {
        MARKUP.iter().fold(text.to_string(), |text, (rule, plain)| rule.replace_all(&text, *plain).into())
    };
    items(field(holder, name)).iter().map(plain).collect()
}

fn indented(paragraphs: &[String], indent: &str) -> String {
    paragraphs.iter().map(|paragraph| wrap(paragraph, indent, indent)).collect()
}

/// The keys, environment variables and variables that set a plugin's option.
fn set_through(option: &Value) -> Vec<String> {
    let name = |entry: &Value| match entry.get("section") {
        Some(section) => format!("[{section}] {}", field(entry, "key")),
        None => field(entry, "name").to_string(),
    };
    let line = |source: &str| {
        let names: Vec<String> = field(option, source).as_list()?.iter().map(name).collect();
        (!names.is_empty()).then(|| format!("{source}: {}", names.join(", ")))
    };
    ["ini", "env", "vars", "keyword"].into_iter().filter_map(line).collect()
}

/// Options or return values. Those inside one are under `nested`.
fn described(mapping: &Value, nested: &str, indent: &str) -> String {
    let describe = |(name, entry): (&str, &Value)| {
        let mut text = paragraphs(entry, "description");
        for name in ["aliases", "choices"] {
            let listed = field(entry, name)
                .as_map()
                .map_or_else(|| items(field(entry, name)), |map| map.keys().cloned().collect());
            let words: Vec<String> = listed.iter().map(Value::to_string).collect();
            if !words.is_empty() {
                text.push(format!("{name}: [{}]", words.join(", ")));
            }
        }
        text.extend(entry.get("default").map(|default| format!("default: {}", default.json_text(&JsonStyle::LINE))));
        text.extend(set_through(entry));
        text.extend(paragraphs(entry, "returned").iter().map(|when| format!("returned: {when}")));
        let elements = entry.get("elements").map(|kind| format!(" of {kind}")).unwrap_or_default();
        text.extend(entry.get("type").map(|kind| format!("type: {kind}{elements}")));
        let required = if field(entry, "required").is_truthy() { " (required)" } else { "" };
        let inner = format!("{indent}    ");
        format!(
            "\n{indent}{name}{required}\n{}{}",
            indented(&text, &inner),
            described(field(entry, nested), nested, &inner)
        )
    };
    entries(mapping).into_iter().map(describe).collect()
}

pub fn page(kind: PluginType, full_name: &str, page: &Value) -> String {
    let doc = field(page, "doc");
    let spaced = |paragraphs: Vec<String>| -> String {
        paragraphs.iter().map(|text| format!("\n{}", wrap(text, "  ", "  "))).collect()
    };
    let mut introduction = [paragraphs(doc, "short_description"), paragraphs(doc, "description")].concat();
    introduction.dedup();
    let attributes = entries(field(doc, "attributes"));
    let modes: String = attributes.iter().map(|(mode, it)| format!("\n  {mode}: {}", field(it, "support"))).collect();
    let sections: [(_, String); 6] = [
        ("OPTIONS", described(field(doc, "options"), "suboptions", "  ")),
        ("ATTRIBUTES", if modes.is_empty() { modes } else { modes + "\n" }),
        ("REQUIREMENTS", spaced(paragraphs(doc, "requirements"))),
        ("NOTES", spaced(paragraphs(doc, "notes"))),
        ("EXAMPLES", field(page, "examples").as_str().unwrap_or_default().into()),
        ("RETURN VALUES", described(field(page, "return"), "contains", "  ")),
    ];
    let sections =
        sections.iter().filter(|(_, body)| !body.is_empty()).map(|(title, body)| format!("\n{title}:\n{body}"));
    format!("> {} {full_name}\n{}{}", kind.noun().to_uppercase(), spaced(introduction), sections.collect::<String>())
}

/// One entry point of a role.
pub fn entry_point(name: &str, spec: &Value) -> String {
    let summary = paragraphs(spec, "short_description").join(" ");
    let options = described(field(spec, "options"), "options", "  ");
    let options = if options.is_empty() { options } else { format!("\nOPTIONS:\n{options}") };
    format!("\nENTRY POINT: {name} - {summary}\n{}{options}", indented(&paragraphs(spec, "description"), "  "))
}

pub fn summary(page: &Value) -> String {
    paragraphs(field(page, "doc"), "short_description").join(" ")
}

pub fn file(page: &Value) -> String {
    field(page, "doc").get("filename").and_then(Value::as_str).unwrap_or("(built into errand)").into()
}

pub fn snippet(kind: PluginType, name: &str, page: &Value) -> String {
    let options = entries(field(field(page, "doc"), "options"));
    let (mut snippet, indent) = match kind {
        PluginType::Inventory => (format!("# {}\nplugin: {name}\n", summary(page)), ""),
        PluginType::Lookup => (format!("# {}\n", summary(page)), "# "),
        _ => (format!("- name: {}\n  {name}:\n", summary(page)), "      "),
    };
    for (name, option) in options.iter().filter(|(name, _)| kind != PluginType::Inventory || *name != "plugin") {
        let text = paragraphs(option, "description").join(" ");
        if !text.starts_with(REFUSAL) {
            let text = if field(option, "required").is_truthy() { format!("(required) {text}") } else { text };
            snippet += &wrap(&text, &format!("{indent}{:22} # ", format!("{name}:")), &format!("{indent}{:22} # ", ""));
        }
    }
    if kind == PluginType::Lookup {
        let argument = |(name, option): &(&str, &Value)| match name.starts_with('_') {
            true => ", TERM".into(),
            false => format!(", {name}={}", field(option, "default").repr()),
        };
        snippet += &format!("lookup('{name}'{})\n", String::from_iter(options.iter().map(argument)));
    }
    snippet
}
