//! What can be told about a template without rendering it: the variables that it needs, and the plugins that it names.

use std::path::Path;
use std::sync::Arc;

use base::diagnostic::{Origin, Result};
use base::value::{Text, Value};
use foldhash::HashSet;

use crate::environment::Environment;
use crate::file_options::FileOptions;
use crate::globals;
use crate::plugin_kind::PluginKind;
use crate::syntax::tree::*;
use crate::syntax::{FileRole, Form};
use crate::templar::is_wrapped;

/// Names that a loop, a macro or a block provides.
const IMPLICIT: [&str; 6] = ["loop", "caller", "varargs", "kwargs", "self", "super"];
/// They ask whether their input is there.
const GUARDS: [&str; 5] = ["d", "default", "defined", "undefined", "type_debug"];
/// Filters that never give a boolean, by the type that they do give.
const RESULTS: [(&str, &str); 3] = [
    ("a number", "abs count float int length round sum wordcount"),
    (
        "text",
        "b64decode b64encode basename capitalize dirname format join lower quote regex_replace regex_search replace \
         string title to_json to_yaml trim upper",
    ),
    (
        "a list",
        "dict2items difference flatten intersect list map regex_findall reject rejectattr select selectattr sort split \
         symmetric_difference union unique",
    ),
];

#[derive(Default)]
pub struct Survey {
    /// The variables that it uses without asking whether they are defined.
    pub reads: Vec<Read>,
    /// Those that it gives a `default`, or tests with `is defined`.
    pub guarded: Vec<Arc<str>>,
    pub plugins: Vec<(PluginKind, Arc<str>, Option<Origin>)>,
    /// The templates that it includes, imports or extends by a fixed name.
    pub files: Vec<String>,
    /// The files that every render looks up by a fixed name, each with its folder: `files` or `templates`.
    pub looked_up: Vec<(&'static str, Text)>,
    /// For a conditional whose result can never be true: what it is instead.
    pub other_type: Option<&'static str>,
}

pub struct Read {
    pub name: Arc<str>,
    /// The `key` of `name.key` or `name['key']`.
    pub key: Option<Text>,
    pub origin: Option<Origin>,
    /// Whether every render fails without it.
    pub is_certain: bool,
}

impl Environment {
    pub fn survey_text(&self, text: &Text) -> Result<Survey> {
        let template = self.compile(text, Form::Template).map_err(|error| error.at(text.origin()))?;
        Ok(Survey::of(&template, text.origin()))
    }

    pub fn survey_condition(&self, text: &Text) -> Result<Survey> {
        if is_wrapped(text) {
            return self.survey_text(text);
        }
        let template = self.compile(text, Form::Condition).map_err(|error| error.at(text.origin()))?;
        let other_type = if let [Stmt::Print(result)] = &template.body[..] { other_type(result) } else { None };
        Ok(Survey { other_type, ..Survey::of(&template, text.origin()) })
    }

    pub fn survey_file(&self, path: &Path, options: &FileOptions) -> Result<Survey> {
        let mut survey = Survey::of(&*self.compile_file(path, FileRole::Main, &options.syntax()?)?, None);
        survey.reads.retain(|read| !crate::templar::FILE_VARIABLES.contains(&&*read.name));
        Ok(survey)
    }
}

impl Survey {
    /// Every variable that it looks at.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.reads.iter().map(|read| &*read.name).chain(self.guarded.iter().map(|name| &**name))
    }

    /// `origin` stands for the nodes that have none.
    fn of(template: &Template, origin: Option<Origin>) -> Self {
        let mut walk = Walk { survey: Self::default(), assigned: HashSet::default(), origin };
        // What a template that extends another has outside its blocks is not printed.
        let extends = template.body.iter().any(|statement| matches!(statement, Stmt::Extends(_)));
        walk.statements(&template.body, if extends { Use::Possible } else { Use::Certain });
        let Walk { mut survey, assigned, .. } = walk;
        let is_provided = |name: &Name| assigned.contains(name) || IMPLICIT.contains(&&**name) || is_global(name);
        survey.reads.retain(|read| !is_provided(&read.name) && !survey.guarded.contains(&read.name));
        survey
    }
}

