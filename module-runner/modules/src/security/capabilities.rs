use sdk::prelude::*;

module! {
    /// Give a program Linux capabilities, or take them away
    ///
    /// Those that the task does not name stay. It writes the file's extended attribute itself, and needs no setcap.
    name: "capabilities",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check],
    returns: {},
    examples: "
- name: Let the server use port 443
  community.general.capabilities: {path: /usr/local/bin/server, capability: cap_net_bind_service+ep}
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The program. It must not be a link.
        path["key"]: String,
        /// As for setcap, such as `cap_chown,cap_kill+ep`. To remove capabilities, their names are enough.
        capability["cap"]: String,
        /// Whether the file is to have it.
        state: State = "present",
    }
}

const ATTRIBUTE: &str = "security.capability";
const OPERATORS: [char; 3] = ['=', '-', '+'];
/// The attribute's first word: its revision, and in the lowest bit whether the capabilities are effective.
const REVISION_2: u32 = 0x0200_0000;

/// In the order of their numbers.
const NAMES: &str = "chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable \
    net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot sys_ptrace \
    sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease audit_write audit_control \
    setfcap mac_override mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore";

/// One bit for each capability.
#[derive(Clone, Copy, Default)]
struct Sets {
    effective: u64,
    permitted: u64,
    inheritable: u64,
}

impl Sets {
    /// `None` for revision 3, which is for one user namespace only.
    fn decode(attribute: &[u8]) -> Option<Self> {
        let words: Vec<u64> = attribute.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word).into()).collect();
        let (flags, permitted, inheritable) = match words[..] {
            [flags, permitted, inheritable] => (flags, permitted, inheritable),
            [flags, permitted, inheritable, more_permitted, more_inheritable] => {
                (flags, permitted | more_permitted << 32, inheritable | more_inheritable << 32)
            }
            _ => return None,
        };
        Some(Self { effective: if flags & 1 == 1 { permitted | inheritable } else { 0 }, permitted, inheritable })
    }

    fn granted(self) -> u64 {
        self.permitted | self.inheritable
    }

    fn encode(self) -> Vec<u8> {
        let flags = u64::from(REVISION_2) | u64::from(self.effective & self.granted() != 0);
        let words = [flags, self.permitted, self.inheritable, self.permitted >> 32, self.inheritable >> 32];
        words.into_iter().flat_map(|word| (word as u32).to_le_bytes()).collect()
    }

    fn clear(&mut self, bits: u64) {
        for set in [&mut self.effective, &mut self.permitted, &mut self.inheritable] {
            *set &= !bits;
        }
    }

    /// `actions` is such as `=ep` or `+ip-e`.
    fn change(&mut self, bits: u64, actions: &str) -> Result<()> {
        if actions.is_empty() {
            bail!("Couldn't find operator (one of: ('=', '-', '+'))");
        }
        if actions.ends_with(['+', '-']) {
            bail!("'{actions}' lacks a flag: e, i or p.");
        }
        let mut raises = true;
        for letter in actions.chars() {
            let set = match letter {
                'e' => &mut self.effective,
                'p' => &mut self.permitted,
                'i' => &mut self.inheritable,
                '=' | '+' | '-' => {
                    raises = letter != '-';
                    self.clear(if letter == '=' { bits } else { 0 });
                    continue;
                }
                _ => bail!("'{letter}' is no flag of a capability. Use e, i and p."),
            };
            *set = if raises { *set | bits } else { *set & !bits };
        }
        Ok(())
    }
}

fn bits_of(names: &str) -> Result<u64> {
    let bit = |name: &str| {
        let named = || NAMES.split(' ').position(|known| name.strip_prefix("cap_") == Some(known));
        let number = name.parse().ok().filter(|number| *number < 64).or_else(named);
        number.map(|number| 1 << number).ok_or_else(|| failure!("'{name}' is no capability."))
    };
    match names {
        "" | "all" => Ok((1 << NAMES.split(' ').count()) - 1),
        _ => names.split(',').try_fold(0, |bits, name| Ok(bits | bit(name)?)),
    }
}

