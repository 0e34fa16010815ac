//! A page, and its snippet, as text. Both start from the page's JSON shape.

use std::sync::LazyLock;

use base::collections::PluginType;
use base::value::Map;
use base::value::Value;
use base::yaml::{self, EmitOptions};
use engine::playbook::keywords::items;
use fancy_regex::{Captures, Regex};

use super::json::REFUSAL;

const WIDTH: usize = 70;

/// `first` starts the first line and `rest` the others.
fn wrap(text: &str, first: &str, rest: &str) -> String {
    wrap_at(WIDTH, text, first, rest)
}

fn wrap_at(width: usize, text: &str, first: &str, rest: &str) -> String {
    let (mut wrapped, mut line, mut is_bare) = (String::new(), first.to_owned(), true);
    for word in text.split_whitespace() {
        if !is_bare && line.len() + word.len() >= width {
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

fn paragraphs(holder: &Value, name: &str) -> Vec<String> {
    items(field(holder, name)).iter().map(|text| plain(&text.to_string())).collect()
}

/// Turns Ansible's markup, such as `C(code)`, into plain text.
fn plain(text: &str) -> String {
    static MARKUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b([A-Z]{1,2})\(([^)]+)\)").expect("the pattern is valid"));
    let replace = |found: &Captures<str>| without_markup(&found[1], &found[2]).unwrap_or_else(|| found[0].into());
    MARKUP.replace_all(&text.replace("HORIZONTALLINE", &"-".repeat(13)), replace).into_owned()
}

/// `None` if the letters are no markup.
fn without_markup(letters: &str, inside: &str) -> Option<String> {
    Some(match letters {
        "I" => format!("`{inside}`"),
        "B" => format!("*{inside}*"),
        "M" => format!("[{inside}]"),
        "P" => format!("[[{}]]", inside.split_once('#')?.0),
        "U" => inside.into(),
        "L" => inside.rsplit_once(',').map(|(title, address)| format!("{title} <{}>", address.trim_start()))?,
        "R" => inside.rsplit_once(',')?.0.into(),
        "C" | "O" | "V" | "E" | "RV" => {
            // An option may be preceded by its plugin, as in `NAME#KIND:option`.
            let own = inside.split_once(':').filter(|(owner, _)| *owner == "ignore" || owner.contains('#'));
            format!("`{}'", own.filter(|_| letters != "C").map_or(inside, |(_, name)| name))
        }
        _ => return None,
    })
}

fn indented(paragraphs: &[String], indent: &str) -> String {
    paragraphs.iter().map(|paragraph| wrap(paragraph, indent, indent)).collect()
}

/// A field as YAML, in which a list of plain values stays on one line.
fn yaml_field(name: &str, value: &Value, indent: &str) -> String {
    let is_flat = value.as_list().is_some_and(|items| items.iter().all(|item| item.as_map().is_none()));
    let options = EmitOptions { flow: (!is_flat).then_some(false), ..EmitOptions::default() };
    let text = yaml::emit(&Map::new().with(name, value.clone()).into(), &options).unwrap_or_default();
    plain(&text).lines().map(|line| format!("{indent}{line}\n")).collect()
}

/// The keys, environment variables and variables that set a plugin's option.
const SOURCES: [&str; 5] = ["cli", "env", "ini", "keyword", "vars"];
const NESTED: [&str; 4] = ["options", "suboptions", "contains", "spec"];

/// Options or return values. Names stand at `margin`, and their fields at `indent`.
fn described(mapping: &Value, has_defaults: bool, margin: &str, indent: &str) -> String {
    let describe = |(name, entry): (&str, &Value)| {
        let is_required = field(entry, "required").is_truthy();
        let head = format!("{margin}{} {name}", if is_required { '=' } else { '-' });
        let column = head.len().max(indent.len()) + 2;
        let (mut first, rest) = (format!("{head:column$}"), " ".repeat(column + 1));
        let mut text = String::from("\n");
        for paragraph in paragraphs(entry, "description") {
            text += &wrap(&paragraph, &std::mem::replace(&mut first, rest.clone()), &rest);
        }
        if first != rest {
            text += &format!("{head}\n");
        }
        let sources: Map =
            SOURCES.into_iter().filter_map(|source| Some((source, entry.get(source)?.clone()))).collect();
        if !sources.is_empty() {
            text += &yaml_field("set_via", &sources.into(), indent);
        }
        let mut fields = entries(entry);
        if has_defaults && !is_required && entry.get("default").is_none() {
            fields.push(("default", &Value::None));
            fields.sort_by_key(|(name, _)| *name);
        }
        let is_shown_elsewhere = |name: &str| {
            SOURCES.contains(&name)
                || NESTED.contains(&name)
                || ["description", "required"].contains(&name)
                || name.starts_with("version_added")
        };
        text.extend(
            fields
                .iter()
                .filter(|(name, _)| !is_shown_elsewhere(name))
                .map(|(name, value)| yaml_field(name, value, indent)),
        );
        for nested in NESTED.into_iter().filter(|nested| field(entry, nested).is_truthy()) {
            text += &format!(
                "{indent}{nested}:\n{}",
                described(field(entry, nested), has_defaults, indent, &format!("{indent}  "))
            );
        }
        text
    };
    entries(mapping).into_iter().map(describe).collect()
}

const INDENT: &str = "        ";

fn deprecation(notice: &Value) -> String {
    if notice.as_map().is_none() {
        return if notice.is_truthy() { format!("DEPRECATED: {notice}\n") } else { String::new() };
    }
    let either = |names: [&str; 2]| names.map(|name| paragraphs(notice, name)).concat().join(" ");
    let owner = field(notice, "removed_from_collection").as_str().filter(|name| !name.is_empty()).unwrap_or("Ansible");
    let end = match notice.get("removed_at_date") {
        Some(date) => format!("in a release after {date}"),
        None => format!("in: {owner} {}", either(["removed_in", "version"])),
    };
    let (why, instead) = (paragraphs(notice, "why").join(" "), either(["alternative", "alternatives"]));
    format!("DEPRECATED: \n\tReason: {why}\n\tWill be removed {end}\n\tAlternatives: {instead}\n")
}

fn bullet(text: &str) -> String {
    wrap_at(WIDTH - 6, text, "      * ", INDENT)
}

fn reference(entry: &Value) -> String {
    let title = match ["module", "plugin", "ref"].map(|name| entry.get(name)) {
        [Some(module), ..] => format!("Module {module}"),
        [_, Some(plugin), _] => {
            let kind = field(entry, "plugin_type").to_string();
            let (first, rest) = kind.split_at_checked(1).unwrap_or(("", &kind));
            format!("{}{rest} plugin {plugin}", first.to_uppercase())
        }
        [.., Some(section)] => format!("Ansible documentation [{section}]"),
        _ => field(entry, "name").to_string(),
    };
    bullet(&title) + &indented(&[paragraphs(entry, "description"), paragraphs(entry, "link")].concat(), "           ")
}

/// Those that have a body, each after an empty line.
fn sections<const COUNT: usize>(all: [(&str, String); COUNT]) -> String {
    all.iter().filter(|(_, body)| !body.trim().is_empty()).map(|(title, body)| format!("\n{title}{body}")).collect()
}

fn one_line(holder: &Value, name: &str) -> String {
    paragraphs(holder, name).join(", ") + "\n"
}

pub fn page(kind: PluginType, full_name: &str, page: &Value) -> String {
    let doc = field(page, "doc");
    let mut introduction = paragraphs(doc, "description");
    // The description of one that is built into errand goes on from its summary.
    if field(doc, "filename").is_none() {
        introduction.splice(..0, paragraphs(doc, "short_description"));
        introduction.dedup();
    }
    let attribute = |(name, fields): (&str, &Value)| {
        let lines = entries(fields).into_iter().map(|(name, value)| yaml_field(name, value, INDENT));
        format!("\n{INDENT}`{name}:`\n{}", String::from_iter(lines))
    };
    let body = sections([
        ("OPTIONS (= indicates it is required):\n", described(field(doc, "options"), true, "", INDENT)),
        ("ATTRIBUTES:\n", entries(field(doc, "attributes")).into_iter().map(attribute).collect()),
        ("NOTES:\n", paragraphs(doc, "notes").iter().map(|note| bullet(note)).collect()),
        ("SEE ALSO:\n", items(field(doc, "seealso")).iter().map(reference).collect()),
        ("REQUIREMENTS:  ", one_line(doc, "requirements") + "\n"),
        ("AUTHOR: ", one_line(doc, "author")),
        ("NAME: ", one_line(doc, "name")),
        ("EXAMPLES:\n", format!("{}\n", field(page, "examples").as_str().unwrap_or_default().trim())),
        ("RETURN VALUES:\n", described(field(page, "return"), false, "", INDENT)),
    ]);
    let file = field(doc, "filename").as_str().map(|file| format!(" ({file})")).unwrap_or_default();
    let (kind, notice) = (kind.noun().to_uppercase(), deprecation(field(doc, "deprecated")));
    format!("> {kind} {full_name}{file}\n\n{}{notice}{body}", indented(&introduction, "  "))
}

/// One entry point of a role.
pub fn entry_point(name: &str, spec: &Value) -> String {
    let summary: String = paragraphs(spec, "short_description").iter().map(|text| format!(" - {text}")).collect();
    let indent = format!("{INDENT}  ");
    let body = sections([
        ("", indented(&paragraphs(spec, "description"), &indent)),
        ("Options (= indicates it is required):\n", described(field(spec, "options"), true, "", &indent)),
        ("AUTHOR: ", one_line(spec, "author")),
    ]);
    format!("\nENTRY POINT: *{name}*{summary}\n{body}")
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
            snippet += &wrap_at(
                100,
                &text,
                &format!("{indent}{:22} # ", format!("{name}:")),
                &format!("{indent}{:22} # ", ""),
            );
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
