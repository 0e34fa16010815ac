//! The `errand-only` rule: what keeps a project from going back to Ansible.

use base::value::Map;
use engine::playbook::ModuleCall;
use engine::playbook::keywords::is_own_block_keyword;

use super::Violation;
use super::rules::ERRAND_ONLY;

pub fn of_block(entry: &Map) -> impl Iterator<Item = Violation> {
    entry.named().filter(|(name, _)| is_own_block_keyword(name)).map(|(name, _)| {
        let hint = match name {
            "serial" => "For Ansible, move the block to a play of its own.",
            "retries" | "delay" | "until" => {
                "For Ansible, put it on each task, or let a file include itself from its rescue."
            }
            _ => "For Ansible, move the block to a file, and loop over include_tasks.",
        };
        let violation = Violation::new(ERRAND_ONLY, format!("Ansible refuses '{name}' on a block."), hint);
        violation.detail("block").at(entry.key_origin(name))
    })
}

pub fn of_call(call: &ModuleCall) -> Option<Violation> {
    sdk::find(call.module.as_deref()?).filter(|module| module.collection == "errand.builtin")?;
    let message = format!("Ansible has no module '{}'.", call.written);
    Some(Violation::new(ERRAND_ONLY, message, "For Ansible, use uri.").detail("module").at(call.written.origin()))
}
