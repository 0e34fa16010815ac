//! The errand binary in a home of its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use tempfile::TempDir;

use super::{Host, Report, eventually, output_of, write_file};

/// The private and the public half of the key that every machine accepts.
pub fn client_key() -> &'static (String, String) {
    static KEY: OnceLock<(String, String)> = OnceLock::new();
    KEY.get_or_init(|| {
        let folder = tempfile::tempdir().unwrap();
        output_of(Command::new("ssh-keygen").args(["-q", "-N", "", "-t", "ed25519", "-f", "key"]).current_dir(&folder));
        ["key", "key.pub"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap()).into()
    })
}

/// A play of these tasks, a YAML list, for all hosts and without facts.
pub(super) fn play_of(tasks: &str) -> String {
    format!("- hosts: all\n  gather_facts: false\n  tasks:\n    {}\n", tasks.replace('\n', "\n    "))
}

pub struct Controller {
    home: TempDir,
}

impl Default for Controller {
    fn default() -> Self {
        Self { home: tempfile::tempdir().unwrap() }
    }
}

impl Controller {
    /// With `host` in its inventory as `web`. Where there is sudo, it logs in as a plain user, as people do.
    pub fn of(host: &Host) -> Self {
        let controller = Self::default();
        controller.add("web", host, if host.has_sudo_user { "ansible_user=deploy ansible_become=true" } else { "" });
        controller
    }

    /// The same, logging in as this user, and without become.
    pub fn logging_in(user: &str, host: &Host) -> Self {
        let controller = Self::default();
        controller.add("web", host, &format!("ansible_user={user}"));
        controller
    }

    /// `variables` beat the host's own.
    pub fn add(&self, name: &str, host: &Host, variables: &str) {
        self.append("hosts.ini", &format!("{name} {} {variables}\n", host.variables));
        if !host.known_host.is_empty() {
            self.append(".ssh/known_hosts", &host.known_host);
            self.write(".ssh/id_ed25519", &client_key().0);
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        write_file(&self.path(name), content.as_ref(), 0o600);
    }

    pub fn write_script(&self, name: &str, script: &str) {
        write_file(&self.path(name), format!("#!/bin/sh\n{script}\n").as_bytes(), 0o755);
    }

    pub fn append(&self, name: &str, text: &str) {
        self.write(name, fs::read_to_string(self.path(name)).unwrap_or_default() + text);
    }

    /// Runs a script in its home.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        output_of(Command::new("sh").args(["-ec", script]).current_dir(&self.home).env("HOME", self.home.path()))
    }

    pub fn errand(&self, arguments: &[&str]) -> Invocation {
        self.program(&crate::errand_binary()).args(arguments)
    }

    /// The controller's own `bin` folder comes first in `PATH`.
    pub fn program(&self, program: &Path) -> Invocation {
        let mut command = Command::new(program);
        let path = format!("{}:{}:/usr/sbin", self.path("bin").display(), std::env::var("PATH").unwrap());
        command.current_dir(&self.home).env_clear().env("PATH", path).env("HOME", self.home.path());
        command.envs(std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("DOCKER_")));
        Invocation(command)
    }

    /// Runs [`play_of`] them.
    pub fn tasks(&self, tasks: &str) -> Invocation {
        self.write("site.yml", play_of(tasks));
        self.errand(&["playbook", "-i", "hosts.ini", "site.yml"])
    }

    /// `errand undo` for all hosts.
    pub fn undo(&self, flags: &[&str]) -> Invocation {
        self.errand(&["undo", "all", "-i", "hosts.ini"]).args(flags)
    }

    pub fn ping(&self) -> Invocation {
        self.tasks("- ping:")
    }
}

pub struct Invocation(Command);

impl Invocation {
    pub fn args(mut self, arguments: &[impl AsRef<OsStr>]) -> Self {
        self.0.args(arguments);
        self
    }

    /// Sets an extra variable.
    pub fn var(self, name: &str, value: &str) -> Self {
        self.args(&["-e", &serde_json::json!({ name: value }).to_string()])
    }

