//! The two tools, with the same settings and the same content.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use errand_tests::{cache_folder, errand_links};
use tempfile::TempDir;

#[derive(Clone, Copy)]
pub enum Tool {
    Errand,
    Ansible,
}

pub struct Tools {
    scratch: TempDir,
    /// Each holds an `ansible_collections` folder.
    pub collection_paths: [PathBuf; 2],
}

impl Tools {
    pub fn new() -> Self {
        let (scratch, content) = (tempfile::tempdir().expect("there is a temp folder"), cache_folder().join("content"));
        errand_links(&scratch.path().join("bin"));
        Self { scratch, collection_paths: [content.join("debops/_data/ansible/collections"), content] }
    }

    pub fn collections_setting(&self) -> OsString {
        std::env::join_paths(&self.collection_paths).expect("no colons")
    }

    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.scratch.path().join(name);
        std::fs::write(&path, content).expect("the temp folder is writable");
        path
    }

    /// Its standard output, or else its errors.
    pub fn run(&self, tool: Tool, program: &str, flags: &[&str], files: &[&Path]) -> Result<String, String> {
        let folder = match tool {
            Tool::Errand => self.scratch.path().join("bin"),
            Tool::Ansible => cache_folder().join("ansible/bin"),
        };
        let mut command = Command::new(folder.join(program));
        command.args(flags).args(files).current_dir(self.scratch.path()).stdin(Stdio::null()).env_clear();
        command.envs([("PATH", "/usr/bin:/bin"), ("LANG", "C.UTF-8")]).env("HOME", self.scratch.path());
        command.env("ANSIBLE_COLLECTIONS_PATH", self.collections_setting());
        let output = command.output().expect("the tool is installed");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }
}

/// From the first error on, without the warnings before it.
pub fn gist(errors: &str) -> &str {
    errors[errors.find("[ERROR]").unwrap_or(0)..].trim()
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn changed_lines(theirs: &str, ours: &str) -> String {
    similar::TextDiff::from_lines(theirs, ours).unified_diff().context_radius(0).header("Ansible", "errand").to_string()
}