/// `None` for a call with options, since `errors` may forgive a missing file.
fn looked_up_file(args: &[Argument]) -> Option<(&'static str, Text)> {
    let [Argument::Positional(lookup), Argument::Positional(name)] = args else { return None };
    let folder = match short(constant(lookup)?.as_str()?) {
        "file" => "files",
        "template" => "templates",
        _ => return None,
    };
    Some((folder, constant(name)?.as_text().filter(|name| !name.contains('{'))?.clone()))
}

/// Whether every template has this name, as it has `lookup` and `omit`.
pub fn is_global(name: &str) -> bool {
    globals::find(name).is_some()
}

/// What an undefined value would do at some place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Guarded,
    /// The place may not be reached, or the value only be passed on.
    Possible,
    Certain,
}

struct Walk {
    survey: Survey,
    /// Wherever that happens. Jinja's scopes are narrower, so this can only hide a mistake.
    assigned: HashSet<Name>,
    origin: Option<Origin>,
}

impl Walk {
    fn statements(&mut self, statements: &[Stmt], usage: Use) {
        statements.iter().for_each(|statement| self.statement(statement, usage));
    }

    fn statement(&mut self, statement: &Stmt, usage: Use) {
        let perhaps = usage.min(Use::Possible);
        if let Stmt::Extends(name) | Stmt::Include { name, .. } | Stmt::Import { name, .. } = statement
            && let Node::Constant(name) = &name.node
        {
            self.survey.files.extend(name.as_str().map(String::from));
        }
        match statement {
            Stmt::Text(_) | Stmt::Break | Stmt::Continue => {}
            Stmt::Print(value) | Stmt::Extends(value) => self.expression(value, usage),
            Stmt::Do(value) | Stmt::Include { name: value, .. } => self.expression(value, perhaps),
            Stmt::If { branches, otherwise } => {
                for (index, (condition, body)) in branches.iter().enumerate() {
                    self.expression(condition, if index == 0 { usage } else { perhaps });
                    self.statements(body, perhaps);
                }
                self.statements(otherwise, perhaps);
            }
            Stmt::For(each) => {
                self.assign(&each.target);
                self.expression(&each.items, usage);
                each.condition.iter().for_each(|condition| self.expression(condition, perhaps));
                self.statements(&each.body, perhaps);
                self.statements(&each.otherwise, perhaps);
            }
            Stmt::Set(target, value) => {
                self.assign(target);
                self.expression(value, perhaps);
            }
            Stmt::SetBlock { target, filter, body } => {
                self.assign(target);
                filter.iter().for_each(|filter| self.expression(filter, perhaps));
                self.statements(body, perhaps);
            }
            Stmt::FilterBlock { filter: value, body } | Stmt::Autoescape { enabled: value, body } => {
                self.expression(value, perhaps);
                self.statements(body, perhaps);
            }
            Stmt::With { assignments, body } => {
                for (target, value) in assignments {
                    self.assign(target);
                    self.expression(value, perhaps);
                }
                self.statements(body, usage);
            }
            Stmt::Macro(definition) => self.definition(definition),
            Stmt::CallBlock { callee, args, caller } => {
                self.expression(callee, perhaps);
                self.arguments(args, perhaps);
                self.definition(caller);
            }
            Stmt::Block(block) => self.statements(&block.body, perhaps),
            Stmt::Import { name, bindings, .. } => {
                self.expression(name, perhaps);
                match bindings {
                    Bindings::Module(name) => _ = self.assigned.insert(name.clone()),
                    Bindings::Names(names) => self.assigned.extend(names.iter().map(|(_, local)| local.clone())),
                }
            }
        }
    }

    fn definition(&mut self, definition: &Macro) {
        self.assigned.insert(definition.name.clone());
        for (name, default) in &definition.parameters {
            self.assigned.insert(name.clone());
            default.iter().for_each(|default| self.expression(default, Use::Possible));
        }
        self.statements(&definition.body, Use::Possible);
    }

