//! The flags for reaching hosts, and for becoming another user there.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use base::config::settings::connection::*;
use base::config::{Config, Setting, paths};
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use base::vault;
use clap::Args;

#[derive(Args)]
pub struct AccessFlags {
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    escalation: BecomeFlags,
}

fn connection_help() -> String {
    let mut names = Vec::from_iter(transport::connection::PLUGINS.iter().map(|plugin| plugin.name));
    let last = names.pop().unwrap_or_default();
    format!("{} or {last} [default: ssh]", names.join(", "))
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
struct ConnectionFlags {
    #[arg(short, long, help = connection_help())]
    connection: Option<String>,
    #[command(flatten)]
    ssh: SshFlags,
}

#[derive(Args)]
pub struct SshFlags {
    /// The user to log in as
    #[arg(short, long)]
    user: Option<String>,
    /// Seconds to wait for a connection [default: 10]
    #[arg(short = 'T', long, value_name = "SECONDS")]
    timeout: Option<i64>,
    /// The key to log in with
    #[arg(long, visible_alias = "key-file", value_name = "FILE")]
    pub private_key: Option<String>,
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

    /// Without effect: errand does not use scp
    #[arg(long, allow_hyphen_values = true, value_name = "ARGS")]
    scp_extra_args: Option<String>,
    /// Without effect: errand does not use sftp
    #[arg(long, allow_hyphen_values = true, value_name = "ARGS")]
    sftp_extra_args: Option<String>,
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
    #[command(flatten)]
    password: BecomePasswordFlags,
}

#[derive(Args)]
pub struct BecomePasswordFlags {
    /// Ask for the become password
    #[arg(short = 'K', long, conflicts_with = "become_password_file")]
    ask_become_pass: bool,
    /// A file or script that gives the become password
    #[arg(long, visible_alias = "become-pass-file", value_name = "FILE")]
    become_password_file: Option<PathBuf>,
}

/// The path of a password file for another process. `-`, for standard input, stays as it is.
fn password_file(path: &Path) -> PathBuf {
    path.to_str()
        .map_or_else(|| paths::absolute(path), |path| if path == "-" { path.into() } else { paths::from_here(path) })
}

/// `--flag=value`, which is one argument whatever the value starts with.
pub fn assignment(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].join(OsStr::new("="))
}

impl BecomePasswordFlags {
    /// For another errand, which may start in another folder.
    pub fn arguments(&self) -> Vec<OsString> {
        let file =
            self.become_password_file.iter().map(|file| assignment("--become-password-file", password_file(file)));
        file.chain(self.ask_become_pass.then(|| "--ask-become-pass".into())).collect()
    }
}

impl SshFlags {
    /// For another errand, which may start in another folder.
    pub fn arguments(&self) -> Vec<OsString> {
        let values: [(&str, Option<OsString>); 8] = [
            ("--user", self.user.as_ref().map(Into::into)),
            ("--timeout", self.timeout.map(|seconds| seconds.to_string().into())),
            ("--private-key", self.private_key.as_ref().map(|key| paths::from_here(key).into())),
            (
                "--connection-password-file",
                self.connection_password_file.as_ref().map(|file| password_file(file).into()),
            ),
            ("--ssh-common-args", self.ssh_common_args.as_ref().map(Into::into)),
            ("--ssh-extra-args", self.ssh_extra_args.as_ref().map(Into::into)),
            ("--scp-extra-args", self.scp_extra_args.as_ref().map(Into::into)),
            ("--sftp-extra-args", self.sftp_extra_args.as_ref().map(Into::into)),
        ];
        let given = values.into_iter().filter_map(|(flag, value)| Some(assignment(flag, value?)));
        given.chain(self.ask_pass.then(|| "--ask-pass".into())).collect()
    }

    fn warn_of_idle_flags(&self) {
        for (flag, value) in [("--scp-extra-args", &self.scp_extra_args), ("--sftp-extra-args", &self.sftp_extra_args)]
        {
            if value.is_some() {
                warn(Diagnostic::new(format!("{flag} has no effect: errand uses neither scp nor sftp.")));
            }
        }
    }
}

