use sdk::prelude::*;
use sdk::target::Output;

use crate::shared::package_names::refuse_options;

module! {
    /// Install, upgrade or remove packages with Alpine's apk
    ///
    /// A package is present if it is installed and the world file asks for it. The tests have no apk to run: they
    /// cover the decisions, on a stand-in that gives apk's documented output.
    name: "apk",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The packages that changed.
        packages: list,
        /// What apk printed.
        stdout: str,
    },
    examples: "
- name: Install the web server
  community.general.apk: {name: nginx, update_cache: true}
",
}

choices! {
    State { Present = "present", Absent = "absent", Latest = "latest", Installed = "installed", Removed = "removed" }
}

params! {
    Params {
        /// The packages. A name may end in a version, as in `nginx=1.26.2-r0`, or in a repository's `@tag`.
        name: Option<Vec<String>>,
        /// What they are to be.
        state: State = "present",
        /// Download the indexes first. That is a change only if the task does nothing else.
        update_cache: bool = false,
        /// Upgrade every package.
        upgrade: bool = false,
        /// Let `upgrade` replace or downgrade a package that no repository has any more.
        available: bool = false,
        /// Neither read nor fill the cache.
        no_cache: bool = false,
        /// The repositories to use, in place of the host's.
        repository: Option<Vec<String>>,
        /// The file that lists the packages which were asked for.
        world: String = "/etc/apk/world",
    }
    rules [Rule::RequiredOneOf(&["name", "update_cache", "upgrade"]), Rule::MutuallyExclusive(&["name", "upgrade"])]
}

/// A name without its version or tag.
fn bare(spec: &str) -> &str {
    spec.split(['@', '=', '<', '>', '~']).next().unwrap_or_default()
}

/// The packages in lines such as `(1/2) Installing nginx (1.26.2-r0)`. apk 3 pads the count with spaces.
fn changed_packages(output: &str) -> Vec<&str> {
    let steps = output.lines().filter_map(|line| line.strip_prefix('(')?.split_once(") "));
    steps.filter_map(|(_, step)| step.split(" (").next()?.split(' ').next_back()).map(bare).collect()
}

struct Apk(Command);

impl Apk {
    fn ask(&self, arguments: &[&str], target: &Target) -> Result<Output> {
        target.query(&self.0.clone().args(arguments))
    }

    fn is_installed(&self, spec: &str, target: &Target) -> Result<bool> {
        let untagged = if spec.contains('@') { bare(spec) } else { spec };
        let output = self.ask(&["info", "--installed", untagged], target)?;
        if output.stderr.contains("ERROR") { output.checked() } else { Ok(output) }.map(|output| output.succeeded())
    }

    /// A virtual package, whose name starts with a dot by custom, is as old as what it stands for.
    fn is_outdated(&self, name: &str, target: &Target) -> Result<bool> {
        let members =
            if name.starts_with('.') { self.ask(&["info", "--depends", name], target)?.stdout } else { name.into() };
        let names =
            members.lines().filter(|line| !line.is_empty() && !line.contains(' ') && !line.starts_with(['-', '!']));
        let arguments: Vec<_> = ["version"].into_iter().chain(names.map(bare)).collect();
        let is_behind = |line: &str| line.split_whitespace().nth(1) == Some("<");
        Ok(arguments.len() > 1 && self.ask(&arguments, target)?.checked()?.stdout.lines().any(is_behind))
    }

    /// `what` completes "failed to". Unless `is_surely_a_change`, it counts as one only if apk lists a package.
    fn run_transaction(
        &self,
        flags: &[&str],
        names: &[&str],
        what: &str,
        is_surely_a_change: bool,
        target: &mut Target,
    ) -> Result<Output> {
        let command = self.0.clone().args(flags).dry_run_args(["--simulate"]).args(names);
        let is_change =
            |output: &Output, _: &Target| Ok(is_surely_a_change || !changed_packages(&output.stdout).is_empty());
        let output = target.apply(command.changed_if(&is_change))?;
        if output.succeeded() {
            return Ok(output);
        }
        let failure = output.failure(format!("failed to {what}")).hint(output.stderr.trim());
        Err(failure.with(fields! { packages: changed_packages(&output.stdout) }))
    }
}

