mod environment;
mod requirement;

use environment::Pip;
use requirement::Requirement;
use sdk::prelude::*;
use sdk::target::Output;

use crate::shared::operand;

module! {
    /// Install or remove Python packages with pip
    ///
    /// The host needs Python and pip for this one. Without `executable` or `virtualenv`, it is the pip of
    /// `ansible_python_interpreter`, or of `python3`. Check mode asks no index, so it predicts a change whenever it
    /// cannot know: for `latest`, `requirements`, `extra_args`, a URL or a path.
    name: "pip",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check],
    returns: {
        /// The command that was run.
        cmd: list,
        /// The `name` option.
        name: list,
        /// The `version` option.
        version: str,
        /// The `requirements` option.
        requirements: str,
        /// The virtual environment.
        virtualenv: str,
        /// What pip printed.
        stdout: str,
    },
    examples: "
- name: Install the application's libraries
  pip:
    requirements: /srv/app/requirements.txt
    virtualenv: /srv/app/venv
    virtualenv_command: python3 -m venv
",
}

choices! { State { Absent = "absent", ForceReinstall = "forcereinstall", Latest = "latest", Present = "present" } }

params! {
    Params {
        /// The packages, as pip takes them: names with or without versions, URLs or paths.
        name: Option<Vec<String>>,
        /// The version of the one package in `name`.
        version: Option<String>,
        /// A requirements file on the host.
        requirements: Option<String>,
        /// `latest` upgrades, and `forcereinstall` installs again in any case.
        state: State = "present",
        /// The virtual environment to use. It is made if it is missing.
        virtualenv: Option<Path>,
        /// The command that makes it, such as `python3 -m venv`.
        virtualenv_command: Path = "virtualenv",
        /// The Python for a new environment. The venv module cannot be given one.
        virtualenv_python: Option<String>,
        /// Let a new environment see the system's packages.
        virtualenv_site_packages: bool = false,
        /// The pip to run, by name or path.
        executable: Option<Path>,
        /// More arguments for pip, split as a shell would.
        extra_args: Option<String>,
        /// Install the packages in `name` as links to their source.
        editable: bool = false,
        /// The folder to run in. Relative paths need it.
        chdir: Option<Path>,
        /// The umask for what is installed, in quoted octal.
        umask: Option<String>,
        /// Let pip change a Python that the system's package manager looks after.
        break_system_packages: bool = false,
    }
    rules [
        Rule::RequiredOneOf(&["name", "requirements"]),
        Rule::MutuallyExclusive(&["name", "requirements"]),
        Rule::MutuallyExclusive(&["executable", "virtualenv"]),
    ]
}

