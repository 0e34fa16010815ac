//! SSH through the system's `ssh` program. One master connection serves all the commands on a host.

use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use base::config::accounts::local_user;
use base::config::paths;
use base::diagnostic::{Diagnostic, trace};
use base::open_files;
use parking_lot::Mutex;
use pycompat::shlex;
use tempfile::TempDir;

use super::askpass::Prompter;
use super::attempt::{Attempt, LoginFailure, failure};
use super::authentication::wrong_password;
use super::host_key::remedy_for_unknown;
use super::known_hosts::KnownHosts;
use super::options::SshOptions;
use super::route::SshRoute;
use super::route::refuse_shell_syntax;
use crate::connection::STALE_AFTER;
use crate::connection::{Error, ProcessStream, Received, Result, Stop, Stream, TICK, Timeout, Wait, Wiring};

/// What ssh says when it is the link that ended, and not the command.
const LINK_ERRORS: &[&str] =
    &["closed by remote host", "not responding", "client_loop:", "Connection reset", "Connection closed by", "ssh: "];

/// Socket paths hold about 100 bytes, and both we and ssh add a name to the folder.
const MAX_FOLDER_LENGTH: usize = 64;

pub struct OpenSsh {
    route: SshRoute,
    arguments: Vec<String>,
    /// For sockets, and private to this user.
    folder: PathBuf,
    _temporary_folder: Option<TempDir>,
    /// The socket of the master connection, if that is ours to end.
    own_master: Option<PathBuf>,
    shares_master: bool,
    last_heard: Mutex<Instant>,
    interrupted: Arc<AtomicBool>,
}

impl OpenSsh {
    pub(super) fn connect(attempt: &Attempt) -> Result<Arc<Self>, LoginFailure> {
        let client = Arc::new(Self::configure(attempt).map_err(|report| LoginFailure::Final(Error::Failed(report)))?);
        trace(attempt.host, || format!("EXEC {} {}", attempt.route.executable, shlex::join(&client.arguments)));
        let mut stream = client.clone().start(&["-T"], "exit 0", Wiring::Pipes).map_err(LoginFailure::Final)?;
        let limit = attempt.route.timeout.saturating_mul(2).saturating_add(attempt.keep_alive.limit);
        let (code, said) = stream.finish(limit, attempt.stop)?;
        if code != 255 {
            return Ok(client);
        }
        let prompter = stream.prompter.take();
        let prompter = prompter.as_ref();
        if prompter.is_some_and(|prompter| {
            prompter.password_was_wrong || (prompter.password_was_sent && said.contains("Permission denied"))
        }) {
            return Err(LoginFailure::lasting(wrong_password(&said)));
        }
        let question = prompter.and_then(|prompter| prompter.refused_key.as_deref());
        if question.is_some() || said.contains("Host key verification failed") {
            return Err(LoginFailure::lasting(client.explain_host_key(attempt, question, &said)));
        }
        Err(match failure(&said) {
            report if said.contains("Permission denied") => LoginFailure::lasting(report),
            // A proxy that cannot reach the host closes just as early, but says why.
            report if said.starts_with("kex_exchange_identification") => LoginFailure::Busy(report),
            report => LoginFailure::Transient(report),
        })
    }

    fn configure(attempt: &Attempt) -> base::diagnostic::Result<Self> {
        let (route, options) = (attempt.route, attempt.options);
        if route.key.is_some() {
            return Err(Diagnostic::new(
                "ansible_private_key works only with the ssh2 client, and this host needs OpenSSH.",
            )
            .hint("Load the key into ssh-agent, or use ansible_ssh_private_key_file."));
        }
        refuse_shell_syntax(&route.address, options.user_in_arguments())?;
        let (folder, temporary_folder) = socket_folder(route)?;
        let option = |name: &str, value: &str| ["-o".to_owned(), format!("{name}={value}")];
        let quoted = |path: &Path| format!("\"{}\"", path.display()).replace('%', "%%");
        // The first value of an option wins, and these have already taken the user's into account.
        let mut arguments = Vec::new();
        arguments.extend(option("ServerAliveInterval", &attempt.keep_alive.interval.as_secs().to_string()));
        arguments.extend(option("ServerAliveCountMax", &attempt.keep_alive.count_max().to_string()));
        let shared_path = if attempt.may_share_master { options.shared_control_path() } else { None };
        let named_path =
            if attempt.may_share_master && shared_path.is_none() { route.control_path.as_ref() } else { None };
        let mut own_master = None;
        if let Some(path) = named_path {
            let path = path.replace("%(directory)s", &folder.to_string_lossy()).replace("%%", "%");
            arguments.extend(option("ControlPath", &format!("\"{path}\"")));
        } else if shared_path.is_none() {
            let wants_master = !options.is_off("ControlPath") && !options.is_off("ControlMaster");
            own_master = wants_master.then(|| folder.join(random_name()));
            arguments.extend(option("ControlPath", &own_master.as_deref().map_or("none".into(), quoted)));
        }
        arguments.extend(route.arguments());
        let mut add = |name: &str, value: &str| arguments.extend(option(name, value));
        if own_master.is_some() {
            add("ControlMaster", "auto");
            add("ControlPersist", "60s");
        }
        add("NumberOfPasswordPrompts", if route.password.is_some() { "1" } else { "3" });
        if options.is_on("RemoteCommand") {
            add("RemoteCommand", "none");
        }
        // ssh ignores HOME, so it is pointed at the files that the ssh2 client would read.
        if local_user().is_some_and(|user| user.home != options.home) {
            if options.value("UserKnownHostsFile").is_none() {
                add("UserKnownHostsFile", &quoted(&options.home.join(".ssh/known_hosts")));
            }
            for file in options.identity_files().iter().filter(|file| file.exists()) {
                add("IdentityFile", &quoted(file));
            }
        }
        arguments.extend(config_in_other_home(options));
        let interrupted = attempt.stop.interrupted.clone();
        Ok(Self {
            route: route.clone(),
            arguments,
            folder,
            _temporary_folder: temporary_folder,
            own_master,
            shares_master: shared_path.is_some() || named_path.is_some(),
            last_heard: Instant::now().into(),
            interrupted,
        })
    }

