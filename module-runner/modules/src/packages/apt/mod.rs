mod deb;
mod run;
mod selection;
mod service_policy;

use run::Apt;
use sdk::prelude::*;
use sdk::system::Time;
use selection::AptSpec;

use crate::shared::debian::apt_tool::{self, Retries};
use crate::shared::debian::status::{self, DpkgStatus};

module! {
    /// Install, upgrade or remove Debian packages
    ///
    /// It drives apt-get and dpkg, and needs no python3-apt. Where dpkg's record and apt's lists show that there is
    /// nothing to do, no program is started.
    ///
    /// A package that a task names is marked as wanted for its own sake, so that `autoremove`
    /// spares it; that alone does not count as a change.
    name: "apt",
    params: Params,
    run: run,
    features: [Check, Diff, Downloads, LookAhead],
    returns: {
        /// Whether the package lists were refreshed.
        cache_updated: bool,
        /// When they last were, in seconds since 1970.
        cache_update_time: int,
        /// What apt printed, if it ran.
        stdout: str,
        /// Its complaints.
        stderr: str,
    },
    examples: "
- name: Install a web server, from lists that are at most an hour old
  apt:
    name: [nginx, ssl-cert>=1.1]
    cache_valid_time: 3600
",
}

choices! { State { Absent = "absent", BuildDep = "build-dep", Fixed = "fixed", Latest = "latest", Present = "present" } }
choices! { Upgrade { Dist = "dist", Full = "full", No = "no", Safe = "safe", Yes = "yes" } }

