use sdk::prelude::*;
use sdk::target::Output;
use sdk::undo::format::StateKind;

const FILES: &str = "/etc/firewalld";

module! {
    /// Open or close something in a zone of firewalld
    ///
    /// A task sets one thing. It runs firewall-cmd, or firewall-offline-cmd for a permanent change while firewalld is
    /// stopped. A new zone can be used at once only after firewalld is reloaded.
    name: "firewalld",
    collection: "ansible.posix",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// Which configuration was looked at, and what changed in it.
        msg: str,
    },
    examples: "
- name: Let web traffic in, now and after a reboot
  ansible.posix.firewalld:
    service: https
    state: enabled
    permanent: true
    immediate: true
",
}

choices! { State { Absent = "absent", Disabled = "disabled", Enabled = "enabled", Present = "present" } }
choices! { Policy { Default = "default", Accept = "ACCEPT", Drop = "DROP", Reject = "%%REJECT%%" } }

params! {
    Forwarding {
        /// The port or range that traffic arrives on.
        port: String,
        /// `tcp` or `udp`.
        proto: String,
        /// The port that it goes on to.
        toport: String,
        /// The address that it goes on to, if not this host.
        toaddr: Option<String>,
    }
}

params! {
    Params {
        /// `enabled` or `disabled` for a setting. `present` or `absent` for the zone itself, or its `target`.
        state: State,
        /// The zone, if not the default one.
        zone: Option<String>,
        /// Change the stored configuration. Without it, only the running one is changed.
        permanent: bool = false,
        /// With `permanent`, change the running configuration too.
        immediate: bool = false,
        /// With `permanent`, let `immediate` go if firewalld is stopped.
        offline: bool = false,
        /// The seconds after which a rule leaves the running configuration again.
        timeout: i64 = 0,
        /// A service that `firewall-cmd --get-services` lists.
        service: Option<String>,
        /// `PORT/PROTOCOL` or `FIRST-LAST/PROTOCOL`.
        port: Option<String>,
        /// One port to forward.
        port_forward: Option<Vec<Forwarding>>,
        /// An IP protocol.
        protocol: Option<String>,
        /// A rule in firewalld's rich language.
        rich_rule: Option<String>,
        /// An address or network whose traffic belongs to the zone.
        source: Option<String>,
        /// An interface that belongs to the zone. It leaves any other.
        interface: Option<String>,
        /// A type of ICMP message to block.
        icmp_block: Option<String>,
        /// Whether the ICMP types that are listed are the ones let through. `disabled` stands for the opposite.
        icmp_block_inversion: Option<bool>,
        /// Whether the zone masquerades. `disabled` stands for the opposite.
        masquerade: Option<bool>,
        /// Whether traffic is forwarded within the zone. `disabled` stands for the opposite.
        forward: Option<bool>,
        /// What becomes of traffic that no rule takes. `absent` and `disabled` go back to `default`.
        target: Option<Policy>,
    }
    rules [
        Rule::MutuallyExclusive(&[
            "icmp_block", "icmp_block_inversion", "service", "protocol", "port", "port_forward", "rich_rule",
            "interface", "forward", "masquerade", "source", "target",
        ]),
        Rule::RequiredBy("interface", &["zone"]),
        Rule::RequiredBy("target", &["zone"]),
    ]
}

/// Something that a zone has or lacks.
struct Setting {
    /// The kind of setting, as in firewall-cmd's `--add-KIND`.
    kind: &'static str,
    value: Option<String>,
    wanted: bool,
}

fn setting(params: &Params) -> Result<Option<Setting>> {
    if params.port.as_ref().is_some_and(|port| !port.contains('/')) {
        return Err(failure!("improper port format (missing protocol?)").parameter("port"));
    }
    let forwarding = match params.port_forward.as_deref() {
        None => None,
        Some([Forwarding { port, proto, toport, toaddr }]) => {
            Some(format!("port={port}:proto={proto}:toport={toport}:toaddr={}", toaddr.as_deref().unwrap_or_default()))
        }
        Some(_) => return Err(failure!("Only one port forward supported at a time").parameter("port_forward")),
    };
    let enabled = params.state == State::Enabled;
    let named = [
        ("service", &params.service),
        ("port", &params.port),
        ("forward-port", &forwarding),
        ("protocol", &params.protocol),
        ("rich-rule", &params.rich_rule),
        ("source", &params.source),
        ("interface", &params.interface),
        ("icmp-block", &params.icmp_block),
    ];
    let switches = [
        ("icmp-block-inversion", params.icmp_block_inversion),
        ("masquerade", params.masquerade),
        ("forward", params.forward),
    ];
    let named = named
        .into_iter()
        .find_map(|(kind, value)| Some(Setting { kind, value: Some(value.clone()?), wanted: enabled }));
    Ok(named
        .or(switches.into_iter().find_map(|(kind, on)| Some(Setting { kind, value: None, wanted: on? == enabled }))))
}