fn report(output: &Output, message: &str) -> JsonMap {
    let packages = changed_packages(&output.stdout);
    fields! { msg: message, packages: packages, stdout: output.stdout, stderr: output.stderr }
}

fn install(apk: &Apk, names: &[&str], params: &Params, target: &mut Target) -> Result {
    let world = String::from_utf8_lossy(&target.read_if_exists(&params.world)?.unwrap_or_default()).into_owned();
    let (mut due, mut upgrades) = (Vec::new(), false);
    for name in names {
        let is_asked_for = world.split_whitespace().any(|entry| entry == *name || bare(entry) == *name);
        if !is_asked_for || !apk.is_installed(name, target)? {
            // It may be there as a dependency, in an old version.
            upgrades |= params.state == State::Latest;
            due.push(*name);
        } else if params.state == State::Latest && apk.is_outdated(bare(name), target)? {
            upgrades = true;
            due.push(name);
        }
    }
    if due.is_empty() {
        return Ok(fields! { msg: "package(s) already installed" });
    }
    let flags: &[&str] = if upgrades { &["add", "--upgrade"] } else { &["add"] };

    // A name that enters apk's world file is a change, even if no package moves. That cannot be told of an .apk file,
    // which is listed under its package's name.
    let enters_world =
        |name: &&str| !name.ends_with(".apk") && !world.split_whitespace().any(|it| it == *name || bare(it) == *name);
    let what = format!("install {}", due.join(" "));
    let output = apk.run_transaction(flags, &due, &what, due.iter().any(enters_world), target)?;
    Ok(report(&output, &format!("installed {} package(s)", due.join(" "))))
}

fn remove(apk: &Apk, names: &[&str], target: &mut Target) -> Result {
    let installed = |target: &Target| {
        let mut found = Vec::new();
        for name in names {
            if apk.is_installed(name, target)? {
                found.push(bare(name));
            }
        }
        Ok::<_, Failure>(found)
    };
    let due = installed(target)?;
    if due.is_empty() {
        return Ok(fields! { msg: "package(s) already removed" });
    }
    let what = format!("remove {} package(s)", due.join(" "));
    let output = apk.run_transaction(&["del", "--purge"], &due, &what, true, target)?;
    // apk succeeds when it keeps a package that another one needs.
    let stays =
        if target.check_mode() { output.stdout.contains("are not removed") } else { !installed(target)?.is_empty() };
    if stays {
        return Err(output.failure(format!("failed to {what}")).hint(output.stdout.trim()));
    }
    Ok(report(&output, &format!("removed {} package(s)", due.join(" "))))
}

fn run(params: Params, target: &mut Target) -> Result {
    let names: Vec<_> = params.name.iter().flatten().flat_map(|names| names.split_whitespace()).collect();
    refuse_options(&names, "name")?;
    let repositories: Vec<_> = params.repository.iter().flatten().map(|url| format!("--repository={url}")).collect();
    let command = Command::new([target.require_program("apk")?]).untranslated().arg_if(params.no_cache, "--no-cache");
    let apk = Apk(command.args(&repositories).arg_if(!repositories.is_empty(), "--repositories-file=/dev/null"));

    target.set_affected(crate::shared::affected::packages("apk"));
    if params.update_cache {
        let (update, is_whole_task) =
            (apk.0.clone().args(["update"]).without_live_output(), names.is_empty() && !params.upgrade);
        let output = if is_whole_task {
            target.apply(&update)?
        } else {
            target.without_reporting(|target| target.apply(&update))?
        };
        if !output.succeeded() {
            return Err(output.failure("could not update package db").hint(output.stderr.trim()));
        }
        if is_whole_task {
            return Ok(fields! { msg: "updated repository indexes", stdout: output.stdout, stderr: output.stderr });
        }
    }
    if params.upgrade {
        let flags: &[&str] = if params.available { &["upgrade", "--available"] } else { &["upgrade"] };
        let output = apk.run_transaction(flags, &[], "upgrade packages", false, target)?;
        return Ok(report(&output, if output.changed { "upgraded packages" } else { "packages already upgraded" }));
    }
    match params.state {
        State::Absent | State::Removed => remove(&apk, &names, target),
        _ => install(&apk, &names, &params, target),
    }
}

