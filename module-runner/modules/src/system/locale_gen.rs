use sdk::prelude::*;

use crate::shared::system_file;

module! {
    /// Generate or remove locales
    ///
    /// It edits /etc/locale.gen and runs locale-gen, as on Debian, Ubuntu and Arch.
    name: "locale_gen",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The locales.
        name: list,
        /// Always `glibc`.
        mechanism: str,
        /// Always false.
        ubuntu_mode: bool,
    },
    examples: "
- name: Have British English
  community.general.locale_gen:
    name: en_GB.UTF-8
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The locales, as /usr/share/i18n/SUPPORTED names them.
        name: Vec<String>,
        /// Whether they are to exist.
        state: State = "present",
    }
}

const SELECTION: &str = "/etc/locale.gen";
const CATALOGUES: [&str; 2] = ["/usr/share/i18n/SUPPORTED", "/usr/local/share/i18n/SUPPORTED"];

fn run(params: Params, target: &mut Target) -> Result {
    let mut result = fields! { name: params.name, mechanism: "glibc", ubuntu_mode: false };
    converge(&params, target).map_err(|failure| failure.with(result.clone()))?;
    if target.diff_mode() {
        result.extend(fields! { diff: JsonMap::new() });
    }
    Ok(result)
}

fn converge(params: &Params, target: &mut Target) -> Result<()> {
    if !target.exists(SELECTION) {
        return Err(failure!("{SELECTION} is missing. Is the package \"locales\" installed?"));
    }
    target.lock_for_editing(SELECTION)?;
    let (before, is_wanted) = (system_file::read(target, SELECTION)?, params.state == State::Present);
    let mut catalogue = before.clone();
    for path in CATALOGUES {
        catalogue.extend(["\n", &system_file::read(target, path)?]);
    }
    let listed = |name: &str| catalogue.lines().find_map(|line| entry_for(line, name));
    let generated = list_generated(target)?;
    let unknown = params.name.iter().filter(|name| listed(name).is_none() && !is_among(&generated, name));
    let unknown: Vec<_> = unknown.map(String::as_str).collect();
    if !unknown.is_empty() {
        let what = "The following locales you have entered are not available on your system";
        return Err(failure!("{what}: {}", unknown.join(", ")).parameter("name"));
    }
    let first_wrong = |generated: &str| params.name.iter().find(|name| is_among(generated, name) != is_wanted);
    if first_wrong(&generated).is_none() {
        return Ok(());
    }

    let generate = Command::new([target.require_program("locale-gen")?]);
    let mut after = String::new();
    for line in before.lines() {
        let edited = params.name.iter().find_map(|name| entry_for(line, name));
        let edited = edited.map(|entry| if is_wanted { entry } else { format!("# {entry}") });
        system_file::push_line(&mut after, edited.as_deref().unwrap_or(line));
    }
    for name in &params.name {
        if is_wanted
            && let Some(entry) = listed(name)
            && after.lines().all(|line| entry_for(line, name).is_none())
        {
            system_file::push_line(&mut after, &entry);
        }
    }
    if after != before {
        system_file::write(target, SELECTION, &after)?;
    }
    let output = target.apply(&generate)?.checked()?;
    match first_wrong(&list_generated(target)?) {
        Some(name) if !target.check_mode() => Err(output
            .failure(format!("locale-gen ran, but {name} is still not {}.", params.state))
            .hint("A locale that comes with a package, such as locales-all, goes only with that package.")),
        _ => Ok(()),
    }
}

fn list_generated(target: &Target) -> Result<String> {
    Ok(target.query(&Command::new([&target.require_program("locale")?, "-a"]))?.checked()?.stdout)
}

/// `locale -a` spells `.UTF-8` as `.utf8`.
fn normalize(name: &str) -> String {
    name.split_once('.').map_or(name.into(), |(place, set)| format!("{place}.{}", set.replace('-', "").to_lowercase()))
}

fn is_among(generated: &str, name: &str) -> bool {
    generated.lines().any(|line| normalize(line) == normalize(name))
}

/// `NAME CHARSET`, if the line is that for `name`, commented out or not.
fn entry_for(line: &str, name: &str) -> Option<String> {
    match line.trim_start().trim_start_matches('#').split_whitespace().collect::<Vec<_>>()[..] {
        [own, charset] if normalize(own) == normalize(name) => Some(format!("{own} {charset}")),
        _ => None,
    }
}
