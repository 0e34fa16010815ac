//! A container of a test. It is removed however errand ends, unless `--keep` is given.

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

/// Makes something, and runs a script that removes it when its input ends, which it does even if errand is killed.
const KEEPER: &str = r#"
trap '' HUP INT PIPE QUIT TERM
engine=$1 name=$2 keep=$3 remove=$4
shift 4
said=$("$engine" "$@" 2>&1 </dev/null)
status=$?
printf '%s\n%s\n\0' "$status" "$said"
read -r _
[ "$status$keep" != 0true ] || exit 0
eval "$remove" || [ "$status" != 0 ]
"#;
const REMOVE_CONTAINER: &str =
    r#""$engine" kill "$name" >/dev/null 2>&1; "$engine" rm --force --volumes "$name" 2>&1 >/dev/null"#;
/// After errand was killed, its containers may take a while to go.
const REMOVE_NETWORK: &str = r#"
[ "$status" = 0 ] && for _ in $(seq 60); do said=$("$engine" network rm "$name" 2>&1) && exit; sleep 1; done
echo "$said"; false
"#;
const IDLE: &str = "while :; do sleep 3600 & wait; done";

#[derive(Args, Clone)]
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

impl ContainerFlags {
    /// It also refuses an image that is no name.
    pub fn engine(&self) -> Result<&'static str> {
        check_image(&self.image)?;
        let wanted = Vec::from_iter(
            ["docker", "podman"].into_iter().filter(|it| self.engine.as_ref().is_none_or(|named| named == it)),
        );
        wanted.iter().copied().find(|engine| is_installed(engine)).ok_or_else(|| {
            Diagnostic::new(format!("A test needs {} on the PATH.", wanted.join(" or "))).hint("Install it.")
        })
    }
}

fn check_image(image: &str) -> Result<()> {
    match image.is_empty() || image.starts_with('-') {
        true => Err(bad_options(format!("'{image}' is not the name of an image."))),
        false => Ok(()),
    }
}

/// A host that is to have a container.
#[derive(Default)]
pub struct Member {
    pub host: String,
    /// In place of `--image`.
    pub image: Option<String>,
    /// Its real `ansible_host`.
    pub address: Option<String>,
}

/// The process that runs [`KEEPER`].
pub struct Keeper {
    child: Child,
    output: BufReader<ChildStdout>,
    /// What to run if it fails.
    removal: String,
}

impl Keeper {
    fn begin(
        engine: &str,
        name: &str,
        keep: bool,
        remove: &str,
        arguments: &[String],
        removal: String,
    ) -> Result<Self> {
        let mut keeper = open_files::command("/bin/sh");
        keeper.args(["-c", KEEPER, "errand-test", engine, name, &keep.to_string(), remove]).args(arguments);
        // In a group of its own, so that a signal to errand's group does not reach it.
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut child = keeper.spawn().context(|| "Unable to start /bin/sh")?;
        let output = child.stdout.take().ok_or_else(|| Diagnostic::new("Unable to read from /bin/sh."))?;
        Ok(Self { child, output: BufReader::new(output), removal })
    }

    pub fn of_network(engine: &str, name: &str, options: &[&str], keep: bool) -> Result<Self> {
        let words = ["network", "create", "--label=errand.test"].into_iter().chain(options.iter().copied());
        let (words, removal) =
            (Vec::from_iter(words.chain([name]).map(String::from)), format!("{engine} network rm {name}"));
        let mut keeper = Self::begin(engine, name, keep, REMOVE_NETWORK, &words, removal)?;
        keeper.await_made().context(|| format!("{engine} could not make a network"))?;
        Ok(keeper)
    }

