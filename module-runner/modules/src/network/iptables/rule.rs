//! A rule's options, and the arguments that they become.

use sdk::params::parse_bool;
use sdk::prelude::*;

use crate::shared::operand;

choices! { Syn { Ignore = "ignore", Match = "match", Negate = "negate" } }
choices! {
    SetFlags { Src = "src", Dst = "dst", SrcDst = "src,dst", DstSrc = "dst,src", SrcSrc = "src,src", DstDst = "dst,dst" }
}
choices! {
    LogLevel {
        Zero = "0", One = "1", Two = "2", Three = "3", Four = "4", Five = "5", Six = "6", Seven = "7",
        Emergency = "emerg", Alert = "alert", Critical = "crit", Error = "error", Warning = "warning",
        Notice = "notice", Info = "info", Debug = "debug",
    }
}

params! {
    TcpFlags {
        /// The flags to look at.
        flags: Option<Vec<String>>,
        /// Those of them that must be set.
        flags_set: Option<Vec<String>>,
    }
}

params! {
    RuleOptions {
        /// The protocol, by name or number. Here and in addresses, interfaces, ports, sets and owners, a leading `!`
        /// inverts the match.
        protocol: Option<String>,
        /// The source address, network or host name.
        source: Option<String>,
        /// The destination address, network or host name.
        destination: Option<String>,
        /// Match extensions to load. Those that other options need are loaded anyway.
        r#match: Vec<String> = [],
        /// TCP flags to match.
        tcp_flags: Option<TcpFlags>,
        /// The target, such as `ACCEPT` or a chain.
        jump: Option<String>,
        /// Where `jump: TEE` sends its copies.
        gateway: Option<String>,
        /// The text before each logged packet. It implies `jump: LOG`.
        log_prefix: Option<String>,
        /// The syslog level. It implies `jump: LOG`.
        log_level: Option<LogLevel>,
        /// The new destination, for `jump: DNAT`.
        to_destination: Option<String>,
        /// Several destination ports or ranges.
        destination_ports: Vec<String> = [],
        /// The new source, for `jump: SNAT`.
        to_source: Option<String>,
        /// A chain to go on in, without coming back.
        goto: Option<String>,
        /// The interface that the packet came in by. A trailing `+` matches any ending.
        in_interface: Option<String>,
        /// The interface that the packet will leave by.
        out_interface: Option<String>,
        /// Match only a packet's later fragments, or with `!` only first fragments and whole packets.
        fragment: Option<String>,
        /// The packet and byte counts that a new rule starts with, such as `10 2000`.
        set_counters: Option<String>,
        /// The source port, or a range as `first:last`.
        source_port: Option<String>,
        /// The destination port, or a range as `first:last`.
        destination_port: Option<String>,
        /// The new port or range, for `jump: REDIRECT` and its kin.
        to_ports: Option<String>,
        /// The DSCP value to set, with `jump: DSCP`.
        set_dscp_mark: Option<String>,
        /// The DiffServ class to set, with `jump: DSCP`.
        set_dscp_mark_class: Option<String>,
        /// Match packets that open a TCP connection, or all others.
        syn: Syn = "ignore",
        /// Connection states, such as `NEW` and `ESTABLISHED`.
        ctstate: Vec<String> = [],
        /// A range of source addresses, as `first-last`.
        src_range: Option<String>,
        /// A range of destination addresses, as `first-last`.
        dst_range: Option<String>,
        /// An ipset to match.
        match_set: Option<String>,
        /// Which of the packet's addresses to look for in `match_set`.
        match_set_flags: Option<SetFlags>,
        /// The highest average rate of matches, such as `5/minute`.
        limit: Option<String>,
        /// How many packets may match before `limit` applies.
        limit_burst: Option<String>,
        /// The user whose process sends the packet.
        uid_owner: Option<String>,
        /// The group whose process sends the packet.
        gid_owner: Option<String>,
        /// The answer to a rejected packet. It implies `jump: REJECT`.
        reject_with: Option<String>,
        /// The ICMP type, by name or number.
        icmp_type: Option<String>,
        /// A comment, which is part of what identifies the rule.
        comment: Option<String>,
    }
    rules [
        Rule::MutuallyExclusive(&["set_dscp_mark", "set_dscp_mark_class"]),
        Rule::RequiredIf("jump", "TEE", &["gateway"]),
        Rule::RequiredBy("set_dscp_mark", &["jump"]),
        Rule::RequiredBy("set_dscp_mark_class", &["jump"]),
        Rule::RequiredBy("match_set", &["match_set_flags"]),
        Rule::RequiredBy("match_set_flags", &["match_set"]),
    ]
}

/// What the arguments are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The `rule` that a task returns.
    Showing,
    /// Checking or deleting, for which iptables refuses counters.
    Finding,
    Adding,
}

struct Words {
    words: Vec<String>,
    purpose: Purpose,
}

impl Words {
    fn add(&mut self, words: &[&str]) {
        self.words.extend(words.iter().map(|word| (*word).to_owned()));
    }

    /// Adds an option whose value is plain text, in which `!` does not negate.
    fn text(&mut self, flag: &str, value: Option<&str>) {
        value.into_iter().for_each(|value| self.add(&[flag, value]));
    }

