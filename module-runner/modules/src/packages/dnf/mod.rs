mod client;
mod operations;
mod rpm;
mod transaction;

use client::DnfClient;
use operations::Decision;
use rpm::{Database, Package};
use sdk::prelude::*;

use crate::shared::package_names::{refuse_options, split};

module! {
    /// Install, upgrade or remove packages with dnf
    ///
    /// It runs the dnf or dnf5 program, whichever the host has, and also answers to `yum`. It asks rpm first, so a
    /// task whose packages are all there loads no repository.
    name: "dnf",
    aliases: ["yum"],
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, Diff, OverShell, Downloads],
    returns: {
        /// A line for each package that was installed or removed. With `list`, what was found.
        results: list,
        /// The names that could not be installed, and why.
        failures: list,
        /// `Nothing to do`, if so.
        msg: str,
        /// 0, or 1 for a failure.
        rc: int,
    },
    examples: "
- name: Install the web server and the compilers
  dnf:
    name: [nginx, '@Development Tools']

- name: Apply the security updates
  dnf: {name: '*', state: latest, security: true}
",
}

choices! {
    State { Absent = "absent", Present = "present", Installed = "installed", Removed = "removed", Latest = "latest" }
}
choices! { Backend { Auto = "auto", Dnf = "dnf", Yum = "yum", Yum4 = "yum4", Dnf4 = "dnf4", Dnf5 = "dnf5" } }

params! {
    Params {
        /// The program: dnf 4 for `dnf`, `dnf4` and `yum4`; `dnf5`; or the host's own for `auto` and `yum`.
        use_backend["use"]: Backend = "auto",
    }
    include { options: Options }
}

params! {
    Options {
        /// The packages: names, patterns, `NAME-VERSION`, `NAME >= VERSION`, files that they provide, `@GROUP`,
        /// `@MODULE:STREAM`, or the paths or URLs of rpm files. `*` with `state: latest` upgrades everything.
        name["pkg"]: Vec<String> = [],
        /// What the packages are to be. The default is `present`, or `absent` with `autoremove`.
        state: Option<State>,
        /// Change nothing, and return what is `installed` or `available`, the `updates`, the `repos`, or a package's versions.
        list: Option<String>,
        /// Replace an installed package by the older version that `name` asks for.
        allow_downgrade: bool = false,
        /// Remove packages that are in the way. With dnf5, also those that need a package that is to be absent.
        allowerasing: bool = false,
        /// Remove the packages that came as dependencies and are no longer needed.
        autoremove: bool = false,
        /// Fail, instead of falling back to an older version. The default is the host's.
        best: Option<bool>,
        /// The opposite of `best`.
        nobest: Option<bool>,
        /// Install or upgrade only to versions that are marked as bug fixes.
        bugfix: bool = false,
        /// Install or upgrade only to versions that are marked as security fixes.
        security: bool = false,
        /// Download no metadata.
        cacheonly: bool = false,
        /// Check first whether the metadata is current. By itself this is no change.
        update_cache["expire-cache"]: bool = false,
        /// With `state: latest`, leave out the packages that are not installed.
        update_only: bool = false,
        /// dnf's configuration file.
        conf_file: Option<String>,
        /// Whose configured excludes to ignore: `all`, `main` or a repository's.
        disable_excludes: Option<String>,
        /// Patterns of the packages to leave out.
        exclude: Vec<String> = [],
        /// Accept packages without a trusted signature. Otherwise only a repository's own `gpgcheck=0` lets them in.
        disable_gpg_check: bool = false,
        /// The plugins to turn off for this task.
        disable_plugin: Vec<String> = [],
        /// The plugins to turn on for this task.
        enable_plugin: Vec<String> = [],
        /// The repositories to turn off for this task.
        disablerepo: Vec<String> = [],
        /// The repositories to turn on for this task.
        enablerepo: Vec<String> = [],
        /// Only download the packages. This is a change for as long as they are not installed.
        download_only: bool = false,
        /// Where `download_only` puts them.
        download_dir: Option<String>,
        /// Also install what the packages recommend.
        install_weak_deps: bool = true,
        /// The root of the system to work on.
        installroot: String = "/",
        /// The release to take packages from.
        releasever: Option<String>,
        /// The seconds to wait for another dnf5 to finish. dnf 4 waits for as long as it takes.
        lock_timeout: i64 = 30,
        /// Pass over packages that are missing, or whose dependencies are.
        skip_broken: bool = false,
        /// Whether the repositories' certificates must be trusted.
        sslverify: bool = true,
        /// Whether the certificate behind a URL in `name` must be trusted.
        validate_certs: bool = true,
    }
    rules [Rule::MutuallyExclusive(&["name", "list"]), Rule::MutuallyExclusive(&["best", "nobest"])]
}