    fn assign(&mut self, target: &AssignTarget) {
        match target {
            AssignTarget::Name(name) => _ = self.assigned.insert(name.clone()),
            AssignTarget::Attribute(_) => {}
            AssignTarget::Unpack(targets) => targets.iter().for_each(|target| self.assign(target)),
        }
    }

    fn expressions<'a>(&mut self, expressions: impl IntoIterator<Item = &'a Expr>, usage: Use) {
        expressions.into_iter().for_each(|expression| self.expression(expression, usage));
    }

    fn expression(&mut self, expression: &Expr, usage: Use) {
        let perhaps = usage.min(Use::Possible);
        match &expression.node {
            Node::Constant(_) | Node::Embedded(_) | Node::Captured => {}
            Node::Variable(name) if usage == Use::Guarded => self.survey.guarded.push(name.clone()),
            Node::Variable(name) => self.survey.reads.push(Read {
                name: name.clone(),
                key: None,
                origin: expression.place.or(self.origin),
                is_certain: usage == Use::Certain,
            }),
            Node::List(items) | Node::Tuple(items) => self.expressions(items, perhaps),
            Node::Map(entries) => self.expressions(entries.iter().flat_map(|(key, value)| [key, value]), perhaps),
            Node::Attribute(container, key) => self.part(container, Some(key), usage),
            Node::Item(parts) => {
                self.part(&parts[0], constant(&parts[1]), usage);
                self.expression(&parts[1], usage);
            }
            Node::Slice(parts) => self.expressions(&**parts, usage),
            Node::Not(value) | Node::Negate(value) => self.expression(value, usage),
            Node::Arithmetic(_, operands) => self.expressions(&**operands, usage),
            Node::Concat(parts) => self.expressions(parts, usage),
            Node::And(operands) | Node::Or(operands) => {
                self.expression(&operands[0], usage);
                self.expression(&operands[1], perhaps);
            }
            Node::Compare(first, others) => {
                self.expression(first, usage);
                for (index, (_, other)) in others.iter().enumerate() {
                    self.expression(other, if index == 0 { usage } else { perhaps });
                }
            }
            Node::Choice(parts) => {
                self.expression(&parts[0], usage);
                self.expressions(&parts[1..], perhaps);
            }
            Node::Apply(application) => self.application(application, expression.place, usage),
            Node::Call(callee, args) => {
                if matches!(&callee.node, Node::Variable(name) if matches!(&**name, "lookup" | "query" | "q")) {
                    self.named_plugin(PluginKind::Lookup, args.first());
                    self.survey.looked_up.extend(looked_up_file(args).filter(|_| usage == Use::Certain));
                }
                self.expression(callee, usage);
                self.arguments(args, perhaps);
            }
        }
    }

    fn part(&mut self, container: &Expr, key: Option<&Value>, usage: Use) {
        self.expression(container, usage);
        if matches!(container.node, Node::Variable(_))
            && usage != Use::Guarded
            && let Some(read) = self.survey.reads.last_mut()
        {
            read.key = key.and_then(Value::as_text).cloned();
        }
    }

    fn application(&mut self, application: &Application, place: Place, usage: Use) {
        let Application { kind, name, plugin, input, args } = application;
        self.survey.plugins.push((*kind, name.clone(), place.or(self.origin)));
        match short(name) {
            "map" => self.named_plugin(PluginKind::Filter, args.first()),
            "select" | "reject" => self.named_plugin(PluginKind::Test, args.first()),
            "selectattr" | "rejectattr" => self.named_plugin(PluginKind::Test, args.get(1)),
            _ => {}
        }
        let passes_on = plugin.is_none_or(|plugin| plugin.takes_undefined());
        let usage = if passes_on { usage.min(Use::Possible) } else { usage };
        self.expression(input, if GUARDS.contains(&short(name)) { Use::Guarded } else { usage });
        self.arguments(args, usage);
    }

    fn named_plugin(&mut self, kind: PluginKind, argument: Option<&Argument>) {
        if let Some(Argument::Positional(expression)) = argument
            && let Some(name) = constant(expression).and_then(Value::as_text).filter(|name| !name.contains('{'))
        {
            self.survey.plugins.push((kind, name.shared(), expression.place.or(self.origin)));
        }
    }

    fn arguments(&mut self, args: &[Argument], usage: Use) {
        for argument in args {
            let (Argument::Positional(value)
            | Argument::Named(_, value)
            | Argument::Spread(value)
            | Argument::SpreadNamed(value)) = argument;
            self.expression(value, usage);
        }
    }
}