    /// ssh shows the fingerprint only for some refusals, and otherwise has to be asked.
    fn explain_host_key(self: &Arc<Self>, attempt: &Attempt, question: Option<&str>, said: &str) -> Diagnostic {
        let find_fingerprint = |text: &str| {
            let word = text.split_whitespace().rfind(|word| word.starts_with("SHA256:"))?;
            Some(word.trim_end_matches('.').to_owned())
        };
        let ask_again = || {
            let (_, log) = self
                .clone()
                .start(&["-T", "-v"], "exit 0", Wiring::Pipes)
                .ok()?
                .finish(attempt.keep_alive.limit, attempt.stop)
                .ok()?;
            find_fingerprint(log.lines().rfind(|line| line.contains("Server host key"))?)
        };
        let fingerprint = question.and_then(find_fingerprint).or_else(|| find_fingerprint(said)).or_else(ask_again);
        let known = KnownHosts::read(attempt.options);
        let (state, remedy) = match said {
            _ if said.contains("REVOKED") => ("is revoked", "Give the host a new key.".into()),
            _ if said.contains("HAS CHANGED") => {
                ("has changed", "If that is expected, remove the old one with ssh-keygen -R.".into())
            }
            _ if attempt.options.proxy().is_none() => ("is not known", remedy_for_unknown(attempt, &known)),
            _ => ("is not known", "If that is the right fingerprint, connect once with ssh and accept it.".into()),
        };
        let subject = question.and_then(|text| text.split('\'').nth(1)).unwrap_or("the server");
        let words: Vec<_> =
            said.lines().map(|line| line.trim_matches(['@', ' '])).filter(|line| !line.is_empty()).collect();
        failure(format!(
            "Host key verification failed. The key of {subject}, {}, {state}. {remedy}\nssh said: {}",
            fingerprint.as_deref().unwrap_or("whose fingerprint ssh did not show"),
            words.join(" ")
        ))
    }

    pub fn open(self: Arc<Self>, line: &str, wiring: Wiring) -> Result<OpenSshStream> {
        self.start(if wiring == Wiring::Pipes { &["-T"] } else { &["-tt", "-e", "none"] }, line, wiring)
    }

    /// Whether the next command would go through a master connection that has been idle, and may be dead.
    pub fn may_be_stale(&self) -> bool {
        let has_master = self.shares_master || self.own_master.as_ref().is_some_and(|socket| socket.exists());
        has_master && self.last_heard.lock().elapsed() >= STALE_AFTER
    }

    fn start(self: Arc<Self>, flags: &[&str], line: &str, wiring: Wiring) -> Result<OpenSshStream> {
        let mut command = command(&self.route, &self.arguments, flags);
        command.arg(line);
        let prompter = Prompter::attach(&mut command, &self.folder.join(random_name())).map_err(|error| {
            Error::Failed(Diagnostic::from(error).context("Could not listen for the prompts of ssh"))
        })?;
        // What is typed goes through a pipe, since a second terminal on this side could alter it.
        let wiring = if wiring == Wiring::Terminal { Wiring::Pipes } else { wiring };
        Ok(OpenSshStream { process: ProcessStream::spawn(command, wiring)?, prompter: Some(prompter), client: self })
    }

    /// Sends a request to the master connection, and says whether there was one to take it.
    pub fn control(&self, request: &str) -> bool {
        consult(&self.route, &self.arguments, &["-O", request]).is_some()
    }
}

fn command(route: &SshRoute, arguments: &[String], flags: &[&str]) -> Command {
    let mut command = open_files::command(&route.executable);
    command.args(arguments).args(flags).arg("--").arg(&route.address);
    command
}

/// Runs ssh for something that needs no connection, and returns its output if it succeeds.
fn consult(route: &SshRoute, arguments: &[String], flags: &[&str]) -> Option<String> {
    let mut process = ProcessStream::spawn(command(route, arguments, flags), Wiring::Pipes).ok()?;
    let (mut received, stop) = (Received::default(), Stop::after(Duration::from_secs(5)));
    while received.exit.is_none() && stop.check().is_ok() && process.transfer(&[], &mut received, TICK.into()).is_ok() {
    }
    (received.exit == Some(0)).then(|| String::from_utf8_lossy(&received.stdout).into())
}

