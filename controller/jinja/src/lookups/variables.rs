//! Lookups into variables, settings and the environment.

use base::collections::without_legacy;
use base::config::settings::plugins::INTERPRETER_PYTHON;
use base::config::{Provenance, Setting, SettingKind, settings};
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Text, Value};
use pycompat::regex::Flags;

use super::options::text_terms_or;
use super::options::{LookupOptions, text_terms};
use super::{Lookup, pure};
use crate::call::FunctionCall;
use crate::context::FoundOption;
use crate::context::RenderContext;
use crate::data;
use crate::filters::regex::{compile, describe};
use crate::stdlib::os;

pub(super) const LOOKUPS: &[Lookup] = &[
    pure("config", config),
    pure("env", env),
    pure("inventory_hostnames", inventory_hostnames),
    pure("varnames", varnames),
    pure("vars", vars),
];

fn vars(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let default = call.keyword("default");
    let names = text_terms_or(call, |term| format!("Variable name must be 'str' not '{}'.", term.type_name()))?;
    let value = |name: &Text| match (call.context.variable(&name.shared())?, default.given()) {
        (Some(value), _) => Ok(value),
        (None, Some(default)) => Ok(default.clone()),
        (None, None) => Ok(data::undefined(format!("No variable named '{name}' was found."))),
    };
    names.iter().map(value).collect()
}

fn varnames(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let (names, mut found) = (call.context.variables().names(), Vec::new());
    let refusal =
        |term: &Value| format!("Invalid setting identifier, \"{term}\" is not a string, it is a {}", term.class());
    for term in text_terms_or(call, refusal)? {
        let pattern = compile(&term, Flags::default());
        let pattern =
            pattern.map_err(|error| error.context(format!("Unable to use \"{term}\" as a search parameter")))?;
        for name in &names {
            if pattern.is_found(name).map_err(describe)? {
                found.push(name.into());
            }
        }
    }
    Ok(found)
}

fn env(call: &mut FunctionCall) -> Result<Vec<Value>> {
    if !call.context.variables().knows_environment() {
        crate::refuse_if_ahead()?;
    }
    let default = call.keyword("default");
    let value = |name: &str| match (os::variable(name), default.given()) {
        (Some(value), _) => value.into(),
        (None, Some(Value::Undefined(error))) if error.cause() == data::NO_HINT => {
            data::undefined(format!("The environment variable '{name}' is not set."))
        }
        (None, default) => default.cloned().unwrap_or_else(|| "".into()),
    };
    Ok(text_terms(call)?.iter().map(|term| value(term.split_whitespace().next().unwrap_or_default())).collect())
}

fn inventory_hostnames(call: &mut FunctionCall) -> Result<Vec<Value>> {
    if call.positional.is_empty() {
        return Ok(Vec::new());
    }
    let patterns =
        super::lists::items(call)?.iter().map(|term| Ok(data::text(term)?.to_string())).collect::<Result<Vec<_>>>()?;
    Ok(call.context.variables().inventory_hostnames(&patterns.join(","))?.into_iter().map(Value::from).collect())
}

/// A setting's value, with the host's variables over it.
pub fn setting_for_host(context: &dyn RenderContext, setting: &Setting) -> Result<Value> {
    Ok(value_and_origin(context, setting)?.0)
}

fn value_and_origin(context: &dyn RenderContext, setting: &Setting) -> Result<(Value, Value)> {
    for name in setting.vars.iter().rev() {
        if let Some(value) = context.resolve(name)? {
            let number = value.to_int().filter(|_| matches!(setting.kind, SettingKind::Integer));
            return Ok((number.map_or(value, Value::from), format!("var: {name}").into()));
        }
    }
    Ok((context.config().value(setting).clone(), origin_of(context, setting)))
}

/// errand has one table of settings, in which a plugin's option is known by its variable or its key. The plugin's own
/// setting comes before the one for its whole kind.
fn plugin_settings(kind: &str, plugin: &str, option: &str) -> Vec<&'static Setting> {
    let prefixes = ["become_", "remote_", "reconnection_"];
    let short = prefixes.iter().find_map(|prefix| option.strip_prefix(prefix)).unwrap_or(option);
    let variables =
        [format!("ansible_{plugin}_{option}"), format!("ansible_{plugin}_{short}"), format!("ansible_{option}")];
    let by_variable =
        variables.iter().filter_map(|name| settings::all().find(|setting| setting.vars.contains(&name.as_str())));
    let keys = [option, &format!("{kind}_{option}")];
    let has_key = |setting: &&&Setting| {
        setting.ini.iter().any(|name| name.split_once('.').is_some_and(|(_, key)| keys.contains(&key)))
    };
    let found: Vec<_> = by_variable.copied().collect();
    let is_general = found.is_empty() || short != option;
    found.into_iter().chain(settings::all().find(has_key).filter(|_| is_general).copied()).collect()
}

