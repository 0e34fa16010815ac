//! The programs under test. The tests build nothing: `make` does, and they refuse a program that is out of date.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests crate is inside the workspace")
}

/// Where the scripts in tests/ install what Debian does not have.
pub fn cache_folder() -> PathBuf {
    let home = || std::env::home_dir().expect("there is a home folder").join(".cache");
    std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("errand")
}

/// The Python that has the reference ansible-core. Without it a test is skipped, or fails in CI.
pub fn ansible_python() -> Option<PathBuf> {
    let python = cache_folder().join("ansible/bin/python");
    (python.exists() || crate::hosts::skip("ansible-core is not installed; run tests/install-ansible"))
        .then_some(python)
}

/// The environment with ARA, Molecule and ansible-lint. Without it a test is skipped, or fails in CI.
pub fn ansible_tools() -> Option<PathBuf> {
    let folder = cache_folder().join("ansible-tools");
    (folder.join("complete").exists()
        || crate::hosts::skip("ARA and Molecule are not installed; run tests/install-ansible-tools"))
    .then_some(folder)
}

/// `ERRAND_BINARY`, or else the one that was built along with this test.
pub fn errand_binary() -> PathBuf {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    let find = || std::env::var_os("ERRAND_BINARY").map_or_else(|| built("errand", "make build"), PathBuf::from);
    BINARY.get_or_init(find).clone()
}

/// A debug `errand` uploads the runner that lies beside it.
pub(crate) fn assert_runner_is_current() {
    if std::env::var_os("ERRAND_BINARY").is_none() {
        built(&format!("errand-runner-{}", std::env::consts::ARCH), "make build");
    }
}

/// One of the static programs that only tests need: an example module, or the runner of another architecture.
pub fn test_program(name: &str) -> PathBuf {
    built(&format!("test-programs/{name}"), "make test-programs")
}

/// The folder of this build, such as target/debug.
pub fn build_folder() -> PathBuf {
    let own = std::env::current_exe().expect("the test knows its own file");
    own.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).expect("it is in a folder").into()
}

/// Cargo lists a program's sources in a `.d` file beside it.
fn built(name: &str, command: &str) -> PathBuf {
    let path = build_folder().join(name);
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let made = modified(&path).unwrap_or_else(|| panic!("{} is missing: run `{command}`", path.display()));
    let rule = std::fs::read_to_string(path.with_extension("d")).unwrap_or_default();
    let mut sources = rule.split_whitespace().filter(|source| source.ends_with(".rs"));
    // Who names the binary has built everything, and may go on editing while the tests run.
    if std::env::var_os("ERRAND_BINARY").is_none()
        && let Some(newer) = sources.find(|source| modified(Path::new(source)) > Some(made))
    {
        panic!("{} is older than {newer}: run `{command}`", path.display());
    }
    path
}

/// Fills `folder` with `errand` under its own name and under Ansible's.
pub fn errand_links(folder: &Path) {
    let status = Command::new(errand_binary()).arg("links").arg(folder).stdout(Stdio::null()).status();
    assert!(status.is_ok_and(|status| status.success()), "errand links failed");
    std::os::unix::fs::symlink(errand_binary(), folder.join("errand")).expect("the folder is writable");
}

/// Each release of ansible-core that plugins run on, with its Python, as far as they are installed.
pub fn supported_cores() -> Vec<(&'static str, PathBuf)> {
    let folders = [("2.19", "ansible-2.19"), ("2.20", "ansible-2.20"), ("2.21", "ansible")];
    let pythons = folders.map(|(release, folder)| (release, cache_folder().join(folder).join("bin/python")));
    pythons.into_iter().filter(|(_, python)| python.exists()).collect()
}
