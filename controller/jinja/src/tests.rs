//! What the recorded cases cannot show: diagnostics, marks, how often things are rendered, and the limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base::config::Config;
use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::{Map, Text, Value};
use base::vault::{self, Vault};
use base::yaml;
use proptest::prelude::*;

use super::*;

/// Counts the calls of the lookup `tally` and the filter `tally`.
#[derive(Default)]
struct Tally(AtomicUsize);

impl ExternalPlugins for Tally {
    fn provides(&self, _: PluginKind, name: &str) -> bool {
        name == "tally"
    }

    fn call(&self, kind: PluginKind, _: &str, positional: &[Value], _: &Map, _: &dyn RenderContext) -> Result<Value> {
        let count = Value::from(self.0.fetch_add(1, Ordering::Relaxed) + 1);
        Ok(if kind == PluginKind::Lookup { vec![count].into() } else { positional[0].clone() })
    }
}

fn templar(variables: &str) -> Templar {
    let variables = yaml::load_text(variables, "vars.yml", &Vault::default()).unwrap();
    let environment = Environment::new(Config::default(), Vault::default());
    environment.set_external_plugins(Arc::new(Tally::default()));
    Templar::new(environment, Arc::new(variables.as_map().cloned().unwrap_or_default()))
}

/// On a stack as large as the engine's.
fn render(templar: &Templar, template: &str) -> Result<Value> {
    std::thread::scope(|scope| {
        let work = || templar.render(&Text::authored(template, None).into());
        std::thread::Builder::new().stack_size(base::stack::size()).spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

fn failure(variables: &str, template: &str) -> Diagnostic {
    render(&templar(variables), template).unwrap_err()
}

#[test]
fn an_undefined_name_is_reported_with_its_chain_and_the_nearest_name() {
    let error = failure("port: 80\nurl: 'http://{{ address }}'\naddress: 'host:{{ prot }}'\n", "{{ url }}");
    assert_eq!((error.kind(), error.to_string().as_str()), (DiagnosticKind::Undefined, "'prot' is undefined"));
    let report = error.render();
    for part in ["Origin: vars.yml:3", "definition of 'address'", "Needed by 'url': vars.yml:2", "Did you mean 'port'?"]
    {
        assert!(report.contains(part), "{part} is not in:\n{report}");
    }
}

#[test]
fn a_missing_key_is_reported_with_the_nearest_key() {
    assert!(failure("user: {name: pat}", "{{ user.nmae | upper }}").render().contains("Did you mean 'name'?"));
}

#[test]
fn a_loop_is_reported_with_its_members() {
    let error = failure("start: '{{ hen }}'\nhen: '{{ egg }}'\negg: '{{ hen | default(1) }}'", "{{ start }}");
    assert!(error.render().contains("The loop: hen -> egg -> hen"), "{}", error.render());
}

#[test]
fn an_error_in_a_file_points_at_its_line_and_column() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("motd.j2");
    std::fs::write(&path, "#jinja2:trim_blocks:False\n{{ '\\n' }}\né {{ 1, 2 }} {{ absent }}\n").unwrap();
    let origin = templar("").render_file(&path, &FileOptions::default()).unwrap_err().origin().unwrap();
    assert_eq!((origin.line, origin.column), (3, 17));
}

#[test]
fn a_pure_variable_is_rendered_once_however_often_it_is_used() {
    let doubling: String = (1..=100)
        .map(|level| format!("v{level}: '{{{{ v{0} + w{0} }}}}'\nw{level}: '{{{{ v{0} + w{0} }}}}'\n", level - 1))
        .collect();
    let result = render(&templar(&format!("v0: 1\nw0: 1\n{doubling}")), "{{ v100 == 2 ** 100 }}");
    assert_eq!(result.unwrap(), true.into());
}

#[test]
fn an_impure_variable_has_one_value_in_each_template_that_uses_it() {
    let variables = "n: \"{{ lookup('tally') }}\"\nbox: {n: \"{{ lookup('tally') }}\"}\na: '{{ [n, n, box.n, box.n] }}'\nb: '{{ [n, box.n] }}'";
    assert_eq!(render(&templar(variables), "{{ a + b }}").unwrap().repr(), "[1, 1, 2, 2, 3, 4]");
}

#[test]
fn the_parts_that_are_not_read_are_not_rendered() {
    let templar = templar("users: [{name: a, key: \"{{ lookup('tally') }}\"}, {name: b}]");
    let names = "{{ users | selectattr('name', 'ne', 'b') | sort(attribute='name') | map(attribute='name') | tally }}";
    assert_eq!(render(&templar, names).unwrap().repr(), "['a']");
    assert_eq!(render(&templar, "{{ lookup('tally') }}").unwrap(), 2.into());
}

#[test]
fn what_is_computed_from_a_secret_keeps_the_mark_and_loses_trust() {
    let secret = Text::authored("sesame", None).with_vault_mark(true);
    let templar = templar("plain: text\nnested: {url: 'x{{ secret }}'}").with_vars(Map::new().with("secret", secret));
    let marks = |template| {
        let value = render(&templar, template).unwrap();
        (value.holds_secret(), value.as_text().is_some_and(Text::is_trusted))
    };
    assert_eq!(marks("{{ secret }}"), (true, true));
    for computed in ["a{{ secret }}", "{{ secret | b64encode }}", "{{ nested | to_json }}", "{{ [secret | upper] }}"] {
        assert_eq!(marks(computed), (true, false), "{computed}");
    }
    assert_eq!(marks("{{ plain | upper }}"), (false, false));
}

#[test]
fn an_encrypted_value_needs_its_password_only_when_it_is_used() {
    let envelope = vault::encrypt(b"sesame", b"pw", None, None).unwrap();
    let box_ = Map::new().with("open", 1).with("shut", Vault::default().inline(&envelope, None));
    let templar = templar("").with_vars(Map::new().with("box", box_));
    assert_eq!(render(&templar, "{{ box.open }}").unwrap(), 1.into());
    assert_ne!(render(&templar, "{{ box.shut | default('x') }}").unwrap_err().kind(), DiagnosticKind::Undefined);
}

#[test]
fn runaway_templates_are_refused() {
    let doubled = |step: &str| {
        format!(
            "{{% set ns = namespace(v='x') %}}{{% for i in range(5000) %}}{{% set ns.v = {step} %}}{{% endfor %}}{{{{ ns.v }}}}"
        )
    };
    let templates = [
        ("{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}".into(), "maximum recursion depth"),
        ("{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}".into(), "maximum recursion depth"),
        (format!("{{{{ 1{} }}}}", " + 1".repeat(5000)), "nesting"),
        (format!("{{{{ {}1 }}}}", "not ".repeat(50_000)), "nesting"),
        (format!("{{{{ {}1 }}}}", "- ".repeat(200_000)), "tokens"),
        (format!("{{{{ {} }}}}", "[".repeat(5000)), "recursion limits"),
        (format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(30_000)), "'elif'"),
        ("{{ 'x' * 10 ** 12 }}".into(), "MiB"),
        ("{{ 'x' | center(10 ** 12) }}".into(), "MiB"),
        ("{{ '%999999999999d' % 1 }}".into(), "MiB"),
        ("{{ range(10 ** 12) | list }}".into(), "items"),
        ("{{ range(30) | permutations }}".into(), "items"),
        ("{{ 9 ** (9 ** 9) }}".into(), "bits"),
        ("{{ ('[' * 5000) | from_json }}".into(), "nesting"),
        ("{{ 1 | json_query('!' * 5000) }}".into(), "nesting"),
        ("{% set x = [] | list %}{% set _ = x.append(x) %}{{ x }}".into(), "nesting"),
        (doubled("[ns.v]"), "nesting"),
        (doubled("ns.v ~ ns.v"), "MiB"),
    ];
    for (template, reason) in templates {
        let message = failure("", &template).render();
        assert!(message.contains(reason), "{:.60}: {message:.200}", template);
    }
}

/// Like `hostvars`: its values are rendered by a templar of its own.
#[derive(Debug)]
struct OtherHost;

impl base::value::Object for OtherHost {
    fn type_name(&self) -> &'static str {
        "dict"
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        let endless = "{% for a in range(4000) %}{% for b in range(4000) %}{% endfor %}{% endfor %}";
        let variables = format!("count: \"{{{{ lookup('tally') }}}}\"\nplain: '{{{{ 1 }}}}'\nendless: '{endless}'");
        templar(&variables).lazy(&key.to_string())
    }
}

