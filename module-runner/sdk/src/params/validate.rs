//! Checks arguments against a spec, in Ansible's order and with its messages.

use protocol::{Json, JsonMap};
use pycompat::json::{to_str, type_name};
use pycompat::spelling;

use super::coerce::coerce;
use super::{Kind, Opt, Rule, Spec};
use crate::target::mode;
use crate::{Failure, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The key as the task spells it, if one key is at fault.
    pub parameter: Option<String>,
    pub message: String,
    pub hint: Option<String>,
    /// The option is Ansible's, and errand does not support it.
    pub is_refusal: bool,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        let failure = problem.hint.into_iter().fold(Failure::new(problem.message), Failure::hint);
        problem.parameter.as_deref().into_iter().fold(failure, Failure::parameter)
    }
}

pub struct Validated {
    /// The arguments under their main names, coerced, with defaults filled in.
    pub args: JsonMap,
    pub warnings: Vec<String>,
}

/// Fails with the problem that Ansible would name first.
pub fn validate(spec: &Spec, module: &str, args: JsonMap, expand: &dyn Fn(&str) -> String) -> Result<Validated> {
    let mut validator = Validator { module, expand, unknown: &[], findings: Findings::default() };
    let args = validator.level(spec, args, &[]);
    let Findings { problems, unsupported, warnings } = validator.findings;
    // A misspelling often shows first as a missing argument, and is then the more useful thing to point at.
    let misspelling = unsupported.first().filter(|problem| problem.hint.is_some()).cloned();
    match (problems.into_iter().chain(unsupported).next(), misspelling) {
        (None, _) => Ok(Validated { args, warnings }),
        (Some(Problem { message, parameter: None, .. }), Some(slip)) => Err(Problem { message, ..slip }.into()),
        (Some(problem), _) => Err(problem.into()),
    }
}

pub fn check_literal(spec: &Spec, module: &str, args: &JsonMap, unknown: &[&str]) -> Vec<Problem> {
    let mut args = args.clone();
    for name in unknown {
        args.insert((*name).into(), Json::Null);
    }
    let mut validator = Validator { module, expand: &str::to_owned, unknown, findings: Findings::default() };
    validator.level(spec, args, &[]);
    let Findings { problems, unsupported, .. } = validator.findings;
    unsupported.into_iter().chain(problems).collect()
}

/// The values that must not appear in a result, longest first.
pub fn secrets(spec: &Spec, args: &JsonMap) -> Vec<String> {
    let mut found = Vec::new();
    for option in spec.options() {
        if !matches!(option.kind.element(), Kind::Secret | Kind::Nested(_)) {
            continue;
        }
        for value in option.names().filter_map(|name| args.get(name)) {
            for element in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                match (option.kind.element(), element) {
                    (Kind::Nested(spec), Json::Object(inner)) => found.extend(secrets(spec, inner)),
                    (Kind::Secret, Json::String(_) | Json::Number(_)) => found.push(to_str(element)),
                    _ => {}
                }
            }
        }
    }
    found.retain(|secret| !secret.is_empty());
    found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    found
}

/// For an option that has a refusal: what is refused, if this value is, and what to do about it.
fn unsupported(option: &Opt, value: &Json) -> Option<(String, String)> {
    let (name, word) = (option.name, to_str(value));
    match option.kind {
        _ if *value == option.default_value().unwrap_or_default() => None,
        Kind::Choice(choices) if choices.contains(&word.as_str()) => None,
        Kind::Choice(choices) => Some((format!("the {name} '{word}'"), format!("Use one of: {}.", choices.join(", ")))),
        _ => Some((format!("the option '{name}'"), format!("Remove `{name}` from the task."))),
    }
}

#[derive(Default)]
struct Findings {
    problems: Vec<Problem>,
    unsupported: Vec<Problem>,
    warnings: Vec<String>,
}

struct Validator<'a> {
    module: &'a str,
    expand: &'a dyn Fn(&str) -> String,
    unknown: &'a [&'a str],
    findings: Findings,
}

