use pycompat::fnmatch;
use sdk::prelude::*;
use sdk::target::Output;

use crate::shared::operand;
use crate::shared::package_names::refuse_options;
use crate::shared::repository_secrets;

module! {
    /// Install, upgrade or remove packages with zypper
    ///
    /// Where the root is a read-only btrfs snapshot, changes go through transactional-update, which the tests do not
    /// have.
    name: "zypper",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, Diff, OverShell],
    returns: {
        /// zypper's command line, if it had to run.
        cmd: list,
        /// Its exit code. 102 means that the host needs a reboot.
        rc: int,
        /// Its XML output, after a change.
        stdout: str,
    },
    examples: "
- name: Swap one mail server for another
  community.general.zypper:
    name: [postfix, -exim]

- name: Apply all patches
  community.general.zypper: {name: '*', type: patch, state: latest}
",
}

choices! {
    State {
        Present = "present", Latest = "latest", Absent = "absent", DistUpgrade = "dist-upgrade",
        Installed = "installed", Removed = "removed",
    }
}
choices! {
    Kind {
        Package = "package", Patch = "patch", Pattern = "pattern", Product = "product", Source = "srcpackage",
        Application = "application",
    }
}

params! {
    Params {
        /// The packages: names, `NAME=VERSION`, `NAME>VERSION` and so on, or the paths or URLs of rpm files. A `-` or
        /// `~` before a name removes it in the same transaction. `*` stands for all with `latest` and `dist-upgrade`.
        name["pkg"]: Vec<String>,
        /// What they are to be.
        state: State = "present",
        /// The kind of thing that the names stand for.
        r#type: Kind = "package",
        /// Let `dist-upgrade` take a package from another vendor.
        allow_vendor_change: bool = false,
        /// Trust a repository's new key.
        auto_import_keys: bool = false,
        /// Also remove the dependencies that are no longer needed.
        clean_deps: bool = false,
        /// Accept packages and repositories without a trusted signature.
        disable_gpg_check: bool = false,
        /// Leave out what the packages recommend.
        disable_recommends: bool = true,
        /// Take or leave what the packages recommend, in place of `disable_recommends`.
        install_recommends: Option<bool>,
        /// More arguments for zypper's command.
        extra_args: Option<String>,
        /// More arguments for zypper itself.
        extra_args_precommand: Option<String>,
        /// Allow an older version, another vendor or another architecture.
        force: bool = false,
        /// Let the solver settle a conflict, even by removing packages.
        force_resolution: bool = false,
        /// Allow an older version. A name with a version does that too.
        oldpackage: bool = false,
        /// Ask zypper for less output.
        quiet: bool = true,
        /// Overwrite files that belong to other packages.
        replacefiles: bool = false,
        /// On failure, give zypper's messages as `stdout`, in place of its XML.
        simple_errors: bool = false,
        /// Succeed even if a package's script fails after it is installed.
        skip_post_errors: bool = false,
        /// Refresh the repositories first, except in check mode.
        update_cache["refresh"]: bool = false,
    }
    rules [Rule::MutuallyExclusive(&["disable_recommends", "install_recommends"])]
}

const REBOOT_NEEDED: i32 = 102;
const RESTART_NEEDED: i32 = 103;
const NOT_FOUND: i32 = 104;
const REPOSITORY_SKIPPED: i32 = 106;
const SCRIPT_FAILED: i32 = 107;

struct ZypperPackage<'w> {
    /// The name without a leading `+`, `-` or `~`.
    spec: &'w str,
    install: bool,
}

impl ZypperPackage<'_> {
    fn is_file(&self) -> bool {
        self.spec.contains("://") || self.spec.ends_with(".rpm")
    }

    fn has_version(&self) -> bool {
        !self.is_file() && self.spec.contains(['<', '=', '>'])
    }
}

pub(super) fn unescape(text: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(text.into(), |text, (entity, character)| text.replace(entity, character))
}

pub(super) fn attribute(tag: &str, name: &str) -> Option<String> {
    Some(unescape(tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?))
}

fn messages(xml: &str) -> Vec<String> {
    xml.split("<message ")
        .skip(1)
        .filter_map(|rest| Some(unescape(rest.split_once('>')?.1.split('<').next()?)))
        .collect()
}

/// Each solvable's tag, with the name of the list that it is in.
fn solvables(xml: &str) -> Vec<(&str, &str)> {
    let (mut found, mut list) = (Vec::new(), "");
    for tag in xml.split('<') {
        match tag.strip_prefix("to-") {
            Some(rest) => list = rest.split('>').next().unwrap_or_default(),
            None if tag.starts_with("solvable ") => found.push((list, tag)),
            None => {}
        }
    }
    found
}

