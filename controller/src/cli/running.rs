//! What `playbook` and `adhoc` share: the flags for reaching hosts, and the run itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::content::ModulePath;
use super::{Setup, Status};
use crate::config::settings::base::DEFAULT_FORKS;
use crate::config::settings::connection::*;
use crate::config::settings::output::DIFF_ALWAYS;
use crate::config::{Config, Setting, paths};
use crate::diagnostic::{Context, Diagnostic, Result, verbosity};
use crate::engine::{Event, Interrupt, Observer, Options, Run, Verdict};
use crate::playbook::TagFilter;
use crate::report::Screen;
use crate::session::Sessions;
use crate::value::{Map, Value};
use crate::vars::Store;
use crate::vault;

const INTERRUPTED: Status = 99;

#[derive(Args)]
pub struct RunFlags {
    /// Change nothing, and report what would change
    #[arg(short = 'C', long)]
    check: bool,
    /// Show how files and settings differ
    #[arg(short = 'D', long)]
    diff: bool,
    /// How many hosts to work on at once [default: 5]
    #[arg(short, long, value_parser = clap::value_parser!(i64).range(1..))]
    forks: Option<i64>,
    /// List the hosts that match, and run nothing
    #[arg(long)]
    pub list_hosts: bool,
    #[command(flatten)]
    modules: ModulePath,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    escalation: BecomeFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
struct ConnectionFlags {
    /// ssh, local, docker, podman, kubectl or chroot [default: ssh]
    #[arg(short, long)]
    connection: Option<String>,
    /// The user to log in as
    #[arg(short, long)]
    user: Option<String>,
    /// Seconds to wait for a connection [default: 10]
    #[arg(short = 'T', long, value_name = "SECONDS")]
    timeout: Option<i64>,
    /// The key to log in with
    #[arg(long, visible_alias = "key-file", value_name = "FILE")]
    private_key: Option<String>,
    /// Ask for the login password
    #[arg(short = 'k', long, conflicts_with = "connection_password_file")]
    ask_pass: bool,
    /// A file or script that gives the login password
    #[arg(long, visible_alias = "conn-pass-file", value_name = "FILE")]
    connection_password_file: Option<PathBuf>,
    /// More options for ssh, such as a ProxyJump
    #[arg(long, allow_hyphen_values = true, value_name = "ARGS")]
    ssh_common_args: Option<String>,
    /// Further options for ssh
    #[arg(long, allow_hyphen_values = true, value_name = "ARGS")]
    ssh_extra_args: Option<String>,
    /// How modules run on a host [default: resident]
    #[arg(long, value_name = "MODE", value_parser = ["resident", "oneshot", "shell"])]
    exec_mode: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Becoming another user")]
struct BecomeFlags {
    /// Run tasks as another user
    #[arg(short = 'b', long = "become")]
    escalate: bool,
    /// sudo, su or doas [default: sudo]
    #[arg(long, value_name = "METHOD")]
    become_method: Option<String>,
    /// The user to become [default: root]
    #[arg(long, value_name = "USER")]
    become_user: Option<String>,
    /// Ask for the password that this takes
    #[arg(short = 'K', long, conflicts_with = "become_password_file")]
    ask_become_pass: bool,
    /// A file or script that gives that password
    #[arg(long, visible_alias = "become-pass-file", value_name = "FILE")]
    become_password_file: Option<PathBuf>,
}

impl RunFlags {
    pub fn apply(&self, config: &mut Config) {
        self.modules.apply(config);
        let (connection, escalation) = (&self.connection, &self.escalation);
        let key = connection.private_key.as_ref().map(|key| paths::resolve(key, Path::new("")));
        let overrides: [(&Setting, Value); 14] = [
            (&DEFAULT_FORKS, self.forks.into()),
            (&DIFF_ALWAYS, self.diff.then_some(true).into()),
            (&DEFAULT_TRANSPORT, connection.connection.as_ref().into()),
            (&DEFAULT_REMOTE_USER, connection.user.as_ref().into()),
            (&DEFAULT_TIMEOUT, connection.timeout.into()),
            (&DEFAULT_PRIVATE_KEY_FILE, key.as_deref().into()),
            (&CONNECTION_PASSWORD_FILE, connection.connection_password_file.as_deref().into()),
            (&SSH_COMMON_ARGS, connection.ssh_common_args.as_ref().into()),
            (&SSH_EXTRA_ARGS, connection.ssh_extra_args.as_ref().into()),
            (&EXEC_MODE, connection.exec_mode.as_ref().into()),
            (&DEFAULT_BECOME, escalation.escalate.then_some(true).into()),
            (&DEFAULT_BECOME_METHOD, escalation.become_method.as_ref().into()),
            (&DEFAULT_BECOME_USER, escalation.become_user.as_ref().into()),
            (&BECOME_PASSWORD_FILE, escalation.become_password_file.as_deref().into()),
        ];
        overrides
            .into_iter()
            .filter(|(_, value)| !value.is_none())
            .for_each(|(setting, value)| config.set(setting, value));
    }

