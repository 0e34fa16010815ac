//! Passwords from files, scripts and the terminal.

use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use super::{Vault, decrypt_with};
use crate::config::exact_file::{file_start, is_utf16, unrunnable_script};
use crate::config::{decode, paths};
use crate::diagnostic::{Context, Diagnostic, Result, Source, warn};
use crate::open_files;

#[derive(Clone)]
pub struct Password {
    pub id: String,
    pub bytes: Vec<u8>,
}

impl fmt::Debug for Password {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "<password '{}'>", self.id)
    }
}

/// The source that `--ask-vault-pass` stands for.
pub const ASK: &str = "prompt_ask_vault_pass";

const NO_SCRIPT: &str = "If it is not a script, remove its executable bit.";

#[derive(Clone, Copy, PartialEq)]
pub enum PasswordPurpose {
    Decrypt,
    /// A typed password is asked for twice.
    Encrypt,
}

impl Password {
    /// The label and the source of `[ID@]SOURCE`.
    pub fn split<'a>(identity: &'a str, default_id: &'a str) -> (&'a str, &'a str) {
        let (id, source) = identity.split_once('@').unwrap_or(("", identity));
        (if id.is_empty() { default_id } else { id }, source)
    }

    /// From `[ID@]SOURCE`, where the source is a file, a script or `prompt`.
    pub fn load(identity: &str, default_id: &str, purpose: PasswordPurpose) -> Result<Self> {
        let (id, source) = Self::split(identity, default_id);
        let bytes = match (source, purpose) {
            ("prompt", PasswordPurpose::Decrypt) => ask(&format!("Vault password ({id}): "))?.trim().into(),
            (ASK, PasswordPurpose::Decrypt) => ask("Vault password: ")?.trim().into(),
            ("prompt", _) => {
                ask_twice(&format!("New vault password ({id}): "), &format!("Confirm new vault password ({id}): "))?
            }
            (ASK, _) => ask_twice("New Vault password: ", "Confirm New Vault password: ")?,
            _ => {
                let path = paths::from_here(source);
                let is_client = path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("-client"));
                let is_labelled = identity.split_once('@').is_some_and(|(label, _)| !label.is_empty());
                let arguments = ["--vault-id", id];
                let bytes =
                    read_password_file(&path, "vault", if is_client && is_labelled { &arguments } else { &[] })?;
                if bytes.starts_with("\u{feff}".as_bytes()) {
                    let message = "The password file starts with a byte order mark, which is part of the password.";
                    let hint = "Unless your vaults were encrypted with this very file, save it without the mark.";
                    warn(Diagnostic::new(message).at(Source::file(&path, None).at(1, 0)).hint(hint));
                }
                // Spaces around what a script prints belong to the password.
                match str::from_utf8(&bytes) {
                    Ok(text) if is_script(&path) => text.trim_matches(['\r', '\n']).as_bytes().to_vec(),
                    _ => bytes.trim_ascii().to_vec(),
                }
            }
        };
        if bytes.is_empty() {
            let path = paths::from_here(source);
            let from = match source {
                ASK | "prompt" => String::new(),
                _ => format!(" from {} ({})", if is_script(&path) { "script" } else { "file" }, path.display()),
            };
            return Err(Diagnostic::new(format!("Invalid vault password was provided{from}")).hint("It is empty."));
        }
        Ok(Self { id: id.into(), bytes })
    }

    /// One source that fails is only a warning while another gives a password.
    pub fn load_all(identities: &[String], default_id: &str) -> Result<Vec<Self>> {
        let (mut passwords, mut last_error) = (Vec::new(), None);
        for identity in identities {
            match Self::load(identity, default_id, PasswordPurpose::Decrypt)
                .and_then(|found| found.decrypted_by(&passwords))
            {
                Ok(password) => passwords.push(password),
                Err(error) => {
                    let (id, source) = Self::split(identity, default_id);
                    let step = if paths::from_here(source).is_file() {
                        "in vault password file loading"
                    } else {
                        "getting vault password file"
                    };
                    warn(Diagnostic::new(format!("Error {step} ({id}): {error}")));
                    last_error = Some(error);
                }
            }
        }
        last_error.filter(|_| passwords.is_empty()).map_or(Ok(passwords), Err)
    }

    /// A note for errors, if the way in which its file was saved may have changed the password.
    pub fn encoding_note(&self) -> Option<String> {
        let encoding_note = match str::from_utf8(&self.bytes).ok().filter(|text| !text.contains('\0')) {
            None => "is not UTF-8 text",
            Some(text) if text.contains(['\n', '\r']) => "has several lines, and all of them count",
            Some(_) => return None,
        };
        Some(format!("The password '{}' {encoding_note}.", self.id))
    }

    pub fn is_encrypted(&self) -> bool {
        Vault::is_encrypted(&self.bytes)
    }

    /// A password file may itself be a vault, which an earlier password opens.
    pub fn decrypted_by(self, earlier: &[Self]) -> Result<Self> {
        if !self.is_encrypted() {
            return Ok(self);
        }
        let plain = earlier.iter().find_map(|password| decrypt_with(&self.bytes, &password.bytes).ok());
        let bytes =
            plain.map(|plain| plain.trim_ascii().to_vec()).filter(|bytes| !bytes.is_empty()).ok_or_else(|| {
                Diagnostic::new(format!(
                    "The password file of '{}' is a vault that no earlier password opens.",
                    self.id
                ))
            })?;
        Ok(Self { bytes, ..self })
    }
}

