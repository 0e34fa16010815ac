mod rule;

use rule::{Purpose, RuleOptions};
use sdk::prelude::*;
use sdk::target::Output;

use crate::shared::operand;

module! {
    /// Add or remove a rule, chain or policy of the running firewall
    ///
    /// Nothing is saved for the next boot. A rule that is in its chain already stays where it is.
    name: "iptables",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The rule's arguments. The options `chain`, `chain_management`, `flush`, `ip_version`, `state`, `table` and
        /// `wait` are returned too.
        rule: str,
    },
    examples: "
- name: Let in new SSH connections
  iptables:
    chain: INPUT
    protocol: tcp
    destination_port: 22
    ctstate: NEW
    jump: ACCEPT
",
}

choices! { Table { Filter = "filter", Nat = "nat", Mangle = "mangle", Raw = "raw", Security = "security" } }
choices! { State { Absent = "absent", Present = "present" } }
choices! { Action { Append = "append", Insert = "insert" } }
choices! { Version { Four = "ipv4", Six = "ipv6", Both = "both" } }
choices! { Policy { Accept = "ACCEPT", Drop = "DROP", Queue = "QUEUE", Return = "RETURN" } }

params! {
    Params {
        /// The table.
        table: Table = "filter",
        /// The chain.
        chain: Option<String>,
        /// Whether the rule is to be there, or without a rule the chain.
        state: State = "present",
        /// Whether a new rule goes last, or first.
        action: Action = "append",
        /// Where `action: insert` puts it, counting from 1.
        rule_num: Option<String>,
        /// Whether to use iptables, ip6tables or both.
        ip_version: Version = "ipv4",
        /// Make the chain if it is missing. With `state: absent` and no rule, delete it.
        chain_management: bool = false,
        /// Remove every rule of the chain, or of the table, and do nothing else. This is always a change.
        flush: bool = false,
        /// Set the policy of a built-in chain, and do nothing else.
        policy: Option<Policy>,
        /// Look up no names when listing a chain.
        numeric: bool = false,
        /// How many seconds to wait for another program's lock.
        wait: Option<String>,
    }
    include { rule: RuleOptions }
    rules [Rule::MutuallyExclusive(&["flush", "policy"]), Rule::RequiredIf("flush", "False", &["chain"])]
}

const FAMILIES: [(Version, &str, &str); 2] =
    [(Version::Four, "iptables", "--icmp-type"), (Version::Six, "ip6tables", "--icmpv6-type")];

fn run(params: Params, target: &mut Target) -> Result {
    if let Some(chain) = &params.chain {
        operand::not_an_option("chain", chain)?;
    }
    for (name, value) in [("rule_num", &params.rule_num), ("wait", &params.wait)] {
        if let Some(value) = value.as_deref().filter(|value| !value.bytes().all(|byte| byte.is_ascii_digit())) {
            return Err(failure!("{name} must be a whole number: '{value}'").parameter(name));
        }
    }
    let (mut tools, mut icmp_flags) = (Vec::new(), Vec::new());
    for (version, program, icmp_flag) in FAMILIES {
        if [version, Version::Both].contains(&params.ip_version) {
            tools.push(Iptables { params: &params, program: target.require_program(program)?, icmp_flag });
            icmp_flags.push(icmp_flag);
        }
    }
    let shown = params.rule.arguments(&icmp_flags.join(" "), Purpose::Showing)?;
    for tool in tools {
        match params.policy {
            _ if params.flush => tool.change(target, "-F", &[])?,
            Some(policy) => tool.set_policy(target, policy)?,
            None if shown.is_empty() => tool.set_chain(target)?,
            None => tool.set_rule(target)?,
        }
    }
    Ok(fields! {
        ip_version: params.ip_version.to_string(),
        table: params.table.to_string(),
        chain: params.chain,
        flush: params.flush,
        rule: shown.join(" "),
        state: params.state.to_string(),
        chain_management: params.chain_management,
        wait: params.wait,
    })
}

