//! Renders a task's arguments, with its `module_defaults` under them, and its environment.

use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::key_value::{self, RAW_PARAMS};
use base::value::{Map, Value};
use jinja::Templar;

use crate::action::{is_gather_facts, plugin};
use crate::playbook::{Inherited, ModuleCall, declares, local_module};

/// The module's name and its arguments: its defaults, then whole mappings, then those written one by one.
pub fn render_call(call: &ModuleCall, inherited: &Inherited, templar: &Templar) -> Result<(String, Map)> {
    let module = match &call.module {
        Some(module) => module.clone(),
        None => {
            let name = templar.render(&call.written.clone().into())?;
            inherited.module_search().resolve(&name).map_err(|error| {
                let unresolved =
                    Diagnostic::new(format!("Cannot resolve '{name}' to an action or module.")).at(error.origin());
                if error.kind() == DiagnosticKind::Parse {
                    error.advice().into_iter().fold(unresolved, Diagnostic::hint)
                } else {
                    error
                }
            })?
        }
    };
    let full_name = || {
        if module.contains('.') {
            base::collections::without_legacy(&module).into()
        } else {
            format!("ansible.builtin.{module}")
        }
    };
    let args = render_arguments(&module, call, inherited, templar).map_err(|error| {
        error.context(format!("Finalization of task args for '{}' failed", full_name())).at(call.written.origin())
    })?;
    if args.contains(RAW_PARAMS) && !call.takes_raw_params() && plugin::find(&inherited.catalog, &module).is_none() {
        return Err(Diagnostic::new(format!("Action '{}' does not support raw params.", full_name()))
            .at(args.key_origin(RAW_PARAMS))
            .hint("Write each argument as key=value, with quotes around a value that has spaces."));
    }
    // A role that was loaded after this task may have brought a module of its name.
    let replacement = if module.contains('.') { None } else { local_module(&inherited.catalog, &call.written) };
    Ok((replacement.unwrap_or(module), args))
}

/// The `module_defaults` of `module`, which need not be the one that `call` names.
pub fn render_defaults(module: &str, call: &ModuleCall, inherited: &Inherited, templar: &Templar) -> Result<Map> {
    let modules: &[&str] = if is_gather_facts(module) { &["setup", module] } else { &[module] };
    let mut args = Map::new();
    for group in modules.iter().flat_map(|name| inherited.module_defaults.of(name)) {
        add_group(&mut args, group, call, module, templar)?;
    }
    Ok(args)
}

fn render_arguments(module: &str, call: &ModuleCall, inherited: &Inherited, templar: &Templar) -> Result<Map> {
    let mut args = render_defaults(module, call, inherited, templar)?;
    // An argument that the task names has no default, even if it turns out to be `omit`.
    args.retain(|key, _| call.args.get_by_value(key).is_none());
    if let Some(template) = call.splats.first() {
        let warning =
            Diagnostic::new("Using a template for task args is unsafe in some situations (see https://docs.ansible.com/ansible/devel/reference_appendices/faq.html#argsplat-unsafe).").at(template.origin());
        templar.control().warn(warning.hint("Whoever controls its data can set any argument. Name each one."));
    }
    call.splats.iter().try_for_each(|group| add_group(&mut args, group, call, module, templar))?;
    add_rendered(&mut args, &call.args, &Map::new(), module, templar)?;
    Ok(args)
}

fn add_group(args: &mut Map, group: &Value, call: &ModuleCall, module: &str, templar: &Templar) -> Result<()> {
    if let Value::Map(written) = group {
        return add_rendered(args, written, &call.args, module, templar);
    }
    match templar.render(group)? {
        Value::Map(rendered) => args.update(&rendered),
        Value::None | Value::Omit => {}
        // Only the author's own text is split: in a computed string, data could add arguments.
        Value::Str(text) if text.is_trusted() => args.update(&key_value::parse(&text, false)?),
        other => {
            let message = format!("Task args must resolve to a 'dict' not '{}'.", other.type_name());
            return Err(Diagnostic::new(message).at(group.origin()).hint("Write each argument under its name."));
        }
    }
    Ok(())
}

/// A default that fails to render does no harm where the task has its own value, among `overridden`.
fn add_rendered(args: &mut Map, written: &Map, overridden: &Map, module: &str, templar: &Templar) -> Result<()> {
    let conditions = crate::playbook::conditions_option(module);
    for (key, value) in written {
        let rendered = match conditions.is_some() && key.as_str() == conditions {
            true => Ok(value.clone()),
            false => templar.render(value),
        };
        match rendered {
            Ok(Value::Omit) => {}
            Ok(value) => _ = args.insert(templar.render(key)?, value),
            Err(_) if overridden.get_by_value(key).is_some() => {}
            Err(error) => return Err(error.context(format!("Error while resolving value for '{key}'"))),
        }
    }
    Ok(())
}

pub fn render_environment(definitions: &[Value], module: &str, templar: &Templar) -> Result<Vec<(String, String)>> {
    let mut environment = Map::new();
    for written in definitions {
        let rendered = match written {
            Value::Map(entries) if declares(module, sdk::Feature::GathersFacts) => {
                render_before_facts(entries, templar)
            }
            _ => templar.render(written),
        };
        match rendered {
            Ok(Value::Map(rendered)) => environment.update(&rendered),
            Ok(Value::List(parts)) if parts.iter().all(|part| part.as_map().is_some()) => {
                parts.iter().filter_map(Value::as_map).for_each(|part| environment.update(part));
            }
            Ok(other) if !other.is_truthy() || other == Value::Omit => {}
            Ok(other) => {
                let message = format!("The keyword 'environment' must be a mapping, not a {}.", other.type_name());
                return Err(Diagnostic::new(message)
                    .at(written.origin())
                    .hint("Write each variable as 'NAME: value'."));
            }
            Err(error) => return Err(error.context("Error processing keyword 'environment'")),
        }
    }
    Ok(environment.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect())
}

/// A play's environment may build on the facts that this very task gathers. Such entries are left out.
fn render_before_facts(entries: &Map, templar: &Templar) -> Result<Value> {
    let mut rendered = Map::new();
    for (name, value) in entries {
        let needs_facts = |error: &Diagnostic| {
            let is_about_facts = error.cause().starts_with("'ansible_") || value.to_string().contains("ansible_facts");
            error.kind() == DiagnosticKind::Undefined && is_about_facts
        };
        match templar.render(value) {
            Ok(Value::Omit) => {}
            Ok(value) => _ = rendered.insert(templar.render(name)?, value),
            Err(error) if needs_facts(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(rendered.into())
}