params! {
    Params {
        /// The packages: `NAME`, `NAME=VERSION` or `NAME>=VERSION`. A name may end in `:ARCHITECTURE`. Names and
        /// exact versions may have wildcards.
        package["name", "pkg"]: Option<Vec<String>>,
        /// `latest` also upgrades, `build-dep` installs what is needed to build the packages, and `fixed` repairs
        /// broken dependencies.
        state: State = "present",
        /// A package file on the host, several with commas between them, or the URL of one. What it depends on is
        /// installed first.
        deb: Option<Path>,
        /// Upgrade every package. `yes` and `safe` remove none; `full` and `dist` may. All but `dist` use aptitude
        /// if it is installed and can follow the other options.
        upgrade: Option<Upgrade>,
        /// Refresh the package lists first.
        update_cache["update-cache"]: Option<bool>,
        /// Refresh them only if they are older than this many seconds. It implies `update_cache`.
        cache_valid_time: i64 = 0,
        /// Remove the configuration files of the packages that `absent` or `autoremove` removes.
        purge: bool = false,
        /// The release to prefer, as with `apt-get -t`.
        default_release["default-release"]: Option<String>,
        /// Whether recommended packages are installed too. Without it, apt's configuration decides.
        install_recommends["install-recommends"]: Option<bool>,
        /// Override apt's and dpkg's safety checks, signatures among them. This can wreck a host.
        force: bool = false,
        /// Options for dpkg, without their dashes and with commas between them.
        dpkg_options: String = "force-confdef,force-confold",
        /// Remove the packages that nothing needs any more: alone, or along with a change to other packages.
        autoremove: bool = false,
        /// Delete the downloaded files of packages that are no longer on offer.
        autoclean: bool = false,
        /// Delete all downloaded package files first. Alone, it always counts as a change.
        clean: bool = false,
        /// Fail rather than remove any package.
        fail_on_autoremove: bool = false,
        /// The exit code of /usr/sbin/policy-rc.d for the length of the task. 101 keeps services from starting.
        policy_rc_d: Option<i64>,
        /// Leave out the packages that are not installed yet.
        only_upgrade: bool = false,
        /// Never use aptitude.
        force_apt_get: bool = false,
        /// Install packages whose signature cannot be checked.
        allow_unauthenticated["allow-unauthenticated"]: bool = false,
        /// Let a lower version replace a higher one.
        allow_downgrade["allow-downgrade", "allow_downgrades", "allow-downgrades"]: bool = false,
        /// Change packages even if they are on hold.
        allow_change_held_packages: bool = false,
        /// The seconds to wait for another package manager to finish.
        lock_timeout: i64 = 60,
        /// Whether what the module itself needs may be installed. It needs nothing, so either way nothing is.
        auto_install_module_deps: bool = true,
    }
    include { retries: Retries }
    rules [Rule::MutuallyExclusive(&["deb", "package", "upgrade"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    // errand needs no Python library, so this option has nothing to do with either value.
    _ = params.auto_install_module_deps;
    let names: Vec<_> = params.package.iter().flatten().map(|name| name.trim()).collect();
    let deb = params.deb.as_deref().filter(|deb| !deb.is_empty());
    let mut upgrade = params.upgrade.filter(|kind| *kind != Upgrade::No);
    if params.state == State::Latest && names.contains(&"*") {
        if names.iter().any(|name| *name != "*") {
            bail!("unable to install additional packages when upgrading all installed packages");
        }
        upgrade = Some(Upgrade::Yes);
    }
    if deb.is_some() && params.state != State::Present {
        return Err(failure!("deb only supports state=present").parameter("state"));
    }
    let specs = names.iter().map(|name| AptSpec::parse(name)).collect::<Result<Vec<_>>>()?;

    let names_packages = deb.is_some() || !specs.is_empty() || params.state == State::Fixed;
    let tend_caches = |target: &mut Target| -> Result<_> {
        let cleaned = if params.clean { Apt { params: &params, target }.clean()? } else { JsonMap::new() };
        Ok((cleaned, refresh_lists(&params, target)?))
    };
    // As in Ansible, work on the caches is a change only in a task that does nothing to packages.
    let (cleaned, lists) =
        if upgrade.is_some() || names_packages { target.without_reporting(tend_caches)? } else { tend_caches(target)? };
    let mut apt = Apt { params: &params, target };
    let mut result = if let Some(kind) = upgrade {
        apt.upgrade(kind)?
    } else if names_packages {
        let text = status::read(apt.target)?;
        let status = DpkgStatus::parse(&text);
        match deb {
            Some(files) => deb::install(&mut apt, &status, files)?,
            None if params.state == State::Absent => {
                let names = selection::to_remove(apt.target, &status, specs, params.purge)?;
                apt.remove(&names)?
            }
            None => install(&mut apt, &status, specs, lists)?,
        }
    } else {
        let alone = params.autoremove || params.autoclean || params.clean || params.state == State::Absent;
        let mut result = if alone && !wants_fresh_lists(&params) { JsonMap::new() } else { lists };
        run::append(&mut result, cleaned);
        if params.autoremove && (wants_fresh_lists(&params) || params.clean || params.autoclean) {
            // Ansible ignores `autoremove` here, and a playbook that never removed anything must not start to.
            apt.target.warn("autoremove has no effect beside update_cache, cache_valid_time, clean or autoclean, unless the task names a package or an upgrade. Give it a task of its own.");
        } else if params.autoremove {
            run::append(&mut result, apt.autoremove()?);
        }
        result
    };
    if params.autoclean {
        let (tidied, has_deleted) = apt.autoclean()?;
        if has_deleted || (names.is_empty() && deb.is_none()) {
            run::append(&mut result, tidied);
        }
    }
    Ok(result)
}

fn install(apt: &mut Apt, status: &DpkgStatus, specs: Vec<AptSpec>, lists: JsonMap) -> Result {
    let selection = selection::to_install(apt.target, status, specs, apt.params, &lists)?;
    let mut result = apt.install(&selection.arguments).map_err(|failure| failure.with(lists.clone()))?;
    apt.mark_manual(status, &selection.wanted)?;
    result.extend(lists);
    Ok(result)
}

fn wants_fresh_lists(params: &Params) -> bool {
    params.update_cache == Some(true) || params.cache_valid_time != 0
}

/// Gives `cache_updated` and `cache_update_time`.
fn refresh_lists(params: &Params, target: &mut Target) -> Result {
    let before = apt_tool::last_update(target);
    let age = Time::now().as_float() - before.as_float();
    let is_due = wants_fresh_lists(params) && (params.cache_valid_time == 0 || age > params.cache_valid_time as f64);
    let update = |target: &mut Target| apt_tool::update_lists(target, &params.retries, params.lock_timeout);
    let mut is_updated = false;
    if is_due {
        is_updated = update(target)?;
    } else if !target.is_dir(apt_tool::LISTS) {
        target.without_reporting(update)?;
    }
    Ok(fields! { cache_updated: is_updated, cache_update_time: apt_tool::last_update(target).seconds })
}