fn beside_other_host(control: &RenderControl) -> Templar {
    templar("").with_vars(Map::new().with("other", data::object(OtherHost))).with_control(control.clone())
}

#[test]
fn ahead_of_its_turn_no_templar_runs_a_lookup_with_effects() {
    let control = RenderControl::default();
    let given_up = control.ahead(|ahead| {
        let error = render(&beside_other_host(ahead), "{{ other.count }}").unwrap_err();
        assert_eq!(error.cause(), "This cannot be done ahead of time.");
    });
    assert_eq!(given_up, None);
    assert_eq!(control.ahead(|ahead| render(&beside_other_host(ahead), "{{ other.plain }}").unwrap()), Some(1.into()));
    assert_eq!(render(&beside_other_host(&control), "{{ other.count }}").unwrap(), 1.into());
}

#[test]
fn a_deadline_ends_what_another_templar_renders() {
    let deadline = std::time::Instant::now() + std::time::Duration::from_millis(50);
    let control = RenderControl::default().with_deadline(Some(deadline));
    let error = render(&beside_other_host(&control), "{{ other.endless }}").unwrap_err();
    assert_eq!((error.cause(), control.timed_out()), ("The render was cut short.", true));
}

#[test]
fn an_interrupt_lets_a_short_render_finish() {
    let control = RenderControl::interruptible(Arc::new(true.into()));
    assert_eq!(render(&beside_other_host(&control), "{{ other.plain }}").unwrap(), 1.into());
    assert!(!control.was_interrupted());
}