impl Setting {
    /// The option and its value, joined by `=` so that no value can pass for an option.
    fn flag(&self, verb: &str, suffix: &str) -> String {
        let value = self.value.as_ref().map(|value| format!("={}", value.trim())).unwrap_or_default();
        format!("--{verb}-{}{suffix}{value}", self.kind)
    }

    fn affects(&self, in_zone: &Command, is_stored: bool, is_running: bool, target: &Target) -> Result<Affects> {
        let files = if is_stored { Affects::paths(&[FILES]) } else { Affects::default() };
        if !is_running || !target.is_recorded() {
            return Ok(files);
        }
        let probe = in_zone.clone().args([self.flag("query", "")]);
        let mut back = in_zone.clone().args([self.flag(if self.wanted { "remove" } else { "add" }, "")]);
        if let ("interface", Some(name), true, [tool @ .., _]) = (self.kind, &self.value, self.wanted, in_zone.words())
        {
            let former = target.query(&Command::new(tool).args([format!("--get-zone-of-interface={name}")]))?;
            if former.succeeded() {
                back = Command::new(tool).args([format!("--zone={}", former.stdout.trim()), self.flag("change", "")]);
            }
        }
        let name = format!("firewalld's {} {}", self.kind, self.value.as_deref().unwrap_or("setting"));
        Ok(files.and_state(StateKind::Setting, &name, probe.words(), back.words(), ""))
    }

    fn can_expire(&self) -> bool {
        !matches!(self.kind, "source" | "interface" | "icmp-block-inversion")
    }

    fn report(&self, params: &Params, zone: &str) -> String {
        let (subject, state) = (self.value.as_deref().unwrap_or(self.kind), params.state);
        match self.kind {
            "interface" if self.wanted => format!("Changed {subject} to zone {zone}"),
            "source" | "masquerade" | "forward" if self.wanted => format!("Added {subject} to zone {zone}"),
            "source" | "masquerade" | "forward" | "interface" => format!("Removed {subject} from zone {zone}"),
            "icmp-block-inversion" if params.icmp_block_inversion == Some(true) => {
                format!("Changed {subject} True to {state}")
            }
            "icmp-block-inversion" => format!("Changed {subject} False to {state}"),
            "forward-port" => format!("Changed port_forward {subject} to {state}"),
            "rich-rule" => format!("Changed rich_rule {subject} to {state}"),
            kind => format!("Changed {kind} {subject} to {state}"),
        }
    }
}

fn checked(output: Output) -> Result<Output> {
    let complaint = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
    if output.succeeded() {
        Ok(output)
    } else {
        Err(output.failure(format!("ERROR: {}", complaint.trim().trim_start_matches("Error: "))))
    }
}

fn answer(command: &Command, flag: &str, target: &Target) -> Result<String> {
    Ok(checked(target.query(&command.clone().args([flag]))?)?.stdout.trim().into())
}

fn holds(setting: &Setting, in_zone: &Command, target: &Target) -> Result<bool> {
    let output = target.query(&in_zone.clone().args([setting.flag("query", "")]))?;
    // firewall-cmd exits with the same code when it crashes as when it answers no.
    let has = if output.rc == 1 && output.stdout.lines().last() == Some("no") {
        false
    } else {
        checked(output).map(|_| true)?
    };
    Ok(has == setting.wanted)
}

