use sdk::prelude::*;
use sdk::target::Output;

use crate::shared::operand;
use crate::shared::package_names::refuse_options;

module! {
    /// Install, upgrade or remove packages with pacman
    name: "pacman",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// The packages that changed. Those that were removed have their versions.
        packages: list,
        /// Whether `update_cache` brought anything new.
        cache_updated: bool,
        /// What pacman printed.
        stdout: str,
    },
    examples: "
- name: Bring the system up to date
  community.general.pacman: {update_cache: true, upgrade: true}

- name: Install the web server
  community.general.pacman: {name: nginx}
",
}

choices! {
    State { Absent = "absent", Installed = "installed", Latest = "latest", Present = "present", Removed = "removed" }
}
choices! { Reason { Dependency = "dependency", Explicit = "explicit" } }
choices! { ReasonFor { All = "all", New = "new" } }

params! {
    Params {
        /// The packages: names, groups, `REPOSITORY/NAME`, or the paths or URLs of package files.
        name["package", "pkg"]: Option<Vec<String>>,
        /// What they are to be.
        state: State = "present",
        /// Why they are to count as installed.
        reason: Option<Reason>,
        /// Whether `reason` is set for all of them, or only for those that are new.
        reason_for: ReasonFor = "new",
        /// Remove packages that others need. With `update_cache`, download the lists even if they seem current.
        force: bool = false,
        /// Keep no .pacsave copy of a removed package's configuration.
        remove_nosave: bool = false,
        /// More arguments for installing and removing.
        extra_args: String = "",
        /// Download the package lists first. New lists are a change.
        update_cache: Option<bool>,
        /// More arguments for that.
        update_cache_extra_args: String = "",
        /// Upgrade every package.
        upgrade: Option<bool>,
        /// More arguments for that.
        upgrade_extra_args: String = "",
        /// pacman, or a program that takes the same arguments.
        executable: String = "pacman",
        /// pacman's configuration file.
        config: Option<Path>,
        /// The root of the system to work on.
        root: Option<Path>,
        /// The folder for downloaded packages.
        cachedir: Option<Path>,
    }
    rules [Rule::RequiredOneOf(&["name", "update_cache", "upgrade"]), Rule::MutuallyExclusive(&["name", "upgrade"])]
}

/// The first two words of each line, such as a name and a version.
type Pairs = Vec<(String, String)>;

fn pairs(text: &str) -> Pairs {
    let is_data = |line: &&str| !line.starts_with([' ', ':']) && !line.ends_with("...") && !line.ends_with("[ignored]");
    let words = text.lines().filter(is_data).map(str::split_whitespace);
    words.filter_map(|mut words| Some((words.next()?.into(), words.next()?.into()))).collect()
}

fn value_of<'p>(pairs: &'p Pairs, name: &str) -> Option<&'p str> {
    pairs.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
}

struct Package {
    name: String,
    /// What pacman is to be given.
    source: String,
    is_file: bool,
}

struct Pacman<'p> {
    params: &'p Params,
    command: Command,
    result: JsonMap,
    /// The lines of the diff.
    before: Vec<String>,
    after: Vec<String>,
}

