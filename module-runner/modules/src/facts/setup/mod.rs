mod cpu;
mod devices;
mod distribution;
mod hardware;
mod interfaces;
mod local;
mod managers;
mod mounts;
mod network;
mod platform;
mod security;
mod snapshot;
mod subsets;
mod virtualization;

use std::cell::OnceCell;
use std::sync::mpsc;
use std::time::Duration;

use action_params::python_facts::{ARCHITECTURE, PythonFacts, SCRIPT_LACKS_PYTHON};
use pycompat::fnmatch;
use sdk::prelude::*;
use snapshot::Snapshot;

use crate::shared::holding;

module! {
    /// Gather facts about a host
    ///
    /// A play runs this first unless it says `gather_facts: false`. Each fact is then in `ansible_facts`, and also a
    /// variable with the prefix `ansible_`.
    ///
    /// On a host without Python 3, the `python` facts have the version of the one that errand would lend it.
    name: "setup",
    params: Params,
    run: run,
    features: [Check, OverShell, OnlyReads, GathersFacts, OnlyPrepares],
    returns: {
        /// The facts.
        ansible_facts: dict,
    },
    examples: "
- name: Gather only the network facts
  setup:
    gather_subset: ['!all', '!min', network]

- name: Read the local facts again
  setup:
    filter: ansible_local
",
}

params! {
    Params {
        /// What to gather: `all`, `min`, `hardware`, `network`, `virtual`, `facter`, `ohai`, or a smaller group such
        /// as `distribution` or `env`. A leading `!` leaves a group out. `min` is gathered unless it is left out.
        gather_subset: Vec<String> = ["all"],
        /// How many seconds to wait for a mount or a name server before going on without its facts.
        gather_timeout: i64 = 10,
        /// Return only the facts that match one of these wildcard patterns.
        filter: Vec<String> = [],
        /// The folder of `*.fact` files that make up `ansible_local`: JSON, INI, or a program that prints either.
        fact_path: Path = "/etc/ansible/facts.d",
    }
}

/// What collectors read from, and what several of them need.
pub struct Probe<'p, 'a> {
    target: &'p Target<'a>,
    fact_path: &'p str,
    timeout: Duration,
    uname: OnceCell<platform::Uname>,
    python: OnceCell<Option<PythonFacts>>,
    distribution: OnceCell<distribution::Distribution>,
    snapshot: OnceCell<Option<Snapshot>>,
}

impl<'p, 'a> Probe<'p, 'a> {
    fn new(target: &'p Target<'a>, fact_path: &'p str, timeout: Duration) -> Self {
        Self {
            target,
            fact_path,
            timeout,
            uname: OnceCell::new(),
            python: OnceCell::new(),
            distribution: OnceCell::new(),
            snapshot: OnceCell::new(),
        }
    }

    fn snapshot_with(&self, path: &str) -> Option<&Snapshot> {
        let is_of_use = !self.target.is_native() && snapshot::covers(path);
        is_of_use.then(|| self.snapshot.get_or_init(|| Snapshot::take(self)).as_ref())?
    }

    fn peek(&self, path: &str) -> Option<String> {
        self.snapshot_with(path).map_or_else(|| self.target.peek(path), |snapshot| snapshot.text(path))
    }

    /// A small file's text without the space around it, unless that leaves nothing.
    fn value(&self, path: &str) -> Option<String> {
        Some(self.peek(path)?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn number(&self, path: &str) -> Option<i64> {
        self.value(path)?.parse().ok()
    }

    fn text(&self, path: &str) -> String {
        self.peek(path).unwrap_or_default()
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let mut names = match self.snapshot_with(&join(folder, "*")) {
            Some(snapshot) => snapshot.names_in(folder),
            None => self.target.try_list(folder).unwrap_or_default(),
        };
        names.sort_unstable();
        names
    }

    /// What a program prints, if it is installed and succeeds in time.
    fn output(&self, program: &str, arguments: &[&str]) -> Option<String> {
        let command = Command::new([self.target.find_program(program)?]).args(arguments);
        let output = self.target.query(&command.untranslated().timeout(self.timeout)).ok()?;
        output.succeeded().then_some(output.stdout)
    }

    fn uname(&self) -> &platform::Uname {
        self.uname.get_or_init(|| platform::Uname::of(self))
    }

    fn python(&self) -> Option<&PythonFacts> {
        self.python.get_or_init(|| platform::find_python(self)).as_ref()
    }

    fn distribution(&self) -> &distribution::Distribution {
        self.distribution.get_or_init(|| {
            let mut found = distribution::identify(&|path| self.target.peek(path), self.uname());
            // Up to version 15, only this link tells the edition for SAP.
            if found.name == "SLES" && self.target.real_path("/etc/products.d/baseproduct").ends_with("SLES_SAP.prod") {
                found.name = "SLES_SAP".into();
            }
            found
        })
    }
}

/// Starts a call that may never return, such as one on a dead NFS mount. Its thread is then left behind.
pub fn in_background<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    _ = std::thread::Builder::new().stack_size(512 << 10).spawn(move || sender.send(call()));
    receiver
}

/// The value of `key` in a file of `KEY=value` lines, without its quotes.
fn assignment<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let value = |line: &'t str| line.trim().strip_prefix(key)?.trim_start().strip_prefix('=');
    text.lines().find_map(value).map(|value| value.trim().trim_matches(['"', '\'']))
}

