//! Passwords from files, scripts and the terminal.

use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use crate::config::{decode_text, paths};
use crate::diagnostic::{Context, Diagnostic, Result};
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

impl Password {
    /// From `[ID@]SOURCE`, where the source is a file, a script or `prompt`.
    pub fn load(identity: &str, default_id: &str) -> Result<Self> {
        let (id, source) = identity.split_once('@').map_or((None, identity), |(id, source)| (Some(id), source));
        let id = id.filter(|id| !id.is_empty());
        let bytes = match source {
            "prompt" => ask(&format!("Vault password ({}): ", id.unwrap_or(default_id)))?.trim().into(),
            "prompt_ask_vault_pass" => ask("Vault password: ")?.trim().into(),
            _ => {
                let path = paths::resolve(source, Path::new(""));
                let is_client = path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("-client"));
                let arguments = ["--vault-id", id.unwrap_or(default_id)];
                read_password_file(&path, "vault", if is_client { &arguments } else { &[] })?.trim_ascii().to_vec()
            }
        };
        if bytes.is_empty() {
            return Err(Diagnostic::new(format!("The vault password from {source} is empty.")));
        }
        Ok(Self { id: id.unwrap_or(default_id).into(), bytes })
    }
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
    let metadata = path.metadata().map_err(|_| {
        Diagnostic::new(format!("The {purpose} password file {} was not found", path.display())).hint("Check the path.")
    })?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o111 == 0 {
        let bytes =
            std::fs::read(path).context(|| format!("Could not read {purpose} password file {}", path.display()))?;
        // Ansible takes a byte order mark as part of the password, so only UTF-16, which it cannot use, is decoded.
        let is_utf16 = matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) && bytes.contains(&0);
        return if is_utf16 { decode_text(bytes, path).map(String::into_bytes) } else { Ok(bytes) };
    }
    let script = format!("{purpose} password script {}", path.display());
    let run =
        open_files::command(path).args(script_arguments).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let output = run
        .context(|| format!("Problem running {script}"))
        .map_err(|error| error.hint("If it is not a script, remove its executable bit."))?;
    if !output.status.success() {
        return Err(Diagnostic::new(format!("The {script} returned non-zero ({}).", output.status)));
    }
    Ok(output.stdout)
}