impl Pacman<'_> {
    /// pacman exits with 1, and says nothing, when a list is empty.
    fn list(&self, arguments: &[&str], target: &Target) -> Result<Pairs> {
        let output = target.query(&self.command.clone().args(arguments))?;
        let is_empty = output.rc == 1 && !output.stderr.contains("error:");
        Ok(pairs(&if is_empty { output } else { output.checked()? }.stdout))
    }

    fn operation(&self, flags: &[&str], extra: &str, option: &str) -> Result<Command> {
        Ok(self
            .command
            .clone()
            .args(["--noconfirm", "--noprogressbar"])
            .args(flags)
            .args(operand::words(option, Some(extra))?))
    }

    fn preview(command: &Command, targets: &[&str], target: &Target) -> Result<Output> {
        target.query(&command.clone().args(["--print-format", "%n %v", "--"]).args(targets))
    }

    fn plan(command: &Command, targets: &[&str], complaint: &str, target: &Target) -> Result<Pairs> {
        let output = Self::preview(command, targets, target)?;
        if output.succeeded() {
            Ok(pairs(&output.stdout))
        } else {
            Err(output.failure(complaint).hint(output.stderr.trim()))
        }
    }

    fn record(&mut self, output: &Output, complaint: &str) -> Result<()> {
        if !output.succeeded() {
            return Err(output.failure(complaint).hint(output.stderr.trim()));
        }
        for (name, text) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
            if !text.is_empty() {
                let earlier = self.result.get(name).and_then(Json::as_str).unwrap_or_default();
                self.result.insert(name.into(), format!("{earlier}{text}").into());
            }
        }
        Ok(())
    }

    fn run_transaction(
        &mut self,
        command: Command,
        targets: &[&str],
        complaint: &str,
        target: &mut Target,
    ) -> Result<()> {
        self.record(&target.apply(&command.args(["--"]).args(targets))?, complaint)
    }

    fn report(&mut self, mut packages: Vec<String>, message: String) {
        packages.sort();
        packages.dedup();
        self.result.extend(fields! { packages: packages, msg: message });
    }

    fn update_cache(&mut self, target: &mut Target) -> Result<bool> {
        let flags = ["--sync", "--refresh"];
        if target.check_mode() {
            self.result.extend(fields! { msg: "Would have updated the package db" });
            return Ok(target.apply(&self.command.clone().args(flags))?.changed);
        }
        let (force, extra) = (self.params.force, &self.params.update_cache_extra_args);
        let command =
            self.operation(&flags, extra, "update_cache_extra_args")?.arg_if(force, "--refresh").without_live_output();
        let list = self.command.clone().args(["--sync", "--list"]);
        let before = target.query(&list)?.stdout;
        let lists_differ = |output: &Output, target: &Target| {
            Ok(output.succeeded() && (force || target.query(&list)?.stdout != before))
        };
        let output = target.apply(command.changed_if(&lists_differ))?;
        self.record(&output, "could not update package db")?;
        self.result.extend(fields! { msg: "Updated package db" });
        Ok(output.changed)
    }

    fn upgrade(&mut self, installed: &Pairs, target: &mut Target) -> Result<()> {
        let command =
            self.operation(&["--sync", "--sysupgrade"], &self.params.upgrade_extra_args, "upgrade_extra_args")?;
        let planned = Self::plan(&command, &[], "Could not upgrade", target)?;
        if planned.is_empty() {
            self.result.extend(fields! { msg: "Nothing to upgrade" });
            return Ok(());
        }
        for (name, version) in &planned {
            self.before.extend(value_of(installed, name).map(|former| format!("{name}-{former}\n")));
            self.after.push(format!("{name}-{version}\n"));
        }
        self.run_transaction(command, &[], "Could not upgrade", target)?;
        let preview = format!("{} packages would have been upgraded", planned.len());
        let message = if target.check_mode() { preview } else { "System upgraded".into() };
        self.report(planned.into_iter().map(|(name, _)| name).collect(), message);
        Ok(())
    }

    /// Finds the package behind each of the task's names. For a removal, one that is unknown is simply not there.
    fn resolve(&self, names: &[&str], installed: &Pairs, removes: bool, target: &Target) -> Result<Vec<Package>> {
        let (mut packages, mut groups) = (Vec::new(), None);
        let named = |name: &str| Package { name: name.into(), source: name.into(), is_file: false };
        for spec in names {
            if value_of(installed, spec).is_some() {
                packages.push(named(spec));
                continue;
            }
            let listing: &[&str] = if removes { &["--query", "--groups"] } else { &["--sync", "--groups", "--groups"] };
            let groups = match &groups {
                Some(groups) => groups,
                None => groups.insert(self.list(listing, target)?),
            };
            if value_of(groups, spec).is_some() {
                packages.extend(groups.iter().filter(|(group, _)| group == spec).map(|(_, member)| named(member)));
                continue;
            }
            let look_up = |operation| {
                Self::preview(
                    &self.command.clone().args([operation, "--noconfirm", "--nodeps", "--nodeps"]),
                    &[spec],
                    target,
                )
            };
            let synced = look_up("--sync")?;
            let (is_file, output) = if synced.succeeded() { (false, synced) } else { (true, look_up("--upgrade")?) };
            match pairs(&output.stdout).pop().filter(|_| output.succeeded()) {
                Some((name, _)) => packages.push(Package { name, source: (*spec).into(), is_file }),
                None if removes => {}
                None => return Err(output.failure(format!("Failed to list package {spec}")).parameter("name")),
            }
        }
        Ok(packages)
    }

    fn remove(&mut self, packages: &[Package], installed: &Pairs, target: &mut Target) -> Result<()> {
        let names: Vec<_> =
            packages.iter().map(|it| &*it.name).filter(|name| value_of(installed, name).is_some()).collect();
        if names.is_empty() {
            self.report(Vec::new(), "package(s) already absent".into());
            return Ok(());
        }
        let flags: &[&str] = if self.params.force { &["--remove", "--nodeps", "--nodeps"] } else { &["--remove"] };
        let command = self.operation(flags, &self.params.extra_args, "extra_args")?;
        let planned = Self::plan(&command, &names, "failed to list package(s) to remove", target)?;
        let removed: Vec<_> = planned.iter().map(|(name, version)| format!("{name}-{version}")).collect();
        self.before.extend(removed.iter().map(|package| format!("{package}\n")));
        // pacman refuses this flag in a preview.
        self.run_transaction(
            command.arg_if(self.params.remove_nosave, "--nosave"),
            &names,
            "failed to remove package(s)",
            target,
        )?;
        let message = match target.check_mode() {
            true => format!("Would have removed {} packages", removed.len()),
            false => format!("Removed {} package(s)", removed.len()),
        };
        self.report(removed, message);
        Ok(())
    }

    fn install(&mut self, packages: &[Package], installed: &Pairs, target: &mut Target) -> Result<()> {
        let params = self.params;
        let explicit = self.list(&["--query", "--explicit"], target)?;
        let outdated =
            if params.state == State::Latest { self.list(&["--query", "--upgrades"], target)? } else { Vec::new() };
        let reason_of = |name: &str| {
            value_of(installed, name)
                .map(|_| if value_of(&explicit, name).is_some() { Reason::Explicit } else { Reason::Dependency })
        };
        let needs_reason = |name: &&str| {
            params.reason.is_some()
                && reason_of(name).is_none_or(|it| params.reason_for == ReasonFor::All && Some(it) != params.reason)
        };
        let to_mark: Vec<_> = packages.iter().map(|package| &*package.name).filter(needs_reason).collect();
        let is_due = |it: &&Package| {
            it.is_file || value_of(installed, &it.name).is_none() || value_of(&outdated, &it.name).is_some()
        };

        let (mut changed, mut transactions): (Vec<String>, _) =
            (to_mark.iter().map(|name| (*name).into()).collect(), Vec::new());
        for (operation, is_file) in [("--sync", false), ("--upgrade", true)] {
            let sources: Vec<_> =
                packages.iter().filter(is_due).filter(|it| it.is_file == is_file).map(|it| &*it.source).collect();
            if sources.is_empty() {
                continue;
            }
            let command = self.operation(&[operation, "--needed"], &params.extra_args, "extra_args")?;
            let planned = Self::plan(&command, &sources, "Failed to list package(s) to install", target)?;
            for (name, version) in &planned {
                let suffix = |reason: Option<Reason>| reason.map(|reason| format!("-{reason}")).unwrap_or_default();
                let (former, wanted) = (reason_of(name), params.reason.filter(|_| to_mark.contains(&&**name)));
                self.before.extend(value_of(installed, name).map(|old| format!("{name}-{old}{}\n", suffix(former))));
                self.after.push(format!("{name}-{version}{}\n", suffix(wanted.or(former))));
                if !changed.contains(name) {
                    changed.push(name.clone());
                }
            }
            if !planned.is_empty() {
                transactions.push((command, sources));
            }
        }
        for (command, sources) in transactions {
            self.run_transaction(command, &sources, "Failed to install package(s)", target)?;
        }
        if !to_mark.is_empty() {
            let flag = if params.reason == Some(Reason::Explicit) { "--asexplicit" } else { "--asdeps" };
            self.run_transaction(
                self.command.clone().args(["--database", flag]),
                &to_mark,
                "Failed to install package(s)",
                target,
            )?;
        }
        let message = match changed.len() {
            0 => "package(s) already installed".into(),
            count if target.check_mode() => format!("Would have installed {count} packages"),
            count => format!("Installed {count} package(s)"),
        };
        self.report(changed, message);
        Ok(())
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let names: Vec<_> = params.name.iter().flatten().map(|name| name.trim()).filter(|name| !name.is_empty()).collect();
    refuse_options(&names, "name")?;
    let program = if params.executable.contains('/') {
        params.executable.clone()
    } else {
        target.require_program(&params.executable)?
    };
    let places = [("config", &params.config), ("root", &params.root), ("cachedir", &params.cachedir)];
    let places = places.iter().filter_map(|(flag, path)| Some(format!("--{flag}={}", path.as_ref()?)));
    let command = Command::new([program]).untranslated().args(places);
    if params.root.is_none() && params.config.is_none() {
        target.set_affected(crate::shared::affected::packages("pacman"));
    }
    let mut pacman = Pacman {
        params: &params,
        command,
        result: fields! { msg: "Nothing to do" },
        before: Vec::new(),
        after: Vec::new(),
    };

    if params.update_cache == Some(true) {
        let cache_updated = pacman.update_cache(target)?;
        pacman.result.extend(fields! { cache_updated: cache_updated });
    }
    let (installed, removes) =
        (pacman.list(&["--query"], target)?, matches!(params.state, State::Absent | State::Removed));
    if params.upgrade == Some(true) {
        pacman.upgrade(&installed, target)?;
    } else if !names.is_empty() {
        let packages = pacman.resolve(&names, &installed, removes, target)?;
        if removes {
            pacman.remove(&packages, &installed, target)
        } else {
            pacman.install(&packages, &installed, target)
        }?;
    }
    let Pacman { mut result, mut before, mut after, .. } = pacman;
    before.sort();
    after.sort();

    if before != after {
        result.extend(fields! { diff: fields! { before: before.concat(), after: after.concat() } });
    }
    Ok(result)
}