/// The `fqdn` fact alone.
pub fn own_fqdn(target: &Target) -> String {
    let probe = Probe::new(target, "", Duration::from_secs(10));
    platform::fqdn(&probe, &probe.uname().node)
}

fn run(params: Params, target: &mut Target) -> Result {
    let seconds = u64::try_from(params.gather_timeout).ok().filter(|seconds| *seconds > 0).unwrap_or(10).min(86_400);
    let collectors = subsets::select(&params.gather_subset)?;
    // The groups run side by side, since each waits for a program or two, which is most of the time that gathering
    // takes. A shell does one thing at a time, and one group spares it the questions that several would repeat.
    let starts_group = |name| target.is_native() && matches!(name, "caps" | "systemd" | "hardware" | "dns");
    let groups: Vec<_> = collectors.chunk_by(|_, next| !starts_group(next.name)).collect();
    let gathered = target.look_at_once(&groups, |target, group| {
        let (probe, mut facts) = (Probe::new(target, &params.fact_path, Duration::from_secs(seconds)), JsonMap::new());
        for collector in group.iter().take_while(|_| target.keep_going().is_ok()) {
            let prefix = if matches!(collector.name, "facter" | "ohai") { collector.name } else { "ansible" };
            let named = |(name, value): (String, Json)| (format!("{prefix}_{}", name.replace('-', "_")), value);
            facts.extend((collector.collect)(&probe).into_iter().map(named));
        }
        facts
    });
    target.keep_going()?;
    let mut facts: JsonMap = gathered.into_iter().flatten().collect();
    facts.extend(fields! { gather_subset: params.gather_subset, module_setup: true });

    let is_wanted = |name: &str, pattern: &String| {
        pattern.is_empty() || fnmatch::matches(name, pattern) || fnmatch::matches(name, &format!("ansible_{pattern}"))
    };
    facts.retain(|name, _| params.filter.is_empty() || params.filter.iter().any(|pattern| is_wanted(name, pattern)));
    let needs_python = facts.get("ansible_local").is_some_and(|it| local::needs_python(target, &params.fact_path, it));
    let lacks_python =
        ["ansible_python", "ansible_python_version"].iter().any(|it| facts.get(*it).is_some_and(Json::is_null));
    let mut result = holding("ansible_facts", facts);
    result.extend((lacks_python && target.is_native()).then(|| (ARCHITECTURE.into(), std::env::consts::ARCH.into())));
    result.extend(needs_python.then(|| (SCRIPT_LACKS_PYTHON.into(), true.into())));
    Ok(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_facts_that_roles_rely_on_have_their_types() {
        let facts = &crate::test_host().run("setup", json!({}))["ansible_facts"];
        for name in [
            "os_family",
            "distribution_version",
            "architecture",
            "hostname",
            "fqdn",
            "service_mgr",
            "virtualization_type",
        ] {
            assert!(facts[format!("ansible_{name}")].is_string(), "{name}");
        }
        assert!(facts["ansible_memtotal_mb"].as_u64() > Some(0) && facts["ansible_processor_vcpus"].as_u64() > Some(0));
        assert!(facts["ansible_mounts"].is_array() && facts["ansible_default_ipv4"].is_object());
        assert_eq!(facts["ansible_lo"]["ipv4"]["address"], "127.0.0.1");
    }

    #[test]
    fn a_filter_may_leave_out_the_prefix() {
        let result = crate::test_host().run("setup", json!({"gather_subset": "min", "filter": "user_?id"}));
        let names: Vec<_> = result["ansible_facts"].as_object().unwrap().keys().collect();
        assert_eq!(names, ["ansible_user_uid", "ansible_user_gid"]);
    }
}
