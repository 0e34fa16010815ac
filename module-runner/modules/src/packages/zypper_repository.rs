use pycompat::bytes;
use pycompat::config_parser::{Dialect, Section};
use sdk::params::parse_bool;
use sdk::prelude::*;
use sdk::target::Output;

use super::zypper::{attribute, unescape};
use crate::shared::{download, operand, repository_secrets, system_file};

module! {
    /// Add, change or remove a repository of zypper
    ///
    /// One that differs is removed and added again, so settings that the task does not have are reset.
    name: "zypper_repository",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Packages,
    features: [Downloads],
    returns: {
        /// The repository that the task describes.
        repodata: dict,
    },
    examples: "
- name: Add the vendor's repository, and trust its key
  community.general.zypper_repository:
    name: vendor
    repo: https://example.com/leap/$releasever/
    auto_import_keys: true
",
}

choices! { State { Present = "present", Absent = "absent" } }

params! {
    Params {
        /// Its alias. A .repo file has its own.
        name: Option<String>,
        /// Its URL, or the path or URL of a .repo file with one repository. `*` with `runrefresh` refreshes all.
        repo: Option<String>,
        /// Whether it is to be there. It is found by its alias and by its URL.
        state: State = "present",
        /// Its name for people, unless the .repo file has one.
        description: Option<String>,
        /// Whether zypper uses it. Without this or a word in the .repo file, it does.
        enabled: Option<bool>,
        /// Whether zypper refreshes it when needed. Without this or a word in the .repo file, it does.
        autorefresh["refresh"]: Option<bool>,
        /// Accept it without signatures. Without this or a word in the .repo file, they are checked.
        disable_gpg_check: Option<bool>,
        /// Packages come from the repository with the lowest number.
        priority: Option<i64>,
        /// Trust the key of a repository that is new or changed. A `gpgkey` in the .repo file does that too.
        auto_import_keys: bool = false,
        /// Fetch its list of packages, which is no change.
        runrefresh: bool = false,
        /// Go on if one repository has the alias and another the URL, and replace both.
        overwrite_multiple: bool = false,
    }
}

struct Wanted {
    alias: Option<String>,
    url: Option<String>,
    name: Option<String>,
    priority: Option<i64>,
    enabled: bool,
    autorefresh: bool,
    gpgcheck: bool,
    imports_keys: bool,
}

impl Wanted {
    fn of(params: &Params, target: &Target) -> Result<Self> {
        let (mut alias, mut url, mut file) = (params.name.clone(), params.repo.clone(), Section::new());
        if let Some(source) = params.repo.as_deref().filter(|repo| repo.ends_with(".repo")) {
            if alias.is_some() {
                return Err(
                    failure!("Incompatible option: 'name'. Do not use name when adding .repo files").parameter("name")
                );
            }
            let (section, settings) = read_repo_file(target, source).map_err(|failure| failure.parameter("repo"))?;
            (alias, file) = (Some(section), settings);
            url = Some(setting(&file, "baseurl").ok_or_else(|| failure!("No baseurl found in .repo file"))?.into());
        }
        for (name, value) in [("name", &alias), ("repo", &url)] {
            value.iter().try_for_each(|value| operand::not_an_option(name, value))?;
        }
        let name =
            setting(&file, "name").map(str::to_owned).or(params.description.clone()).filter(|name| !name.is_empty());
        operand::one_line("description", name.as_deref().unwrap_or_default())?;
        let switch = |given: Option<bool>, key| given.or_else(|| parse_bool(setting(&file, key)?)).unwrap_or(true);
        Ok(Self {
            alias,
            url,
            name,
            priority: params.priority,
            enabled: switch(params.enabled, "enabled"),
            autorefresh: switch(params.autorefresh, "autorefresh"),
            gpgcheck: switch(params.disable_gpg_check.map(|disable| !disable), "gpgcheck"),
            imports_keys: params.auto_import_keys || file.contains_key("gpgkey"),
        })
    }

    /// As zypper lists them.
    fn settings(&self) -> [(&'static str, Option<String>); 5] {
        let digit = |is_on: bool| Some(u8::from(is_on).to_string());
        [
            ("alias", self.alias.clone()),
            ("enabled", digit(self.enabled)),
            ("autorefresh", digit(self.autorefresh)),
            ("gpgcheck", digit(self.gpgcheck)),
            ("priority", self.priority.filter(|priority| *priority != 0).map(|priority| priority.to_string())),
        ]
    }

    fn describe(&self) -> JsonMap {
        let mut described = JsonMap::from_iter(self.settings().map(|(key, value)| (key.to_owned(), value.into())));
        described.extend(fields! { url: self.url, name: self.name, priority: self.priority });
        described
    }
}

fn setting<'s>(section: &'s Section, key: &str) -> Option<&'s str> {
    section.get(key)?.as_deref()
}

