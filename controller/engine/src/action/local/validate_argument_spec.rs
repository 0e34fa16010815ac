//! `validate_argument_spec`: checks variables against a spec that is data, and names every fault.

use base::diagnostic::{Diagnostic, Result};
use protocol::JsonMap;
use sdk::params::{Kind, coerce};

use super::prelude::*;
use crate::playbook::keywords;

module! {
    /// Check variables against a specification
    name: "validate_argument_spec",
    params: Params,
    features: [Check, Local, LookAhead, Irreplaceable, OnlyPrepares],
    returns: {},
    examples: "\n- validate_argument_spec: {argument_spec: {port: {type: int, required: true}}}\n",
}

params! {
    Params {
        /// The options, written as in a role's `argument_specs`.
        argument_spec: Verbatim<JsonMap>,
        /// Values to check in place of the variables of those names.
        provided_arguments: Option<Verbatim<JsonMap>>,
        /// What is being checked, such as a role. It is returned as it is.
        validate_args_context: Option<Verbatim<JsonMap>>,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    if !task.args.contains("argument_spec") {
        return Err(task.fail(
            "argument_spec",
            format!("\"argument_spec\" arg is required in args: {}", Value::from(task.args.hidden())),
        ));
    }
    let params: Params = task.known_params()?;
    let mapping =
        |option: Option<Verbatim<JsonMap>>| match option.as_ref().map(|given| (given.key(), task.value(given))) {
            None => Ok(Map::new()),
            Some((_, Value::Map(map))) => Ok(map.clone()),
            Some((name, other)) => {
                Err(task.fail(name, format!("Incorrect type for {name}, expected dict and got {}", other.class())))
            }
        };
    let (spec, mut arguments) = (mapping(Some(params.argument_spec))?, Map::new());
    for (name, _) in spec.named() {
        if let Some(value) = task.templar.resolve(name)?.filter(|value| *value != Value::Omit) {
            arguments.insert(name, value);
        }
    }
    arguments.update(&mapping(params.provided_arguments)?);
    let errors = argument_faults(&spec, &arguments)?;
    let result = Map::new().with("validate_args_context", mapping(params.validate_args_context)?);
    if errors.is_empty() {
        return Ok(result.with("msg", "The arg spec validation passed").into());
    }
    let mut done = Done::failure(Diagnostic::new(format!("Validation of arguments failed:\n{}", errors.join("\n"))));
    done.result.update(&result.with("argument_spec_data", spec).with("argument_errors", Value::from_iter(errors)));
    Ok(done)
}

/// One sentence for each way in which the arguments do not fit the spec.
pub fn argument_faults(spec: &Map, arguments: &Map) -> Result<Vec<String>> {
    let mut faults = Faults::default();
    faults.check(spec, arguments, &[], &Map::new())?;
    let Faults { mut errors, unsupported, supported, aliases } = faults;
    if !unsupported.is_empty() {
        let aliases = if aliases.is_empty() { String::new() } else { format!(" ({})", aliases.join(", ")) };
        errors.push(format!(
            "{}. Supported parameters include: {}{aliases}.",
            unsupported.join(", "),
            supported.join(", ")
        ));
    }
    Ok(errors)
}

#[derive(Default)]
struct Faults {
    errors: Vec<String>,
    unsupported: Vec<String>,
    supported: Vec<String>,
    aliases: Vec<String>,
}

fn words(value: Option<&Value>) -> Vec<String> {
    value.map(keywords::items).unwrap_or_default().iter().map(Value::to_string).collect()
}

impl Faults {
    /// `path` names the options above, and `rules` is the one that holds these.
    fn check(&mut self, spec: &Map, given: &Map, path: &[&str], rules: &Map) -> Result<()> {
        let place = if path.is_empty() { String::new() } else { format!(" found in {}", path.join(" -> ")) };
        let (mut values, mut unknown) = (Map::new(), given.clone());
        for (name, option) in spec.named() {
            let spellings = std::iter::once(name.to_owned()).chain(words(option.get("aliases")));
            let found = spellings.filter_map(|spelling| unknown.remove(&spelling)).last();
            let default = option.get("default").filter(|default| !default.is_none()).cloned();
            let is_set = |key| option.get(key).is_some_and(Value::is_truthy);
            if default.is_some() && is_set("required") {
                self.errors.push(format!("internal error: required and default are mutually exclusive for {name}"));
            }
            found
                .or(default)
                .or_else(|| is_set("apply_defaults").then(|| Map::new().into()))
                .map(|value| values.insert(name, value));
        }
        if !unknown.is_empty() {
            self.unsupported.extend(unknown.keys().map(|name| [path, &[&name.to_string()]].concat().join(".")));
            self.unsupported.sort();
            self.supported = spec.keys().map(Value::to_string).collect();
            self.supported.sort();
            self.aliases = spec.values().flat_map(|option| words(option.get("aliases"))).collect();
            self.aliases.sort();
        }
        let is_required = |option: &Value| option.get("required").is_some_and(Value::is_truthy);
        let mut missing: Vec<&str> = spec
            .named()
            .filter(|(name, option)| is_required(option) && !values.contains(name))
            .map(|(name, _)| name)
            .collect();
        missing.sort_unstable();
        if !missing.is_empty() {
            self.errors.push(format!("missing required arguments: {}{place}", missing.join(", ")));
        }
        for (name, option) in spec.named() {
            let is_unset = |value: &&Value| {
                value.is_none() && !is_required(option) && option.get("default").is_none_or(Value::is_none)
            };
            if let Some(value) = values.get(name).filter(|value| !is_unset(value)) {
                let typed = self.typed(name, value, option, path)?;
                values.insert(name, typed);
            }
        }
        for (name, option) in spec.named() {
            self.errors
                .extend(values.get(name).and_then(|value| bad_choice(name, value, option)).map(|fault| fault + &place));
        }
        self.errors.extend(broken_rules(rules, &values).into_iter().map(|fault| fault + &place));
        for (name, option) in spec.named() {
            let (Some(Value::Map(inner)), Some(rules)) = (option.get("options"), option.as_map()) else { continue };
            for element in keywords::list(&values, name).iter().filter_map(Value::as_map) {
                self.check(inner, element, &[path, &[name]].concat(), rules)?;
            }
        }
        Ok(())
    }

    /// The value as its declared type, or as it is if it cannot be that.
    fn typed(&mut self, name: &str, value: &Value, option: &Value, path: &[&str]) -> Result<Value> {
        let place = if path.is_empty() { String::new() } else { format!(" found in '{}'.", path.join(" -> ")) };
        let mut attempt = |value: &Value, wanted: &str, subject: &str| -> Result<Value> {
            Ok(convert(value, wanted)?.unwrap_or_else(|why| {
                let found = value.type_name();
                self.errors.push(format!(
                    "{subject} '{name}' is of type {found}{place} and we were unable to convert to {wanted}: {why}"
                ));
                value.clone()
            }))
        };
        let typed = attempt(value, option.get("type").and_then(Value::as_str).unwrap_or("str"), "argument")?;
        match (option.get("elements").and_then(Value::as_str), typed.as_list()) {
            (Some(wanted), Some(items)) => {
                items.iter().map(|item| attempt(item, wanted, "Elements value for option")).collect()
            }
            (Some(_), None) if option.get("type").and_then(Value::as_str) != Some("list") => {
                let wanted = option.get("type").map_or("str".into(), Value::to_string);
                self.errors.push(format!(
                    "Invalid type {wanted} for option '{name}', elements value check is supported only with 'list' type"
                ));
                Ok(typed)
            }
            _ => Ok(typed),
        }
    }
}

fn convert(value: &Value, wanted: &str) -> Result<Result<Value, String>> {
    let kind = match wanted {
        "str" | "path" => Kind::Str,
        "bool" => Kind::Bool,
        "int" => Kind::Int,
        "float" => Kind::Float,
        "list" => Kind::List(&Kind::Raw),
        "dict" => Kind::Dict,
        "raw" => Kind::Raw,
        "json" | "jsonarg" if matches!(value, Value::Str(_) | Value::List(_) | Value::Map(_)) => Kind::Raw,
        "bytes" | "bits" if is_size(&value.to_string(), wanted) => Kind::Raw,
        "json" | "jsonarg" => return Ok(Err(format!("{} cannot be converted to a json string", value.class()))),
        "bytes" => return Ok(Err(format!("{} cannot be converted to a Byte value", value.class()))),
        "bits" => return Ok(Err(format!("{} cannot be converted to a Bit value", value.class()))),
        _ => return Ok(Err("the spec names a type that does not exist".into())),
    };
    Ok(coerce(&kind, value.to_json()?, &str::to_owned).map(Value::from))
}

/// A capital B means bytes, and a small one bits.
fn is_size(text: &str, unit: &str) -> bool {
    let other_unit = if unit == "bits" { 'B' } else { 'b' };
    text.starts_with(|c: char| c.is_ascii_digit())
        && !(text.ends_with(other_unit) && text.matches(char::is_alphabetic).count() > 1)
}

fn bad_choice(name: &str, value: &Value, option: &Value) -> Option<String> {
    let written = option.get("choices").filter(|choices| !choices.is_none())?;
    let Some(choices) = written.as_list() else {
        return written
            .as_map()
            .is_none()
            .then(|| format!("internal error: choices for argument {name} are not iterable: {written}"));
    };
    let spells_flag =
        |choice: &Value| matches!(value.as_str(), Some("True" | "False")) && choice.to_bool() == value.to_bool();
    let wrong: Vec<Value> = keywords::items(value)
        .into_iter()
        .filter(|item| !choices.iter().any(|choice| choice == item || spells_flag(choice)))
        .collect();
    let (listed, wrong) = (words(option.get("choices")).join(", "), words(Some(&wrong.into())).join(", "));
    match value {
        _ if wrong.is_empty()
            && (value.as_list().is_some() || value.is_none() || choices.contains(value) || value.is_truthy()) =>
        {
            None
        }
        Value::List(_) => Some(format!("value of {name} must be one or more of: {listed}. Got no match for: {wrong}")),
        _ => Some(format!("value of {name} must be one of: {listed}, got: {value}")),
    }
}

/// The rules between an option's suboptions.
fn broken_rules(rules: &Map, values: &Map) -> Vec<String> {
    let groups = |rule| keywords::list(rules, rule).into_iter().map(|group| words(Some(&group)));
    let count = |names: &[String]| names.iter().filter(|name| values.contains(name)).count();
    let absent =
        |names: Vec<String>| names.into_iter().filter(|name| !values.contains(name)).collect::<Vec<_>>().join(", ");
    let mut faults = Vec::new();
    faults.extend(
        groups("mutually_exclusive")
            .filter(|names| count(names) > 1)
            .map(|names| format!("parameters are mutually exclusive: {}", names.join("|"))),
    );
    faults.extend(
        groups("required_together")
            .filter(|names| (1..names.len()).contains(&count(names)))
            .map(|names| format!("parameters are required together: {}", names.join(", "))),
    );
    faults.extend(
        groups("required_one_of")
            .filter(|names| count(names) == 0)
            .map(|names| format!("one of the following is required: {}", names.join(", "))),
    );
    for rule in keywords::list(rules, "required_if") {
        let Some([name, value, needed, rest @ ..]) = rule.as_list() else { continue };
        let (needed, any) = (words(Some(needed)), rest.first().is_some_and(Value::is_truthy));
        if values.get_by_value(name) == Some(value) && count(&needed) < if any { 1 } else { needed.len() } {
            faults.push(format!(
                "{name} is {value} but {} of the following are missing: {}",
                if any { "any" } else { "all" },
                absent(needed)
            ));
        }
    }
    for (name, needed) in rules.get("required_by").and_then(Value::as_map).into_iter().flatten() {
        let missing = absent(words(Some(needed)));
        if values.get_by_value(name).is_some() && !missing.is_empty() {
            faults.push(format!("missing parameter(s) required by '{name}': {missing}"));
        }
    }
    faults
}
