//! A module's page in the shape of `ansible-doc --json`.

use protocol::{Json, JsonMap};
use sdk::params::{Kind, Opt, Spec};
use sdk::{Feature, Module, fields};

use super::{paragraphs, summary};

/// What the description of a refused option starts with.
pub const REFUSAL: &str = "Not supported: ";

/// The options that an author can use, by name. The free text is called `free_form`, as in Ansible.
pub fn options(spec: &Spec) -> Vec<(&'static str, &'static Opt)> {
    let named = |option: &'static Opt| (if option.name == "_raw_params" { "free_form" } else { option.name }, option);
    let mut options: Vec<_> =
        spec.options().into_iter().map(named).filter(|(name, _)| !name.starts_with('_')).collect();
    options.sort_by_key(|(name, _)| *name);
    options
}

fn option_text(option: &Opt) -> Vec<String> {
    option
        .refusal
        .filter(|_| option.is_refused())
        .map_or_else(|| paragraphs(option.doc), |reason| vec![format!("{REFUSAL}{reason}")])
}

/// How far check mode and diff mode are supported.
fn support(module: &Module) -> [(&'static str, &'static str); 2] {
    let level = |full, partial| match (module.has(full), partial) {
        (true, _) => "full",
        (_, true) => "partial",
        _ => "none",
    };
    [
        ("check_mode", level(Feature::Check, module.has(Feature::PartialCheck))),
        ("diff_mode", level(Feature::Diff, false)),
    ]
}

fn describe_options(spec: &Spec) -> JsonMap {
    let describe = |option: &Opt| {
        let mut described = fields! {
            description: option_text(option),
            r#type: option.kind.name(),
            required: option.is_required().then_some(true),
            default: option.default_value(),
            aliases: Some(option.aliases).filter(|aliases| !aliases.is_empty()),
            elements: matches!(option.kind, Kind::List(_)).then(|| option.kind.element().name()),
        };
        match option.kind.element() {
            Kind::Choice(choices) => described.extend(fields! { choices: choices }),
            Kind::Nested(inner) => described.extend(fields! { suboptions: describe_options(inner) }),
            _ => {}
        }
        described.retain(|_, value| !value.is_null());
        described
    };
    options(spec).into_iter().map(|(name, option)| (name.into(), describe(option).into())).collect()
}

/// What the framework adds to a result that names an existing `dest`.
const OF_A_FILE: [(&str, &str, &str); 7] = [
    ("uid", "int", "The id of the owner of `dest`."),
    ("gid", "int", "The id of its group."),
    ("owner", "str", "The name of its owner."),
    ("group", "str", "The name of its group."),
    ("mode", "str", "Its permissions, in octal."),
    ("size", "int", "Its size in bytes."),
    ("state", "str", "What kind of file it is."),
];

fn returned(module: &Module) -> JsonMap {
    let own = module.returns.iter().map(|value| (value.name, value.kind, value.doc));
    let has_dest = module.returns.iter().any(|value| value.name == "dest") && module.name != "fetch";
    let of_a_file = if has_dest { &OF_A_FILE[..] } else { &[] };
    let all = of_a_file.iter().copied().chain(own);
    all.map(|(name, kind, doc)| (name.into(), fields! { description: paragraphs(doc), r#type: kind }.into())).collect()
}

pub fn describe(module: &Module) -> Json {
    let attributes: JsonMap =
        support(module).iter().map(|(mode, level)| ((*mode).into(), fields! { support: level }.into())).collect();
    let description = paragraphs(module.doc);
    let doc = fields! {
        module: module.name,
        collection: module.collection,
        plugin_name: module.full_name(),
        short_description: summary(module),
        description: description.get(1..).filter(|rest| !rest.is_empty()).unwrap_or(&description),
        options: describe_options(module.spec),
        attributes: attributes,
    };
    fields! { doc: doc, examples: module.examples, metadata: (), r#return: returned(module) }.into()
}
