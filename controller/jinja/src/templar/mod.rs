//! Renders values against one set of variables.
//!
//! The templar is the top of this crate. It compiles text through the `Environment`, has `eval` run the result, and
//! implements the two traits through which the layers below call back: `RenderContext` and `Opener`.

mod conditional;
mod file;

use std::path::Path;
use std::sync::Arc;

use base::config::Config;
use base::config::settings::template::ALLOW_EMBEDDED_TEMPLATES;
use base::diagnostic::{Diagnostic, DiagnosticKind, Result, warn};
use base::value::{Map, Text, Value};
use base::vault::Vault;
pub(crate) use conditional::is_wrapped;
pub(crate) use file::FILE_VARIABLES;

use crate::call::FunctionCall;
use crate::context::{BoundPlugin, ExternalPlugins, NamedArguments, RenderContext};
use crate::control::RenderControl;
use crate::data::finish::{self, Problems};
use crate::data::lazy::{Lazy, Opener};
use crate::environment::Environment;
use crate::file_options::FileOptions;
use crate::plugin_kind::PluginKind;
use crate::syntax::Form;
use crate::variables::{Overlay, Variables};
use crate::{data, eval, lookups, plugins, registry, secrecy, tracking};

/// Nearly free to make and to clone.
#[derive(Clone)]
pub struct Templar(Arc<Shared>);

/// Behind one pointer, which each lazy container keeps.
#[derive(Clone)]
struct Shared {
    environment: Arc<Environment>,
    variables: Arc<dyn Variables>,
    control: RenderControl,
    task_folder: &'static str,
}

impl Templar {
    pub fn new(environment: Arc<Environment>, variables: Arc<dyn Variables>) -> Self {
        Self(Arc::new(Shared { environment, variables, control: RenderControl::default(), task_folder: "files" }))
    }

    pub fn with_vars(&self, overlay: Map) -> Self {
        let variables = Arc::new(Overlay { top: overlay, below: self.0.variables.clone() });
        Self(Arc::new(Shared { variables, ..Shared::clone(&self.0) }))
    }

    /// As in Ansible, words in the name of the task's module tell `first_found` which folder to search.
    pub fn for_module(mut self, module: &str) -> Self {
        let folder = [("template", "templates"), ("var", "vars")].into_iter().find(|(word, _)| module.contains(word));
        Arc::make_mut(&mut self.0).task_folder = folder.map_or("files", |(_, folder)| folder);
        self
    }

    pub fn with_control(mut self, control: RenderControl) -> Self {
        Arc::make_mut(&mut self.0).control = control;
        self
    }

    pub fn control(&self) -> &RenderControl {
        &self.0.control
    }

    pub fn environment(&self) -> &Arc<Environment> {
        &self.0.environment
    }

    pub fn variables(&self) -> &Arc<dyn Variables> {
        &self.0.variables
    }

    /// Deep and final: nothing undefined, lazy or encrypted is left. `omit` is dropped from containers.
    pub fn render(&self, value: &Value) -> Result<Value> {
        if data::is_plain(value) {
            return Ok(value.clone());
        }
        self.outermost(|| finish::finish(&self.open(None, value)))
    }

    /// One variable, rendered like [`Templar::render`].
    pub fn resolve(&self, name: &str) -> Result<Option<Value>> {
        match self.0.variables.get(name)? {
            Some(stored) if !data::is_plain(&stored) => {
                self.outermost(|| finish::finish(&self.open(Some(&name.into()), &stored))).map(Some)
            }
            other => Ok(other),
        }
    }

    /// One variable as a template sees it: a container is rendered as it is read, and an error waits until it is used.
    pub fn lazy(&self, name: &str) -> Result<Option<Value>> {
        self.variable(&name.into())
    }

    /// A bare expression, final.
    pub fn expression(&self, text: &Text) -> Result<Value> {
        self.outermost(|| finish::finish(&self.evaluate(text, Form::Expression)?).map_err(in_expression))
    }