    fn option(&mut self, flag: &str, value: &Option<String>) {
        match value.as_deref().and_then(|value| value.strip_prefix('!')) {
            // iptables would take the space in `! eth0` for part of the name.
            Some(rest) => {
                self.add(&["!", flag, if self.purpose == Purpose::Showing { rest } else { rest.trim_start() }])
            }
            None => self.text(flag, value.as_deref()),
        }
    }

    /// Options of a match extension, which is loaded first if any is given, unless `loaded` has it.
    fn extension(&mut self, name: &str, loaded: &[String], options: &[(&str, &Option<String>)]) {
        if options.iter().any(|(_, value)| value.is_some()) && !loaded.iter().any(|known| known == name) {
            self.add(&["-m", name]);
        }
        options.iter().for_each(|(flag, value)| self.option(flag, value));
    }
}

fn joined(values: &[String]) -> Option<String> {
    (!values.is_empty()).then(|| values.join(","))
}

impl RuleOptions {
    /// The order is Ansible's. It matters, since iptables tells rules apart by the order of their matches.
    pub fn arguments(&self, icmp_flag: &str, purpose: Purpose) -> Result<Vec<String>> {
        let (mut rule, loaded) = (Words { words: Vec::new(), purpose }, &self.r#match[..]);
        rule.option("-p", &self.protocol);
        rule.option("-s", &self.source);
        rule.option("-d", &self.destination);
        loaded.iter().for_each(|name| rule.add(&["-m", name]));
        if let Some(TcpFlags { flags, flags_set }) = &self.tcp_flags {
            let [flags, set] = [flags, flags_set].map(|flags| flags.as_deref().unwrap_or_default().join(","));
            operand::not_an_option("tcp_flags", &flags).and(operand::not_an_option("tcp_flags", &set))?;
            rule.add(&["--tcp-flags", &flags, &set]);
        }
        self.add_target(&mut rule)?;
        rule.option("--to-destination", &self.to_destination);
        rule.extension("multiport", &[], &[("--dports", &joined(&self.destination_ports))]);
        rule.option("--to-source", &self.to_source);
        rule.option("-g", &self.goto);
        rule.option("-i", &self.in_interface);
        rule.option("-o", &self.out_interface);
        match self.fragment.as_deref() {
            Some(value) if value.starts_with('!') => rule.add(&["!", "-f"]),
            Some(value) if parse_bool(value) != Some(false) => rule.add(&["-f"]),
            _ => {}
        }
        if let Some(counters) = self.set_counters.as_deref()
            && purpose != Purpose::Finding
        {
            match counters.split([' ', ',']).collect::<Vec<_>>()[..] {
                [packets, bytes] if bytes.parse::<u64>().is_ok() => rule.add(&["-c", packets, bytes]),
                _ => return Err(failure!("set_counters takes two numbers: '{counters}'").parameter("set_counters")),
            }
        }
        rule.option("--source-port", &self.source_port);
        rule.option("--destination-port", &self.destination_port);
        rule.option("--to-ports", &self.to_ports);
        rule.option("--set-dscp", &self.set_dscp_mark);
        rule.option("--set-dscp-class", &self.set_dscp_mark_class);
        match self.syn {
            Syn::Match => rule.add(&["--syn"]),
            Syn::Negate => rule.add(&["!", "--syn"]),
            Syn::Ignore => {}
        }
        self.add_extensions(&mut rule);
        if self.jump.is_none() && self.reject_with.is_some() {
            rule.add(&["-j", "REJECT"]);
        }
        rule.option("--reject-with", &self.reject_with);
        rule.option(icmp_flag, &self.icmp_type);
        if let Some(comment) = self.comment.as_deref().filter(|comment| !comment.is_empty()) {
            rule.add(&["-m", "comment", "--comment", comment]);
        }
        Ok(rule.words)
    }

    fn add_target(&self, rule: &mut Words) -> Result<()> {
        rule.option("-j", &self.jump);
        if self.gateway.is_some() && self.jump.as_deref() != Some("TEE") {
            return Err(failure!("gateway can only be used with the TEE jump target.").parameter("gateway"));
        }
        rule.option("--gateway", &self.gateway);
        if self.log_prefix.is_some() || self.log_level.is_some() {
            match self.jump.as_deref() {
                None if rule.purpose != Purpose::Showing => rule.add(&["-j", "LOG"]),
                None | Some("LOG") => {}
                Some(_) => bail!("Logging options can only be used with the LOG jump target."),
            }
        }
        rule.text("--log-prefix", self.log_prefix.as_deref());
        rule.option("--log-level", &self.log_level.map(|level| level.to_string()));
        Ok(())
    }

    fn add_extensions(&self, rule: &mut Words) {
        let (loaded, states) = (&self.r#match[..], joined(&self.ctstate));
        let has = |name: &str| loaded.iter().any(|known| known == name);
        if has("state") && !has("conntrack") {
            rule.option("--state", &states);
        } else {
            rule.extension("conntrack", loaded, &[("--ctstate", &states)]);
        }
        rule.extension("iprange", loaded, &[("--src-range", &self.src_range), ("--dst-range", &self.dst_range)]);
        rule.extension("set", loaded, &[("--match-set", &self.match_set)]);
        rule.words.extend(self.match_set_flags.map(|flags| flags.to_string()));
        rule.extension("limit", loaded, &[("--limit", &self.limit), ("--limit-burst", &self.limit_burst)]);
        rule.extension("owner", loaded, &[("--uid-owner", &self.uid_owner), ("--gid-owner", &self.gid_owner)]);
    }
}
