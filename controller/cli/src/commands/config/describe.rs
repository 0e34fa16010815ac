//! `errand config list` and `init`: what each setting is, whatever its value.

use std::collections::{BTreeMap, HashSet};

use base::config::{Setting, SettingKind, settings};
use base::value::{Map, Value};
use bridge::PluginOption;
use engine::playbook::keywords::items;
use pycompat::shlex;

use super::owner::Selected;

fn description(setting: &Setting) -> &'static str {
    if settings::lacking().any(|other| other.name == setting.name) {
        "errand lacks this setting, and warns when it is changed."
    } else if settings::is_honoured(setting) {
        setting.about.trim()
    } else {
        "This setting has no effect on errand."
    }
}

fn type_name(kind: SettingKind) -> &'static str {
    match kind {
        SettingKind::Text | SettingKind::Template | SettingKind::Command | SettingKind::Choice(_) => "string",
        SettingKind::Flag => "boolean",
        SettingKind::Integer => "integer",
        SettingKind::Float => "float",
        SettingKind::List => "list",
        SettingKind::Path => "path",
        SettingKind::PathSpec => "pathspec",
        SettingKind::PathList => "pathlist",
    }
}

fn default_text(setting: &Setting) -> Option<&'static str> {
    setting.default.or(matches!(setting.kind, SettingKind::Flag).then_some("false"))
}

/// Of several settings that are one option to Ansible, the first beats the others.
fn entry(alike: &[(String, &Setting)]) -> Map {
    let setting = alike[0].1;
    let names =
        |of: fn(&Setting) -> &'static [&'static str]| alike.iter().rev().flat_map(move |(_, setting)| of(setting));
    let default = default_text(setting).map(|text| match setting.kind {
        SettingKind::Path | SettingKind::PathSpec | SettingKind::PathList => text.into(),
        kind => kind.convert(text, "".as_ref()).unwrap_or_default(),
    });
    let mut entry = Map::new()
        .with("default", default)
        .with("description", description(setting))
        .with("type", type_name(setting.kind));
    let named = |of| names(of).map(|name| Map::new().with("name", *name)).collect::<Value>();
    let ini = names(|setting| setting.ini).filter_map(|name| name.rsplit_once('.'));
    let ini = ini.map(|(section, key)| Map::new().with("key", key).with("section", section)).collect();
    let choices = if let SettingKind::Choice(choices) = setting.kind { choices } else { &[] };
    let choices = choices.iter().copied().collect();
    for (key, list) in [
        ("env", named(|setting| setting.env)),
        ("ini", ini),
        ("vars", named(|setting| setting.vars)),
        ("choices", choices),
    ] {
        if list.is_truthy() {
            entry.insert(key, list);
        }
    }
    entry
}

pub fn list(selected: &Selected) -> Value {
    let (mut all, mut types) = (Map::new(), BTreeMap::<String, Map>::new());
    let title = |kind: &str| if selected.is_all { kind.to_uppercase() } else { kind.into() };
    for group in &selected.native {
        let options = group.settings.chunk_by(|left, right| left.0 == right.0);
        let entries: Map = options.map(|alike| (&alike[0].0, entry(alike))).collect();
        match group.plugin {
            Some((kind, name)) => _ = types.entry(title(kind)).or_default().insert(name, entries),
            None => all.update(&entries),
        }
    }
    for group in &selected.python {
        let entries: Map = group.options.iter().map(|option| (&option.name, option.definition.clone())).collect();
        types.entry(title(group.kind)).or_default().insert(&group.name, entries);
    }
    if !types.is_empty() {
        all.insert("PLUGINS", types.into_iter().collect::<Map>());
    }
    all.into()
}

/// A setting without a default is always commented out, since an empty value is not the same as none.
pub fn starter(selected: &Selected, format: &str, disabled: bool) -> String {
    let (mut sections, mut seen) = (BTreeMap::<&str, String>::new(), HashSet::new());
    let native = selected.native.iter().flat_map(|group| &group.settings).map(|(_, setting)| *setting);
    let native = native.filter(|setting| settings::is_honoured(setting)).map(Sample::of_setting);
    let python = selected.python.iter().flat_map(|group| &group.options).map(Sample::of_option);
    for sample in native.chain(python) {
        let text = sample.default.as_deref().unwrap_or_default();
        let (section, name, mark, line) = match (format, sample.key, sample.env, sample.variable) {
            ("ini", Some((section, key)), ..) => (section, key, ";", format!("{key}={text}")),
            ("env", _, Some(name), _) => ("", name, "#", format!("{name}={}", shlex::quote(text))),
            ("vars", .., Some(name)) => ("", name, "#", format!("{name}: {}", protocol::Json::from(text))),
            _ => continue,
        };
        if seen.insert((section, name)) {
            let mark = if disabled || sample.default.is_none() { mark } else { "" };
            *sections.entry(section).or_default() += &format!("# {}\n{mark}{line}\n\n", sample.about);
        }
    }
    let section = |(name, body): (&str, String)| if name.is_empty() { body } else { format!("[{name}]\n{body}") };
    sections.into_iter().map(section).collect()
}

/// What a starter file says of a setting.
struct Sample<'a> {
    about: String,
    default: Option<String>,
    key: Option<(&'a str, &'a str)>,
    env: Option<&'a str>,
    variable: Option<&'a str>,
}

impl<'a> Sample<'a> {
    fn of_setting(setting: &Setting) -> Self {
        Self {
            about: format!("({}) {}", type_name(setting.kind), description(setting)),
            default: default_text(setting).map(String::from),
            key: setting.ini.first().and_then(|name| name.rsplit_once('.')),
            env: setting.env.first().copied(),
            variable: setting.vars.first().copied(),
        }
    }

    fn of_option(option: &'a PluginOption) -> Self {
        let joined = |name: &str, separator: &str| {
            let parts = items(option.definition.get(name).filter(|value| !value.is_none())?);
            Some(Vec::from_iter(parts.iter().map(Value::to_string)).join(separator).replace('\n', " "))
        };
        Self {
            about: format!("({}) {}", option.type_name(), joined("description", " ").unwrap_or_default()),
            // Only a variable can hold a mapping.
            default: joined("default", ", ").filter(|_| !option.type_name().starts_with("dict")),
            key: option.keys().next(),
            env: option.names("env").next(),
            variable: option.names("vars").next(),
        }
    }
}
