//! The dnf or dnf5 program, with a task's settings.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pycompat::fnmatch;
use sdk::prelude::*;
use sdk::target::Output;

use super::Options;
use super::rpm::Package;
use super::transaction::Transaction;
use crate::shared::package_names::{refuse_options, split};
use crate::shared::repository_secrets::{self, PROBLEM_REPOSITORY};

const LOCK_IS_HELD: i32 = 200;
const DNF5_UNSOLVED: &str = "Failed to resolve the transaction:\n";

pub struct DnfClient<'o> {
    options: &'o Options,
    command: Command,
    pub is_dnf5: bool,
}

/// One run of dnf: a verb such as `install`, and what it acts on.
pub struct DnfOperation {
    pub verb: &'static str,
    pub specs: Vec<String>,
    /// Whether `security` and `bugfix` apply to it.
    pub is_filtered: bool,
}

impl<'o> DnfClient<'o> {
    pub fn new(program: &str, is_dnf5: bool, options: &'o Options, target: &Target) -> Result<Self> {
        let mut flags = Vec::new();
        let mut add = |flag: &str, value: Option<&str>| flags.extend(value.map(|value| format!("--{flag}={value}")));
        let root = options.root(target);
        add("config", options.conf_file.as_deref());
        add("installroot", Some(root.as_str()).filter(|root| *root != "/"));
        add("releasever", options.releasever.as_deref());
        match options.disable_excludes.as_deref() {
            Some("all") if is_dnf5 => add("setopt=disable_excludes", Some("*")),
            scope => add(if is_dnf5 { "setopt=disable_excludes" } else { "disableexcludes" }, scope),
        }
        for (flag, items) in [
            ("exclude", &options.exclude),
            ("enableplugin", &options.enable_plugin),
            ("disableplugin", &options.disable_plugin),
        ] {
            split(items).into_iter().for_each(|item| add(flag, Some(item)));
        }
        let only = |wanted: bool, value: bool| wanted.then_some(value);
        for (name, value) in [
            ("best", options.best.or(options.nobest.map(|nobest| !nobest))),
            ("install_weak_deps", Some(options.install_weak_deps)),
            ("clean_requirements_on_remove", Some(options.autoremove)),
            ("localpkg_gpgcheck", Some(!options.disable_gpg_check)),
            ("sslverify", only(!options.sslverify, false)),
            ("*.sslverify", only(!options.sslverify, false)),
            ("strict", only(!is_dnf5, !options.skip_broken)),
            ("skip_broken", only(is_dnf5, options.skip_broken)),
            ("skip_unavailable", only(is_dnf5, false)),
        ] {
            add(&format!("setopt={name}"), value.map(|value| if value { "1" } else { "0" }));
        }
        let command = Command::new([program]).untranslated().args(flags).arg_if(!is_dnf5, "--color=never");
        // dnf5 would look for its repositories in the new root.
        let command = command.arg_if(is_dnf5 && root != "/", "--use-host-config");
        let command =
            command.arg_if(options.cacheonly, "--cacheonly").arg_if(options.disable_gpg_check, "--nogpgcheck");
        let mut client = Self { options, command, is_dnf5 };

        // Ansible passes over a repository that the host lacks, where dnf would stop.
        let switches = [("disablerepo", split(&options.disablerepo)), ("enablerepo", split(&options.enablerepo))];
        if switches.iter().any(|(_, patterns)| !patterns.is_empty()) {
            let known = client.repositories("--all", target)?;
            // Ansible's dnf5 module pays no heed to the case of letters.
            let folded = |text: &str| if is_dnf5 { text.to_lowercase() } else { text.into() };
            for (flag, patterns) in switches {
                let is_named = |id: &&String| patterns.iter().any(|it| fnmatch::matches(&folded(id), &folded(it)));
                client.command = client.command.args(known.iter().filter(is_named).map(|id| format!("--{flag}={id}")));
            }
        }
        Ok(client)
    }

