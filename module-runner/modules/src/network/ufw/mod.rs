mod rules;

use rules::Rules;
use sdk::prelude::*;
use sdk::target::Output;
use sdk::undo::format::StateKind;

use crate::shared::{operand, system_file};

module! {
    /// Turn the ufw firewall on or off, and set its rules, default policies and logging
    ///
    /// A task that has several of `state`, `default`, `rule` and `logging` applies them in that order.
    name: "ufw",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The ufw commands that were run.
        commands: list,
        /// The firewall's status afterwards, except in check mode.
        msg: str,
    },
    examples: "
- name: Let SSH in
  community.general.ufw: {rule: limit, port: 22, proto: tcp}

- name: Then keep everything else out
  community.general.ufw: {state: enabled, default: deny}
",
}

choices! { State { Enabled = "enabled", Disabled = "disabled", Reloaded = "reloaded", Reset = "reset" } }
choices! { Policy { Allow = "allow", Deny = "deny", Reject = "reject" } }
choices! { Verdict { Allow = "allow", Deny = "deny", Limit = "limit", Reject = "reject" } }
choices! { Logging { Full = "full", High = "high", Low = "low", Medium = "medium", Off = "off", On = "on" } }
choices! { Direction { In = "in", Incoming = "incoming", Out = "out", Outgoing = "outgoing", Routed = "routed" } }
choices! {
    Anchor {
        Zero = "zero", FirstFour = "first-ipv4", LastFour = "last-ipv4", FirstSix = "first-ipv6", LastSix = "last-ipv6",
    }
}
choices! {
    Protocol {
        Ah = "ah", Any = "any", Esp = "esp", Ipv6 = "ipv6", Tcp = "tcp", Udp = "udp", Gre = "gre", Igmp = "igmp",
        Vrrp = "vrrp",
    }
}

params! {
    Params {
        /// Turn the firewall on or off, now and at boot. `reloaded` and `reset` are always a change.
        state: Option<State>,
        /// What happens to packets that no rule matches.
        default["policy"]: Option<Policy>,
        /// How much to log.
        logging: Option<Logging>,
        /// `in` or `out` for a rule. `incoming`, `outgoing` or `routed` for `default`.
        direction: Option<Direction>,
        /// What a rule does with the packets that it matches.
        rule: Option<Verdict>,
        /// Remove the rule.
        delete: bool = false,
        /// The rule is for forwarded packets.
        route: bool = false,
        /// The number that a new rule gets. Without it, the rule goes last.
        insert: Option<i64>,
        /// The rule that `insert` counts from. With `zero`, 1 is the first rule.
        insert_relative_to: Anchor = "zero",
        /// The interface, for the rule's `direction`.
        interface["if"]: Option<String>,
        /// The interface that packets come in by.
        interface_in["if_in"]: Option<String>,
        /// The interface that packets leave by.
        interface_out["if_out"]: Option<String>,
        /// Log the new connections that the rule matches.
        log: bool = false,
        /// The source address or network.
        from_ip["from", "src"]: String = "any",
        /// The source port, range or list.
        from_port: Option<String>,
        /// The destination address or network.
        to_ip["dest", "to"]: String = "any",
        /// The destination port, range or list.
        to_port["port"]: Option<String>,
        /// The protocol.
        proto["protocol"]: Option<Protocol>,
        /// An application profile from /etc/ufw/applications.d, in place of ports.
        name["app"]: Option<String>,
        /// A comment on the rule.
        comment: Option<String>,
    }
    rules [
        Rule::MutuallyExclusive(&["name", "proto", "logging"]),
        Rule::MutuallyExclusive(&["direction", "interface_in"]),
        Rule::MutuallyExclusive(&["direction", "interface_out"]),
        Rule::RequiredOneOf(&["state", "default", "rule", "logging"]),
        Rule::RequiredBy("interface", &["direction"]),
    ]
}

const SETTINGS: &str = "/etc/ufw/ufw.conf";

struct Ufw {
    program: String,
    commands: Vec<String>,
}

