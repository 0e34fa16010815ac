//! Throw-away hosts for tests: namespaces with a real SSH server, and containers. They need root, and change
//! nothing outside a temporary folder.

mod busybox;
mod container;
mod controller;
mod debian;
mod machine;
mod proxy;
mod report;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use busybox::build_root;
pub use container::Container;
pub use controller::{Controller, Invocation, Running, client_key};
pub use debian::Debian;
pub use machine::{Machine, PASSWORD};
pub use proxy::Proxy;
pub use report::Report;

/// Long enough for a loaded machine. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// Leaves the test unless this is root and all the programs are installed. `docker` must also have its daemon.
#[macro_export]
macro_rules! require {
    ($($program:literal),*) => {
        if !$crate::hosts::has_prerequisites(&[$($program),*]) {
            return;
        }
    };
}

pub fn has_prerequisites(programs: &[&str]) -> bool {
    let works = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|it| it.success())
    };
    let mut programs = programs.iter().chain(&["busybox", "sshd", "ssh", "nsenter"]);
    match programs.clone().find(|program| find_program(program).is_none()) {
        Some(missing) => skip(&format!("{missing} is not installed")),
        None if !works(&["unshare", "--mount", "--pid", "--fork", "true"]) => skip("namespaces need root"),
        None if programs.any(|it| *it == "docker") && !works(&["docker", "version"]) => skip("docker is not running"),
        None => true,
    }
}

/// Says why a test cannot run here, and returns false. In CI that is a failure.
pub fn skip(reason: &str) -> bool {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "a prerequisite is missing: {reason}");
    // Past the test harness, which would hide it.
    _ = writeln!(std::io::stderr(), "skipped {}: {reason}", std::thread::current().name().unwrap_or_default());
    false
}

fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).chain(["/usr/sbin".into()]).map(|folder| folder.join(name)).find(|it| it.is_file())
}

/// Runs a command that must succeed, and returns its trimmed output.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{command:?}: {stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout.trim().into()
}

/// Whether `condition` comes to hold.
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

fn write_file(path: &Path, content: &[u8], mode: u32) {
    use std::os::unix::fs::PermissionsExt;
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    if mode & 0o111 == 0 {
        std::fs::write(path, content).unwrap();
    } else {
        // A descriptor that another test's fork inherits would make running the file fail with "Text file busy".
        let mut writer = Command::new("tee").arg(path).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        writer.stdin.take().unwrap().write_all(content).unwrap();
        assert!(writer.wait().unwrap().success());
    }
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}

/// A running host as a test sees it: from outside, through its first process.
pub struct Host {
    init: u32,
    /// Where logins land, below the root of that process.
    jail: &'static str,
    /// The inventory variables that reach it.
    pub variables: String,
    /// Whether it has sudo, and a user `deploy` who may use it.
    has_sudo_user: bool,
    /// A line for known_hosts, or nothing.
    pub known_host: String,
    /// The processes that were there from the start.
    residents: Vec<u32>,
}

impl Host {
    fn new(init: u32, jail: &'static str, variables: String, known_host: String) -> Self {
        crate::binary::assert_runner_is_current();
        let mut host = Self { init, jail, variables, has_sudo_user: false, known_host, residents: Vec::new() };
        host.accept_running_processes();
        host
    }

    /// From now on they do not count as left behind.
    pub fn accept_running_processes(&mut self) {
        self.residents.extend(self.processes().into_iter().map(|(pid, _)| pid));
    }

    pub fn path(&self, path: &str) -> PathBuf {
        format!("/proc/{}/root{}{path}", self.init, self.jail).into()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}")))
            .into()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write_file(&self.path(path), content.as_ref(), 0o644);
    }

    pub fn write_script(&self, path: &str, script: &str) {
        write_file(&self.path(path), format!("#!/bin/sh\n{script}\n").as_bytes(), 0o755);
    }

    #[track_caller]
    pub fn await_file(&self, path: &str) {
        assert!(eventually(|| self.path(path).exists()), "{path} never appeared");
    }

    /// Runs a script there as root, where it can see and signal only the host's own processes.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let mut command = Command::new(find_program("nsenter").unwrap());
        command.args(["--target", &self.init.to_string(), "--mount", "--pid", "--uts"]);
        command.args(["--root", "--wd"].map(|flag| format!("{flag}={}", self.path("/").display())));
        output_of(command.args(["/bin/sh", "-c", script]).env_clear().env("PATH", "/usr/sbin:/usr/bin:/bin"))
    }

    /// The kind, permissions, owner, link count and content of everything in `folder`.
    pub fn snapshot(&self, folder: &str) -> String {
        let list = "find . -exec stat -c '%N %A %u:%g %h' {} + | sort; find . -type f -exec sha1sum {} + | sort";
        self.run(&format!("cd {folder} || exit; {list}"))
    }

    /// The id and command line of each process that has come since the start.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let describe = |entry: std::fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok().filter(|pid| !self.residents.contains(pid))?;
            Some((pid, String::from_utf8_lossy(&std::fs::read(entry.path().join("cmdline")).ok()?).replace('\0', " ")))
        };
        std::fs::read_dir(self.path("/proc")).unwrap().flatten().filter_map(describe).collect()
    }

    /// The files that errand made for its own use.
    pub fn temporary_files(&self) -> Vec<PathBuf> {
        let (mut found, mut folders) = (Vec::new(), vec![self.path("/"), self.path("/dev/shm")]);
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.contains("errand") {
                    found.push(entry.path());
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !["usr", "proc", "sys", "dev"].contains(&&*name)
                {
                    folders.push(entry.path());
                }
            }
        }
        found
    }

    /// For a host whose runner has lost its controller. It removes the outcomes that are kept for `--resume`.
    #[track_caller]
    pub fn assert_only_outcomes_stay(&self) {
        eventually(|| self.processes().is_empty());
        let outcomes = self.temporary_files().into_iter().filter(|path| path.ends_with(".errand-outcomes"));
        outcomes.for_each(|folder| std::fs::remove_dir_all(folder).unwrap());
        self.assert_nothing_stays();
    }

    #[track_caller]
    pub fn assert_nothing_stays(&self) {
        let is_clean = eventually(|| self.processes().is_empty() && self.temporary_files().is_empty());
        assert!(is_clean, "left behind: {:?} {:?}", self.processes(), self.temporary_files());
    }
}
