//! One request in, one result out.

use std::panic::{AssertUnwindSafe, catch_unwind};

use protocol::{Json, JsonMap, Request, passwords};
use pycompat::spelling;

use crate::{
    Failure, Feature, Module, Peer, Result, System, Target, failure, fields, foreign, params, registry, syslog,
};

pub const CENSORED_VALUE: &str = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER";

/// Runs a built-in module. A failure, or even a panic, is a result with `failed` and `msg`.
pub fn execute(request: &Request, system: &dyn System, peer: &dyn Peer) -> JsonMap {
    if request.internal.contains_key(foreign::KEY) {
        let run = |target| foreign::run(&request.module, request.args.clone(), &target);
        let mut result = Target::new(request, system, peer).and_then(run).unwrap_or_else(Failure::into_result);
        // Nothing tells which of its other fields are data.
        let has_failed = result.get("failed") == Some(&Json::Bool(true));
        let none = JsonMap::new();
        passwords::mask_result(&mut result, if has_failed { &request.args } else { &none });
        return result;
    }
    let Some(module) = registry::find(&request.module) else {
        let failure = failure!("The module {} is not built into errand.", request.module);
        return match spelling::nearest(&request.module, registry::all().map(|module| module.name)) {
            Some(name) => failure.hint(format!("Did you mean `{name}`?")).into_result(),
            None => failure.into_result(),
        };
    };
    execute_module(module, request, system, peer)
}

/// Whether the request is certain to change nothing. Of a module that is not native, nothing is certain.
pub fn only_reads(request: &Request) -> bool {
    if !request.convoy.is_empty() {
        return request.convoy.iter().all(only_reads);
    }
    if request.internal.contains_key(foreign::KEY) || request.internal.contains_key("async") {
        return false;
    }
    let is_reader = || registry::find(&request.module).is_some_and(|module| module.has(Feature::OnlyReads));
    request.check || request.observe_only || is_reader()
}

pub fn execute_module(module: &Module, request: &Request, system: &dyn System, peer: &dyn Peer) -> JsonMap {
    let secrets = params::secrets(module.spec, &request.args);
    pycompat::regex::renew_time_limit();
    let attempt = catch_unwind(AssertUnwindSafe(|| {
        let mut target = Target::new(request, system, peer)?;
        let outcome = run(module, request, &mut target);
        let (result, _effects) = target.finish(outcome, &secrets);
        Ok(result)
    }));
    let outcome = attempt.unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(failure!("The {} module crashed: {}", module.name, cause.unwrap_or("no reason given"))
            .hint("This is a bug in errand. Please report it with the task's arguments."))
    });
    let mut result = outcome.unwrap_or_else(Failure::into_result);
    result.values_mut().for_each(|value| censor(value, &secrets));
    passwords::mask_result(&mut result, &request.args);
    result
}

fn run(module: &Module, request: &Request, target: &mut Target) -> Result {
    let name = request.invoked_as.as_deref().unwrap_or(module.name);
    let validated = params::validate(module.spec, name, request.args.clone(), &|path| target.expand(path))?;
    validated.warnings.into_iter().for_each(|warning| target.warn(warning));
    // A task that is only observed may never get its turn. If it does, the controller sends its line then.
    if !request.observe_only
        && let Some(line) = syslog::line_for(module, request)
    {
        syslog::record(&line, target);
    }
    let run = module.run.ok_or_else(|| failure!("The {name} module runs on the controller, not on a host."))?;
    if request.check && !module.has(Feature::Check) && !module.has(Feature::PartialCheck) {
        return Ok(fields! { skipped: true, msg: format!("remote module ({name}) does not support check mode") });
    }
    if !target.is_native() && !module.has(Feature::OverShell) {
        return Err(failure!("The {name} module needs errand's runner, and this host is driven through its shell.")
            .hint(
                "Use `--exec-mode resident`, with a runner for the host's architecture and a folder it can run from.",
            ));
    }
    run(validated.args, target)
}

pub fn censor(value: &mut Json, secrets: &[String]) {
    match value {
        _ if secrets.is_empty() => {}
        Json::String(text) if secrets.contains(text) => *text = CENSORED_VALUE.into(),
        Json::String(text) => secrets.iter().for_each(|secret| *text = text.replace(secret, "********")),
        Json::Number(number) if secrets.iter().any(|secret| number.to_string().contains(secret)) => {
            *value = CENSORED_VALUE.into();
        }
        Json::Array(items) => items.iter_mut().for_each(|item| censor(item, secrets)),
        Json::Object(map) => map.values_mut().for_each(|item| censor(item, secrets)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::prelude::*;
    use crate::testing::Host;

    params! {
        Params {
            /// A secret.
            token["key"]: Secret,
            /// Whether to panic.
            crash: bool = false,
        }
    }

    module! {
        /// Leaks its secret.
        name: "leak",
        params: Params,
        run: |params: Params, _| match params.crash {
            true => panic!("on {}", &*params.token),
            false => Ok(fields! { whole: *params.token, inside: [format!("a {} b", &*params.token)] }),
        },
        features: [],
        returns: {},
        examples: "",
    }

    #[test]
    fn secrets_never_reach_a_result() {
        let host = Host::new();
        let result = host.run_module(&MODULE, json!({"key": "hunter2"}));
        assert_eq!(result["whole"], super::CENSORED_VALUE);
        assert_eq!(result["inside"][0], "a ******** b");
        let crashed = host.run_module(&MODULE, json!({"token": "hunter2", "crash": true}));
        assert_eq!(crashed["msg"], "The leak module crashed: on ********");
    }

    #[test]
    fn a_module_that_cannot_predict_is_skipped_in_check_mode() {
        assert_eq!(Host::new().checking().run_module(&MODULE, json!({"token": "x1"}))["skipped"], true);
    }
}
