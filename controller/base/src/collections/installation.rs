//! Finds the controller's Python, and the ansible-core that is installed in it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::config::settings::plugins::ANSIBLE_CORE_PYTHON;
use crate::config::{Config, paths};
use crate::diagnostic::{Diagnostic, warn};
use crate::open_files;

/// Prints Python's import path without the working folder, since projects often have an `ansible` folder of their own.
const PRINT_IMPORT_PATH: &str = "import sys; print('\\n'.join(path for path in sys.path if path))";

pub struct Installation {
    pub python: PathBuf,
    /// The folder of the `ansible` package.
    pub core: Option<PathBuf>,
    pub import_path: Vec<PathBuf>,
}

impl Installation {
    /// The first Python that has ansible-core, or else the first that runs.
    pub(super) fn find(config: &Config) -> Option<Self> {
        let on_path = || pythons_on_path().next().and_then(Self::probe);
        match config.text(&ANSIBLE_CORE_PYTHON).filter(|setting| !setting.is_empty()) {
            Some("none") => on_path().map(|found| Self { core: None, ..found }),
            Some(python) => {
                let found = Self::probe(paths::expand(python));
                if found.as_ref().is_none_or(|found| found.core.is_none()) {
                    let warning = Diagnostic::new(format!("{python} is no Python that has ansible-core."));
                    warn(warning.hint("Correct ERRAND_ANSIBLE_CORE_PYTHON, or ansible_core_python in [errand]."));
                }
                found
            }
            None => behind_ansible().filter_map(Self::probe).find(|found| found.core.is_some()).or_else(on_path),
        }
    }

    fn probe(python: PathBuf) -> Option<Self> {
        let output = open_files::command(&python).args(["-c", PRINT_IMPORT_PATH]).stdin(Stdio::null()).output().ok();
        let output = output.filter(|output| output.status.success())?;
        let import_path: Vec<PathBuf> = String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from).collect();
        let mut packages = import_path.iter().map(|folder| folder.join("ansible"));
        let core = packages.find(|package| package.join("module_utils/basic.py").is_file());
        Some(Self { python, core, import_path })
    }
}

/// The Pythons that [`Installation`] would try, best first. This starts none of them.
pub fn likely_pythons(config: &Config) -> impl Iterator<Item = PathBuf> {
    let setting = config.text(&ANSIBLE_CORE_PYTHON).filter(|setting| !setting.is_empty());
    let named = setting.filter(|name| *name != "none").map(paths::expand);
    let behind = setting.is_none().then(behind_ansible).into_iter().flatten();
    named.into_iter().chain(behind).filter(|python| python.is_absolute() && python.is_file()).chain(pythons_on_path())
}

/// `errand links` may have replaced ansible-playbook but never ansible-console, so both are tried. The one that pip has put
/// beside errand comes first in a virtual environment, which is for the two of them, and otherwise last.
fn behind_ansible() -> impl Iterator<Item = PathBuf> {
    let own = std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or_default();
    let is_in_environment = own.ancestors().nth(2).is_some_and(|top| top.join("pyvenv.cfg").is_file());
    let beside = own.is_absolute().then(|| own.with_file_name("ansible-console"));
    let (first, last) = if is_in_environment { (beside, None) } else { (None, beside) };
    let on_path = ["ansible-playbook", "ansible-console"].into_iter().flat_map(programs_named);
    first.into_iter().chain(on_path).chain(last).filter_map(|it| python_behind(&it))
}

fn pythons_on_path() -> impl Iterator<Item = PathBuf> {
    ["python3", "python"].into_iter().flat_map(programs_named)
}

/// Skips relative folders on the PATH, which would let a project supply its own Python.
fn programs_named(name: &str) -> impl Iterator<Item = PathBuf> {
    paths::programs_named(name).into_iter().filter(|path| path.is_absolute())
}

/// The interpreter on a script's first line, or the one beside a script that starts through the shell.
fn python_behind(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    std::fs::File::open(script).ok()?.take(512).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let program = start.strip_prefix("#!")?.split_whitespace().next()?;
    let is_python = program.rsplit('/').next().is_some_and(|name| name.starts_with("python"));
    Some(if is_python { program.into() } else { script.canonicalize().ok()?.with_file_name("python3") })
}