fn run(params: Params, target: &mut Target) -> Result {
    let packages = packages(&params)?;
    let requirements = params.requirements.as_deref().filter(|path| !path.is_empty());
    let extra = operand::words("extra_args", params.extra_args.as_deref())?;
    if params.editable && requirements.is_some() {
        return Err(failure!("parameters are mutually exclusive: editable|requirements").parameter("editable"));
    }
    let Some(pip) = Pip::prepare(&params, target)? else { return Ok(JsonMap::new()) };
    if packages.is_empty() && requirements.is_none() {
        target.warn("No valid name or requirements file found.");
        return Ok(JsonMap::new());
    }
    let verb: &[&str] = match params.state {
        State::Present => &["install"],
        State::Latest => &["install", "-U"],
        State::ForceReinstall => &["install", "-U", "--force-reinstall"],
        State::Absent => &["uninstall", "-y"],
    };
    let mut arguments: Vec<&str> = verb.iter().copied().chain(extra.iter().map(String::as_str)).collect();
    for package in &packages {
        if params.editable && params.state != State::Absent {
            arguments.push("-e");
        }
        arguments.push(package);
    }
    arguments.extend(requirements.into_iter().flat_map(|path| ["-r", path]));
    let words = pip.words(&arguments);
    let command = pip.command(&words);
    if target.check_mode() {
        if requirements.is_some() || !extra.is_empty() || params.state == State::Latest {
            // Only pip could tell what it would do, so a change is assumed.
            target.apply(&command)?;
            return Ok(JsonMap::new());
        }
        let (words, listing) = pip.list(target)?;
        if would_change(&listing.stdout, &packages, params.state) {
            target.apply(&command)?;
        }
        return Ok(fields! { cmd: words.join(" "), stdout: listing.stdout, stderr: listing.stderr });
    }
    // pip says nothing when it is quiet, and installs from a repository or a folder again on every run. Only then are the
    // lists of packages compared, since making one takes as long as the rest of the task.
    let is_repeated = requirements.is_some() || packages.iter().any(|package| is_repository(package));
    let is_quiet = target.env("PIP_QUIET").is_some() || extra.iter().any(|it| it.starts_with('-') && it.contains('q'));
    let before = (is_repeated || is_quiet).then(|| pip.list(target)).transpose()?.map(|(_, listing)| listing.stdout);
    let command = if before.is_some() { command } else { command.env("PIP_QUIET", "0") };
    let success = if params.state == State::Absent { "Successfully uninstalled" } else { "Successfully installed" };
    let is_change = |output: &Output, target: &Target| {
        if !output.succeeded() {
            return Ok(false);
        }
        let claims_change = output.stdout.contains(success);
        Ok(pip.is_new
            || params.state == State::ForceReinstall
            || (claims_change && !is_repeated)
            || match &before {
                Some(before) => (claims_change || output.stdout.is_empty()) && pip.list(target)?.1.stdout != *before,
                None => false,
            })
    };
    let output = target.apply(command.changed_if(&is_change))?;
    let (stdout, stderr) = (pip.made.stdout.clone() + &output.stdout, pip.made.stderr.clone() + &output.stderr);
    if !output.succeeded() {
        return Err(environment::failure(&words, &stdout, &stderr));
    }
    Ok(fields! {
        cmd: words,
        name: params.name,
        version: params.version,
        state: params.state.to_string(),
        requirements: params.requirements,
        virtualenv: pip.virtualenv,
        stdout: stdout,
        stderr: stderr,
    })
}

fn is_repository(package: &str) -> bool {
    ["git+", "hg+", "svn+", "bzr+"].iter().any(|scheme| package.starts_with(scheme))
}

/// The arguments for pip that `name` and `version` make.
fn packages(params: &Params) -> Result<Vec<String>> {
    let mut packages = requirement::regroup(params.name.as_deref().unwrap_or_default());
    if let Some(option) = packages.iter().find(|package| package.starts_with('-')) {
        return Err(failure!("'{option}' is an option, not a package.")
            .parameter("name")
            .hint("Use extra_args or editable."));
    }
    if let Some(version) = params.version.as_deref().map(str::trim).filter(|version| !version.is_empty()) {
        let refusal = |message: &str| Err(Failure::new(message).parameter("version"));
        match &mut packages[..] {
            _ if params.state == State::Latest => return refusal("version is incompatible with state=latest"),
            [] if params.requirements.is_some() => return refusal("version is incompatible with requirements"),
            [] => {}
            [only] => {
                let Some(mut requirement) = Requirement::parse(only).filter(|it| it.clauses.is_empty()) else {
                    return refusal(
                        "The 'version' argument conflicts with any version specifier provided along with a package name. \
                         Please keep the version specifier, but remove the 'version' argument.",
                    );
                };
                let operator = if version.starts_with(char::is_alphanumeric) { "==" } else { "" };
                requirement.clauses.push(format!("{operator}{version}"));
                *only = requirement.text();
            }
            _ => {
                return refusal(
                    "'version' argument is ambiguous when installing multiple package distributions. \
                     Please specify version restrictions next to each package in 'name' argument.",
                );
            }
        }
    }
    Ok(packages.iter().map(|text| Requirement::parse(text).map_or_else(|| text.clone(), |it| it.text())).collect())
}

/// `listing` is what `pip list` prints.
fn would_change(listing: &str, packages: &[String], state: State) -> bool {
    packages.iter().map(|package| Requirement::parse(package)).any(|requirement| {
        let Some(requirement) = requirement else { return true };
        let installed = requirement.installed(listing);
        match state {
            // pip removes a package whatever version is named.
            State::Absent => installed.is_some(),
            State::Present => !installed.is_some_and(|version| requirement.accepts(version)),
            _ => true,
        }
    })
}
