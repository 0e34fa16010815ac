//! Chooses the passwords that decrypt a vault, and the one that encrypts it.

use base::config::Config;
use base::config::settings::base::{DEFAULT_VAULT_IDENTITY, DEFAULT_VAULT_IDENTITY_LIST};
use base::config::settings::tools::{DEFAULT_VAULT_ENCRYPT_IDENTITY, VAULT_ENCRYPT_SALT};
use base::diagnostic::{Diagnostic, Result};
use base::vault::{self, ASK, Password, PasswordPurpose, Vault};
use clap::Args;

use crate::commands::bad_options;
use crate::commands::content::VaultFlags;

#[derive(Args)]
pub struct EncryptFlags {
    /// Which of several passwords encrypts
    #[arg(long, value_name = "LABEL", help_heading = "Vault")]
    pub encrypt_vault_id: Option<String>,
    #[command(flatten)]
    pub passwords: VaultFlags,
}

#[derive(Args)]
pub struct NewPasswordFlags {
    /// The new password: [LABEL@]FILE, [LABEL@]SCRIPT or [LABEL@]prompt
    #[arg(long, value_name = "ID", conflicts_with = "new_vault_password_file")]
    new_vault_id: Option<String>,
    /// A file or script that gives the new password
    #[arg(long, value_name = "FILE")]
    new_vault_password_file: Option<String>,
}

/// The one password that encrypts.
pub struct Encryptor {
    password: Password,
    salt: Option<String>,
}

impl Encryptor {
    pub fn new(password: Password, config: &Config) -> Self {
        Self { password, salt: config.text(&VAULT_ENCRYPT_SALT).filter(|salt| !salt.is_empty()).map(String::from) }
    }

    pub fn encrypt(&self, plain: &[u8]) -> Result<String> {
        vault::encrypt(plain, &self.password.bytes, Some(&self.password.id), self.salt.as_deref().map(str::as_bytes))
    }

    fn choose(identities: Vec<String>, label: Option<&str>, config: &Config) -> Result<Self> {
        // A source that fails must not leave the choice to another, so the labels decide before any is read.
        let (identities, default) = (or_ask(identities), default_label(config));
        let labels: Vec<&str> = identities.iter().map(|identity| Password::split(identity, default).0).collect();
        let index = match label {
            Some(label) => labels.iter().position(|known| *known == label).ok_or_else(|| {
                let known = labels.join("', '");
                Diagnostic::new(format!(
                    "Did not find a match for --encrypt-vault-id={label} in the known vault-ids ['{known}']"
                ))
            })?,
            None if labels.len() > 1 => {
                return Err(bad_options(format!(
                    "The vault-ids {} are available to encrypt. Specify the vault-id to encrypt with --encrypt-vault-id",
                    labels.join(",")
                )));
            }
            None => 0,
        };
        let chosen = Password::load(&identities[index], default, PasswordPurpose::Encrypt)?;
        if chosen.is_encrypted() {
            let earlier = Password::load_all(&identities[..index], default)?;
            return Ok(Self::new(chosen.decrypted_by(&earlier)?, config));
        }
        Ok(Self::new(chosen, config))
    }
}

impl EncryptFlags {
    fn label<'a>(&'a self, config: &'a Config) -> Option<&'a str> {
        self.encrypt_vault_id.as_deref().or(config.text(&DEFAULT_VAULT_ENCRYPT_IDENTITY)).filter(|id| !id.is_empty())
    }

    pub fn encryptor(&self, config: &Config) -> Result<Encryptor> {
        Encryptor::choose(self.passwords.identities(config), self.label(config), config)
    }
}

impl NewPasswordFlags {
    pub fn encryptor(&self, flags: &EncryptFlags, config: &Config) -> Result<Encryptor> {
        let file = self.new_vault_password_file.as_ref().map(|file| format!("{}@{file}", default_label(config)));
        if let Some(given) = self.new_vault_id.clone().or(file) {
            return Encryptor::choose(vec![given], flags.encrypt_vault_id.as_deref(), config);
        }
        let label = flags.label(config);
        let listed = if label.is_some() {
            config.list(&DEFAULT_VAULT_IDENTITY_LIST).map(String::from).collect()
        } else {
            Vec::new()
        };
        Encryptor::choose(listed, label, config)
    }
}

/// Unlike a run, this asks when no password is given.
pub fn unlock(flags: &VaultFlags, config: &Config) -> Result<Vault> {
    Vault::load(&or_ask(flags.identities(config)), config)
}

fn or_ask(identities: Vec<String>) -> Vec<String> {
    if identities.is_empty() { vec![ASK.into()] } else { identities }
}

fn default_label(config: &Config) -> &str {
    config.text(&DEFAULT_VAULT_IDENTITY).unwrap_or_default()
}
