//! Cases: a small project, commands to run in it, and the transcript that they must give.
//!
//! tests/cases/README.md describes the format.

mod transcript;

use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use regex_lite::Regex;

const EXPECTED_MARKER: &str = "-- expected --\n";
const TIME_LIMIT: Duration = Duration::from_secs(300);

pub struct Case {
    pub path: PathBuf,
    /// Everything before the transcript.
    inputs: String,
    pub expected: Vec<String>,
}

/// What runs a case.
#[derive(Clone)]
pub struct Programs {
    /// Holds `ansible-playbook` and its siblings.
    pub folder: PathBuf,
    pub environment: Vec<(&'static str, String)>,
}

pub struct Transcript {
    pub lines: Vec<String>,
    /// Standard output and standard error as they came, to show beside a difference.
    pub raw: String,
}

impl Case {
    pub fn read(path: &Path) -> io::Result<Self> {
        let text = std::fs::read_to_string(path)?;
        let (inputs, expected) = text.split_once(EXPECTED_MARKER).unwrap_or((&text, ""));
        Ok(Self { path: path.into(), inputs: inputs.into(), expected: expected.lines().map(String::from).collect() })
    }

    /// Every case below `folder`, by name.
    pub fn find(folder: &Path) -> io::Result<Vec<Self>> {
        let mut cases = Vec::new();
        for path in transcript::entries_below(folder)? {
            if path.extension().is_some_and(|extension| extension == "case") {
                cases.push(Self::read(&path)?);
            }
        }
        Ok(cases)
    }

    pub fn topic(&self) -> &str {
        self.path.parent().and_then(Path::file_name).and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.inputs.contains(text)
    }

    /// These change users, packages or /etc.
    pub fn needs_sandbox(&self) -> bool {
        self.topic() == "system"
    }

    pub fn record(&self, transcript: &Transcript) -> io::Result<()> {
        std::fs::write(&self.path, format!("{}{EXPECTED_MARKER}{}\n", self.inputs, transcript.lines.join("\n")))
    }

    /// Writes the case's files, and returns the script that runs its commands.
    fn unpack(&self, root: &Path) -> io::Result<String> {
        let marker = Regex::new(r"(?m)^-- (\S+)( executable)? --\n").expect("the pattern is valid");
        let mut script = String::from("umask 022\n");
        for (header, body) in marker.captures_iter(&self.inputs).zip(marker.split(&self.inputs).skip(1)) {
            if &header[1] == "commands" {
                for command in body.lines().filter(|line| !line.trim().is_empty()) {
                    let quoted = command.replace('\'', r"'\''");
                    script += &format!("printf '\\n$ %s\\n' '{quoted}'\n{command}\nprintf '\\n[exit %d]\\n' $?\n");
                }
                continue;
            }
            let path = root.join(&header[1]);
            std::fs::create_dir_all(path.parent().unwrap_or(root))?;
            std::fs::write(&path, body)?;
            std::fs::set_permissions(
                &path,
                PermissionsExt::from_mode(if header.get(2).is_some() { 0o755 } else { 0o644 }),
            )?;
        }
        Ok(script)
    }

    pub fn run(&self, programs: &Programs) -> io::Result<Transcript> {
        // SAFETY: umask cannot fail, and every thread sets the same one.
        unsafe { libc::umask(0o022) };
        let scratch = tempfile::tempdir()?;
        let [root, home, errors] =
            ["case", "home", "stderr"].map(|name| scratch.path().canonicalize().unwrap_or_default().join(name));
        [root.join("out"), home.clone()].iter().try_for_each(std::fs::create_dir_all)?;
        let mut shell = Command::new(if self.needs_sandbox() {
            crate::workspace_root().join("tests/sandbox")
        } else {
            "bash".into()
        });
        if self.needs_sandbox() {
            shell.arg(scratch.path()).arg(&programs.folder).arg("bash");
        }
        shell.args(["-c", &self.unpack(&root)?]).current_dir(&root).env_clear();
        shell
            .env("PATH", format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", programs.folder.display()))
            .env("HOME", home)
            .env("ROOT", &root);
        shell.envs([("LANG", "C.UTF-8"), ("TZ", "UTC"), ("ANSIBLE_FORKS", "1"), ("ANSIBLE_PIPELINING", "1")]);
        shell.env("ANSIBLE_PYTHON_INTERPRETER", "/usr/bin/python3").envs(programs.environment.clone());
        let output = output_in_time(shell.stderr(std::fs::File::create(&errors)?))?;
        let raw = format!("{output}\n{}", String::from_utf8_lossy(&std::fs::read(errors)?));
        Ok(Transcript { lines: transcript::of(&output, &root)?, raw })
    }
}

/// In a session of its own, so that nothing can prompt on the terminal of whoever runs the tests.
fn output_in_time(command: &mut Command) -> io::Result<String> {
    // SAFETY: setsid is safe between fork and exec.
    unsafe { command.pre_exec(|| if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }) };
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let (mut stdout, (sender, receiver)) = (child.stdout.take().expect("it is piped"), mpsc::channel());
    std::thread::spawn(move || {
        let mut output = Vec::new();
        sender.send(stdout.read_to_end(&mut output).map(|_| output))
    });
    let output = receiver.recv_timeout(TIME_LIMIT);
    if output.is_err() {
        // SAFETY: the child has not been waited for, so the group is still its own.
        unsafe { libc::killpg(child.id() as i32, libc::SIGKILL) };
    }
    child.wait()?;
    Ok(String::from_utf8_lossy(&output.map_err(|_| io::ErrorKind::TimedOut)??).into_owned())
}
