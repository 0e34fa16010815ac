use std::fmt;

use sdk::prelude::*;

use super::policy_store::{PolicyStore, checked, records, semanage};
use crate::shared::operand;

module! {
    /// Give network ports an SELinux type
    ///
    /// It needs semanage, from the package `policycoreutils-python-utils`, unless the host's own records show that
    /// there is nothing to do.
    name: "seport",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {},
    examples: "
- name: Let sshd listen on another port
  community.general.seport: {ports: 2222, proto: tcp, setype: ssh_port_t}
",
}

choices! { State { Absent = "absent", Present = "present" } }
choices! { Protocol { Tcp = "tcp", Udp = "udp", Dccp = "dccp", Sctp = "sctp" } }

params! {
    Params {
        /// Ports, and ranges such as `8000-8010`.
        ports: Vec<String>,
        /// Their protocol.
        proto: Protocol,
        /// Their type.
        setype: String,
        /// Whether they are to have it. Only a record for exactly that port or range is removed.
        state: State = "present",
        /// Look only at the host's own records, and not at those that come with the policy.
        local: bool = false,
        /// Load the policy after a change.
        reload: bool = true,
        /// Go on where SELinux is off, as in a chroot.
        ignore_selinux_state: bool = false,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Ports {
    first: u16,
    last: u16,
}

impl Ports {
    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(Self { first: first.trim().parse().ok()?, last: last.trim().parse().ok()? })
            .filter(|it| it.first <= it.last)
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(formatter, "{first}") } else { write!(formatter, "{first}-{last}") }
    }
}

/// Ports of one protocol, with their types.
struct Table(Vec<(Ports, String)>);

impl Table {
    /// From lines such as `portcon tcp 80 - 81 system_u:object_r:http_port_t:s0`.
    fn local(text: &str, protocol: &str) -> Self {
        let record = |words: Vec<&str>| match words[..] {
            ["portcon", known, ref ports @ .., context] if known == protocol => {
                Some((Ports::parse(&ports.concat())?, context.split(':').nth(2)?.to_owned()))
            }
            _ => None,
        };
        Self(records(text).filter_map(record).collect())
    }

    /// From lines such as `http_port_t tcp 80, 8008-8009`.
    fn listed(text: &str, protocol: &str) -> Self {
        let mut table = Vec::new();
        for words in records(text).filter(|words| words.get(1) == Some(&protocol)) {
            let ports = words[2..].iter().filter_map(|word| Ports::parse(word.trim_end_matches(',')));
            table.extend(ports.map(|ports| (ports, words[0].to_owned())));
        }
        Self(table)
    }

    fn exactly(&self, ports: Ports) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == ports).map(|(_, kind)| kind.as_str())
    }

    /// Of the records that hold all of `ports`, the narrowest is in effect.
    fn type_of(&self, ports: Ports) -> Option<&str> {
        let around = self.0.iter().filter(|(known, _)| known.first <= ports.first && ports.last <= known.last);
        around.min_by_key(|(known, _)| known.last - known.first).map(|(_, kind)| kind.as_str())
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    operand::plain_name("setype", &params.setype)?;
    let parse = |text: &String| {
        Ports::parse(text)
            .ok_or_else(|| failure!("'{text}' is neither a port nor a range of ports.").parameter("ports"))
    };
    let wanted = params.ports.iter().map(parse).collect::<Result<Vec<_>>>()?;
    let (store, protocol) = (PolicyStore::open(target, params.ignore_selinux_state)?, params.proto.to_string());
    let (setype, mut listing) = (params.setype.as_str(), None);
    for ports in wanted {
        // The host's own records go before the policy's.
        let local = Table::local(&store.local_records(target, "ports.local")?, &protocol);
        let own_type = local.exactly(ports);
        let is_settled = match params.state {
            State::Present => local.type_of(ports) == Some(setype),
            State::Absent => own_type.map_or(params.local, |own| own != setype),
        };
        if is_settled {
            continue;
        }
        let port = semanage(target, "port")?;
        if own_type.is_none() && listing.is_none() {
            listing = Some(checked(target.query(&port.clone().args(["--list", "--noheading"]))?)?.stdout);
        }
        let all = Table::listed(listing.as_deref().unwrap_or_default(), &protocol);
        let port = port.arg_if(!params.reload, "--noreload").args(["--proto", &protocol, &ports.to_string()]);
        let (set, delete) = (|verb, kind| port.clone().args([verb, "--type", kind]), port.clone().args(["--delete"]));
        let is_policys = !params.local && local.type_of(ports).is_none() && all.type_of(ports) == Some(setype);
        let command = match (params.state, own_type) {
            (State::Present, Some(own)) => set("--modify", setype).reversed_by(&set("--modify", own)),
            (State::Present, None) if is_policys => continue,
            (State::Present, None) if all.exactly(ports).is_some() => set("--modify", setype).reversed_by(&delete),
            (State::Present, None) => set("--add", setype).reversed_by(&delete),
            (State::Absent, Some(own)) => delete.reversed_by(&set("--add", own)),
            (State::Absent, None) if all.exactly(ports) == Some(setype) => {
                bail!("ValueError: Port {protocol}/{ports} is defined in policy, cannot be deleted\n")
            }
            (State::Absent, None) => continue,
        };
        checked(target.apply(&command)?)?;
        // The listing has the host's own records too, and one that is gone must not pass for the policy's.
        listing = listing.filter(|_| params.state == State::Present);
    }
    Ok(fields! { ports: params.ports, proto: protocol, setype: setype, state: params.state.to_string() })
}

#[cfg(test)]
mod tests {
    use super::{Ports, Table};

    #[test]
    fn the_narrowest_record_of_the_protocol_is_in_effect() {
        let listed = Table::listed("any_t tcp 1024-65535\nweb_t tcp 80, 8080, 9000-9009\ndns_t udp 8081\n", "tcp");
        let types =
            ["8080", "8081", "9001-9002", "9009-9010", "81"].map(|ports| listed.type_of(Ports::parse(ports).unwrap()));
        assert_eq!(types, [Some("web_t"), Some("any_t"), Some("web_t"), Some("any_t"), None]);
        let local =
            Table::local("# portcon tcp 1 u:r:a_t\n\nportcon tcp 7 - 9 u:r:b_t:s0\nportcon udp 8 u:r:c_t", "tcp");
        assert_eq!(local.0, [(Ports { first: 7, last: 9 }, "b_t".into())]);
        assert_eq!(["", "x", "2-1", "65536", "-1"].map(Ports::parse), [None; 5]);
    }
}
