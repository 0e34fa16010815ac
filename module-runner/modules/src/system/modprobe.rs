use pycompat::shlex;
use sdk::prelude::*;

use crate::shared::{operand, system_file};

module! {
    /// Load or unload a kernel module, now and at boot
    ///
    /// Loading is tested against a stand-in for modprobe.
    name: "modprobe",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The module's name.
        name: str,
        /// The `params` option.
        params: str,
        /// The `state` option.
        state: str,
    },
    examples: "
- name: Let the firewall see bridged traffic
  community.general.modprobe:
    name: br_netfilter
    persistent: present
",
}

choices! { State { Absent = "absent", Present = "present" } }
choices! { Persistence { Disabled = "disabled", Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The kernel module.
        name: String,
        /// Whether it is to be loaded now.
        state: State = "present",
        /// Its parameters, such as `numdummies=2`. A module that is loaded already keeps those it has.
        params: String = "",
        /// `present` lists it in /etc/modules-load.d and its parameters in /etc/modprobe.d, `absent` comments both
        /// out, and `disabled` leaves those folders alone.
        persistent: Persistence = "disabled",
    }
}

const AT_BOOT: &str = "/etc/modules-load.d";
const OPTIONS: &str = "/etc/modprobe.d";

fn run(params: Params, target: &mut Target) -> Result {
    let result = fields! { name: params.name, params: params.params, state: params.state.to_string() };
    converge(&params, target).map_err(|failure| failure.with(result.clone()))?;
    Ok(result)
}

fn converge(params: &Params, target: &mut Target) -> Result<()> {
    let name = params.name.as_str();
    operand::plain_name("name", name)?;
    let settings = shlex::split(&params.params).map_err(|reason| Failure::new(reason).parameter("params"))?;
    for setting in &settings {
        operand::not_an_option("params", setting)?;
    }
    let settings: Vec<_> = settings.iter().map(|setting| quoted(setting)).collect();

    set_loaded(params, target, &settings)?;
    if params.persistent != Persistence::Disabled {
        target.lock_for_editing(OPTIONS)?;
        let is_kept = params.persistent == Persistence::Present;
        let (names, settings) = if is_kept { (vec![name.to_owned()], settings) } else { Default::default() };
        persist(target, AT_BOOT, name, &names)?;
        persist(target, OPTIONS, name, &settings)?;
    }
    Ok(())
}

/// The kernel splits parameters at spaces, outside of double quotes.
fn quoted(setting: &str) -> String {
    match setting.split_once('=') {
        Some((key, value)) if value.contains(char::is_whitespace) => format!("{key}=\"{value}\""),
        _ => setting.into(),
    }
}

/// The kernel does not tell `-` from `_` in a module's name.
fn is_same(one: &str, other: &str) -> bool {
    one.replace('-', "_") == other.replace('-', "_")
}

/// The modules that are loaded. A kernel that cannot load any has no such list.
fn loaded(target: &Target) -> Result<Vec<String>> {
    target.read_link("/proc/self")?;
    let list = system_file::read(target, "/proc/modules")?;
    Ok(list.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
}

fn is_built_in(target: &Target, name: &str) -> bool {
    let release = target.peek("/proc/sys/kernel/osrelease").unwrap_or_default();
    let list = target.peek(&format!("/lib/modules/{}/modules.builtin", release.trim())).unwrap_or_default();
    list.lines().any(|path| is_same(basename(path).trim_end_matches(".ko"), name))
}

fn set_loaded(params: &Params, target: &mut Target, settings: &[String]) -> Result<()> {
    let (name, before) = (params.name.as_str(), loaded(target)?);
    let is_loaded = before.iter().any(|known| is_same(known, name)) || is_built_in(target, name);
    if is_loaded == (params.state == State::Present) {
        return Ok(());
    }
    let modprobe = Command::new([target.require_program("modprobe")?]);
    // A dry run tells whether there is such a module.
    let modprobe = modprobe.dry_run_args(["-n"]);
    let unload = modprobe.clone().args(["-r", name]);
    let probe = Command::new(["test", "-d", &format!("/sys/module/{}", name.replace('-', "_"))]);
    let affects = Affects::setting(&format!("the kernel module {name}"), probe.words(), unload.words());
    let command =
        if is_loaded { unload } else { modprobe.args([name]).args(settings).reversed_by(&unload).affects(affects) };
    // The name may be an alias, of a module that was loaded already.
    let is_change = |_: &_, target: &Target| Ok(is_loaded || target.check_mode() || loaded(target)? != before);
    let output = target.apply(command.changed_if(&is_change))?;
    if !output.succeeded() {
        let said = fields! { rc: output.rc, stdout: output.stdout, stderr: output.stderr };
        return Err(Failure::new(output.stderr).with(said));
    }
    Ok(())
}

/// What a line of a file in `folder` says for the module: its name, or its settings. `None` if it is about another.
fn entries(folder: &str, name: &str, line: &str) -> Option<Vec<String>> {
    if folder == AT_BOOT {
        return is_same(line.split(['#', ';']).next()?.trim(), name).then(|| vec![name.to_owned()]);
    }
    match &shlex::split_with_comments(line).ok()?[..] {
        [keyword, module, settings @ ..] if keyword == "options" && is_same(module, name) => {
            Some(settings.iter().map(|setting| quoted(setting)).collect())
        }
        _ => None,
    }
}

/// Makes the files in `folder` say exactly `wanted` for the module.
fn persist(target: &mut Target, folder: &str, name: &str, wanted: &[String]) -> Result<()> {
    let (own, mut files, mut present) = (format!("{folder}/{name}.conf"), Vec::new(), Vec::new());
    let listing = if target.stat(folder)?.is_some() { target.list(folder)? } else { Vec::new() };
    for path in listing.iter().filter(|file| file.ends_with(".conf")).map(|file| join(folder, file)) {
        let text = system_file::read(target, &path)?;
        present.extend(text.lines().filter_map(|line| entries(folder, name, line)).flatten());
        files.push((path, text));
    }
    if present.iter().all(|entry| wanted.contains(entry)) && wanted.iter().all(|entry| present.contains(entry)) {
        return Ok(());
    }
    let is_ours = |line: &str| entries(folder, name, line).is_some();
    if !wanted.is_empty() {
        let old =
            files.iter().position(|(path, _)| *path == own).map(|index| files.remove(index).1).unwrap_or_default();
        let mut text: String =
            old.split_inclusive('\n').filter(|line| !is_ours(line.trim_start_matches('#'))).collect();
        let prefix = if folder == OPTIONS { format!("options {name} ") } else { String::new() };
        wanted.iter().for_each(|entry| system_file::push_line(&mut text, &format!("{prefix}{entry}")));
        target.apply(step::Directories(folder, &FileAttributes::default()))?;
        system_file::write(target, &own, &text)?;
    }
    for (path, text) in files.iter().filter(|(_, text)| text.lines().any(is_ours)) {
        let lines = text.split_inclusive('\n').flat_map(|line| [if is_ours(line) { "#" } else { "" }, line]);
        system_file::write(target, path, &lines.collect::<String>())?;
    }
    Ok(())
}
