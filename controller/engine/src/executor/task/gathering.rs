//! `gather_facts`, which stands for `setup` or for the modules in `ansible_facts_modules`.

use base::config::settings::plugins::FACTS_MODULES;
use base::diagnostic::Diagnostic;
use base::value::{Map, Value};
use transport::session::Endpoint;

use super::action_call::{self, Abort};
use super::arguments::render_defaults;
use super::context::TaskContext;
use super::prepare::{Invocation, ReadyTask};
use crate::action::local::Done;
use crate::executor::event::Status;
use crate::executor::results::{TaskResult, add_notice};
use crate::playbook::{keywords, short_name};
use crate::vars::{FACTS_GATHERED, VarUpdate};

/// Only this module takes these options of the task.
const SETUP: &str = "setup";
const ONLY_FOR_SETUP: [&str; 4] = ["fact_path", "filter", "gather_subset", "gather_timeout"];

/// The modules run one after another, whatever `parallel` says, and their facts are merged.
pub fn run(context: &TaskContext, ready: &ReadyTask, endpoint: &Endpoint) -> Result<TaskResult, Abort> {
    let chosen = ready.templar.resolve(FACTS_MODULES.vars[0])?;
    let lists = keywords::items(chosen.as_ref().unwrap_or(context.run().config().value(&FACTS_MODULES)));
    let lists: Vec<String> = lists.iter().map(Value::to_string).collect();
    let names = lists.iter().flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect();
    let network_os = ready.templar.resolve("ansible_network_os")?.filter(Value::is_truthy).map(|os| os.to_string());
    let names = match without_smart(names, network_os.as_deref()) {
        Ok(names) => names,
        Err(error) => return Ok(Done::failure(error).into()),
    };
    // In Ansible, modules that run side by side do so as jobs, which `gather_timeout` ends.
    let is_parallel = ready.args.get("parallel").and_then(Value::to_bool).unwrap_or(names.len() > 1);
    let time_limit = ready.args.get("gather_timeout").and_then(Value::to_int).filter(|limit| is_parallel && *limit > 0);
    let mut gathered = Gathered::default();
    for name in names.iter().map(String::as_str) {
        let missing = |error: Diagnostic| {
            Diagnostic::new(format!("The module {name} was not found in configured module paths"))
                .note(error.to_string(), None)
        };
        let module = &context.task.inherited.module_search().resolve(&name.into()).map_err(missing)?;
        let mut args = ready.args.clone();
        args.remove("parallel");
        if short_name(module) != SETUP {
            for (option, called) in [("gather_subset", "subset"), ("gather_timeout", "timeout"), ("filter", "filter")] {
                if let Some(given) =
                    args.get(option).filter(|given| given.is_truthy() && keywords::items(given) != ["all".into()])
                {
                    let given = if option == "gather_subset" { keywords::items(given).into() } else { given.clone() };
                    let warning = Diagnostic::new(format!("Not passing {called}({}) to {name}", given.hidden()));
                    ready.templar.control().warn(warning);
                }
            }
            args.retain(|key, _| !key.as_str().is_some_and(|key| ONLY_FOR_SETUP.contains(&key)));
        }
        // The module's own defaults reach it whatever they are called.
        let mut all = render_defaults(module, ready.call, &context.task.inherited, &ready.templar)?;
        all.update(&args);
        let invocation = Invocation { endpoint, module, args: all, async_limit: None, time_limit };
        let result = match action_call::on_host(context, ready, invocation, None) {
            Err(Abort::With(result)) if time_limit.is_some() && result.fields.contains("timedout") => {
                Done::failure(Diagnostic::new("Timeout exceeded").hint("Raise 'gather_timeout'.")).into()
            }
            other => other?,
        };
        gathered.add(name, result);
    }
    Ok(gathered.into_result(names.len()))
}

/// The network systems that have a module for their facts.
const NETWORK_SYSTEMS: &str = "arista.eos.eos cisco.asa.asa cisco.ios.ios cisco.iosxr.iosxr cisco.nxos.nxos \
    community.network.ironware extreme.exos.exos extreme.slxos.slxos extreme.voss.voss frr.frr.frr \
    junipernetworks.junos.junos vyos.vyos.vyos";

