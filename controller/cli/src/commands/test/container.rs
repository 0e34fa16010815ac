//! The container of a test. It is removed however errand ends, unless `--keep` is given.

use std::io::{BufRead, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base::config::Setting;
use base::config::paths::is_installed;
use base::config::settings::connection::*;
use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::open_files;
use base::value::Value;
use clap::Args;
use pycompat::shlex;

use crate::commands::bad_options;

/// Starts the container, and removes it when its input ends, which it does even if errand is killed.
const KEEPER: &str = r#"
trap '' HUP INT PIPE QUIT TERM
engine=$1 name=$2 keep=$3
shift 3
said=$("$engine" "$@" 2>&1 </dev/null)
status=$?
printf '%s\n%s\n\0' "$status" "$said"
read -r _
[ "$status$keep" != 0true ] || exit 0
"$engine" kill "$name" >/dev/null 2>&1
"$engine" rm --force --volumes "$name" 2>&1 >/dev/null || [ "$status" != 0 ]
"#;
const IDLE: &str = "while :; do sleep 3600 & wait; done";

#[derive(Args)]
#[command(next_help_heading = "The container")]
pub struct ContainerFlags {
    /// The image to start from. It needs only a POSIX shell
    #[arg(long)]
    pub image: String,
    /// The program that runs it [default: docker, or podman if only that is installed]
    #[arg(long, value_parser = ["docker", "podman"])]
    engine: Option<String>,
    /// Its first process, such as /sbin/init [default: a shell that waits]
    #[arg(long)]
    command: Option<String>,
    /// Start the image's own entry point and command instead
    #[arg(long, conflicts_with = "command")]
    image_command: bool,
    /// One more argument for `docker run`, such as --run-arg=--privileged
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    run_arg: Vec<String>,
    /// Wait until this shell command succeeds there
    #[arg(long, value_name = "COMMAND")]
    ready: Option<String>,
    /// How long to wait for that
    #[arg(long, value_name = "SECONDS", default_value_t = 60, requires = "ready", value_parser = clap::value_parser!(u32).range(1..))]
    ready_timeout: u32,
    /// The user that tasks start as
    #[arg(short, long, default_value = "root")]
    user: String,
    /// Leave it running afterwards
    #[arg(long)]
    pub keep: bool,
}

pub struct Container<'a> {
    flags: &'a ContainerFlags,
    pub engine: &'a str,
    pub name: String,
    keeper: Option<(Child, BufReader<ChildStdout>)>,
}

impl<'a> Container<'a> {
    /// Starts nothing yet.
    pub fn new(flags: &'a ContainerFlags) -> Result<Self> {
        if flags.image.is_empty() || flags.image.starts_with('-') {
            return Err(bad_options(format!("'{}' is not the name of an image.", flags.image)));
        }
        let wanted = flags.engine.as_deref().map_or(vec!["docker", "podman"], |engine| vec![engine]);
        let engine = wanted.iter().find(|engine| is_installed(engine)).ok_or_else(|| {
            Diagnostic::new(format!("A test needs {} on the PATH.", wanted.join(" or "))).hint("Install it.")
        })?;
        Ok(Self { flags, engine, name: format!("errand-test-{:016x}", fastrand::u64(..)), keeper: None })
    }

    /// Every setting that has a say in where a command goes.
    pub fn route(&self) -> Vec<(&'static Setting, Value)> {
        let (name, user) = (self.name.as_str(), self.flags.user.as_str());
        let route = [
            (&DEFAULT_TRANSPORT, self.engine),
            (&DOCKER_HOST, name),
            (&PODMAN_HOST, name),
            (&DOCKER_USER, user),
            (&DEFAULT_REMOTE_USER, user),
            (&DOCKER_EXTRA_ARGS, ""),
            (&PODMAN_EXTRA_ARGS, ""),
            (&PODMAN_EXECUTABLE, "podman"),
        ];
        route.map(|(setting, value)| (setting, value.into())).into()
    }