/// Runs ssh on the user's options alone, for a login whose names are safe to give it.
fn consult_about(route: &SshRoute, options: &SshOptions, flags: &[&str]) -> Option<String> {
    refuse_shell_syntax(&route.address, options.user_in_arguments()).ok()?;
    consult(route, &[route.arguments(), config_in_other_home(options)].concat(), flags)
}

pub(super) fn has_open_master(route: &SshRoute, options: &SshOptions) -> bool {
    let may_exist = |path| options.expand_path(path).is_none_or(|socket| socket.exists());
    options.shared_control_path().is_some_and(may_exist) && consult_about(route, options, &["-O", "check"]).is_some()
}

/// The options as ssh itself reads them, for a configuration that we cannot follow.
pub(super) fn effective_options(route: &SshRoute, options: &SshOptions) -> Option<SshOptions> {
    let mut effective = SshOptions::default();
    for line in consult_about(route, options, &["-G"])?.lines() {
        effective.add_line(line, "ssh -G");
    }
    Some(effective)
}

/// ssh ignores HOME, so it is pointed at the file that the ssh2 client would read.
fn config_in_other_home(options: &SshOptions) -> Vec<String> {
    let file = options.home.join(".ssh/config");
    if local_user().is_some_and(|user| user.home != options.home) && options.config_file.is_none() && file.exists() {
        return vec!["-F".into(), file.to_string_lossy().into()];
    }
    Vec::new()
}

impl Drop for OpenSsh {
    fn drop(&mut self) {
        if self.own_master.as_ref().is_some_and(|socket| socket.exists()) {
            self.control("exit");
        }
    }
}

fn random_name() -> String {
    format!("errand-{:010x}", fastrand::u64(..1 << 40))
}

fn socket_folder(route: &SshRoute) -> std::io::Result<(PathBuf, Option<TempDir>)> {
    let folder = paths::from_here(&route.control_path_dir);
    let is_private = || folder.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o077 == 0);
    if folder.as_os_str().len() <= MAX_FOLDER_LENGTH
        && std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).is_ok()
        && is_private()
    {
        return Ok((folder, None));
    }
    let private = std::fs::Permissions::from_mode(0o700);
    let temporary = tempfile::Builder::new().prefix("errand-").permissions(private).tempdir_in("/tmp")?;
    Ok((temporary.path().into(), Some(temporary)))
}

pub struct OpenSshStream {
    process: ProcessStream,
    /// Until the command speaks, ssh may still be logging in.
    prompter: Option<Prompter>,
    client: Arc<OpenSsh>,
}

impl OpenSshStream {
    fn pump(&mut self, outgoing: &[u8], received: &mut Received, mut wait: Wait) -> Result<usize> {
        if let Some(prompter) = &mut self.prompter {
            prompter.attend(
                &self.client.route,
                &Stop { interrupted: &self.client.interrupted, deadline: None, must_finish: false },
            )?;
            wait = wait.at_most(Duration::from_millis(10));
        }
        let before = received.stdout.len();
        let sent = self.process.transfer(outgoing, received, wait)?;
        self.prompter.take_if(|_| !received.stdout.is_empty());
        if received.stdout.len() > before {
            *self.client.last_heard.lock() = Instant::now();
        }
        Ok(sent)
    }

    /// The exit code, and what ssh said.
    fn finish(&mut self, limit: Duration, stop: &Stop) -> Result<(i32, String)> {
        self.process.close_input();
        let (mut received, mut timeout) = (Received::default(), Timeout::new(limit));
        loop {
            stop.check()?;
            self.pump(&[], &mut received, TICK.into())?;
            received.stdout.clear();
            received.stderr.drain(..received.stderr.len().saturating_sub(32 << 10));
            if let Some(code) = received.exit {
                return Ok((code, String::from_utf8_lossy(&received.stderr).replace('\r', "").trim().into()));
            }
            if timeout.has_run_out() {
                return Err(Error::Unreachable(failure(format!(
                    "ssh did not log in within {} seconds",
                    limit.as_secs()
                ))));
            }
        }
    }
}

impl Stream for OpenSshStream {
    fn transfer(&mut self, outgoing: &[u8], received: &mut Received, wait: Wait) -> Result<usize> {
        let sent = self.pump(outgoing, received, wait)?;
        // A command may exit with 255 too.
        if received.exit == Some(255) {
            let said = String::from_utf8_lossy(&received.stderr[received.stderr.len().saturating_sub(500)..]);
            let is_lost = match self.client.own_master {
                Some(_) => !self.client.control("check"),
                None => LINK_ERRORS.iter().any(|error| said.contains(error)),
            };
            if is_lost {
                let message = format!("The SSH connection to the host was lost. {}", said.trim());
                received.exit = None;
                return Err(Error::Unreachable(Diagnostic::new(message.trim_end())));
            }
        }
        Ok(sent)
    }

    fn close_input(&mut self) {
        self.process.close_input();
    }
}