/// The arguments of a task, or one set of suboptions.
struct Level<'a> {
    parents: &'a [&'a str],
    args: JsonMap,
    /// Main name and alias, for options given by an alias.
    spellings: Vec<(&'static str, &'static str)>,
}

impl Level<'_> {
    fn spelling<'n>(&self, name: &'n str) -> &'n str {
        self.spellings.iter().rfind(|(main, _)| *main == name).map_or(name, |(_, alias)| alias)
    }
}

impl Validator<'_> {
    fn level(&mut self, spec: &Spec, args: JsonMap, parents: &[&str]) -> JsonMap {
        let (options, rules) = (spec.options(), spec.rules());
        let mut level = Level { parents, args, spellings: Vec::new() };
        self.resolve_aliases(&options, &mut level);
        self.find_unsupported(&options, &level);
        self.check_exclusions(&rules, &level);

        let mut missing = Vec::new();
        for option in &options {
            match option.default_value() {
                _ if level.args.contains_key(option.name) => {}
                Some(default) => _ = level.args.insert(option.name.into(), default),
                None if option.is_required() => missing.push(option.name),
                None => {}
            }
        }
        if !missing.is_empty() {
            missing.sort_unstable();
            self.report(&level, None, format!("missing required arguments: {}", missing.join(", ")), None);
        }

        let known = |option: &&Opt| level.args.contains_key(option.name) && !self.is_unknown(&level, option.name);
        let mut given: Vec<&Opt> = options.iter().copied().filter(known).collect();
        given.retain(|option| self.convert(option, &mut level));
        given.iter().for_each(|option| self.check_value(option, &level));
        rules.iter().for_each(|rule| self.check_requirement(rule, &level));
        given.iter().for_each(|option| self.descend(option, &mut level));
        level.args
    }

    fn is_unknown(&self, level: &Level, name: &str) -> bool {
        level.parents.is_empty() && self.unknown.contains(&level.spelling(name))
    }

    fn report(&mut self, level: &Level, name: Option<&str>, mut message: String, hint: Option<String>) {
        if !level.parents.is_empty() {
            message += &format!(" found in {}", level.parents.join(" -> "));
        }
        let parameter = level.parents.first().copied().or(name.map(|name| level.spelling(name)));
        self.findings.problems.push(Problem {
            parameter: parameter.map(str::to_owned),
            message,
            hint,
            is_refusal: false,
        });
    }

    fn resolve_aliases(&mut self, options: &[&'static Opt], level: &mut Level) {
        for option in options {
            for alias in option.aliases {
                let Some(value) = level.args.remove(*alias) else { continue };
                if level.args.insert(option.name.into(), value).is_some() {
                    self.findings.warnings.push(format!("Both option {} and its alias {alias} are set.", option.name));
                }
                level.spellings.push((option.name, alias));
            }
        }
    }

    fn find_unsupported(&mut self, options: &[&'static Opt], level: &Level) {
        let is_stranger = |key: &&String| options.iter().all(|option| option.name != key.as_str());
        let mut strangers: Vec<&String> = level.args.keys().filter(is_stranger).collect();
        strangers.sort_unstable();
        let Some(first) = strangers.first() else { return };

        let sorted = |mut names: Vec<&str>| {
            names.sort_unstable();
            names.join(", ")
        };
        let mut supported = sorted(options.iter().map(|option| option.name).collect());
        let aliases = sorted(options.iter().flat_map(|option| option.aliases).copied().collect());
        if !aliases.is_empty() {
            supported += &format!(" ({aliases})");
        }
        let names: Vec<_> = strangers.iter().map(|name| [level.parents, &[name.as_str()]].concat().join(".")).collect();
        let hints: Vec<_> = strangers
            .iter()
            .filter_map(|name| Some((name, spelling::nearest(name, options.iter().flat_map(|option| option.names()))?)))
            .map(|(name, nearest)| format!("Did you mean `{nearest}` instead of `{name}`?"))
            .collect();
        self.findings.unsupported.push(Problem {
            parameter: Some(level.parents.first().copied().unwrap_or(first).to_owned()),
            message: format!(
                "Unsupported parameters for ({}) module: {}. Supported parameters include: {supported}.",
                self.module,
                names.join(", ")
            ),
            hint: (!hints.is_empty()).then(|| hints.join(" ")),
            is_refusal: false,
        });
    }

    fn check_exclusions(&mut self, rules: &[&Rule], level: &Level) {
        // A templated value may turn out to be `omit`.
        let is_given = |name: &&&str| level.args.contains_key(**name) && !self.is_unknown(level, name);
        let (mut groups, mut culprit) = (Vec::new(), None);
        for rule in rules {
            if let Rule::MutuallyExclusive(names) = rule
                && let Some(second) = names.iter().filter(is_given).nth(1)
            {
                groups.push(names.join("|"));
                culprit.get_or_insert(*second);
            }
        }
        if culprit.is_some() {
            let message = format!("parameters are mutually exclusive: {}", groups.join(", "));
            self.report(level, culprit, message, Some("Give only one of them.".into()));
        }
    }

    /// Returns whether the value now has the option's type.
    fn convert(&mut self, option: &Opt, level: &mut Level) -> bool {
        let Some(value) = level.args.get_mut(option.name) else { return false };
        if value.is_null() && option.optional && option.default.is_none() {
            return true;
        }
        let convert = |subject: &str, kind: &Kind, value: &mut Json| {
            let given = type_name(value);
            *value = coerce(kind, value.take(), self.expand).map_err(|reason| {
                let (name, wanted) = (option.name, kind.name());
                format!("{subject} '{name}' is of type {given} and we were unable to convert to {wanted}: {reason}")
            })?;
            Ok(())
        };
        let converted = convert("argument", &option.kind, value).and_then(|()| match (&option.kind, value) {
            (Kind::List(kind), Json::Array(items)) => {
                items.iter_mut().try_for_each(|item| convert("Elements value for option", kind, item))
            }
            _ => Ok(()),
        });
        converted.map_err(|message| self.report(level, Some(option.name), message, None)).is_ok()
    }

    fn check_value(&mut self, option: &Opt, level: &Level) {
        let (name, Some(value)) = (option.name, level.args.get(option.name)) else { return };
        if let Some(reason) = option.refusal
            && let Some((what, hint)) = unsupported(option, value)
        {
            let message = format!("errand does not support {what} of {}: {reason}", self.module);
            self.report(level, Some(name), message, Some(hint));
            self.findings.problems.last_mut().into_iter().for_each(|problem| problem.is_refusal = true);
            return;
        }
        if let Kind::Mode = option.kind {
            self.findings.warnings.extend(mode::decimal_warning(name, value));
        }
        let Kind::Choice(choices) = option.kind.element() else { return };
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(to_str);
        let wrong: Vec<_> = values.filter(|word| !choices.contains(&word.as_str())).collect();
        let Some(first) = wrong.first() else { return };
        let hint = spelling::nearest(first, *choices).map(|nearest| format!("Did you mean `{nearest}`?"));
        let (choices, wrong) = (choices.join(", "), wrong.join(", "));
        let message = match value {
            Json::Array(_) => format!("value of {name} must be one or more of: {choices}. Got no match for: {wrong}"),
            _ => format!("value of {name} must be one of: {choices}, got: {wrong}"),
        };
        self.report(level, Some(name), message, hint);
    }

    fn check_requirement(&mut self, rule: &Rule, level: &Level) {
        let is_set = |name: &str| level.args.get(name).is_some_and(|value| !value.is_null());
        let equals = |name: &str, wanted: &str| level.args.get(name).is_some_and(|value| to_str(value) == wanted);
        let absent = |names: &[&'static str]| -> Vec<&str> {
            names.iter().copied().filter(|name| !level.args.contains_key(*name)).collect()
        };
        let (culprit, message) = match *rule {
            Rule::RequiredTogether(names) if names.iter().any(|name| is_set(name)) && !absent(names).is_empty() => {
                (None, format!("parameters are required together: {}", names.join(", ")))
            }
            Rule::RequiredOneOf(names) if absent(names) == names => {
                (None, format!("one of the following is required: {}", names.join(", ")))
            }
            Rule::RequiredIf(name, value, names) if equals(name, value) && !absent(names).is_empty() => {
                let missing = absent(names).join(", ");
                (Some(name), format!("{name} is {value} but all of the following are missing: {missing}"))
            }
            Rule::RequiredAnyIf(name, value, names) if equals(name, value) && absent(names) == names => {
                (Some(name), format!("{name} is {value} but any of the following are missing: {}", names.join(", ")))
            }
            Rule::RequiredBy(name, names) if is_set(name) => {
                let missing: Vec<_> =
                    names.iter().copied().filter(|name| !is_set(name) && !self.is_unknown(level, name)).collect();
                if missing.is_empty() {
                    return;
                }
                (Some(name), format!("missing parameter(s) required by '{name}': {}", missing.join(", ")))
            }
            _ => return,
        };
        self.report(level, culprit, message, None);
    }

    fn descend(&mut self, option: &Opt, level: &mut Level) {
        let (Kind::Nested(spec), Some(value)) = (option.kind.element(), level.args.get_mut(option.name)) else {
            return;
        };
        let parents = [level.parents, &[option.name]].concat();
        let elements = match value {
            Json::Array(items) => items.as_mut_slice(),
            single => std::slice::from_mut(single),
        };
        for inner in elements.iter_mut().filter_map(Json::as_object_mut) {
            *inner = self.level(spec, std::mem::take(inner), &parents);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::params::{Params as _, check_literal, parse};
    use crate::prelude::*;

    choices! { State { Up = "up", Down = "down" } }

    params! {
        Port {
            /// Its number.
            number: i64,
        }
    }

    params! {
        Params {
            /// Required, with an alias.
            name["host"]: String,
            /// A choice.
            state: State = "up",
            /// A keyword as a name.
            r#type: Option<String>,
            /// Suboptions.
            ports: Option<Vec<Port>>,
        }
        refuse { kerberos: bool = false => "no client." }
        rules [Rule::MutuallyExclusive(&["type", "ports"]), Rule::RequiredIf("state", "down", &["type"])]
    }

    fn parsed(args: Json) -> Result<Params> {
        parse("link", args.as_object().unwrap().clone())
    }

    #[test]
    fn arguments_become_typed_fields() {
        let params = parsed(json!({"host": 7, "ports": ["number=22"], "kerberos": "no"})).unwrap();
        assert_eq!((params.name.as_str(), params.state, params.r#type), ("7", State::Up, None));
        assert_eq!(params.ports.unwrap()[0].number, 22);
    }

    #[test]
    fn the_first_problem_is_the_one_ansible_names() {
        for (args, message) in [
            (json!({"type": 1, "ports": 1, "x": 1}), "parameters are mutually exclusive: type|ports"),
            (json!({"state": "x", "x": 1}), "missing required arguments: name"),
            (json!({"name": 1, "state": "x", "x": 1}), "value of state must be one of: up, down, got: x"),
            (json!({"name": 1, "state": "down"}), "state is down but all of the following are missing: type"),
            (json!({"name": 1, "ports": [{}]}), "missing required arguments: number found in ports"),
            (json!({"name": 1, "kerberos": true}), "errand does not support the option 'kerberos' of link: no client."),
            (
                json!({"name": 1, "ports": [{"number": 1, "x": 1}]}),
                "Unsupported parameters for (link) module: ports.x. Supported parameters include: number.",
            ),
        ] {
            assert_eq!(parsed(args).err().unwrap().message(), message);
        }
    }

    #[test]
    fn a_misspelling_is_pointed_at_even_when_it_shows_as_a_missing_argument() {
        let result = parsed(json!({"nmae": "a"})).err().unwrap().into_result();
        assert_eq!(result[protocol::PARAMETER_KEY], "nmae");
        assert_eq!(result[protocol::HINT_KEY], "Did you mean `name` instead of `nmae`?");
    }

    #[test]
    fn templated_values_are_not_judged_at_load_time() {
        let problems =
            |unknown| check_literal(Params::SPEC, "link", &fields! { state: "{{ s }}", r#type: "a" }, unknown);
        assert_eq!(problems(&["state", "host", "ports"]), []);
        assert_eq!(problems(&[]).len(), 2);
    }
}