fn summary(xml: &str) -> String {
    let (solvables, mut text) = (solvables(xml), String::new());
    for (label, lists) in [("installed", &["install"][..]), ("removed", &["remove"]), ("upgraded", &[])] {
        let belongs = |list: &&str| lists.contains(list) || (lists.is_empty() && !["install", "remove"].contains(list));
        let describe = |tag: &str| {
            let [name, old, new] =
                ["name", "edition-old", "edition"].map(|name| attribute(tag, name).unwrap_or_default());
            if lists.is_empty() { format!("{name} ({old} => {new})") } else { name }
        };
        let names: Vec<_> = solvables.iter().filter(|(list, _)| belongs(list)).map(|(_, tag)| describe(tag)).collect();
        if !names.is_empty() {
            text += &format!("{label}: {}\n", names.join(", "));
        }
    }
    text
}

fn has_read_only_snapshot(target: &Target) -> bool {
    let mounts = target.peek("/proc/mounts").unwrap_or_default();
    let root = mounts.lines().map(|line| line.split(' ').collect::<Vec<_>>()).rfind(|mount| mount.get(1) == Some(&"/"));
    matches!(root.as_deref(), Some([_, _, "btrfs", options, ..]) if options.split(',').any(|option| option == "ro"))
}

fn command(params: &Params, verb: &str, old_package: bool, target: &Target) -> Result<Command> {
    let (adds, refreshes) = (!matches!(verb, "remove" | "search" | "refresh"), verb == "refresh");
    let mut command = Command::default().untranslated();
    if let Some(program) = target.find_program("transactional-update")
        && has_read_only_snapshot(target)
    {
        command = command.args([&program, "--continue", "--drop-if-no-change", "--quiet", "run"]);
    }
    command = command
        .args([&target.require_program("zypper")?, "--non-interactive", "--xmlout"])
        .arg_if(params.quiet, "--quiet")
        .args(operand::words("extra_args_precommand", params.extra_args_precommand.as_deref())?)
        .arg_if((adds || refreshes) && params.auto_import_keys, "--gpg-auto-import-keys")
        .arg_if((adds || refreshes) && params.disable_gpg_check, "--no-gpg-checks")
        .arg_if(verb == "search", "--disable-repositories")
        .args([verb]);
    if !matches!(verb, "patch" | "dist-upgrade" | "refresh") {
        command = command.args(["--type", &params.r#type.to_string()]);
    }
    if !adds && verb != "remove" {
        return Ok(command);
    }
    let recommends = params.install_recommends.or(params.disable_recommends.then_some(false));
    Ok(command
        .dry_run_args(["--dry-run"])
        .arg_if(adds, "--auto-agree-with-licenses")
        .arg_if(adds && recommends == Some(true), "--recommends")
        .arg_if(adds && recommends == Some(false), "--no-recommends")
        .arg_if(adds && params.force, "--force")
        .arg_if(params.force_resolution, "--force-resolution")
        .arg_if(verb == "install" && (params.oldpackage || old_package), "--oldpackage")
        .arg_if(adds && params.replacefiles, "--replacefiles")
        .arg_if(verb == "remove" && params.clean_deps, "--clean-deps")
        .arg_if(verb == "dist-upgrade" && params.allow_vendor_change, "--allow-vendor-change")
        .args(operand::words("extra_args", params.extra_args.as_deref())?))
}

fn checked(output: Output, params: &Params) -> Result<Output> {
    let output = repository_secrets::hide(output);
    if matches!(output.rc, 0 | REBOOT_NEEDED | RESTART_NEEDED)
        || (output.rc == SCRIPT_FAILED && params.skip_post_errors)
    {
        return Ok(output);
    }
    let messages = messages(&output.stdout);
    let failure = match messages.last() {
        Some(message) if output.rc == NOT_FOUND => Failure::new(message),
        // The packages are in place by now.
        _ if matches!(output.rc, REPOSITORY_SKIPPED | SCRIPT_FAILED) => {
            let cause =
                if output.rc == SCRIPT_FAILED { "A package's script failed" } else { "A repository was skipped" };
            Failure::new("Zypper run failed.").hint(format!("{cause}. {}", messages.join(" ")))
        }
        _ => failure!("Zypper run command failed with return code {}.", output.rc),
    };
    let stdout = if params.simple_errors && !messages.is_empty() { &messages.join("\n") } else { &output.stdout };
    Err(failure.with(fields! { cmd: output.argv(), rc: output.rc, stdout: stdout, stderr: output.stderr }))
}

/// Leaves out the packages that are as wanted already. Only zypper's solver can tell that of a version or a file.
fn not_yet_in_state<'w>(
    mut packages: Vec<ZypperPackage<'w>>,
    params: &Params,
    target: &Target,
) -> Result<Vec<ZypperPackage<'w>>> {
    let is_plain = |package: &ZypperPackage| {
        !package.is_file() && !package.has_version() && (params.state != State::Latest || !package.install)
    };
    let names: Vec<_> = packages.iter().filter(|package| is_plain(package)).map(|package| package.spec).collect();
    if names.is_empty() || params.r#type == Kind::Patch {
        return Ok(packages);
    }
    // An exact search would take a wildcard for a letter.
    let is_exact = !names.iter().any(|name| fnmatch::has_wildcards(name));
    let search = command(params, "search", false, target)?.arg_if(is_exact, "--match-exact");
    let output = target.query(&search.args(["--details", "--installed-only", "--"]).args(&names))?;
    let xml = if output.rc == NOT_FOUND { String::new() } else { checked(output, params)?.stdout };
    let installed: Vec<_> = solvables(&xml).iter().filter_map(|(_, tag)| attribute(tag, "name")).collect();
    let is_pattern = |package: &&ZypperPackage| !package.install && fnmatch::has_wildcards(package.spec);
    let matches = |package: &&ZypperPackage| installed.iter().any(|name| fnmatch::matches(name, package.spec));
    if let Some(package) = packages.iter().filter(is_pattern).find(matches) {
        return Err(failure!("The zypper module removes no packages by pattern, and {} matches some.", package.spec)
            .hint("List their names.")
            .parameter("name"));
    }
    packages
        .retain(|package| !is_plain(package) || package.install != installed.iter().any(|name| name == package.spec));
    Ok(packages)
}

