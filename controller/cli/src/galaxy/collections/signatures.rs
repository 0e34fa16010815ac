//! Checks the detached signatures of a collection's MANIFEST.json with gpg.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::open_files;
use protocol::Json;

use super::CollectionManifest;
use super::manifest::MANIFEST;
use crate::galaxy::{Installer, StagingDir, shown};

/// What gpg says of a signature that does not count.
pub const FAULTS: [&str; 16] = [
    "EXPSIG",
    "EXPKEYSIG",
    "REVKEYSIG",
    "BADSIG",
    "ERRSIG",
    "NO_PUBKEY",
    "MISSING_PASSPHRASE",
    "BAD_PASSPHRASE",
    "NODATA",
    "UNEXPECTED",
    "ERROR",
    "FAILURE",
    "BADARMOR",
    "KEYEXPIRED",
    "KEYREVOKED",
    "NO_SECKEY",
];

#[derive(Default)]
pub struct SignaturePolicy {
    pub is_disabled: bool,
    pub keyring: Option<PathBuf>,
    /// How many must be valid, if there is any. `None` for all but those with an ignored fault.
    pub count: Option<usize>,
    /// Whether a collection without a valid signature is refused in any case.
    pub is_strict: bool,
    pub ignored_faults: Vec<String>,
}

/// Those in a server's details of a release.
pub fn of_release(release: &Json) -> Vec<String> {
    let listed = release["signatures"].as_array().into_iter().flatten();
    listed.filter_map(|entry| entry["signature"].as_str().map(String::from)).collect()
}

impl SignaturePolicy {
    /// `text` is a number or `all`, with a `+` before it to be strict.
    pub fn with_count(self, text: &str) -> Result<Self> {
        let count = match text.strip_prefix('+').unwrap_or(text) {
            "all" | "-1" => None,
            number => Some(number.parse().ok().filter(|count| *count > 0).ok_or_else(|| {
                Diagnostic::new(format!("'{text}' is no count of signatures."))
                    .hint("Write one like 1, all, +2 or +all.")
            })?),
        };
        Ok(Self { count, is_strict: text.starts_with('+'), ..self })
    }

    pub fn require_keyring(&self, sources: &[String]) -> Result<()> {
        if self.keyring.is_none() && !self.is_disabled && (self.is_strict || !sources.is_empty()) {
            let error = Diagnostic::new("Signatures are to be checked, but no keyring was configured.");
            return Err(error.hint("Name one with --keyring or gpg_keyring."));
        }
        Ok(())
    }

    /// `sources` are the files or URLs that the user has named, and `published` the server's signatures.
    pub(super) fn check(
        &self,
        (manifest, folder): (&CollectionManifest, &Path),
        sources: &[String],
        published: &[String],
        with: &Installer,
        staging: &StagingDir,
    ) -> Result<()> {
        self.require_keyring(sources)?;
        let Some(keyring) = self.keyring.as_ref().filter(|_| !self.is_disabled) else {
            if !published.is_empty() && !self.is_disabled {
                warn(Diagnostic::new(format!("{manifest} is signed, but without --keyring that is not checked.")));
            }
            return Ok(());
        };
        keyring.metadata().context(|| format!("Unable to read the keyring '{}'", keyring.display()))?;
        let mut files = Vec::new();
        for source in sources {
            files.push(
                with.obtain(source, staging).context(|| format!("Unable to get the signature {}", shown(source)))?,
            );
        }
        for signature in published {
            files.push(staging.fresh()?);
            std::fs::write(&files[files.len() - 1], signature)?;
        }
        // One key counts once, however often a server lists its signature.
        let (mut signers, mut faults) = (Vec::new(), Vec::new());
        for file in &files {
            match ask_gpg(keyring, file, &folder.join(MANIFEST), staging)? {
                Ok(signer) => signers.extend(Some(signer).filter(|signer| !signers.contains(signer))),
                Err(found) => faults.extend(Some(found).filter(|found| !self.ignores(found))),
            }
        }
        let needed = match self.count {
            Some(count) if !files.is_empty() => count,
            _ => self.is_strict.into(),
        };
        if signers.len() < needed || (self.count.is_none() && !faults.is_empty()) {
            let said = faults.iter().map(|found| format!("\n* gpg says {}", found.join(", "))).collect::<String>();
            let (valid, all) = (signers.len(), files.len());
            return Err(Diagnostic::new(format!(
                "Signature verification failed for '{}': {valid} of its {all} signatures are valid.{said}",
                manifest.name
            )));
        } else if signers.is_empty() {
            let warning = Diagnostic::new(format!("{manifest} has no signature that could be checked."));
            warn(warning.hint("With a required count of +1 it would be refused."));
        }
        Ok(())
    }

    /// gpg follows a fault with FAILURE, which then says nothing of its own.
    fn ignores(&self, faults: &[&str]) -> bool {
        let is_ignored = |fault: &&str| self.ignored_faults.iter().any(|ignored| ignored == fault);
        faults.iter().all(|fault| is_ignored(fault) || (*fault == "FAILURE" && faults.len() > 1))
    }
}

/// The fingerprint of the key that has signed, or the faults.
fn ask_gpg(
    keyring: &Path,
    signature: &Path,
    signed: &Path,
    staging: &StagingDir,
) -> Result<Result<String, Vec<&'static str>>> {
    let mut gpg = open_files::command("gpg");
    // The user's own folder could add keys: with `use-keyboxd` there, gpg passes over --keyring.
    gpg.arg("--homedir").arg(staging.fresh_folder()?).arg("--no-default-keyring").arg("--keyring").arg(keyring);
    gpg.args(["--batch", "--no-autostart", "--trust-model=always", "--status-fd=1", "--verify", "--"]);
    let output = gpg.arg(signature).arg(signed).stdin(Stdio::null()).output().context(|| "Unable to run gpg")?;
    let status = String::from_utf8_lossy(&output.stdout);
    let line = |code: &str| {
        let mut lines = status.lines().filter_map(|line| line.strip_prefix("[GNUPG:] "));
        lines.find(|line| line.split(' ').next() == Some(code))
    };
    let faults = Vec::from_iter(FAULTS.into_iter().filter(|fault| line(fault).is_some()));
    // KEYEXPIRED is also said of a good key's old subkeys.
    Ok(match line("GOODSIG").and(line("VALIDSIG")).and_then(|valid| valid.split(' ').next_back()) {
        Some(signer) if output.status.success() => Ok(signer.into()),
        _ if faults.is_empty() => Err(vec!["FAILURE"]),
        _ => Err(faults),
    })
}