    pub fn resume(self, stopped: &Report) -> Self {
        self.args(&["--resume", &stopped.token()])
    }

    pub fn mode(self, mode: &str) -> Self {
        self.args(&["--exec-mode", mode])
    }

    pub fn client(self, client: &str) -> Self {
        self.var("errand_ssh_client", client)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    #[must_use = "say how it must have ended"]
    pub fn run(self) -> Report {
        self.start().finish()
    }

    pub fn start(mut self) -> Running {
        let (reader, writer) = io::pipe().unwrap();
        self.0.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).process_group(0);
        Running::new(self.0, reader, None)
    }

    /// Nobody reads its stdout. The report has its stderr.
    #[must_use = "say how it must have ended"]
    pub fn run_with_closed_output(mut self) -> Report {
        let ((reader, writer), (_, unread)) = (io::pipe().unwrap(), io::pipe().unwrap());
        self.0.stdin(Stdio::null()).stdout(unread).stderr(writer).process_group(0);
        Running::new(self.0, reader, None).finish()
    }

    pub fn start_on_terminal(mut self) -> Running {
        let open = |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap();
        let near = open("/dev/ptmx");
        let mut number: libc::c_uint = 0;
        // SAFETY: the descriptor is open, and TIOCGPTN writes one unsigned int.
        assert!(unsafe {
            libc::unlockpt(near.as_raw_fd()) == 0 && libc::ioctl(near.as_raw_fd(), libc::TIOCGPTN, &mut number) == 0
        });
        let far = || open(&format!("/dev/pts/{number}"));
        self.0.stdin(far()).stdout(far()).stderr(far()).env("TERM", "xterm");
        // SAFETY: the closure makes only system calls.
        unsafe {
            self.0.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            });
        }
        Running::new(self.0, near.try_clone().unwrap(), Some(near))
    }
}

pub struct Running {
    child: Child,
    output: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
    keyboard: Option<File>,
}

impl Running {
    fn new(mut command: Command, mut source: impl Read + Send + 'static, keyboard: Option<File>) -> Self {
        let output = Arc::<Mutex<Vec<u8>>>::default();
        let (child, shared) = (command.spawn().unwrap(), output.clone());
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                shared.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { child, output, reader: Some(reader), keyboard }
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into()
    }

    #[track_caller]
    pub fn await_output(&self, text: &str) {
        self.await_output_times(1, text);
    }

    #[track_caller]
    pub fn await_output_times(&self, count: usize, text: &str) {
        assert!(eventually(|| self.output().matches(text).count() >= count), "no {text:?} in:\n{}", self.output());
    }

    /// Types once the prompt shows. A secret waits until the echo is off, since turning it off drops what was typed.
    #[track_caller]
    pub fn answer(&mut self, prompt: &str, text: &str, is_secret: bool) {
        self.await_output(prompt);
        let keyboard = self.keyboard.as_mut().unwrap();
        // SAFETY: termios is plain data, which tcgetattr fills.
        let echoes = || unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            libc::tcgetattr(keyboard.as_raw_fd(), &mut settings);
            settings.c_lflag & libc::ECHO != 0
        };
        assert!(eventually(|| !is_secret || !echoes()));
        writeln!(keyboard, "{text}").unwrap();
    }

    /// Signals its process group, as a terminal does.
    pub fn signal(&self, signal: i32) {
        // SAFETY: the group is that of a child that has not been waited for.
        assert_eq!(unsafe { libc::killpg(self.child.id() as i32, signal) }, 0);
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    #[must_use = "say how it must have ended"]
    pub fn finish(mut self) -> Report {
        assert!(eventually(|| self.has_ended()), "errand hangs:\n{}", self.output());
        self.wait()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits without a limit, and returns at the very end, as a benchmark needs.
    #[must_use = "say how it must have ended"]
    pub fn wait(mut self) -> Report {
        self.reader.take().unwrap().join().unwrap();
        Report { code: self.child.wait().unwrap().code(), output: self.output() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