fn ask_twice(prompt: &str, again: &str) -> Result<Vec<u8>> {
    let typed = ask(prompt)?;
    if !typed.trim().is_empty() && typed.trim() != ask(again)?.trim() {
        return Err(Diagnostic::new("Passwords do not match"));
    }
    Ok(typed.trim().into())
}

pub fn is_script(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// Asks on the terminal without an echo. Without a terminal, it takes a line of standard input.
pub fn ask(prompt: &str) -> Result<String> {
    if std::fs::File::open("/dev/tty").is_ok() {
        return rpassword::prompt_password(prompt).context(|| "Unable to read the password");
    }
    eprint!("{prompt}");
    let line = std::io::stdin().lines().next().transpose()?;
    eprintln!();
    line.ok_or_else(|| Diagnostic::new("No password was entered.").hint("Without a terminal, use a password file."))
}

/// The content of a file, or the output of an executable one. `purpose` names the password in errors.
pub fn read_password_file(path: &Path, purpose: &str, script_arguments: &[&str]) -> Result<Vec<u8>> {
    path.metadata().map_err(|_| {
        Diagnostic::new(format!("The {purpose} password file {} was not found", path.display())).hint("Check the path.")
    })?;
    if path.is_dir() {
        let path = path.display();
        return Err(Diagnostic::new(format!("The {purpose} password file provided '{path}' can not be a directory")));
    } else if !is_script(path) {
        let bytes =
            std::fs::read(path).context(|| format!("Could not read {purpose} password file {}", path.display()))?;
        // Ansible takes a byte order mark as part of the password, so only UTF-16, which it cannot use, is decoded.
        return if is_utf16(&bytes) { decode(&bytes).checked(path).map(String::into_bytes) } else { Ok(bytes) };
    }
    let script = format!("{purpose} password script {}", path.display());
    let run =
        open_files::command(path).args(script_arguments).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let failed = !run.as_ref().is_ok_and(|output| output.status.success());
    if failed && let Some(complaint) = unrunnable_script(&file_start(path), path) {
        return Err(complaint.context(format!("Problem running {script}")).note(NO_SCRIPT, None));
    }
    let output = run.context(|| format!("Problem running {script}")).map_err(|error| error.hint(NO_SCRIPT))?;
    if !output.status.success() {
        let status = output.status.code().map_or_else(|| output.status.to_string(), |code| code.to_string());
        return Err(Diagnostic::new(match (purpose, script_arguments) {
            ("vault", [_, id]) if status == "2" => {
                format!("Vault password client script {} did not find a secret for vault-id={id}", path.display())
            }
            ("vault", _) => format!("Vault password script {} returned non-zero ({status})", path.display()),
            _ => format!("The {script} returned non-zero ({status})."),
        }));
    }
    Ok(output.stdout)
}