/// Makes or removes the zone, or sets its target, and says what it did.
fn change_zone(params: &Params, zone: &str, stored: &Command, target: &mut Target) -> Result<Option<String>> {
    let (wanted, state) = (matches!(params.state, State::Present | State::Enabled), params.state);
    let (command, report) = if let Some(policy) = params.target {
        let (policy, in_zone) =
            (if wanted { policy } else { Policy::Default }, stored.clone().args([format!("--zone={zone}")]));
        if answer(&in_zone, "--get-target", target)?.trim_matches('%') == policy.to_string().trim_matches('%') {
            return Ok(None);
        }
        let report = format!("{} zone {zone} target to {policy}", if wanted { "Set" } else { "Reset" });
        (in_zone.args([format!("--set-target={policy}")]), report)
    } else {
        if answer(stored, "--get-zones", target)?.split_whitespace().any(|known| known == zone) == wanted {
            return Ok(None);
        }
        let (verb, done) = if wanted { ("new", "Added") } else { ("delete", "Removed") };
        (
            stored.clone().args([format!("--{verb}-zone={zone}")]),
            format!("{done} zone {zone}, Changed zone {zone} to {state}"),
        )
    };
    checked(target.apply(&command.affects(Affects::paths(&[FILES])))?).map(|_| Some(report))
}

fn run(params: Params, target: &mut Target) -> Result {
    const RUNNING_BUT_FAILED: i32 = 251;
    let (setting, is_about_zone) = (setting(&params)?, matches!(params.state, State::Present | State::Absent));
    if params.offline && !params.permanent {
        return Err(failure!("offline cannot be enabled unless permanent changes are allowed").parameter("offline"));
    }
    if is_about_zone && setting.is_some() {
        return Err(failure!("absent and present state can only be used in zone level operations").parameter("state"));
    }
    let running = Command::new([target.require_program("firewall-cmd")?]).untranslated();
    let is_running = matches!(target.query(&running.clone().args(["--state"]))?.rc, 0 | RUNNING_BUT_FAILED);
    let immediate = (params.immediate || !params.permanent) && (is_running || !params.offline);
    if immediate && !is_running {
        return Err(failure!(
            "firewall is not currently running, unable to perform immediate actions without a running firewall daemon"
        )
        .hint("Start firewalld, or set `permanent` and `offline`."));
    }
    let stored = match is_running {
        true => running.clone().args(["--permanent"]),
        false => Command::new([target.require_program("firewall-offline-cmd")?]).untranslated(),
    };
    let zone = match params.zone.clone().filter(|zone| !zone.is_empty()) {
        Some(zone) => zone,
        None => answer(if is_running { &running } else { &stored }, "--get-default-zone", target)?,
    };

    let mut report = vec![match (params.permanent, immediate) {
        (true, true) => "Permanent and Non-Permanent(immediate) operation".to_owned(),
        (true, false) => "Permanent operation".into(),
        (false, _) => "Non-permanent operation".into(),
    }];
    if let Some(setting) = setting {
        let mut due = Vec::new();
        for (command, is_wanted, is_stored) in [(&stored, params.permanent, true), (&running, immediate, false)] {
            let in_zone = command.clone().args([format!("--zone={zone}")]);
            if !is_wanted || holds(&setting, &in_zone, target)? {
                continue;
            }
            let flag = match (setting.wanted, setting.kind) {
                (true, "interface") => setting.flag("change", ""),
                (true, _) => setting.flag("add", ""),
                // firewall-offline-cmd keeps the plain name for a legacy option.
                (false, "service") if !is_running => setting.flag("remove", "-from-zone"),
                (false, _) => setting.flag("remove", ""),
            };
            let expires = params.timeout != 0 && setting.wanted && !is_stored;
            if expires && !setting.can_expire() {
                return Err(failure!("firewalld has no timeout for a zone's {}.", setting.kind).parameter("timeout"));
            }
            let affects = setting.affects(&in_zone, is_stored, is_running, target)?;
            due.push(
                in_zone.args([flag]).args(expires.then(|| format!("--timeout={}", params.timeout))).affects(affects),
            );
        }
        for command in &due {
            checked(target.apply(command)?)?;
        }
        if target.changed() {
            report.push(setting.report(&params, &zone));
        }
    } else if params.target.is_some() || (is_about_zone && params.zone.is_some()) {
        if immediate {
            return Err(
                failure!("Zone operations must be permanent.").hint("Set `permanent`, and leave `immediate` out.")
            );
        }
        report.extend(change_zone(&params, &zone, &stored, target)?);
    } else {
        target.warn("This task names nothing to change. To make or remove a zone, use `present` or `absent`.");
        report.clear();
    }
    if target.check_mode() && target.changed() {
        return Ok(JsonMap::new());
    }
    if !is_running {
        report.push("(offline operation: only on-disk configs were altered)".into());
    }
    Ok(fields! { msg: report.join(", ") })
}