    /// Like [`Templar::expression`], but each undefined part is shown as text, with a warning.
    pub fn expression_for_display(&self, text: &Text) -> Result<Value> {
        let value = self.for_display(|| self.evaluate(text, Form::Expression)).map_err(in_expression)?;
        if !matches!(value, Value::Omit) {
            return Ok(value);
        }
        self.0.control.warn(
            Diagnostic::new("The result of the `var` expression could not be omitted; a placeholder was used instead.")
                .at(text.origin()),
        );
        Ok(value.to_string().into())
    }

    /// Like [`Templar::render`], but each undefined part is shown as text, with a warning. For names and labels.
    pub fn render_for_display(&self, value: &Value) -> Result<Value> {
        if data::is_plain(value) {
            return Ok(value.clone());
        }
        self.for_display(|| match value {
            Value::Str(text) if text.is_template() => {
                let template = self.0.environment.compile(text, Form::Template)?;
                eval::run_for_display(self, &self.0.environment, &template)
            }
            _ => Ok(self.open(None, value)),
        })
    }

    fn for_display(&self, evaluate: impl FnOnce() -> Result<Value>) -> Result<Value> {
        self.outermost(|| {
            let mut problems = Problems::default();
            let value = finish::finish_for_display(&data::catch_undefined(evaluate())?, &mut problems)?;
            if let Some(warning) = problems.warning() {
                warn(warning);
            }
            Ok(value)
        })
    }

    /// `with_NAME: terms`. The terms are not rendered yet.
    pub fn lookup(&self, name: &str, terms: &Value) -> Result<Vec<Value>> {
        self.outermost(|| {
            let terms = data::into_defined(self.open(None, terms))?;
            if matches!(terms, Value::Omit) {
                return Err(omitted());
            }
            let found = lookups::run_for_loop(self, name, &terms)?;
            Ok(finish::finish(&found.into())?.as_list().unwrap_or_default().to_vec())
        })
    }

    /// Runs one whole render, and adds the help that is too costly to prepare for errors that may be caught.
    fn outermost<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _level = tracking::enter(&self.0.control)?;
        let result =
            work().map_err(
                |error| if error.kind() == DiagnosticKind::Undefined { self.suggest_name(error) } else { error },
            )?;
        tracking::check_complete()?;
        Ok(result)
    }

    fn suggest_name(&self, error: Diagnostic) -> Diagnostic {
        if let Some(name) = error.cause().strip_prefix('\'').and_then(|rest| rest.strip_suffix("' is undefined")) {
            let name = name.to_owned();
            return error.suggest(&name, self.0.variables.names().into_iter().filter(|other| *other != name));
        }
        let Some((container, Value::Str(key))) = tracking::missing_key(&error) else { return error };
        error.suggest(&key, data::keys(&container).unwrap_or_default().iter().filter_map(Value::as_str))
    }

    /// A stored value as a template sees it. A failure becomes a value that raises it when used.
    fn open(&self, name: Option<&Arc<str>>, stored: &Value) -> Value {
        let opened = match stored {
            Value::Str(text) => {
                if text.is_vaulted() {
                    tracking::note_secret();
                }
                if text.is_template() { self.run(name, text, Form::Template) } else { Ok(stored.clone()) }
            }
            Value::Vaulted(secret) => {
                tracking::note_secret();
                secret.reveal().map(|text| {
                    tracking::remember_ciphertext(&text, secret.ciphertext());
                    self.open(name, &text.with_vault_mark(true).into())
                })
            }
            Value::List(_) | Value::Tuple(_) | Value::Map(_) => Ok(Lazy::wrap(self.0.clone(), name, stored)),
            _ => Ok(stored.clone()),
        };
        opened.unwrap_or_else(data::deferred_error)
    }

    fn evaluate(&self, text: &Text, form: Form) -> Result<Value> {
        if !text.is_trusted() {
            return Err(Diagnostic::new("Encountered untrusted template or expression.")
                .at(text.origin())
                .hint("Only text written in a playbook, role or inventory is evaluated, never a computed string."));
        }
        self.run(None, text, form)
    }

    fn run(&self, name: Option<&Arc<str>>, text: &Text, form: Form) -> Result<Value> {
        let _rendering = tracking::begin(&self.0.control, name, text, &self.0.variables)?;
        let result = self
            .0
            .environment
            .compile(text, form)
            .and_then(|template| eval::run(self, &self.0.environment, &template, &[]));
        let result = result.and_then(data::into_defined).map_err(|error| {
            // A variable that failed because of what was being rendered at the time may well succeed later.
            if error.kind() != DiagnosticKind::Undefined {
                tracking::note_impure();
            }
            let error = if error.ciphertext().is_some() { undecryptable(error) } else { error };
            trace_definition(if form == Form::Template { error } else { in_expression(error) }, name, text)
        })?;
        Ok(if text.is_vaulted() { secrecy::wholly_secret(&result) } else { result })
    }
}