impl AccessFlags {
    pub fn apply(&self, config: &mut Config) {
        let (ssh, escalation) = (&self.connection.ssh, &self.escalation);
        ssh.warn_of_idle_flags();
        let key = ssh.private_key.as_ref().map(|key| paths::from_here(key));
        let overrides: [(&Setting, Value); 11] = [
            (&DEFAULT_TRANSPORT, self.connection.connection.as_ref().into()),
            (&DEFAULT_REMOTE_USER, ssh.user.as_ref().into()),
            (&DEFAULT_TIMEOUT, ssh.timeout.into()),
            (&DEFAULT_PRIVATE_KEY_FILE, key.as_deref().into()),
            (&CONNECTION_PASSWORD_FILE, ssh.connection_password_file.as_deref().into()),
            (&SSH_COMMON_ARGS, ssh.ssh_common_args.as_ref().into()),
            (&SSH_EXTRA_ARGS, ssh.ssh_extra_args.as_ref().into()),
            (&DEFAULT_BECOME, escalation.escalate.then_some(true).into()),
            (&DEFAULT_BECOME_METHOD, escalation.become_method.as_ref().into()),
            (&DEFAULT_BECOME_USER, escalation.become_user.as_ref().into()),
            (&BECOME_PASSWORD_FILE, escalation.password.become_password_file.as_deref().into()),
        ];
        for (setting, value) in overrides {
            if !value.is_none() {
                config.set(setting, value);
            }
        }
    }

    /// Their share of `ansible.context.CLIARGS`, which holds no password.
    pub fn command_line(&self, config: &Config) -> Map {
        let (ssh, escalation) = (&self.connection.ssh, &self.escalation);
        let settings = [
            ("connection", &DEFAULT_TRANSPORT),
            ("remote_user", &DEFAULT_REMOTE_USER),
            ("private_key_file", &DEFAULT_PRIVATE_KEY_FILE),
            ("connection_password_file", &CONNECTION_PASSWORD_FILE),
            ("become", &DEFAULT_BECOME),
            ("become_method", &DEFAULT_BECOME_METHOD),
            ("become_password_file", &BECOME_PASSWORD_FILE),
        ];
        Map::from_iter(settings.map(|(name, setting)| (name, config.value(setting).clone())))
            .with("timeout", ssh.timeout)
            .with("ask_pass", ssh.ask_pass || config.flag(&DEFAULT_ASK_PASS))
            .with("ssh_common_args", ssh.ssh_common_args.as_ref())
            .with("ssh_extra_args", ssh.ssh_extra_args.as_ref())
            .with("scp_extra_args", ssh.scp_extra_args.as_ref())
            .with("sftp_extra_args", ssh.sftp_extra_args.as_ref())
            .with("become_user", escalation.become_user.as_ref())
            .with("become_ask_pass", escalation.password.ask_become_pass || config.flag(&DEFAULT_BECOME_ASK_PASS))
    }

    pub fn read_passwords(&self, config: &mut Config) -> Result<()> {
        let asks_login = self.connection.ssh.ask_pass || config.flag(&DEFAULT_ASK_PASS);
        let login = match asks_login {
            true => Some(vault::ask("SSH password: ")?),
            false => password_from(config.text(&CONNECTION_PASSWORD_FILE), "connection")?,
        };
        let escalation = match self.escalation.password.ask_become_pass || config.flag(&DEFAULT_BECOME_ASK_PASS) {
            true if asks_login => Some(vault::ask("BECOME password[defaults to SSH password]: ")?)
                .filter(|typed| !typed.is_empty())
                .or(login.clone()),
            true => Some(vault::ask("BECOME password: ")?),
            false => password_from(config.text(&BECOME_PASSWORD_FILE), "become")?,
        };
        for (setting, password) in [(&CONNECTION_PASSWORD, login), (&BECOME_PASSWORD, escalation)] {
            if let Some(password) = &password {
                config.set(setting, password);
            }
        }
        Ok(())
    }
}

fn password_from(file: Option<&str>, purpose: &str) -> Result<Option<String>> {
    let Some(file) = file else { return Ok(None) };
    let path = paths::expand(file);
    let content = match file {
        "-" => std::io::read_to_string(std::io::stdin())?,
        _ => base::config::decode(&vault::read_password_file(&path, purpose, &[])?).checked(&path)?,
    };
    // Spaces around what a program gives belong to the password.
    let is_exact = file == "-" || vault::is_script(&path);
    match if is_exact { content.trim_matches(['\r', '\n']) } else { content.trim_ascii() } {
        "" => Err(Diagnostic::new(format!("Empty password was provided from file ({file})"))),
        password => Ok(Some(password.into())),
    }
}