fn config(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let options = LookupOptions::take(call, &["on_missing", "plugin_type", "plugin_name", "show_origin"])?.of("config");
    options.choice(
        "plugin_type",
        &[
            "become",
            "cache",
            "callback",
            "cliconf",
            "connection",
            "httpapi",
            "inventory",
            "lookup",
            "netconf",
            "shell",
            "vars",
        ],
    )?;
    let (on_missing, plugin) = (options.choice("on_missing", &["error", "skip", "warn"])?, options.text("plugin_name"));
    if plugin.is_some() != options.get("plugin_type").is_some() {
        return Err(Diagnostic::new(
            "Both plugin_type and plugin_name are required, cannot use one without the other.",
        ));
    }
    let (plugin, mut found) = (options.text("plugin_type").zip(plugin), Vec::new());
    let refusal =
        |term: &Value| format!("Invalid setting identifier, {term} is not a <class 'str'>, its a {}.", term.class());
    for name in text_terms_or(call, refusal)? {
        let setting = match &plugin {
            Some((kind, plugin)) => plugin_option(call.context, kind, plugin, &name)?,
            None if &*name == "CONFIG_FILE" => Some((call.context.config().file().into(), "default".into())),
            None if &*name == INTERPRETER_PYTHON.name => Some(value_and_origin(call.context, &INTERPRETER_PYTHON)?),
            None => settings::known()
                .find(|it| it.name == &*name && !is_secret(it))
                .map(|setting| (call.context.config().value(setting).clone(), origin_of(call.context, setting))),
        };
        let Some((value, origin)) = setting else {
            let owner =
                plugin.as_ref().map(|(kind, plugin)| format!(" for '{plugin}' {kind} plugin")).unwrap_or_default();
            let error = Diagnostic::new(format!("No config definition exists for '{name}'{owner}."));
            match on_missing {
                "error" => return Err(error.suggest(&name, settings::all().map(|setting| setting.name))),
                "warn" => warn(error.context(format!("Skipping {name}"))),
                _ => {}
            }
            continue;
        };
        let value = value.inert();
        found.push(if options.flag_or("show_origin", false)? { data::tuple([value, origin]) } else { value });
    }
    Ok(found)
}

fn is_secret(setting: &Setting) -> bool {
    settings::connection::SECRETS.iter().any(|secret| secret.name == setting.name)
}

fn origin_of(context: &dyn RenderContext, setting: &Setting) -> Value {
    match context.config().provenance(setting) {
        Provenance::Default => "default".into(),
        Provenance::File => context.config().file().into(),
        Provenance::Environment(variable) => format!("env: {variable}").into(),
        Provenance::CommandLine => "cli".into(),
    }
}

/// The value with its origin. The settings answer for a plugin that errand runs itself, and its documentation for another.
fn plugin_option(
    context: &dyn RenderContext,
    kind: &str,
    plugin: &str,
    option: &str,
) -> Result<Option<(Value, Value)>> {
    const NATIVE: [&str; 5] = ["local", "sh", "ssh", "su", "sudo"];
    /// Native too, and they need not be installed. So is a connection or become method that has variables of its name.
    const STANDING_IN: &str =
        "constructed default host_group_vars json jsonfile junit minimal profile_tasks script tree url";
    let short = plugin.rsplit('.').next().unwrap_or(plugin);
    let is_native = NATIVE.contains(&without_legacy(plugin).trim_start_matches("ansible.builtin."));
    let is_own_variable = |name: &&str| name.starts_with(&format!("ansible_{short}_"));
    let stands_in = STANDING_IN.split(' ').any(|name| name == short)
        || settings::all().any(|it| it.vars.iter().any(is_own_variable));
    let settings = plugin_settings(kind, short, option);
    let documented = match context.external_plugins() {
        Some(plugins) if !is_native || settings.is_empty() => plugins.option(kind, plugin, option, context)?,
        _ => FoundOption::NoPlugin,
    };
    match documented {
        FoundOption::Value { value, origin } => Ok(Some((value, origin.into()))),
        FoundOption::NoOption => Ok(None),
        FoundOption::NoPlugin if is_native || stands_in => {
            let open = settings.iter().filter(|setting| !is_secret(setting));
            let found = open.map(|setting| value_and_origin(context, setting)).collect::<Result<Vec<_>>>()?;
            let found =
                found.into_iter().min_by_key(|(value, origin)| (origin.as_str() == Some("default"), value.is_none()));
            // errand has another default, and roles read this one to find a place for their own files.
            Ok(found.map(|(value, origin)| {
                (if value.is_none() && option == "remote_tmp" { "~/.ansible/tmp".into() } else { value }, origin)
            }))
        }
        FoundOption::NoPlugin => Err(Diagnostic::new(format!("Unable to load {kind} plugin '{plugin}'."))
            .hint(format!("`errand doc --list --type {kind}` names those that are installed."))),
    }
}