#[cfg(test)]
mod tests {
    use sdk::system::{Native, NoPeer};
    use sdk::testing::Host;
    use serde_json::json;

    use super::*;

    /// Keeps a file with each package's version in db/. The repository has version 2 of all but `missing`.
    const STAND_IN: &str = r#"#!/bin/sh
verb=$1; shift; real=true
while case ${1-} in --simulate) real=false ;; --upgrade) upgrade=1 ;; --*) ;; *) false ;; esac; do shift; done
[ $verb != upgrade ] || { verb=add upgrade=1; set -- $(ls db); }
for name; do
    have=$(cat db/$name 2>/dev/null)
    case $verb:$name:$have:${upgrade-} in
    info:*) [ -n "$have" ]; exit ;;
    version:*:1:) echo "Installed:   Available:"; echo "$name-1-r0   < 2-r0" ;;
    add:missing:*) echo "ERROR: unable to select packages:" >&2; exit 1 ;;
    add:*::* | add:*:1:1) echo "(1/1) Installing $name (2-r0)"; ! $real || echo 2 >db/$name ;;
    del:musl:*) echo "World updated, but the following packages are not removed due to:" ;;
    del:*) echo "( 1/10) Purging $name ($have-r0)"; ! $real || rm db/$name ;;
    esac
    ! $real || [ $verb != add ] || grep -qx $name world || echo $name >>world
done
echo "OK: 9 MiB in 20 packages"
"#;

    fn apk(host: &Host, mut args: Json) -> Json {
        args["world"] = "world".into();
        let mut request = host.request("apk", args);
        request.environment.push(("PATH".into(), format!("{}:/usr/bin:/bin", host.path("bin").display())));
        sdk::execute_module(&MODULE, &request, &Native, &NoPeer).result.into()
    }

    #[test]
    fn a_package_must_be_installed_and_asked_for() {
        let host = crate::test_host();
        host.write("apk", STAND_IN).write("world", "old\nlost\nstale\n");
        host.write("db/old", "1\n").write("db/stale", "1\n").write("db/musl", "2\n");
        // Another process writes it, so that no thread of this one can hold it open while it is run.
        let install =
            std::process::Command::new("install").args(["-D", "apk", "bin/apk"]).current_dir(host.path("")).status();
        assert!(install.unwrap().success());
        assert_eq!(apk(&host, json!({"name": "old"}))["changed"], false);
        for (task, packages) in [
            (json!({"name": "new,old"}), json!(["new"])),
            (json!({"name": "musl"}), json!([])),
            (json!({"name": "lost"}), json!(["lost"])),
            (json!({"name": "old", "state": "latest"}), json!(["old"])),
            (json!({"upgrade": true}), json!(["stale"])),
            (json!({"name": ["new", "never"], "state": "absent"}), json!(["new"])),
        ] {
            let before = host.snapshot();
            let predicted = apk(&host.checking(), task.clone());
            assert_eq!(host.snapshot(), before);
            for result in [predicted, apk(&host, task.clone())] {
                assert_eq!((&result["changed"], &result["packages"]), (&json!(true), &packages), "{result}");
            }
            assert_eq!(apk(&host, task)["changed"], false);
        }
        for (task, message) in [
            (json!({"name": "missing"}), "failed to install missing"),
            (json!({"name": "musl", "state": "absent"}), "failed to remove musl package(s)"),
            (json!({"name": "a --force"}), "'--force' looks like an option, not like a package."),
        ] {
            assert_eq!(apk(&host, task)["msg"], message);
        }
    }
}