    /// Tries again for as long as `lock_timeout` allows while another dnf is at work. dnf 4 waits by itself, unless the
    /// host has set `exit_on_lock`.
    fn retry_while_locked(&self, attempt: &mut dyn FnMut() -> Result<Output>) -> Result<Output> {
        let (started, limit) = (Instant::now(), Duration::from_secs(self.options.lock_timeout.max(0).unsigned_abs()));
        loop {
            let output = repository_secrets::hide(attempt()?);
            if output.rc != LOCK_IS_HELD && !output.stderr.contains("Failed to obtain rpm transaction lock") {
                return Ok(output);
            }
            if started.elapsed() >= limit {
                return Err(output.failure("dnf lockfile is held by another process").parameter("lock_timeout"));
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    fn ask(&self, arguments: &[&str], target: &Target) -> Result<String> {
        let command = self.command.clone().args(["--quiet", "--assumeyes"]).args(arguments);
        let output = self.retry_while_locked(&mut || target.query(&command))?;
        if output.succeeded() { Ok(output.stdout) } else { Err(explain(&output)) }
    }

    pub fn refresh(&self, target: &Target) -> Result<()> {
        self.ask(&["--refresh", "makecache"], target).map(drop)
    }

    /// `scope` is `--all` or `--enabled`.
    pub fn repositories(&self, scope: &str, target: &Target) -> Result<Vec<String>> {
        let listed = self.ask(&["repolist", scope], target)?;
        let rows = listed.lines().skip_while(|line| !line.starts_with("repo id")).skip(1);
        Ok(rows.filter_map(|row| Some(row.split_whitespace().next()?.to_owned())).collect())
    }

    /// The packages that repoquery selects, each with its repository.
    pub fn search(&self, selection: &[&str], target: &Target) -> Result<Vec<(Package, String)>> {
        let format = "--queryformat=%{name} %{epoch}:%{version}-%{release} %{arch} %{repoid} .\n";
        let listed = self.ask(&[&["repoquery", format], selection].concat(), target)?;
        let rows = listed.lines().filter_map(|line| line.strip_suffix(" ."));
        Ok(rows.filter_map(|row| Some((Package::parse(row)?, row.rsplit(' ').next()?.to_owned()))).collect())
    }

    /// What dnf5 is to be given for `@GROUP`. Unlike dnf, it takes only ids, and not the names that it displays.
    pub fn group_ids(&self, spec: &str, target: &Target) -> Result<Vec<String>> {
        let name = spec.trim_start_matches(['@', '^']);
        refuse_options(&[name], "name")?;
        for question in [&["group", "info", "--hidden", name][..], &["environment", "info", name]] {
            let described = if self.is_dnf5 { self.ask(question, target)? } else { break };
            let rows = described.lines().filter_map(|line| line.split_once(':'));
            let ids: BTreeSet<_> = rows.filter(|(key, _)| key.trim_end() == "Id").map(|(_, id)| id.trim()).collect();
            if !ids.is_empty() {
                return Ok(ids.iter().map(|id| format!("@{id}")).collect());
            }
        }
        Ok(vec![spec.into()])
    }

    fn command_for(&self, operation: &DnfOperation, is_real: bool) -> Command {
        let answer = if is_real { "--assumeyes" } else { "--assumeno" };
        // As in Ansible, only a repository's own `gpgcheck=0` turns the check off. dnf's default is not to check.
        // A preview downloads no package to check, and dnf would refuse to make one on a host without keys.
        let check = format!("--setopt=gpgcheck={}", u8::from(is_real && !self.options.disable_gpg_check));
        let (options, adds) = (self.options, matches!(operation.verb, "install" | "upgrade"));
        let folder = options.download_dir.as_ref().filter(|_| adds && options.download_only);
        let folder = folder.map(|folder| format!("--{}destdir={folder}", if self.is_dnf5 { "setopt=" } else { "" }));
        (self.command.clone().args(folder).args([&check, answer, operation.verb]))
            .arg_if(adds && options.allowerasing, "--allowerasing")
            .arg_if(adds && options.download_only, "--downloadonly")
            .arg_if(adds && operation.is_filtered && options.security, "--security")
            .arg_if(adds && operation.is_filtered && options.bugfix, "--bugfix")
            .args(&operation.specs)
    }

    /// What the operation would do. Also notes in `results` what dnf passed over, and takes out of the operation what
    /// dnf5's
    /// filters leave nothing of.
    pub fn plan(
        &self,
        operation: &mut DnfOperation,
        installed: &[Package],
        results: &mut Vec<String>,
        target: &Target,
    ) -> Result<Transaction> {
        let command = self.command_for(operation, false);
        let output = self.retry_while_locked(&mut || target.query(&command))?;
        let said = format!("{}\n{}", output.stdout, output.stderr);
        let is_filtered_out = |spec: &String| said.contains(&format!("argument '{spec}' in selected advisories"));
        if operation.specs.iter().any(is_filtered_out) {
            for spec in operation.specs.extract_if(.., |spec| is_filtered_out(spec)) {
                if operation.verb == "install" {
                    target.warn(format!(
                        "{spec} is not installed, since `security` or `bugfix` leaves no version of it."
                    ));
                }
            }
            return if operation.specs.is_empty() {
                Ok(Transaction::default())
            } else {
                self.plan(operation, installed, results, target)
            };
        }
        let missing_group =
            |line: &str| Some(line.strip_prefix("Module or Group '")?.strip_suffix("' is not available.")?.to_owned());
        if let Some(group) = said.lines().find_map(missing_group)
            && operation.verb == "install"
        {
            return Err(failure!("No group {group} available.").with(fields! { rc: 1, results: [""; 0] }));
        }
        let (transaction, was_declined) =
            (Transaction::parse(&output.stdout, installed), said.contains("Operation aborted"));
        let only_groups = !operation.specs.is_empty() && operation.specs.iter().all(|spec| spec.starts_with('@'));
        let lacks_group =
            ["No group marked", "not installed", "No match for argument"].iter().any(|it| said.contains(it));
        if was_declined && !transaction.is_understood {
            return Err(output.failure("dnf has something to do, but errand cannot read its table."));
        }
        if !(output.succeeded() || was_declined || (only_groups && operation.verb != "install" && lacks_group)) {
            return Err(explain(&output));
        }
        // The dnf5 program removes them unasked, where Ansible's dnf5 module stops.
        if self.is_dnf5 && !self.options.allowerasing && !transaction.dependents.is_empty() {
            let names: Vec<_> = transaction.dependents.iter().map(Package::to_string).collect();
            return Err(Failure::new("Depsolve Error occurred")
                .hint(format!("{} need what is to go. Name them too, or set `allowerasing`.", names.join(", ")))
                .with(fields! { failures: names, rc: 1, results: [""; 0] }));
        }
        if operation.verb == "install" {
            results.extend(unavailable(&said));
        }
        Ok(transaction)
    }

    pub fn run_transaction(&self, operation: &DnfOperation, target: &mut Target) -> Result<()> {
        let (mut command, mut keyless) = (self.command_for(operation, true), BTreeSet::new());
        loop {
            let output = self.retry_while_locked(&mut || target.apply(&command))?;
            // On a host without keys, dnf does not start while any repository names none, even one that it has no use
            // for. An empty key file gets it as far as the packages, which it then checks one by one.
            match output.stderr.split_once(PROBLEM_REPOSITORY).and_then(|(_, rest)| rest.split_once(']')) {
                _ if output.succeeded() => return Ok(()),
                Some((id, _)) if keyless.insert(id.to_owned()) => {
                    command = command.args([format!("--setopt={id}.gpgkey=file:///dev/null")]);
                }
                _ => return Err(explain(&output)),
            }
        }
    }
}

fn unavailable(said: &str) -> impl Iterator<Item = String> {
    said.lines().filter_map(|line| match line.split_once(" for argument: ") {
        Some(("No match", spec)) => Some(format!("No package {spec} available.")),
        Some((_, spec)) => Some(format!("{spec} {line}")),
        None => line.ends_with("matches only excluded packages.").then(|| line.into()),
    })
}

/// dnf's complaint under the words that Ansible has for it.
fn explain(output: &Output) -> Failure {
    let failures: Vec<_> = unavailable(&format!("{}\n{}", output.stdout, output.stderr)).collect();
    let error = output.stderr.split_once("Error: ").map_or(&*output.stderr, |(_, error)| error).trim_end();
    let is_verdict = |line: &&str| {
        line.ends_with("is not signed") || line.starts_with("Public key for ") || line.contains("PGP check for package")
    };
    let unsigned = output.stdout.lines().chain(output.stderr.lines()).find(is_verdict);
    let failure = match error {
        _ if !failures.is_empty() => Failure::new("Failed to install some of the specified packages")
            .hint(failures.join(" "))
            .with(fields! { failures: failures }),
        _ if error.contains(DNF5_UNSOLVED) => {
            let problems =
                error.rsplit(DNF5_UNSOLVED).next().and_then(|rest| rest.split("\nYou can try to add").next());
            let problems = problems.unwrap_or_default();
            Failure::new("Depsolve Error occurred").hint(problems).with(fields! { failures: [problems] })
        }
        _ if error.contains("Problem") && error.contains("\n  - ") => {
            failure!("Depsolve Error occurred: {}", error.split("\n(try to add").next().unwrap_or_default())
        }
        _ if unsigned.is_some() || ["GPG check FAILED", "via GPG keys"].iter().any(|words| error.contains(words)) => {
            let verdict = unsigned.unwrap_or(output.stderr.trim());
            failure!(
                "Failed to validate GPG signature{}: {verdict}",
                if verdict.contains("PGP check") { "s" } else { "" }
            )
            .hint("Import the key with rpm_key, or set `disable_gpg_check`.")
        }
        _ => Failure::new(error.trim_start()).with(fields! { stdout: output.stdout }),
    };
    failure.with(fields! { rc: 1, results: [""; 0] })
}