fn run(params: Params, target: &mut Target) -> Result {
    let is_for_rules = params.direction.map(|direction| matches!(direction, Direction::In | Direction::Out));
    if params.default.is_some() && is_for_rules == Some(true) {
        bail!(
            r#"For default, direction must be one of "outgoing", "incoming" and "routed", or direction must not be specified."#
        );
    }
    if params.rule.is_some() && is_for_rules == Some(false) {
        bail!(r#"For rules, direction must be one of "in" and "out", or direction must not be specified."#);
    }
    if params.interface_in.is_some() && params.interface_out.is_some() && !params.route {
        bail!("Only route rules can combine interface_in and interface_out");
    }
    let rule = params.rule.map(|verdict| rule_words(&params, verdict)).transpose()?;

    let mut ufw = Ufw { program: target.require_program("ufw")?, commands: Vec::new() };
    let mut status = ufw.ask(target, &["status", "verbose"])?;
    let files = Affects::paths(&["/etc/ufw", "/etc/default/ufw"]);
    let again = |verb: &str| {
        files.clone().and_state(StateKind::Reload, "ufw", &[], Command::new([&*ufw.program, verb]).words(), "")
    };
    let reloaded = again("reload");
    if let Some(state) = params.state {
        target.set_affected(if status.contains("Status: active") { reloaded.clone() } else { again("disable") });
        ufw.set_state(target, state, status.contains("Status: active"))?;
    }
    // While the firewall is off, a reload does nothing.
    target.set_affected(reloaded);
    if let Some(policy) = params.default {
        ufw.set_default(target, policy, params.direction.unwrap_or(Direction::Incoming))?;
    }
    if let Some(rule) = rule {
        ufw.set_rule(target, &params, &rule)?;
    }
    if let Some(level) = params.logging {
        ufw.set_logging(target, level)?;
    }
    if target.check_mode() {
        return Ok(fields! { commands: ufw.commands });
    }
    if target.changed() {
        status = ufw.ask(target, &["status", "verbose"])?;
    }
    Ok(fields! { commands: ufw.commands, msg: status.trim_end() })
}

/// The rule in ufw's full syntax, from the verdict on.
fn rule_words(params: &Params, verdict: Verdict) -> Result<Vec<String>> {
    let mut words = vec![verdict.to_string()];
    words.extend(params.direction.map(|direction| direction.to_string()));
    let protocol = params.proto.map(|protocol| protocol.to_string());
    for (parameter, keywords, value) in [
        ("interface", "on", params.interface.as_ref()),
        ("interface_in", "in on", params.interface_in.as_ref()),
        ("interface_out", "out on", params.interface_out.as_ref()),
        ("from_ip", "from", Some(&params.from_ip)),
        ("from_port", "port", params.from_port.as_ref()),
        ("to_ip", "to", Some(&params.to_ip)),
        ("to_port", "port", params.to_port.as_ref()),
        ("proto", "proto", protocol.as_ref()),
        ("name", "app", params.name.as_ref()),
    ] {
        if params.log && parameter == "from_ip" {
            words.push("log".into());
        }
        // Roles pass an empty value for one that is not set.
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            operand::not_an_option(parameter, value)?;
            words.extend(keywords.split(' ').chain([value.as_str()]).map(str::to_owned));
        }
    }
    if let Some(comment) = params.comment.as_ref().filter(|comment| !comment.is_empty()) {
        words.extend(["comment".into(), comment.clone()]);
    }
    Ok(words)
}

/// `ufw status` shows no settings while the firewall is off, so they are read from its files.
fn setting(target: &Target, path: &str, key: &str) -> Result<String> {
    Ok(system_file::variable(&system_file::read(target, path)?, key).unwrap_or_default().to_lowercase())
}

impl Ufw {
    fn command(&self) -> Command {
        Command::new([&self.program]).untranslated()
    }

    /// Lists a command that was run in the result, and gives what it printed.
    fn note(&mut self, output: Output) -> Result<String> {
        self.commands.push(output.command_line());
        if !output.succeeded() {
            let complaint = if output.stderr.is_empty() { output.stdout } else { output.stderr };
            return Err(Failure::new(complaint).with(fields! { commands: self.commands }));
        }
        Ok(output.stdout)
    }

    fn ask(&mut self, target: &Target, words: &[&str]) -> Result<String> {
        self.note(target.query(&self.command().args(words))?)
    }

    fn change_if(&mut self, target: &mut Target, differs: bool, words: &[&str]) -> Result<()> {
        if differs {
            let output = target.apply(&self.command().args(words))?;
            if !target.check_mode() {
                self.note(output)?;
            }
        }
        Ok(())
    }

    fn set_state(&mut self, target: &mut Target, state: State, is_active: bool) -> Result<()> {
        let starts_at_boot = setting(target, SETTINGS, "ENABLED")? == "yes";
        let (verb, differs) = match state {
            State::Enabled => ("enable", !is_active || !starts_at_boot),
            State::Disabled => ("disable", is_active || starts_at_boot),
            State::Reloaded => ("reload", true),
            State::Reset => ("reset", true),
        };
        self.change_if(target, differs, &["-f", verb])
    }

    fn set_default(&mut self, target: &mut Target, policy: Policy, direction: Direction) -> Result<()> {
        let key = match direction {
            Direction::Routed => "DEFAULT_FORWARD_POLICY",
            Direction::Out | Direction::Outgoing => "DEFAULT_OUTPUT_POLICY",
            Direction::In | Direction::Incoming => "DEFAULT_INPUT_POLICY",
        };
        let wanted = match policy {
            Policy::Allow => "accept",
            Policy::Deny => "drop",
            Policy::Reject => "reject",
        };
        let differs = setting(target, "/etc/default/ufw", key)? != wanted;
        self.change_if(target, differs, &["default", &policy.to_string(), &direction.to_string()])
    }

    fn set_logging(&mut self, target: &mut Target, level: Logging) -> Result<()> {
        let (present, wanted) = (setting(target, SETTINGS, "LOGLEVEL")?, level.to_string());
        let differs = if level == Logging::On { present == "off" } else { present != wanted };
        self.change_if(target, differs, &["logging", &wanted])
    }

    /// Only ufw knows when two rules are the same, and it leaves alone one that it has.
    fn set_rule(&mut self, target: &mut Target, params: &Params, rule: &[String]) -> Result<()> {
        let before = Rules::read(target)?;
        let position = params.insert.and_then(|offset| before.position(offset, params.insert_relative_to));
        let position = position.filter(|_| !params.delete).map(|position| position.to_string());
        let command = self
            .command()
            .dry_run_args(["--dry-run"])
            .arg_if(params.route, "route")
            .arg_if(params.delete, "delete")
            .args(position.iter().flat_map(|position| ["insert", position]))
            .args(rule);
        let rules_differ = |output: &Output, target: &Target| {
            if target.check_mode() {
                Ok(before.differ_from(&output.stdout))
            } else {
                Ok(output.succeeded() && Rules::read(target)? != before)
            }
        };
        self.note(target.apply(command.changed_if(&rules_differ))?)?;
        Ok(())
    }
}
