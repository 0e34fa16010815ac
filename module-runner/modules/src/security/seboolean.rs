use sdk::prelude::*;

use super::policy_store::{ENFORCE, PolicyStore, records};
use crate::shared::{operand, system_file};

module! {
    /// Turn an SELinux boolean on or off
    ///
    /// A change needs setsebool, from the package `policycoreutils`.
    name: "seboolean",
    collection: "ansible.posix",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {},
    examples: "
- name: Let the web server reach its back ends
  ansible.posix.seboolean: {name: httpd_can_network_connect, state: true, persistent: true}
",
}

params! {
    Params {
        /// The boolean.
        name: String,
        /// Its value.
        state: bool,
        /// Also store the value in the policy, so that it outlasts a reboot.
        persistent: bool = false,
        /// Go on where SELinux is off, as in a chroot. Only `persistent` has an effect there.
        ignore_selinux_state: bool = false,
    }
}

/// A policy lists the old names of the booleans that it has renamed.
fn present_name(target: &Target, store: &PolicyStore, name: &str) -> Result<String> {
    let renamed = system_file::read(target, &store.installed("booleans.subs_dist"))?;
    let new_name = records(&renamed).find(|words| words.len() == 2 && words[0] == name).map(|words| words[1]);
    Ok(new_name.unwrap_or(name).into())
}

fn running_value(target: &Target, name: &str) -> Result<bool> {
    let value = target.read_if_exists(&format!("/sys/fs/selinux/booleans/{name}"))?;
    value
        .map(|value| value.starts_with(b"1"))
        .ok_or_else(|| failure!("Failed to determine current state for boolean {name}"))
}

/// The value that the next boot loads.
fn stored_value(target: &Target, store: &PolicyStore, name: &str) -> Result<bool> {
    let folder = store.installed("policy");
    let versions =
        target.list(&folder)?.into_iter().filter_map(|file| file.strip_prefix("policy.")?.parse::<u32>().ok());
    let newest = versions.max().ok_or_else(|| failure!("There is no SELinux policy in {folder}."))?;
    value_in(&target.read(&format!("{folder}/policy.{newest}"))?, name)
        .ok_or_else(|| failure!("SELinux boolean {name} is not defined in persistent policy"))
}

/// A compiled policy holds a boolean as its value, the length of its name, and the name. Its other symbols have their
/// length further from their name, so the record can be found without reading all the tables before it.
fn value_in(policy: &[u8], name: &str) -> Option<bool> {
    let record = [&[0; 3][..], &u32::try_from(name.len()).ok()?.to_le_bytes(), name.as_bytes()].concat();
    let mut values = memchr::memmem::find_iter(policy, &record).filter_map(|start| policy[..start].last());
    match (values.next(), values.next()) {
        (Some(value @ (0 | 1)), None) => Some(*value == 1),
        _ => None,
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    operand::plain_name("name", &params.name)?;
    let store = PolicyStore::open(target, params.ignore_selinux_state)?;
    let (name, is_on) = (present_name(target, &store, &params.name)?, target.exists(ENFORCE));
    let stores = params.persistent && stored_value(target, &store, &name)? != params.state;
    if stores || (is_on && running_value(target, &name)? != params.state) {
        let setsebool = Command::new([target.require_program("setsebool")?]).arg_if(stores, "-P").arg_if(!is_on, "-N");
        let set = |value: bool| setsebool.clone().args([name.as_str(), if value { "1" } else { "0" }]);
        let output = target.apply(&set(params.state).reversed_by(&set(!params.state)))?;
        if !output.succeeded() {
            let value = if params.state { "True" } else { "False" };
            return Err(
                output.failure(format!("Failed to set boolean {name} to {value}: {}", output.stderr.trim_end()))
            );
        }
    } else if !is_on && !params.persistent {
        target.warn(format!("SELinux is off, so {name} was not set. `persistent: true` sets it for a later boot."));
    }
    Ok(fields! { name: params.name, persistent: params.persistent, state: params.state })
}

#[cfg(test)]
mod tests {
    use super::value_in;

    #[test]
    fn a_boolean_is_found_by_its_whole_name() {
        let policy = b"\x07\0\0\0\x01\0\0\0\x05\0\0\0ab_cd\x08\0\0\0\0\0\0\0\x02\0\0\0ab";
        assert_eq!(
            ["ab_cd", "ab", "ab_", "cd"].map(|name| value_in(policy, name)),
            [Some(true), Some(false), None, None]
        );
    }
}