    pub fn read_passwords(&self, config: &mut Config) -> Result<()> {
        let asks_login = self.connection.ask_pass || config.flag(&DEFAULT_ASK_PASS);
        let login = match asks_login {
            true => Some(vault::ask("SSH password: ")?),
            false => password_from(config.text(&CONNECTION_PASSWORD_FILE), "connection")?,
        };
        let escalation = match self.escalation.ask_become_pass || config.flag(&DEFAULT_BECOME_ASK_PASS) {
            true if asks_login => Some(vault::ask("BECOME password[defaults to SSH password]: ")?)
                .filter(|typed| !typed.is_empty())
                .or(login.clone()),
            true => Some(vault::ask("BECOME password: ")?),
            false => password_from(config.text(&BECOME_PASSWORD_FILE), "become")?,
        };
        for (setting, password) in [(&CONNECTION_PASSWORD, login), (&BECOME_PASSWORD, escalation)] {
            password.inspect(|password| config.set(setting, password));
        }
        Ok(())
    }

    pub fn options(&self, config: &Config) -> Options {
        Options { check: self.check, diff: config.flag(&DIFF_ALWAYS), ..Options::default() }
    }

    pub fn run_vars(&self, config: &Config) -> Map {
        let tags = TagFilter::new(config);
        Map::new()
            .with("ansible_check_mode", self.check)
            .with("ansible_diff_mode", config.flag(&DIFF_ALWAYS))
            .with("ansible_forks", config.value(&DEFAULT_FORKS).clone())
            .with("ansible_run_tags", Value::from_iter(tags.run))
            .with("ansible_skip_tags", Value::from_iter(tags.skip))
    }
}

fn password_from(file: Option<&str>, purpose: &str) -> Result<Option<String>> {
    let Some(file) = file else { return Ok(None) };
    let content = match file {
        "-" => std::io::read_to_string(std::io::stdin())?,
        _ => crate::config::decode_text(vault::read_password_file(Path::new(file), purpose, &[])?, Path::new(file))?,
    };
    match content.trim_matches(['\r', '\n']) {
        "" => Err(Diagnostic::new(format!("Empty password was provided from file ({file})"))),
        password => Ok(Some(password.into())),
    }
}

pub fn announce_config(setup: &Setup) {
    if verbosity() > 0 {
        let using = setup.config.file().map(|file| format!("Using {} as config file", file.display()));
        setup.screen.verbose(using.as_deref().unwrap_or("No config file found; using defaults"));
    }
}

/// Stops the run once nobody reads its output.
struct Watchful<'a> {
    report: &'a dyn Observer,
    screen: &'a Screen,
    interrupt: &'a Interrupt,
}

impl Observer for Watchful<'_> {
    fn observe(&self, event: &Event) {
        self.report.observe(event);
        if self.screen.is_closed() {
            self.interrupt.raise();
        }
    }
}

/// Gives `work` a run, ends it on Ctrl-C, and closes every connection afterwards.
pub fn drive(
    store: &Arc<Store>,
    screen: &Screen,
    report: &dyn Observer,
    options: Options,
    work: impl FnOnce(&Run) -> Result<Verdict>,
) -> Result<Status> {
    let (sessions, interrupt) = (Sessions::new(store.config()), Interrupt::default());
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP]).context(|| "Unable to watch for Ctrl-C")?;
    let watch = CloseOnDrop(signals.handle());
    let observer = Watchful { report, screen, interrupt: &interrupt };
    let verdict = std::thread::scope(|scope| {
        let _watch = watch;
        scope.spawn(|| {
            for _ in signals.forever() {
                // A second Ctrl-C waits for nothing. The runners clean up when their streams close.
                if interrupt.is_raised() {
                    std::process::exit(INTERRUPTED.into());
                }
                interrupt.raise();
                sessions.interrupt();
            }
        });
        let verdict = work(&Run::new(store.clone(), &sessions, &observer, &interrupt, options));
        sessions.close_all();
        verdict
    });
    Ok(match verdict? {
        Verdict::Ok => 0,
        Verdict::Failed => 2,
        Verdict::Unreachable => 4,
        Verdict::Interrupted if screen.is_closed() => 128 + libc::SIGPIPE as Status,
        Verdict::Interrupted => {
            screen.error(&Diagnostic::new("User interrupted execution"), true);
            INTERRUPTED
        }
    })
}

struct CloseOnDrop(signal_hook::iterator::Handle);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}