fn read_repo_file(target: &Target, source: &str) -> Result<(String, Section)> {
    let content = if source.starts_with("http://") || source.starts_with("https://") {
        download::read(target, source, true)
            .map_err(|why| failure!("Error downloading .repo file from provided URL").hint(why.message()))?
    } else {
        target
            .read(source)
            .map_err(|why| failure!("Error opening .repo file from provided path").hint(why.message()))?
    };
    let text = bytes::decode(&content);
    let sections = Dialect::default().parse(text.trim_start_matches(pycompat::codec::BYTE_ORDER_MARK).lines());
    let sections =
        sections.map_err(|why| failure!("Invalid format, .repo file could not be parsed").hint(why.to_string()))?;
    match &Vec::from_iter(sections.ordinary())[..] {
        [(alias, settings)] => Ok((alias.to_string(), settings.clone())),
        all => bail!("Invalid format, .repo file contains {} repositories, expected 1", all.len()),
    }
}

/// A repository that zypper has.
struct Known {
    /// Its XML element, in which variables such as `$releasever` are replaced.
    element: String,
    alias: String,
    /// Its section of a .repo file, in which they are not.
    section: String,
}

impl Known {
    fn all(target: &Target, zypper: &Command) -> Result<Vec<Self>> {
        const NO_REPOSITORIES: i32 = 6;
        let list = |arguments: &[&str]| {
            let output = target.query(&zypper.clone().args(arguments))?;
            if matches!(output.rc, 0 | NO_REPOSITORIES) { Ok(output.stdout) } else { Err(failed(output)) }
        };
        let (xml, exported) = (list(&["--xmlout", "repos"])?, format!("\n{}", list(&["repos", "--export", "-"])?));
        let known = |element: &str| {
            let alias = attribute(element, "alias")?;
            let section = exported.split("\n[").find(|section| section.starts_with(&format!("{alias}]\n")));
            Some(Self { element: element.into(), alias, section: format!("[{}\n", section.unwrap_or_default()) })
        };
        Ok(xml.split("<repo").filter_map(known).collect())
    }

    fn has_url(&self, url: &str, ignore_slash: bool) -> bool {
        let listed = self.element.split_once("<url>").and_then(|(_, rest)| rest.split('<').next()).map(unescape);
        let plain = |url: &str| {
            let url = if url.starts_with('/') { format!("dir:{url}") } else { url.replacen(":///", ":/", 1) };
            if ignore_slash { url.trim_end_matches('/').to_owned() } else { url }
        };
        let written = self.section.lines().find_map(|line| line.strip_prefix("baseurl="));
        [listed.as_deref(), written].into_iter().flatten().any(|known| plain(known) == plain(url))
    }

    fn is(&self, wanted: &Wanted) -> bool {
        let is_name = |name: &String| {
            attribute(&self.element, "name").as_ref() == Some(name)
                || self.section.contains(&format!("\nname={name}\n"))
        };
        wanted.settings().into_iter().all(|(key, value)| value.is_none() || value == attribute(&self.element, key))
            && wanted.name.iter().all(is_name)
    }
}

/// The URL, and if it has them, the same with the values of the two usual variables.
fn spellings(target: &Target, url: &str) -> Result<Vec<String>> {
    let mut expanded = url.to_owned();
    if url.contains('$') {
        let release = system_file::read(target, "/etc/os-release")?;
        let machine = target.output_of("uname", &["-m"]);
        for (name, value) in
            [("releasever", system_file::variable(&release, "VERSION_ID")), ("basearch", machine.as_deref())]
        {
            let Some(value) = value.map(str::trim) else { continue };
            expanded = expanded.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value);
        }
    }
    Ok(vec![url.into(), expanded])
}

fn failed(output: Output) -> Failure {
    let output = repository_secrets::hide(output);
    failure!("Zypper failed with rc {}", output.rc)
        .with(fields! { rc: output.rc, stdout: output.stdout, stderr: output.stderr })
}