/// The command that brings the state about, unless the state is known to hold.
fn needed_command(params: &Params, target: &Target) -> Result<Option<Command>> {
    let removes = matches!(params.state, State::Absent | State::Removed);
    let names: Vec<_> = params.name.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect();
    let verb = match (params.state, names == ["*"]) {
        (State::DistUpgrade, true) => "dist-upgrade",
        (State::DistUpgrade, false) => {
            return Err(failure!("Can not dist-upgrade specific packages.").parameter("name"));
        }
        (State::Latest, true) if params.r#type == Kind::Patch => "patch",
        (State::Latest, true) => "update",
        _ if removes => "remove",
        _ => "install",
    };
    if !matches!(verb, "install" | "remove") {
        return command(params, verb, false, target).map(Some);
    }
    let package = |name| ZypperPackage {
        spec: str::strip_prefix(name, ['+', '-', '~']).unwrap_or(name),
        install: !removes && !name.starts_with(['-', '~']),
    };
    let packages: Vec<_> = names.iter().copied().map(package).collect();
    refuse_options(&packages.iter().map(|package| package.spec).collect::<Vec<_>>(), "name")?;
    match removes {
        true if names.iter().any(|name| name.starts_with('+')) => {
            bail!("Can not combine '+' prefix with state=remove/absent.")
        }
        true if params.r#type == Kind::Patch => bail!("Can not remove patches."),
        _ if packages.iter().any(|package| !package.install && package.is_file()) => bail!("Can not remove via URL."),
        _ => {}
    }
    let packages = not_yet_in_state(packages, params, target)?;
    let command = command(params, verb, packages.iter().any(ZypperPackage::has_version), target)?;
    if packages.is_empty() {
        return Ok(None);
    }
    let operand = |package: &ZypperPackage| {
        if removes || package.is_file() {
            package.spec.into()
        } else {
            format!("{}{}", if package.install { '+' } else { '-' }, package.spec)
        }
    };
    Ok(Some(command.args(["--"]).args(packages.iter().map(operand))))
}

fn run(params: Params, target: &mut Target) -> Result {
    if params.update_cache {
        let refresh = command(&params, "refresh", false, target)?.without_live_output();
        checked(target.without_reporting(|target| target.apply(&refresh))?, &params)?;
    }
    let mut result =
        fields! { name: params.name, state: params.state.to_string(), update_cache: params.update_cache, rc: 0 };
    let Some(command) = needed_command(&params, target)? else { return Ok(result) };
    target.set_affected(crate::shared::affected::packages("rpm"));
    let mut said = String::new();
    let output = loop {
        let mut output = target.apply(command.changed_if(&|output, _| Ok(!solvables(&output.stdout).is_empty())))?;
        // A version that is not installed is absent already.
        if matches!(params.state, State::Absent | State::Removed) && output.rc == NOT_FOUND {
            output.rc = 0;
        }
        let output = checked(output, &params)?;
        said += &output.stdout;
        // zypper has upgraded itself, and must start again for the rest.
        if output.rc != RESTART_NEEDED || target.check_mode() || !output.changed {
            break output;
        }
    };
    // Without `failed`, any code but 0 would fail the task.
    result.extend(fields! { cmd: output.argv(), rc: output.rc, failed: false });
    if target.changed() {
        result.extend(fields! { stdout: said, stderr: output.stderr });
    }
    if target.changed() && target.diff_mode() {
        result.extend(fields! { diff: fields! { prepared: summary(&said) } });
    }
    Ok(result)
}