    fn await_made(&mut self) -> Result<()> {
        let mut answer = Vec::new();
        self.output.read_until(0, &mut answer)?;
        match String::from_utf8_lossy(&answer).trim_end_matches(['\0', '\n']).split_once('\n') {
            Some(("0", _)) => Ok(()),
            other => Err(Diagnostic::new(other.map_or("it gave no reason", |(_, said)| said))),
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let mut said = String::new();
        _ = self.output.read_to_string(&mut said);
        if !self.child.wait().is_ok_and(|status| status.success()) {
            let warning = Diagnostic::new(format!("A part of the test was not removed: {}", said.trim()));
            warn(warning.hint(format!("Run '{}'.", self.removal)));
        }
    }
}

pub struct Container {
    flags: ContainerFlags,
    engine: &'static str,
    pub name: String,
    network: Option<String>,
    /// On that network.
    pub address: String,
    keeper: Keeper,
}

fn is_dns_name(name: &&String) -> bool {
    let is_label = |label: &str| {
        label.starts_with(|c: char| c.is_ascii_alphanumeric())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    name.len() < 64
        && name.split('.').all(is_label)
        && name.parse::<std::net::IpAddr>().is_err()
        && *name != "localhost"
}

impl Container {
    /// On a `network`, the member's names lead to it.
    pub fn begin(
        flags: &ContainerFlags,
        engine: &'static str,
        name: String,
        member: &Member,
        network: Option<&str>,
    ) -> Result<Self> {
        let flags = ContainerFlags { image: member.image.as_ref().unwrap_or(&flags.image).clone(), ..flags.clone() };
        check_image(&flags.image)?;
        let command = match &flags.command {
            Some(line) => (shlex::split(line).ok().filter(|words| !words.is_empty()))
                .ok_or_else(|| bad_options("--command needs a program, and quotes that are balanced."))?,
            None if flags.image_command => Vec::new(),
            None => ["/bin/sh", "-c", IDLE].map(String::from).into(),
        };
        let mut words = Vec::from(["run", "--detach", "--label=errand.test"].map(String::from));
        if let Some(network) = network {
            words.push(format!("--network={network}"));
            words.extend(Some(&member.host).filter(is_dns_name).map(|host| format!("--hostname={host}")));
            let names = [&member.host].into_iter().chain(&member.address).filter(is_dns_name);
            words.extend(names.map(|name| format!("--network-alias={name}")));
        }
        words.extend(flags.run_arg.iter().cloned().chain([format!("--name={name}")]));
        words.extend(command.first().map(|program| format!("--entrypoint={program}")));
        words.extend([&flags.image].into_iter().chain(command.iter().skip(1)).cloned());
        let keeper =
            Keeper::begin(engine, &name, flags.keep, REMOVE_CONTAINER, &words, format!("{engine} rm --force {name}"))?;
        Ok(Self { flags, engine, name, network: network.map(String::from), address: String::new(), keeper })
    }

    pub fn await_start(&mut self) -> Result<()> {
        let failed = || format!("{} could not start {}", self.engine, self.flags.image);
        let hint = "Check the image's name, and that it has /bin/sh or the program of --command.";
        self.keeper.await_made().context(failed).map_err(|error| error.hint(hint))?;
        if let Some(network) = &self.network {
            self.address = self.inspect(&format!("(index .NetworkSettings.Networks \"{network}\").IPAddress"));
            if self.address.is_empty() {
                return Err(Diagnostic::new("It has stopped, or is not on the test's network.")
                    .context(failed())
                    .hint(hint));
            }
        }
        Ok(())
    }

    /// Starts its removal, which dropping it waits for.
    pub fn let_go(&mut self) {
        drop(self.keeper.child.stdin.take());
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
                Some(_) if self.inspect(".State.Running") != "true" => {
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

    fn inspect(&self, expression: &str) -> String {
        let mut inspect = open_files::command(self.engine);
        inspect
            .args(["container", "inspect", &format!("--format={{{{{expression}}}}}"), &self.name])
            .stdin(Stdio::null());
        inspect.output().map(|answer| String::from_utf8_lossy(&answer.stdout).trim().into()).unwrap_or_default()
    }
}
