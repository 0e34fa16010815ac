//! The tasks that check a role's or a play's arguments against its `argument_specs`, written as an author would.

use std::path::Path;

use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::{Map, Text, Value};

use super::files::Files;
use super::inherited::Inherited;
use super::load_time;
use super::role::Role;
use super::variables::PlayVars;

/// `None` unless the role has a spec for its entry point.
pub(super) fn for_role(role: &Role, files: &Files) -> Result<Option<Map>> {
    if role.usage.skips_validation {
        return Ok(None);
    }
    let candidates = ["yml", "yaml", "json"].map(|ending| role.path.join(format!("meta/argument_specs.{ending}")));
    let specs = match candidates.iter().find(|file| file.is_file()) {
        Some(file) => files.load_mapping(file)?.get("argument_specs").cloned(),
        None => role.argument_specs.clone(),
    };
    let entry_point = role.usage.entry_points.get("tasks").map_or("main".into(), Value::to_string);
    let Some(spec) = specs.as_ref().and_then(|specs| specs.get(&entry_point)).filter(|spec| spec.is_truthy()) else {
        return Ok(None);
    };
    let summary = spec.get("short_description").map(|summary| format!(" - {summary}")).unwrap_or_default();
    let title = format!("Validating arguments against arg spec '{entry_point}'{summary}");
    let context = context("role", role.short_name(), &entry_point, &role.path);
    Ok(Some(task(&title, spec, &role.usage.params, context, role.usage.origin)))
}

/// `None` unless the play asks for it with `validate_argspec`. The specs are in `PLAYBOOK.meta.yml`.
pub(super) fn for_play(playbook: &Path, play: &PlayVars, inherited: &Inherited) -> Result<Option<Map>> {
    let keywords = &inherited.keywords;
    let Some(wanted) = keywords.validate_argspec.given() else { return Ok(None) };
    let origin = keywords.validate_argspec.origin();
    let refuse =
        |message: String| Diagnostic::parse(message).at(origin).context("Error processing keyword 'validate_argspec'");
    let wanted = load_time::render(wanted, play, inherited)?;
    let name = match (wanted.to_bool(), keywords.name.written()) {
        _ if matches!(wanted, Value::Omit | Value::None) => return Ok(None),
        (Some(false), _) => return Ok(None),
        (Some(true), Some(name)) => name,
        (Some(true), None) => return Err(refuse("A play name is required when validate_argspec is True.".into())),
        (None, _) => &wanted,
    };
    let name = load_time::render(name, play, inherited)?.to_string();
    let candidates = ["yml", "yaml"].map(|ending| playbook.with_extension(format!("meta.{ending}")));
    let Some(path) = candidates.iter().find(|path| path.is_file()) else {
        return Err(refuse(format!(
            "A playbook meta file is required. Considered: {}, {}",
            candidates[0].display(),
            candidates[1].display()
        )));
    };
    let specs = play.files.load_mapping(path)?;
    let spec = specs.get("argument_specs").and_then(|specs| specs.get(&name));
    let spec = spec.ok_or_else(|| refuse(format!("No argument spec named '{name}' in {}.", path.display())))?;
    let title = format!("Validating arguments against arg spec {name}");
    let mut task = task(&title, spec, &Map::new(), context("play", &name, &name, path), origin);
    // Like the gathering of facts, it runs whatever the tags say only in a play that has none.
    if !inherited.tags.is_empty() {
        task.remove("tags");
    }
    Ok(Some(task))
}

fn context(kind: &str, name: &str, spec_name: &str, path: &Path) -> Map {
    Map::new().with("type", kind).with("name", name).with("argument_spec_name", spec_name).with("path", path)
}

fn task(title: &str, spec: &Value, provided: &Map, context: Map, origin: Option<Origin>) -> Map {
    let options =
        spec.get("options").filter(|options| !options.is_none()).cloned().unwrap_or_else(|| Map::new().into());
    let args = Map::new().with("argument_spec", options).with("provided_arguments", provided.clone());
    Map::new()
        .with(Text::authored("name", origin), Text::authored(title, origin))
        .with("ansible.builtin.validate_argument_spec", args.with("validate_args_context", context))
        .with("tags", "always")
}