    pub fn start(&mut self) -> Result<()> {
        let flags = self.flags;
        let words = match &flags.command {
            Some(line) => (shlex::split(line).ok().filter(|words| !words.is_empty()))
                .ok_or_else(|| bad_options("--command needs a program, and quotes that are balanced."))?,
            None if flags.image_command => Vec::new(),
            None => ["/bin/sh", "-c", IDLE].map(String::from).into(),
        };
        let mut keeper = open_files::command("/bin/sh");
        keeper.args(["-c", KEEPER, "errand-test", self.engine, &self.name, &flags.keep.to_string()]);
        keeper.args(["run", "--detach", "--label=errand.test"]).args(&flags.run_arg).args(["--name", &self.name]);
        keeper.args(words.first().map(|program| format!("--entrypoint={program}")));
        keeper.arg(&flags.image).args(words.iter().skip(1));
        // In a group of its own, so that a signal to errand's group does not reach it.
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut child = keeper.spawn().context(|| "Unable to start /bin/sh")?;
        let output = child.stdout.take().ok_or_else(|| Diagnostic::new("Unable to read from /bin/sh."))?;
        let mut answer = Vec::new();
        self.keeper.insert((child, BufReader::new(output))).1.read_until(0, &mut answer)?;
        match String::from_utf8_lossy(&answer).trim_end_matches(['\0', '\n']).split_once('\n') {
            Some(("0", _)) => Ok(()),
            other => {
                let said = other.map_or("it gave no reason", |(_, said)| said);
                Err(Diagnostic::new(format!("{} could not start {}: {said}", self.engine, flags.image))
                    .hint("Check the image's name, and that it has /bin/sh or the program of --command."))
            }
        }
    }

    /// Also returns when the test is `interrupted`.
    pub fn await_readiness(&self, interrupted: &AtomicBool) -> Result<()> {
        let Some(probe) = &self.flags.ready else { return Ok(()) };
        let deadline = Instant::now() + Duration::from_secs(self.flags.ready_timeout.into());
        let mut command = open_files::command(self.engine);
        command.args(["exec", &format!("--user={}", self.flags.user), &self.name, "/bin/sh", "-c", probe]);
        let mut said = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(said.try_clone()?).stderr(said.try_clone()?);
        let mut attempt = command.spawn()?;
        let (why, hint) = loop {
            std::thread::sleep(Duration::from_millis(100));
            match attempt.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(_) if !self.is_running() => {
                    break ("has stopped".into(), "Check its first process, or --command.");
                }
                _ if interrupted.load(Ordering::Relaxed) || Instant::now() >= deadline => {
                    let why = format!("was not ready after {} s", self.flags.ready_timeout);
                    break (why, "Raise --ready-timeout, or look inside with --keep.");
                }
                Some(_) => attempt = command.spawn()?,
                None => {}
            }
        };
        _ = attempt.kill();
        attempt.wait()?;
        if interrupted.load(Ordering::Relaxed) {
            return Ok(());
        }
        said.rewind()?;
        let last_line = BufReader::new(said).lines().map_while(Result::ok).last().unwrap_or_default();
        Err(Diagnostic::new(format!("The container {why}: '{probe}' did not succeed. {last_line}").trim_end())
            .hint(hint))
    }

    fn is_running(&self) -> bool {
        let mut inspect = open_files::command(self.engine);
        inspect.args(["container", "inspect", "--format={{.State.Running}}", &self.name]).stdin(Stdio::null());
        inspect.output().is_ok_and(|answer| answer.stdout.starts_with(b"true"))
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        let Some((mut keeper, mut output)) = self.keeper.take() else { return };
        drop(keeper.stdin.take());
        let mut said = String::new();
        _ = output.read_to_string(&mut said);
        if !keeper.wait().is_ok_and(|status| status.success()) {
            let warning = Diagnostic::new(format!("The container was not removed: {}", said.trim()));
            warn(warning.hint(format!("Run '{} rm --force {}'.", self.engine, self.name)));
        }
    }
}
