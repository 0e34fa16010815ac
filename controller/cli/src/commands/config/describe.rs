//! `errand config list` and `init`: what each setting is, whatever its value.

use std::collections::{BTreeMap, HashSet};

use base::config::{Setting, SettingKind, settings};
use base::value::{Map, Value};
use pycompat::shlex;

use super::owner::SettingGroup;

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

pub fn list(groups: &[SettingGroup]) -> Value {
    let (mut all, mut types) = (Map::new(), BTreeMap::<String, Map>::new());
    for group in groups {
        let options = group.settings.chunk_by(|left, right| left.0 == right.0);
        let entries: Map = options.map(|alike| (&alike[0].0, entry(alike))).collect();
        match group.plugin {
            Some((kind, name)) => _ = types.entry(kind.to_uppercase()).or_default().insert(name, entries),
            None => all.update(&entries),
        }
    }
    if !types.is_empty() {
        all.insert("PLUGINS", types.into_iter().collect::<Map>());
    }
    all.into()
}

/// A setting without a default is always commented out, since an empty value is not the same as none.
pub fn starter(groups: &[SettingGroup], format: &str, disabled: bool) -> String {
    let (mut sections, mut seen) = (BTreeMap::<&str, String>::new(), HashSet::new());
    for (_, setting) in groups.iter().flat_map(|group| &group.settings) {
        let default = default_text(setting);
        let text = default.unwrap_or_default();
        let (section, mark, line) = match (format, setting.ini.first(), setting.env.first(), setting.vars.first()) {
            ("ini", Some(name), ..) => {
                let (section, key) = name.rsplit_once('.').unwrap_or_default();
                (section, ";", format!("{key}={text}"))
            }
            ("env", _, Some(name), _) => ("", "#", format!("{name}={}", shlex::quote(text))),
            ("vars", .., Some(name)) => ("", "#", format!("{name}: {}", protocol::Json::from(text))),
            _ => continue,
        };
        if settings::is_honoured(setting) && seen.insert(setting.name) {
            let mark = if disabled || default.is_none() { mark } else { "" };
            let about = format!("# ({}) {}", type_name(setting.kind), description(setting));
            *sections.entry(section).or_default() += &format!("{about}\n{mark}{line}\n\n");
        }
    }
    let section = |(name, body): (&str, String)| if name.is_empty() { body } else { format!("[{name}]\n{body}") };
    sections.into_iter().map(section).collect()
}