impl Opener for Shared {
    fn open_part(self: Arc<Self>, name: Option<&Arc<str>>, stored: &Value) -> Value {
        Templar(self).open(name, stored)
    }
}

impl RenderContext for Templar {
    fn config(&self) -> &Config {
        &self.0.environment.config
    }

    fn vault(&self) -> &Vault {
        &self.0.environment.vault
    }

    fn variables(&self) -> &Arc<dyn Variables> {
        &self.0.variables
    }

    fn task_folder(&self) -> &'static str {
        self.0.task_folder
    }

    fn variable(&self, name: &Arc<str>) -> Result<Option<Value>> {
        let Some(stored) = self.0.variables.read(name)? else { return Ok(None) };
        if !Lazy::defers(&stored) {
            return Ok(Some(self.open(Some(name), &stored)));
        }
        Ok(Some(tracking::cached(&self.0.variables, name, || self.open(Some(name), &stored))))
    }

    fn resolve(&self, name: &str) -> Result<Option<Value>> {
        Templar::resolve(self, name)
    }

    fn open_embedded(&self, literal: &Value) -> Value {
        if self.0.environment.config.flag(&ALLOW_EMBEDDED_TEMPLATES) {
            if literal.as_text().is_some_and(Text::is_template) {
                warn(Diagnostic::new("Jinja constant strings should not contain embedded templates. This feature will be disabled by default in ansible-core 2.23.").at(literal.origin()));
            }
            return self.open(None, literal);
        }
        literal.inert()
    }

    fn render_with(&self, value: &Value, extra: Map) -> Result<Value> {
        self.with_vars(extra).render(value)
    }

    fn expression_with(&self, text: &Text, extra: Map) -> Result<Value> {
        self.with_vars(extra).expression(text)
    }

    fn look_up_file(&self, path: &Path, options: &FileOptions, extra: &Map) -> Result<Value> {
        self.evaluate_for_lookup(path, options, extra)
    }

    fn has_plugin(&self, kind: PluginKind, name: &str) -> bool {
        registry::find(kind, name).is_some() || plugins::external(self, kind, name).is_some()
    }

    fn bind_plugin(
        &self,
        kind: PluginKind,
        name: Text,
        positional: Vec<Value>,
        named: NamedArguments,
    ) -> BoundPlugin<'_> {
        registry::bind(kind, name, FunctionCall { named, ..FunctionCall::new(self, positional) })
    }

    fn external_plugins(&self) -> Option<&dyn ExternalPlugins> {
        self.0.environment.external_plugins()
    }
}

fn omitted() -> Diagnostic {
    Diagnostic::new("A template was resolved to an Omit scalar.")
}

/// An error that has a place already comes from a variable's template, and not from the expression itself.
fn in_expression(error: Diagnostic) -> Diagnostic {
    if error.origin().is_some() && error.ciphertext().is_none() {
        return error;
    }
    error.reword("Error rendering template", "Error rendering expression")
}

fn undecryptable(error: Diagnostic) -> Diagnostic {
    if error.outermost().starts_with("Error rendering") { error } else { error.context("Error rendering template") }
}

/// Adds one link to the chain of definitions that led to an error.
fn trace_definition(error: Diagnostic, name: Option<&Arc<str>>, text: &Text) -> Diagnostic {
    match (error.origin(), name) {
        (None, None) => error.at(text.origin()),
        (None, Some(name)) => error.at(text.origin()).note(format!("That is the definition of '{name}'."), None),
        (Some(origin), _) if Some(origin) == text.origin() => error,
        (Some(_), Some(name)) => error.note(format!("Needed by '{name}'"), text.origin()),
        (Some(_), None) if text.origin().is_some() => error.note("Needed by", text.origin()),
        (Some(_), None) => error,
    }
}