impl Options {
    fn root(&self, target: &Target) -> String {
        if self.installroot.is_empty() { "/".into() } else { target.absolute(&self.installroot) }
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let dnf4 = || ["dnf-3", "dnf4"].iter().find_map(|name| target.find_program(name));
    let program = match params.use_backend {
        Backend::Dnf5 => target.require_program("dnf5"),
        Backend::Auto | Backend::Yum => {
            target.require_program("dnf").or_else(|missing| target.find_program("dnf5").or_else(dnf4).ok_or(missing))
        }
        _ => dnf4().map_or_else(|| target.require_program("dnf"), Ok),
    };
    manage(&program?, &params.options, target)
}

pub fn manage(program: &str, options: &Options, target: &mut Target) -> Result {
    let specs = split(&options.name);
    refuse_options(&specs, "name")?;
    if specs.iter().any(|spec| spec.contains(' ') && !spec.contains(['@', '<', '=', '>', '(', '/'])) {
        return Err(failure!("It appears that a space separated string of packages was passed in as an argument.")
            .hint("Give a list, or put commas between the names.")
            .parameter("name"));
    }
    let state = options.state.unwrap_or(if options.autoremove { State::Absent } else { State::Present });
    if options.autoremove && !matches!(state, State::Absent | State::Removed) {
        return Err(failure!("Autoremove should be used alone or with state=absent").parameter("autoremove"));
    }
    if !target.is_dir(&options.root(target)) {
        return Err(failure!("Installroot {} must be a directory", options.installroot).parameter("installroot"));
    }
    let client = DnfClient::new(program, basename(&target.real_path(program)) == "dnf5", options, target)?;
    if options.update_cache {
        client.refresh(target)?;
        if specs.is_empty() && options.list.is_none() && !options.autoremove {
            return Ok(fields! { msg: "Cache updated", rc: 0, results: [""; 0] });
        }
    }
    if let Some(subject) = &options.list {
        let code = if client.is_dnf5 {
            fields! { rc: 0 }
        } else {
            JsonMap::new()
        };
        return Ok(fields! { msg: "", results: list(subject, &client, target)? }.into_iter().chain(code).collect());
    }

    let database = Database::read(&options.root(target), target)?;
    let mut decision = Decision::new(options, &client, &database);
    let operations = decision.operations(&specs, state, target)?;
    let (mut results, mut due) = (decision.notes, Vec::new());
    // All are planned before any is carried out, so that one bad name stops the whole task.
    for mut operation in operations {
        let transaction = client.plan(&mut operation, &database.installed, &mut results, target)?;
        let verb = |package| match options.download_only {
            true => "Downloaded",
            false if client.is_dnf5 && transaction.downgraded.contains(package) => "Downgrade",
            false => "Installed",
        };
        let added = transaction.added.iter().map(|package| format!("{}: {package}", verb(package)));
        for line in added.chain(transaction.removed.iter().map(|package| format!("Removed: {package}"))) {
            if !results.contains(&line) {
                results.push(line);
            }
        }
        if !transaction.is_empty() && (!options.download_only || !transaction.added.is_empty()) {
            due.push(operation);
        }
    }
    if options.root(target) == "/" && !options.download_only {
        target.set_affected(crate::shared::affected::packages("rpm"));
    }
    for operation in &due {
        client.run_transaction(operation, target)?;
    }
    let message = match target.changed() {
        false if client.is_dnf5 && !results.is_empty() => "",
        false => "Nothing to do",
        true if target.check_mode() => "Check mode: No changes made, but would have if not in check mode",
        true => "",
    };
    Ok(fields! { msg: message, rc: 0, results: results })
}

fn list(subject: &str, client: &DnfClient, target: &Target) -> Result<Vec<JsonMap>> {
    refuse_options(&[subject], "list")?;
    let found = match subject {
        "repos" | "repositories" => {
            let mut ids = client.repositories("--enabled", target)?;
            ids.extend(client.is_dnf5.then(|| "@System".to_owned()));
            return Ok(ids.iter().map(|id| fields! { repoid: id, state: "enabled" }).collect());
        }
        "updates" | "upgrades" => client.search(&["--upgrades"], target)?,
        "installed" | "available" => client.search(&[&format!("--{subject}")], target)?,
        _ => [client.search(&["--installed", subject], target)?, client.search(&["--available", subject], target)?]
            .concat(),
    };
    let describe = |(package, repository): (Package, String)| {
        let Package { name, version, arch } = &package;
        let envra = match client.is_dnf5 {
            true => package.to_string(),
            false => format!("{}:{name}-{}-{}.{arch}", version.epoch, version.version, version.release),
        };
        fields! {
            name: name,
            arch: arch,
            epoch: version.epoch,
            version: version.version,
            release: version.release,
            repo: repository,
            envra: envra,
            nevra: envra,
            yumstate: if repository == "@System" { "installed" } else { "available" },
        }
    };
    Ok(found.into_iter().map(describe).collect())
}
