//! A module's page, and its snippet, as text.

use module_runner::Module;
use module_runner::params::{Kind, Spec};

use super::json::{option_text, options, support};
use super::{paragraphs, summary};

const WIDTH: usize = 100;

/// `first` starts the first line and `rest` the others.
fn wrap(text: &str, first: &str, rest: &str) -> String {
    let (mut wrapped, mut line, mut is_bare) = (String::new(), first.to_owned(), true);
    for word in text.split(' ') {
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

fn entry(heading: &str, text: &[String], indent: &str) -> String {
    let inner = format!("{indent}    ");
    format!("\n{indent}{heading}\n{}", text.iter().map(|paragraph| wrap(paragraph, &inner, &inner)).collect::<String>())
}

fn option_entries(spec: &Spec, indent: &str) -> String {
    let mut entries = String::new();
    for (name, option) in options(spec) {
        let mut text = option_text(option);
        text.extend((!option.aliases.is_empty()).then(|| format!("aliases: [{}]", option.aliases.join(", "))));
        if let Kind::Choice(choices) = option.kind.element() {
            text.push(format!("choices: [{}]", choices.join(", ")));
        }
        text.extend(option.default_value().map(|default| format!("default: {default}")));
        let elements =
            if let Kind::List(element) = option.kind { format!(" of {}", element.name()) } else { String::new() };
        let required = if option.is_required() { ", required" } else { "" };
        entries += &entry(&format!("{name} ({}{elements}{required})", option.kind.name()), &text, indent);
        if let Kind::Nested(inner) = option.kind.element() {
            entries += &option_entries(inner, &format!("{indent}    "));
        }
    }
    entries
}

pub fn page(module: &Module) -> String {
    let mut page = format!("> MODULE {}\n", module.full_name());
    page.extend(paragraphs(module.doc).iter().map(|paragraph| format!("\n{}", wrap(paragraph, "  ", "  "))));
    let modes: String = support(module).iter().map(|(mode, level)| format!("  {mode}: {level}\n")).collect();
    let returned = module
        .returns
        .iter()
        .map(|value| entry(&format!("{} ({})", value.name, value.kind), &paragraphs(value.doc), "  "));
    let sections = [
        ("OPTIONS", option_entries(module.spec, "  ")),
        ("ATTRIBUTES", format!("\n{modes}")),
        ("EXAMPLES", module.examples.into()),
        ("RETURN VALUES", returned.collect()),
    ];
    page.extend(
        sections.iter().filter(|(_, body)| !body.is_empty()).map(|(title, body)| format!("\n{title}:\n{body}")),
    );
    page
}

pub fn snippet(module: &Module) -> String {
    let mut snippet = format!("- name: {}\n  {}:\n", summary(module), module.name);
    for (name, option) in options(module.spec).into_iter().filter(|(_, option)| option.refusal.is_none()) {
        let text =
            format!("{}{}", if option.is_required() { "(required) " } else { "" }, option_text(option).join(" "));
        snippet += &wrap(&text, &format!("      {:22} # ", format!("{name}:")), &format!("{:28} # ", ""));
    }
    snippet
}
