//! What Ansible's settings say about an SSH host. ssh_config is read later, on connecting.

use std::time::Duration;

use base::config::settings::connection::*;
use base::diagnostic::{Diagnostic, Result};

use crate::connection::{HostSettings, LoginKeywords, Secret, silence};

/// As in Ansible, they beat a `PreferredAuthentications` in ssh_config, which may leave keys out.
const METHODS_WITHOUT_PASSWORD: &str = "gssapi-with-mic,gssapi-keyex,hostbased,publickey";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClientChoice {
    Auto,
    Ssh2,
    OpenSsh,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SshRoute {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub timeout: Duration,
    /// `errand_silence_timeout`, if it is set.
    pub silence_timeout: Option<Duration>,
    /// Further attempts to connect after the first has failed.
    pub retries: u32,
    /// Whether `raw` gets a terminal.
    pub use_tty: bool,
    pub(super) client: ClientChoice,
    pub(super) password: Option<Secret>,
    pub(super) key_file: Option<String>,
    pub(super) key: Option<Secret>,
    pub(super) passphrase: Option<Secret>,
    pub(super) pkcs11_provider: Option<String>,
    pub(super) checks_host_key: bool,
    pub(super) executable: String,
    /// `ssh_args`, which beat all other settings.
    pub(super) leading_arguments: Vec<String>,
    /// `ssh_common_args` and `ssh_extra_args`, which yield to them.
    pub(super) trailing_arguments: Vec<String>,
    pub(super) control_path: Option<String>,
    pub(super) control_path_dir: String,
}

impl SshRoute {
    pub(super) fn asks_for_lasting_master(&self) -> bool {
        let arguments = self.leading_arguments.iter().chain(&self.trailing_arguments);
        let options: Vec<_> = arguments.map(|word| word.to_lowercase().replace(' ', "=")).collect();
        let has = |option: &str| options.iter().any(|word| word.contains(option));
        has("controlpersist") && !["controlmaster=no", "controlpersist=no", "controlpath=none"].into_iter().any(has)
    }

    pub(super) fn resolve(login: LoginKeywords, settings: &HostSettings) -> Result<Self> {
        let mut trailing_arguments = settings.get(&SSH_COMMON_ARGS)?.words()?;
        trailing_arguments.extend(settings.get(&SSH_EXTRA_ARGS)?.words()?);
        Ok(Self {
            address: login.address(settings.get(&SSH_HOST)?)?,
            port: settings.first(&[&DEFAULT_REMOTE_PORT], login.port)?.port()?,
            user: settings.first(&[&SSH_USER, &DEFAULT_REMOTE_USER], login.user)?.operand()?,
            timeout: settings.first(&[&SSH_TIMEOUT, &DEFAULT_TIMEOUT], None::<i64>)?.seconds()?,
            silence_timeout: silence::chosen_limit(settings)?,
            retries: settings.get(&SSH_RETRIES)?.count()?,
            use_tty: settings.get(&SSH_USE_TTY)?.flag()?,
            client: match settings.get(&SSH_CLIENT)?.as_str() {
                "ssh2" => ClientChoice::Ssh2,
                "openssh" => ClientChoice::OpenSsh,
                _ => ClientChoice::Auto,
            },
            password: settings.get(&CONNECTION_PASSWORD)?.secret()?,
            key_file: settings.get(&DEFAULT_PRIVATE_KEY_FILE)?.text()?,
            key: settings.get(&SSH_PRIVATE_KEY)?.secret()?,
            passphrase: settings.get(&SSH_PRIVATE_KEY_PASSPHRASE)?.secret()?,
            pkcs11_provider: settings.get(&SSH_PKCS11_PROVIDER)?.text()?,
            checks_host_key: settings.get(&HOST_KEY_CHECKING)?.flag()?,
            executable: settings.get(&SSH_EXECUTABLE)?.text()?.unwrap_or_else(|| "ssh".into()),
            leading_arguments: settings.get(&SSH_ARGS)?.words()?,
            trailing_arguments,
            control_path: settings.get(&SSH_CONTROL_PATH)?.text()?,
            control_path_dir: settings.get(&SSH_CONTROL_PATH_DIR)?.text()?.unwrap_or_default(),
        })
    }

    /// These settings as options of ssh, in which the first value given wins. Both clients read them.
    pub(super) fn arguments(&self) -> Vec<String> {
        let quoted = |text: &String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let without_password = self.password.is_none().then(|| "no".to_owned());
        let options = [
            ("StrictHostKeyChecking", (!self.checks_host_key).then(|| "no".into())),
            ("Port", self.port.map(|port| port.to_string())),
            ("IdentityFile", self.key_file.as_ref().map(quoted)),
            ("PKCS11Provider", self.pkcs11_provider.as_ref().map(quoted)),
            ("KbdInteractiveAuthentication", without_password.clone()),
            ("PreferredAuthentications", self.password.is_none().then(|| METHODS_WITHOUT_PASSWORD.into())),
            ("PasswordAuthentication", without_password),
            ("User", self.user.as_ref().map(quoted)),
            ("ConnectTimeout", Some(self.timeout.as_secs().min(86_400).to_string())),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(["-o".into(), format!("{name}={}", value?)]));
        let leading = self.leading_arguments.iter().cloned();
        leading.chain(options.flatten()).chain(self.trailing_arguments.iter().cloned()).collect()
    }
}

/// ssh pastes both names into a ProxyCommand, unquoted.
pub(super) fn refuse_shell_syntax(address: &str, user: &str) -> Result<()> {
    let is_syntax = |character: char| character.is_control() || "'`\";&<>|(){}".contains(character);
    // Names from a Windows domain hold a backslash or spaces, and those of machines end in `$`.
    let expands = user.strip_suffix('$').unwrap_or(user).contains(['$', '*', '?', '[']) || user.ends_with('\\');
    let holds_option = user.split(' ').any(|word| word.trim_start_matches('\\').starts_with('-'));
    if address.contains(|c| is_syntax(c) || " $\\".contains(c)) || user.contains(is_syntax) || expands || holds_option {
        return Err(Diagnostic::new("The host's address or user holds a character that ssh would pass to a shell.")
            .hint("Check ansible_host and ansible_user."));
    }
    Ok(())
}