fn apply(target: &mut Target, command: Command) -> Result<()> {
    let output = target.apply(&command.without_live_output())?;
    if output.succeeded() { Ok(()) } else { Err(failed(output)) }
}

fn refresh(target: &mut Target, zypper: &Command, alias: Option<&str>, imports_keys: bool) -> Result<()> {
    let command = zypper.clone().arg_if(imports_keys, "--gpg-auto-import-keys").args(["refresh", "--force"]);
    let command = command.args(alias.into_iter().flat_map(|alias| ["-r", alias])).without_live_output();
    let output = repository_secrets::hide(target.without_reporting(|target| target.apply(&command))?);
    output.checked().map(drop)
}

fn add_command(zypper: &Command, wanted: &Wanted) -> Command {
    let priority = wanted.priority.map(|priority| priority.to_string());
    zypper
        .clone()
        .args(["addrepo", "--check"])
        .args(wanted.name.iter().flat_map(|name| ["--name", name]))
        .args(priority.iter().flat_map(|priority| ["--priority", priority]))
        .arg_if(!wanted.enabled, "--disable")
        .args([if wanted.gpgcheck { "--gpgcheck" } else { "--no-gpgcheck" }])
        .arg_if(wanted.autorefresh, "--refresh")
        .args(wanted.url.iter().chain(&wanted.alias))
}

fn converge(target: &mut Target, zypper: &Command, params: &Params, wanted: &Wanted) -> Result<()> {
    let urls = wanted.url.as_deref().map(|url| spellings(target, url)).transpose()?.unwrap_or_default();
    let has_url = |known: &Known, ignore_slash| urls.iter().any(|url| known.has_url(url, ignore_slash));
    let mut found = Known::all(target, zypper)?;
    found.retain(|known| Some(&known.alias) == wanted.alias.as_ref() || has_url(known, params.state == State::Absent));
    if found.len() > 1 && !params.overwrite_multiple {
        let (url, aliases) =
            (wanted.url.as_deref().unwrap_or_default(), found.iter().map(|known| known.alias.as_str()));
        bail!(
            "More than one repo matched \"{url}\": \"{}\". Use overwrite_multiple to allow more than one repo to be overwritten",
            Vec::from_iter(aliases).join(", ")
        );
    }
    if params.state == State::Present && matches!(&found[..], [known] if known.is(wanted) && has_url(known, true)) {
        return Ok(());
    }
    let remove = |alias: &str| zypper.clone().args(["removerepo", "--", alias]);
    found.iter().try_for_each(|known| apply(target, remove(&known.alias)))?;
    let (State::Present, Some(alias)) = (params.state, &wanted.alias) else { return Ok(()) };
    let added = apply(target, add_command(zypper, wanted).reversed_by(&remove(alias)));
    if added.is_err() && !found.is_empty() {
        // A mistyped URL must not cost the host the repository that it had.
        let sections = String::from_iter(found.iter().map(|known| known.section.as_str()));
        let copy = target.scratch_file("before.repo", 0o600, |file| {
            file.write_all(&bytes::encode(&sections)).context("Could not save the repository")
        })?;
        apply(target, zypper.clone().args(["addrepo", "--no-check", &copy]))?;
    }
    added
}

fn run(params: Params, target: &mut Target) -> Result {
    let zypper = Command::new([&target.require_program("zypper")?, "--quiet", "--non-interactive"]).untranslated();
    match (params.state, params.repo.as_deref(), &params.name) {
        (_, Some("*"), _) if params.runrefresh => {
            refresh(target, &zypper, None, params.auto_import_keys)?;
            return Ok(fields! { runrefresh: true });
        }
        (_, Some("*"), _) => bail!("repo=* can only be used with the runrefresh option."),
        (State::Present, None, _) => bail!("Module option state=present requires repo"),
        (State::Absent, None, None) => bail!("Alias or repo parameter required when state=absent"),
        (State::Present, Some(repo), None) if !repo.ends_with(".repo") => {
            bail!("Name required when adding non-repo files.")
        }
        _ => {}
    }
    let wanted = Wanted::of(&params, target)?;
    let result = fields! { repodata: wanted.describe(), state: params.state.to_string() };
    converge(target, &zypper, &params, &wanted).map_err(|failure| failure.with(result.clone()))?;
    if params.state == State::Present && (params.runrefresh || (wanted.imports_keys && target.changed())) {
        refresh(target, &zypper, wanted.alias.as_deref(), wanted.imports_keys)?;
    }
    Ok(result)
}