fn constant(expression: &Expr) -> Option<&Value> {
    if let Node::Constant(value) = &expression.node { Some(value) } else { None }
}

fn short(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.").unwrap_or(name)
}

fn other_type(expression: &Expr) -> Option<&'static str> {
    match &expression.node {
        Node::Constant(Value::Str(_)) | Node::Concat(_) => Some("text"),
        Node::Constant(Value::Int(_) | Value::Float(_)) | Node::Negate(_) => Some("a number"),
        Node::Arithmetic(..) => Some("a computed value"),
        Node::List(_) | Node::Tuple(_) => Some("a list"),
        Node::Map(_) => Some("a mapping"),
        // The fields that every command returns.
        Node::Attribute(_, key) => match key.as_str()? {
            "stdout" | "stderr" => Some("text"),
            "stdout_lines" | "stderr_lines" => Some("a list"),
            "rc" => Some("a number"),
            _ => None,
        },
        // Whenever it would hold, the result is its last operand.
        Node::And(operands) => other_type(&operands[1]),
        Node::Or(operands) => other_type(&operands[0]).and(other_type(&operands[1])),
        Node::Choice(parts) => other_type(&parts[1]).and(other_type(&parts[2])),
        Node::Apply(filter) if filter.kind == PluginKind::Filter => {
            let gives = |(_, filters): &&(&str, &str)| filters.split_whitespace().any(|it| it == short(&filter.name));
            RESULTS.iter().find(gives).map(|(result, _)| *result)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use base::config::Config;
    use base::vault::Vault;

    use super::*;

    fn environment() -> Arc<Environment> {
        Environment::new(Config::default(), Vault::default())
    }

    #[test]
    fn a_variable_is_certain_only_where_every_render_needs_it() {
        for (template, expected) in [
            ("{{ a.b ~ c[d] | upper }}", "a! c! d!"),
            ("{{ a | default(b) }} {{ a }}", "b"),
            ("{% if a is defined and b %}{{ a }}{{ c }}{% endif %}", "b c"),
            ("{% for k, v in a.items() %}{{ k }}{{ loop.index }}{{ b }}{% endfor %}", "a! b"),
            ("{{ a if b else omit }}{{ c | ternary(d, e) }}", "b! a c d e"),
            ("{% set a = b %}{% macro m(c) %}{{ c }}{% endmacro %}{{ m(a) }}", "b"),
            ("{{ [a, b] | select('defined') | first }}{{ lookup('env', c) }}", "a b c"),
        ] {
            let survey = environment().survey_text(&Text::authored(template, None)).unwrap();
            let shown = |read: &Read| format!("{}{}", read.name, if read.is_certain { "!" } else { "" });
            assert_eq!(Vec::from_iter(survey.reads.iter().map(shown)).join(" "), expected, "{template}");
        }
    }

    #[test]
    fn a_conditional_has_another_type_only_if_it_can_never_be_true() {
        let other = |text| environment().survey_condition(&Text::authored(text, None)).unwrap().other_type;
        for text in ["a | length", "a is defined and a | trim", "result.stdout", "'a == b'", "a.rc or b | int"] {
            assert!(other(text).is_some(), "{text}");
        }
        for text in ["a", "a | length > 0", "a | default(false)", "a | length and b", "{{ a | trim }}", "not a.rc"] {
            assert_eq!(other(text), None, "{text}");
        }
    }
}