struct Iptables<'p> {
    params: &'p Params,
    program: String,
    icmp_flag: &'static str,
}

impl Iptables<'_> {
    fn command(&self, verb: &str, arguments: &[String]) -> Command {
        let wait = self.params.wait.iter().filter(|seconds| !seconds.is_empty()).flat_map(|seconds| ["-w", seconds]);
        let command = Command::new([&self.program, "-t", &self.params.table.to_string(), verb]);
        command.args(&self.params.chain).args(arguments).args(wait)
    }

    fn change(&self, target: &mut Target, verb: &str, arguments: &[String]) -> Result<()> {
        let command = self.command(verb, arguments);
        let command = match verb {
            "-N" => command.reversed_by(&self.command("-X", &[])),
            "-X" => command.reversed_by(&self.command("-N", &[])),
            "-A" | "-I" => {
                command.reversed_by(&self.command("-D", &self.params.rule.arguments(self.icmp_flag, Purpose::Finding)?))
            }
            // Where a deleted rule stood is not known.
            _ => command,
        };
        let affects = Affects::default().and_iptables(&self.program, &self.params.table.to_string());
        target.apply(&command.affects(affects))?.checked().map(drop)
    }

    /// Runs a query. Exit codes 1 and 2 mean that the rule or chain is absent. Any other, such as for a held lock, is a
    /// failure.
    fn look(&self, target: &Target, command: &Command) -> Result<Output> {
        let output = target.query(command)?;
        let is_answer = matches!(output.rc, 1 | 2) && !output.stderr.contains("Permission denied");
        if is_answer { Ok(output) } else { output.checked() }
    }

    fn list(&self, target: &Target) -> Result<Output> {
        self.look(target, &self.command("-L", &[]).arg_if(self.params.numeric, "--numeric"))
    }

    fn set_policy(&self, target: &mut Target, policy: Policy) -> Result<()> {
        let listing = self.list(target)?.checked()?.stdout;
        match listing.lines().next().and_then(|heading| heading.split_once("(policy ")) {
            Some((_, present)) if present.starts_with(&policy.to_string()) => Ok(()),
            Some(_) => self.change(target, "-P", &[policy.to_string()]),
            None => Err(failure!("Can't detect current policy").hint("Only a built-in chain has a policy.")),
        }
    }

    fn set_chain(&self, target: &mut Target) -> Result<()> {
        let is_wanted = self.params.state == State::Present;
        if self.list(target)?.succeeded() == is_wanted {
            return Ok(());
        }
        if self.params.chain_management {
            return self.change(target, if is_wanted { "-N" } else { "-X" }, &[]);
        }

        target.warn("The task has no rule, and a chain is made or deleted only with `chain_management: true`.");
        // Set by hand: nothing is done, but the chain is not as the task says, so the task must not read `ok`.
        target.report_change("a chain that is not managed");
        Ok(())
    }

    fn set_rule(&self, target: &mut Target) -> Result<()> {
        let params = self.params;
        let (rule, is_wanted) =
            (params.rule.arguments(self.icmp_flag, Purpose::Finding)?, params.state == State::Present);
        let is_there = |target: &Target| self.look(target, &self.command("-C", &rule)).map(|it| it.succeeded());
        if is_there(target)? == is_wanted {
            return Ok(());
        }
        if !is_wanted {
            // Each call deletes one copy, and a copy that stayed would go on letting packets in.
            self.change(target, "-D", &rule)?;
            while !target.check_mode() && is_there(target)? {
                self.change(target, "-D", &rule)?;
            }
            return Ok(());
        }
        if params.chain_management {
            self.set_chain(target)?;
        }
        let rule = params.rule.arguments(self.icmp_flag, Purpose::Adding)?;
        match params.action {
            Action::Append => self.change(target, "-A", &rule),
            Action::Insert => {
                let position = params.rule_num.iter().filter(|number| !number.is_empty()).cloned();
                self.change(target, "-I", &position.chain(rule).collect::<Vec<_>>())
            }
        }
    }
}
