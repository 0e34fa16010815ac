//! Says why another host's fact is missing, when a task has failed over that.

use base::diagnostic::Diagnostic;

use super::context::TaskContext;
use crate::inventory::Name;

const NAMED_HOSTS: usize = 3;

pub fn explain(context: &TaskContext, error: Diagnostic) -> Diagnostic {
    let (run, looked_up) = (context.run(), indexmap::IndexSet::<Name>::from_iter(jinja::take_noted_hosts()));
    let Some((container, key)) = error.cause().split_once(" has no attribute ") else { return error };
    let names_facts = || {
        let line = error
            .origin()
            .and_then(|it| Some(it.source.text()?.lines().nth(it.line.checked_sub(1)? as usize)?.to_owned()));
        line.is_some_and(|line| line.contains("ansible_facts"))
    };
    let is_of_host = container.contains("HostVarsVars");
    let is_of_facts = container.contains("dict") && names_facts();
    if !is_of_host && !is_of_facts {
        return error;
    }
    let is_fact = !is_of_host || key.starts_with("'ansible_");
    let lacks = if is_fact { "has no facts" } else { "has no facts or registered results" };
    let reason = |host: &Name| {
        let is_within_limit = run.store.select(&[host.to_string()]).is_ok_and(|hosts| hosts.contains(host));
        Some(match () {
            () if *host == context.host.name || run.store.has_fact(host, "module_setup") => return None,
            () if !is_within_limit => format!("{host} {lacks}, because --limit has left it out."),
            () if run.options.slice.of(vec![host.clone()], &run.store.inventory()).is_empty() => {
                format!("{host} {lacks}, because --slice has left it out.")
            }
            () if run.unreachable.lock().contains(host) => format!("{host} {lacks}, because it was unreachable."),
            () if is_fact => format!("{host} has no facts, because no play has gathered them so far."),
            () => return None,
        })
    };
    let reasons = Vec::from_iter(looked_up.iter().filter_map(reason).take(NAMED_HOSTS));
    if reasons.is_empty() {
        return error;
    }
    let hint =
        "A 'setup' task with delegate_to and delegate_facts gathers another host's facts. A fact cache keeps them.";
    reasons.into_iter().fold(error, |error, reason| error.note(reason, None)).hint(hint)
}