#[test]
fn every_built_in_plugin_is_used_by_a_recorded_case() {
    let cases = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases");
    let files = cases.read_dir().unwrap().flatten().flat_map(|topic| topic.path().read_dir()).flatten().flatten();
    let text: String = files.map(|case| std::fs::read_to_string(case.path()).unwrap_or_default()).collect();
    let words: foldhash::HashSet<&str> = text.split(|c: char| !c.is_alphanumeric() && !"_<>=!".contains(c)).collect();
    let names = [filter_names(), test_names(), lookup_names()].concat();
    let unused: Vec<_> = names.iter().filter(|name| !words.contains(name.rsplit('.').next().unwrap())).collect();
    assert!(unused.is_empty(), "no case uses {unused:?}");
}

const OPERANDS: &[&str] = &[
    "0",
    "-1",
    "3",
    "70",
    "2 ** 63",
    "-(2 ** 127)",
    "2 ** 200",
    "1.5",
    "'nan' | float",
    "1e308",
    "none",
    "true",
    "omit",
    "absent",
    "''",
    "'é'",
    "'a b-c\n😀'",
    "'%é{é'",
    "'{:é>3}'",
    "'1.2.3.4/31'",
    "'::/0'",
    "'k'",
    "'2020-01-01 00:00:00'",
    "[]",
    "[1, 'a', none]",
    "[[1, 2], [3]]",
    "(1,)",
    "{}",
    "{'k': [1]}",
    "rows",
    "rows[0]",
    "day",
    "range(3)",
    "'é'.encode()",
    "'<' | safe",
    "(1 if false)",
];
const METHODS: &str = "center count decode encode endswith expandtabs extend find format get index insert isoformat join maketrans \
    partition pop replace rfind rsplit sort split splitlines strftime strip translate update zfill __lshift__ __rshift__";

fn expression() -> impl Strategy<Value = String> {
    let slow = |name: &String| !["password_hash", "vault"].iter().any(|slow| name.ends_with(slow));
    let operand = || prop::sample::select(OPERANDS).prop_map(|operand| format!("({operand})"));
    let filters = filter_names().into_iter().filter(slow).map(|name| format!(" | {name}"));
    let tests =
        test_names().into_iter().filter(|name| name.ends_with(char::is_alphanumeric)).map(|name| format!(" is {name}"));
    let methods = METHODS.split(' ').map(|name| format!(".{name}"));
    let operators = [" + ", " - ", " * ", " / ", " // ", " % ", " ** ", " < ", " in ", " ~ "].map(String::from);
    let steps: Vec<String> = filters.chain(tests).chain(methods).chain(operators).collect();
    (operand(), prop::sample::select(steps), prop::collection::vec(operand(), 0..4))
        .prop_map(|(input, step, arguments)| format!("{{{{ {input}{step}({}) }}}}", arguments.join(", ")))
}

proptest! {

    #[test]
    fn any_arguments_give_plain_data_or_an_error(templates in prop::collection::vec(expression(), 10)) {
        let templar = templar("rows: [{k: 1}, {k: '{{ absent }}'}]\nday: 2020-01-02");
        for template in templates {
            let result = templar.render(&Text::authored(&template, None).into());
            prop_assert!(result.iter().all(data::is_plain), "{template}");
        }
    }

    #[test]
    fn any_text_compiles_or_is_a_syntax_error(text in r#"(\{\{|\}\}|\{%|%\}|\{#|[-+,:'"\\()\[ \né]|raw|endraw|block|endblock|print|for|in|is|loop|1e|x){0,14}"#) {
        if let Err(error) = syntax::compile_inline(&text, syntax::Form::Template, syntax::Extensions::default()) {
            prop_assert!(error.to_string().starts_with("Syntax error in template"));
        }
    }
}
