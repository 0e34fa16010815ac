//! One request in, one result out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use protocol::{EffectLog, ModuleRequest, Pack, Request, Response, passwords};
use pycompat::codec::Codec;
use pycompat::spelling;

use crate::censor::censor;
use crate::undo::Recorder;
use crate::{Failure, Feature, Module, Peer, Result, System, Target, failure, fields, params, registry, syslog};

/// Runs a built-in module. A failure, or even a panic, is a result with `failed` and `msg`.
pub fn execute(request: &ModuleRequest, system: &dyn System, peer: &dyn Peer) -> Response {
    if let Some(helper) = registry::find_helper(&request.module).filter(|_| request.is_helper) {
        return execute_helper(helper, request, system, peer);
    }
    let Some(module) = registry::find(&request.module) else {
        let failure = failure!("The module {} is not built into errand.", request.module);
        let failure = match spelling::nearest(&request.module, registry::all().map(|module| module.name)) {
            Some(name) => failure.hint(format!("Did you mean `{name}`?")),
            None => failure,
        };
        return failure.into_result().into();
    };
    if !module.is_linked {
        return execute_in_pack(module, request, system, peer);
    }
    execute_module(module, request, system, peer)
}

/// Runs a [`Feature::Helper`]. Its result goes to another module, so it is left as it is, secrets included.
pub fn execute_helper(helper: &Module, request: &ModuleRequest, system: &dyn System, peer: &dyn Peer) -> Response {
    if !helper.is_linked {
        return execute_in_pack(helper, request, system, peer);
    }
    let recorder = recorder_for(helper, request, system);
    let system = recorder.as_ref().map_or(system, |recorder| recorder);
    let outcome = Target::new(request, system, peer).and_then(|mut target| run(helper, request, &mut target));
    outcome.unwrap_or_else(Failure::into_result).into()
}

fn recorder_for<'a>(module: &Module, request: &'a ModuleRequest, system: &'a dyn System) -> Option<Recorder<'a>> {
    let is_writing = !request.check && !system.is_read_only() && !module.has(Feature::KeepsOwnFiles);
    let shows_contents = module.has(Feature::EditsOnePath) || module.has(Feature::LookAhead);
    request.recording.as_ref().filter(|_| is_writing).map(|recording| Recorder::new(system, recording, shows_contents))
}

/// A pack works on the real host, so it cannot serve a view that is to refuse changes.
fn execute_in_pack(module: &Module, request: &ModuleRequest, system: &dyn System, peer: &dyn Peer) -> Response {
    let pack = module.pack.filter(|_| !system.is_read_only());
    let response = pack.and_then(|pack| peer.run_in_pack(pack, request, peer));
    response.unwrap_or_else(|| failure!("The {} module is not in this program.", module.name).into_result().into())
}

static CRASHES: AtomicUsize = AtomicUsize::new(0);

/// For a panic that does not unwind. What its thread holds stays held until the process has ended.
pub fn note_crash() {
    CRASHES.fetch_add(1, Ordering::SeqCst);
}

pub fn crashes() -> usize {
    CRASHES.load(Ordering::SeqCst)
}

/// The packs that the request may need.
pub fn packs_for(request: &ModuleRequest) -> impl Iterator<Item = Pack> {
    let module = registry::find_for(request);
    let has = |feature| module.is_some_and(|module| module.has(feature));
    let encoding = request.args.get("encoding").filter(|name| has(Feature::Recodes) && !name.is_null());
    let is_legacy = encoding.is_some_and(|name| name.as_str().and_then(Codec::without_tables).is_none());
    let helpers = [has(Feature::Downloads).then_some(Pack::Http), is_legacy.then_some(Pack::Rare)];
    module.and_then(|module| module.pack).into_iter().chain(helpers.into_iter().flatten())
}

/// Whether the request is certain to change nothing. Of a module that is not native, nothing is certain.
pub fn only_reads(request: &Request) -> bool {
    match request {
        Request::Module(module) => module_only_reads(module),
        Request::Batch(batch) => batch.items.iter().take(batch.sure).all(|item| module_only_reads(&item.module)),
        Request::Program(..) | Request::Job(_) => false,
        Request::Observe(_) | Request::Lock(_) | Request::Ping => true,
    }
}

pub fn module_only_reads(request: &ModuleRequest) -> bool {
    request.check || registry::find_for(request).is_some_and(|module| module.has(Feature::OnlyReads))
}

/// Whether the request may be tried on a view of the host that refuses changes.
pub fn may_be_observed(request: &ModuleRequest) -> bool {
    let is_guarded = || request.check || ["creates", "removes"].iter().any(|key| request.args.contains_key(*key));
    let module = registry::find(&request.module).filter(|module| module.pack.is_none());
    module.is_some_and(|it| it.has(Feature::LookAhead) || (it.has(Feature::LookAheadIfGuarded) && is_guarded()))
}

pub fn execute_module(module: &Module, request: &ModuleRequest, system: &dyn System, peer: &dyn Peer) -> Response {
    let secrets = params::secrets(module.spec, &request.args);
    pycompat::regex::renew_time_limit();
    let recorder = recorder_for(module, request, system);
    let system = recorder.as_ref().map_or(system, |recorder| recorder);
    let attempt = catch_unwind(AssertUnwindSafe(|| match Target::new(request, system, peer) {
        Ok(mut target) => {
            let outcome = run(module, request, &mut target);
            target.finish(outcome, &secrets)
        }
        Err(failure) => (failure.into_result(), EffectLog::default()),
    }));
    let (mut result, effects) = attempt.unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let failure = failure!("The {} module crashed: {}", module.name, cause.unwrap_or("no reason given"))
            .hint("This is a bug in errand. Please report it with the task's arguments.");
        (failure.into_result(), EffectLog::unknown("ran a module that crashed"))
    });
    result.values_mut().for_each(|value| censor(value, &secrets));
    passwords::mask_result(&mut result, &request.args);
    Response { effects, ..result.into() }
}

fn run(module: &Module, request: &ModuleRequest, target: &mut Target) -> Result {
    let name = request.invoked_as.as_deref().unwrap_or(module.name);
    // Ansible's actions run these modules under another name, which its messages quote.
    let quoted = match module.name {
        _ if module.has(Feature::LogsAsCommand) => "ansible.legacy.command",
        own if module.has(Feature::ReplaceableInAnsible) => &format!("ansible.legacy.{own}"),
        _ => name,
    };
    let mut args = request.args.clone();
    if let Some(value) = target.env("ANSIBLE_UNSAFE_WRITES")
        && module.spec.options().iter().any(|option| option.name == "unsafe_writes")
    {
        args.entry("unsafe_writes").or_insert(value.into());
    }
    let validated = params::validate(module.spec, quoted, args, &|path| target.expand(path))?;
    validated.warnings.into_iter().for_each(|warning| target.warn(warning));
    if let Some(line) = syslog::line_for(module, request) {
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
        assert_eq!(result["whole"], crate::CENSORED_VALUE);
        assert_eq!(result["inside"][0], "a ******** b");
        let crashed = host.run_module(&MODULE, json!({"token": "hunter2", "crash": true}));
        assert_eq!(crashed["msg"], "The leak module crashed: on ********");
    }

    #[test]
    fn a_module_that_cannot_predict_is_skipped_in_check_mode() {
        assert_eq!(Host::new().checking().run_module(&MODULE, json!({"token": "x1"}))["skipped"], true);
    }
}
