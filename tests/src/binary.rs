//! The `errand` under test.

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

/// `ERRAND_BINARY`, or else a build of this tree. Cargo does not build another package's binary for a test.
pub fn errand_binary() -> PathBuf {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY
        .get_or_init(|| std::env::var_os("ERRAND_BINARY").map_or_else(|| build_binary("errand"), PathBuf::from))
        .clone()
}

/// Builds one of the workspace's programs. They all share their libraries.
pub fn build_binary(name: &str) -> PathBuf {
    executables(cargo_build().args(["--workspace", "--bin", name])).pop().expect("cargo names the binary")
}

/// The programs of examples/modules, built in the folder and with the flags of the embedded runner, whose
/// libraries they then share.
pub fn static_example_modules(debug_folder: &Path) -> Vec<PathBuf> {
    let folder = debug_folder.join("embedded");
    let [musl, gnu] = ["musl", "gnu"].map(|library| format!("{}-unknown-linux-{library}", std::env::consts::ARCH));
    let target = if folder.join(&musl).is_dir() { musl } else { gnu };
    let mut cargo = cargo_build();
    cargo.args(["--package", "errand-example-modules", "--profile", "runner-dev", "--target", &target]);
    cargo.arg("--target-dir").arg(folder).env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static");
    // Cargo sets this for the build script that built the runner, and a dependency watches it.
    let rustc = Path::new(env!("CARGO")).with_file_name("rustc");
    if rustc.exists() && std::env::var_os("RUSTC").is_none() {
        cargo.env("RUSTC", rustc);
    }
    executables(&mut cargo)
}

fn cargo_build() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--message-format", "json-render-diagnostics"]);
    // What cargo sets for a test would look like a changed environment to build scripts, and rebuild their crates.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    cargo
}

fn executables(cargo: &mut Command) -> Vec<PathBuf> {
    let output = cargo.current_dir(workspace_root()).stderr(Stdio::inherit()).output().expect("cargo runs");
    assert!(output.status.success(), "the build failed");
    let executable =
        |line: &str| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into());
    String::from_utf8_lossy(&output.stdout).lines().filter_map(executable).collect()
}

/// Fills `folder` with `errand` under its own name and under Ansible's.
pub fn errand_links(folder: &Path) {
    let status = Command::new(errand_binary()).arg("links").arg(folder).stdout(Stdio::null()).status();
    assert!(status.is_ok_and(|status| status.success()), "errand links failed");
    std::os::unix::fs::symlink(errand_binary(), folder.join("errand")).expect("the folder is writable");
}
