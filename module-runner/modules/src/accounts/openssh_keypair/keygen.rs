//! Reading and making keys with ssh-keygen. It works only on copies in the scratch folder.

use sdk::prelude::*;

use super::{Format, Params};
use crate::shared::askpass;

pub struct PrivateKey {
    pub size: i64,
    pub kind: String,
    pub fingerprint: String,
    /// The public key's type and encoded part.
    pub public: String,
    pub format: Format,
}

pub struct Keygen<'p> {
    program: String,
    passphrase: Option<&'p str>,
}

impl<'p> Keygen<'p> {
    pub fn new(params: &'p Params, target: &Target) -> Result<Self> {
        let passphrase = params.passphrase.as_deref().filter(|passphrase| !passphrase.is_empty());
        Ok(Self { program: target.require_program("ssh-keygen")?, passphrase })
    }

    /// The ssh-keygen command with the task's passphrase. `flag` is the option that would give it on the command line.
    fn command(&self, flag: &str, target: &Target) -> Result<Command> {
        let command = Command::new([&self.program]).untranslated();
        match self.passphrase {
            Some(passphrase) => askpass::answering(command, passphrase, target),
            None => Ok(command.args([flag, ""])),
        }
    }

    /// ssh-keygen will not read a key that others may read, and would go by a .pub file beside it.
    fn private_copy(content: &[u8], target: &Target) -> Result<String> {
        target.scratch_file("copy", 0o600, |copy| copy.write_all(content).context("Could not copy the key"))
    }

    /// `None` for a key that is broken, or is not protected by exactly the task's passphrase.
    pub fn read(&self, content: &[u8], target: &Target) -> Result<Option<PrivateKey>> {
        let copy = Self::private_copy(content, target)?;
        let opens_freely = || target.query(&Command::new([&self.program, "-P", "", "-y", "-f", &copy]));
        let derived = target.query(&self.command("-P", target)?.args(["-y", "-f", &copy]))?;
        if !derived.succeeded() || (self.passphrase.is_some() && opens_freely()?.succeeded()) {
            return Ok(None);
        }
        let public = derived.stdout.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        let listed = target.query(&Command::new([&self.program, "-l", "-f", "-"]).stdin(public.clone()))?.checked()?;
        let mut words = listed.stdout.split_whitespace();
        let header = String::from_utf8_lossy(&content[..content.len().min(40)]).into_owned();
        Ok(Some(PrivateKey {
            size: words.next().and_then(|size| size.parse().ok()).unwrap_or_default(),
            fingerprint: words.next().unwrap_or_default().into(),
            kind: words.next_back().unwrap_or_default().trim_matches(['(', ')']).to_lowercase(),
            public,
            format: match header {
                _ if header.contains("BEGIN OPENSSH") => Format::Ssh,
                _ if header.contains("BEGIN PRIVATE") || header.contains("BEGIN ENCRYPTED") => Format::Pkcs8,
                _ => Format::Pkcs1,
            },
        }))
    }

    /// The content of a new private key and of its public one.
    pub fn generate(&self, params: &Params, size: i64, target: &Target) -> Result<(Vec<u8>, Vec<u8>)> {
        let path = join(target.scratch()?, "fresh");
        let format: &[&str] = match params.private_key_format {
            Format::Pkcs1 => &["-m", "PEM"],
            Format::Pkcs8 => &["-m", "PKCS8"],
            Format::Auto | Format::Ssh => &[],
        };
        let comment = params.comment.as_deref().unwrap_or_default();
        let command = self.command("-N", target)?.args(["-q", "-t", &params.r#type.to_string(), "-C", comment]);
        target.query(&command.args(["-b", &size.to_string(), "-f", &path]).args(format))?.checked()?;
        Ok((target.read(&path)?, target.read(&format!("{path}.pub"))?))
    }

    /// The same private key with another comment inside.
    pub fn recomment(&self, content: &[u8], comment: &str, target: &Target) -> Result<Vec<u8>> {
        let copy = Self::private_copy(content, target)?;
        target.query(&self.command("-P", target)?.args(["-q", "-c", "-C", comment, "-f", &copy]))?.checked()?;
        target.read(&copy)
    }
}