fn facts_module_of(network_os: &str) -> Option<String> {
    NETWORK_SYSTEMS.split(' ').find_map(|system| match system.rsplit_once('.')? {
        _ if system == network_os => Some(format!("{system}_facts")),
        (_, short) => (short == network_os).then(|| format!("ansible.legacy.{short}_facts")),
    })
}

/// `smart` stands for `setup`, or for the module of the host's network system. `setup` would describe the controller there.
fn without_smart(mut names: Vec<String>, network_os: Option<&str>) -> Result<Vec<String>, Diagnostic> {
    let Some(place) = names.iter().position(|name| name == "smart") else { return Ok(names) };
    names.remove(place);
    let names_setup = names.iter().any(|name| short_name(name) == SETUP);
    let Some(network_os) = network_os else {
        names.extend((!names_setup).then(|| "ansible.legacy.setup".into()));
        return Ok(names);
    };
    if names_setup {
        base::diagnostic::warn(Diagnostic::new(
            "Detected 'setup' module and a network OS is set, the output when running it will reflect 'localhost' \
             and not the target when a networking connection plugin is used.",
        ));
    }
    names.extend(facts_module_of(network_os));
    if names.is_empty() {
        return Err(Diagnostic::new(format!(
            "No fact modules available and we could not find a fact module for your network OS ({network_os}), \
             try setting one via the `FACTS_MODULES` configuration."
        )));
    }
    Ok(names)
}

#[derive(Default)]
struct Gathered {
    fields: Map,
    facts: Map,
    /// The results of those modules, by name.
    failed: Map,
    skipped: Map,
    error: Option<Diagnostic>,
}

impl Gathered {
    fn add(&mut self, module: &str, result: TaskResult) {
        for kind in ["warnings", "deprecations"] {
            keywords::list(&result.fields, kind).into_iter().for_each(|it| add_notice(&mut self.fields, kind, it));
        }
        match (result.status(), result.fields.get("ansible_facts")) {
            (Status::Failed, _) => _ = self.failed.insert(module, result.fields),
            (Status::Skipped, _) => _ = self.skipped.insert(module, result.fields),
            (_, Some(Value::Map(facts))) if self.facts.is_empty() => self.facts = facts.clone(),
            (_, Some(Value::Map(facts))) => merge(&mut self.facts, facts),
            _ => {}
        }
        self.error = self.error.take().or(result.error);
    }

    fn into_result(self, modules: usize) -> TaskResult {
        let names = |results: &Map| Vec::from_iter(results.keys().map(Value::to_string)).join(", ");
        let mut result = self.fields.with("ansible_facts", self.facts.clone());
        if !self.skipped.is_empty() {
            result.insert("msg", format!("The following modules were skipped: {}.", names(&self.skipped)));
            result = result.with("skipped", self.skipped.len() == modules).with("skipped_modules", self.skipped);
        }
        if !self.failed.is_empty() {
            result.insert("msg", format!("The following modules failed to execute: {}.", names(&self.failed)));
            result = result.with("failed", true).with("failed_modules", self.failed);
        }
        let var_updates = vec![VarUpdate::Facts(self.facts.with(FACTS_GATHERED, true))];
        Done { result, var_updates, error: self.error, ..Done::default() }.into()
    }
}

/// Mappings are merged, and a list gains the items of the later one at its end.
fn merge(facts: &mut Map, later: &Map) {
    for (name, fact) in later {
        let merged = match (facts.get_by_value(name).cloned(), fact) {
            (Some(Value::Map(mut known)), Value::Map(more)) => {
                merge(&mut known, more);
                known.into()
            }
            (Some(Value::List(known)), Value::List(more)) => {
                known.iter().filter(|item| !more.contains(item)).chain(more.iter()).cloned().collect()
            }
            _ => fact.clone(),
        };
        facts.insert(name.clone(), merged);
    }
}
