//! Which pip to run, and the virtual environment that it may need first.

use protocol::ActionData;
use pycompat::shlex;
use sdk::prelude::*;
use sdk::target::Output;

use super::Params;

#[derive(Default)]
pub struct Pip {
    program: Vec<String>,
    /// A command without arguments, which holds the folder, the umask and the variables.
    base: Command,
    pub virtualenv: Option<String>,
    pub is_new: bool,
    /// What making the environment printed.
    pub made: Output,
}

impl Pip {
    /// `None` in check mode if the environment has yet to be made.
    pub fn prepare(params: &Params, target: &mut Target) -> Result<Option<Self>> {
        let umask =
            params.umask.as_deref().map(|umask| u32::from_str_radix(umask.trim_start_matches("0o"), 8)).transpose();
        let umask = umask.map_err(|_| failure!("umask must be an octal integer").parameter("umask"))?;
        // Python imports from the folder that it starts in, so by default that is one which nobody else can write to.
        let folder = params.chdir.as_deref().map_or_else(|| target.scratch(), Ok)?;
        let mut base = Command::default().cwd(folder).umask(umask).untranslated();
        if params.break_system_packages {
            base = base.env("PIP_BREAK_SYSTEM_PACKAGES", "1");
        }
        let mut pip = Self { base, ..Self::default() };
        let missing = |names: &str| failure!("Unable to find any of {names} to use.  pip needs to be installed.");

        if let Some(path) = params.virtualenv.as_deref().filter(|path| !path.is_empty()) {
            let path = join(params.chdir.as_deref().unwrap_or_default(), path);
            let root = target.absolute(&path);
            if !target.exists(&join(&root, "bin/activate")) {
                if target.check_mode() {
                    // An earlier task may be about to install the program, so it is not looked for.
                    target.apply(&Command::new([&*params.virtualenv_command, &root]))?;
                    return Ok(None);
                }
                pip.make_environment(params, &root, target)?;
            }
            let program =
                ["bin/pip3", "bin/pip"].map(|name| join(&root, name)).into_iter().find(|it| target.is_file(it));
            pip.program.push(program.ok_or_else(|| {
                failure!("Unable to find pip in the virtualenv, {path}, under any of these names: pip3, pip.")
            })?);
            pip.base = pip.base.env("PATH", &format!("{root}/bin:{}", target.env("PATH").unwrap_or("/usr/bin:/bin")));
            pip.virtualenv = Some(path);
        } else if let Some(name) = params.executable.as_deref().filter(|name| !name.is_empty()) {
            let program = if name.contains('/') { Some(name.into()) } else { target.find_program(name) };
            pip.program.push(program.ok_or_else(|| missing(name).parameter("executable"))?);
        } else {
            let has_pip = |python: &Vec<String>| {
                target.query(&pip.command(python).args(["-c", "import pip"])).is_ok_and(|it| it.succeeded())
            };
            pip.program = match interpreter(target)?.filter(has_pip) {
                Some(python) => [python, vec!["-m".into(), "pip".into()]].concat(),
                None => vec![target.find_program("pip3").ok_or_else(|| missing("pip3"))?],
            };
        }
        Ok(Some(pip))
    }

    fn make_environment(&mut self, params: &Params, root: &str, target: &mut Target) -> Result<()> {
        let mut words = shlex::split(&params.virtualenv_command).unwrap_or_default();
        let Some(program) = words.first_mut() else {
            return Err(failure!("virtualenv_command is not a command line.").parameter("virtualenv_command"));
        };
        if !program.contains('/') {
            *program = target.require_program(program)?;
        }
        let is_venv =
            basename(program).starts_with("pyvenv") || words.iter().any(|word| word == "venv" || word == "-mvenv");
        if params.virtualenv_site_packages {
            words.push("--system-site-packages".into());
        }
        match params.virtualenv_python.clone().filter(|python| !python.is_empty()) {
            Some(_) if is_venv => {
                bail!("virtualenv_python should not be used when using the venv module or pyvenv as virtualenv_command")
            }
            Some(python) => words.push(format!("-p{python}")),
            None if is_venv => {}
            None => {
                words.extend(interpreter(target)?.and_then(|mut words| words.pop()).map(|python| format!("-p{python}")))
            }
        }
        words.push(root.into());
        (self.made, self.is_new) = (target.apply(&self.command(&words))?, true);
        if self.made.succeeded() { Ok(()) } else { Err(failure(&words, &self.made.stdout, &self.made.stderr)) }
    }

    pub fn words(&self, arguments: &[&str]) -> Vec<String> {
        self.program.iter().cloned().chain(arguments.iter().map(|word| (*word).to_owned())).collect()
    }

    pub fn command(&self, words: &[String]) -> Command {
        self.base.clone().args(words)
    }

    /// The command that lists the installed packages, and its output.
    pub fn list(&self, target: &Target) -> Result<(Vec<String>, Output)> {
        let words = self.words(&["list", "--format=freeze"]);
        // Looking must neither reach the network nor write, and a pip that is set to be quiet would list nothing.
        let command = self.command(&words).env("PIP_DISABLE_PIP_VERSION_CHECK", "1").env("PIP_QUIET", "0");
        let output = target.query(&command.env("PYTHONDONTWRITEBYTECODE", "1"))?;
        if output.succeeded() { Ok((words, output)) } else { Err(failure(&words, &output.stdout, &output.stderr)) }
    }
}

/// The words that start the host's Python.
fn interpreter(target: &Target) -> Result<Option<Vec<String>>> {
    let configured = if let ActionData::Python(line) = target.action_data() { shlex::split(line).ok() } else { None };
    Ok(configured.filter(|words| !words.is_empty()).or_else(|| Some(vec![target.find_program("python3")?])))
}

pub fn failure(words: &[String], stdout: &str, stderr: &str) -> Failure {
    let part = |label: &str, text: &str| if text.is_empty() { String::new() } else { format!("{label}{text}") };
    Failure::new(part("stdout: ", stdout) + &part("\n:stderr: ", stderr)).with(fields! { cmd: words })
}