/// The capabilities that `text` names get just the flags that it gives them.
fn edit(mut sets: Sets, text: &str, state: State) -> Result<Sets> {
    let mut clauses = Vec::new();
    for clause in text.split_whitespace() {
        let (names, actions) = clause.split_at(clause.find(OPERATORS).unwrap_or(clause.len()));
        clauses.push((bits_of(names)?, actions));
    }
    if clauses.is_empty() {
        bail!("capability cannot be empty.");
    }
    clauses.iter().for_each(|(bits, _)| sets.clear(*bits));
    if state == State::Present {
        clauses.into_iter().try_for_each(|(bits, actions)| sets.change(bits, actions))?;
    }
    if sets.effective != 0 && sets.granted() & !sets.effective != 0 {
        return Err(failure!("either all of a file's capabilities are effective, or none is.")
            .hint("Give each of them the flag `e`, or none of them."));
    }
    Ok(sets)
}

fn read(target: &Target, path: &str) -> Result<Sets> {
    match target.lstat(path)? {
        None => bail!("No such file or directory"),
        Some(stat) if !stat.is_file() => bail!("Not a regular file"),
        Some(_) => {}
    }
    let Some(attribute) = target.extended_attribute(path, ATTRIBUTE)? else { return Ok(Sets::default()) };
    // Written back for the host itself, a container's capabilities would become real ones.
    Sets::decode(&attribute)
        .ok_or_else(|| failure!("they belong to another user namespace.").hint("`setcap -r` removes them."))
}

fn run(params: Params, target: &mut Target) -> Result {
    let path = params.path.trim();
    let failed = |verb: &str, why: Failure| {
        let message = format!("Unable to {verb} capabilities of {path}: {}", why.message());
        why.reworded(message)
    };
    let before = read(target, path).map_err(|why| failed("get", why).parameter("path"))?;
    let after = edit(before, &params.capability.to_lowercase(), params.state);
    let value = after.map_err(|why| failed("set", why).parameter("capability"))?.encode();
    let mut result = fields! { state: params.state.to_string() };
    if value != before.encode() {
        // An empty set is written too. Without the attribute, a setuid-root program would get every capability.
        target
            .apply(step::ExtendedAttribute { path, name: ATTRIBUTE, value: &value })
            .map_err(|why| failed("set", why))?;
        result.extend(fields! { msg: "capabilities changed" });
        if !target.check_mode() {
            result.extend(fields! { stdout: "" });
        }
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_not_named_stays_and_reads_back() {
        let first = edit(Sets::default(), "cap_chown,cap_bpf+ep cap_kill=eip-i", State::Present).unwrap();
        let second = edit(Sets::decode(&first.encode()).unwrap(), "cap_chown+ei", State::Present).unwrap();
        let third = edit(second, "cap_kill+ep", State::Absent).unwrap();
        assert_eq!((third.effective, third.permitted, third.inheritable), (1 << 39 | 1, 1 << 39, 1));
        assert!(Sets::decode(&[first.encode(), vec![1; 4]].concat()).is_none());
    }

    #[test]
    fn what_setcap_would_refuse_is_refused() {
        let host = crate::test_host();
        host.write("f", "");
        for (path, capability, message) in [
            ("f", "cap_chown", "Couldn't find operator"),
            ("f", "cap_nope+ep", "'cap_nope' is no capability"),
            ("f", "64+ep", "'64' is no capability"),
            ("f", "cap_chown+x", "'x' is no flag"),
            ("f", "cap_chown+", "lacks a flag"),
            ("f", "cap_chown+ep cap_kill+p", "either all"),
            ("f", " ", "cannot be empty"),
            (".", "cap_chown+ep", "Not a regular file"),
        ] {
            host.refuses("capabilities", json!({"path": path, "cap": capability})).saying(message);
        }
    }
}
