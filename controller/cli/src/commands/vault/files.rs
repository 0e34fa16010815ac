//! The actions on whole files.

use std::collections::HashSet;
use std::fs;
use std::io::{IsTerminal, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use base::config::{Config, decode};
use base::diagnostic::{Context, Diagnostic, Result, Source, warn};
use base::vault::{Editor, Password, Rewrite, RewriteMode, Vault, label_of};

use super::Streams;
use super::keys::Encryptor;
use crate::commands::pager;

pub const STANDARD_STREAM: &str = "-";

pub fn read(path: &Path) -> Result<Vec<u8>> {
    if path != STANDARD_STREAM {
        return fs::read(path).context(|| format!("Unable to read source file ({})", path.display()));
    }
    if std::io::stdin().is_terminal() {
        eprintln!("Reading from standard input. Ctrl-D at the start of a line ends it.");
    }
    let mut content = Vec::new();
    std::io::stdin().read_to_end(&mut content).context(|| "Unable to read standard input")?;
    Ok(content)
}

pub fn write(rewrite: &mut Rewrite, path: &Path, content: &[u8], mode: RewriteMode) -> Result<()> {
    // The file behind /dev/stdout is the shell's, and must not be replaced under it.
    if path == STANDARD_STREAM || path == "/dev/stdout" {
        pager::print(content)
    } else {
        rewrite.stage(path, content, mode)
    }
}

fn convert(
    files: &[PathBuf],
    output: Option<&Path>,
    (verb, mode): (&str, RewriteMode),
    change: impl Fn(&[u8]) -> Result<Vec<u8>>,
) -> Result<()> {
    let (mut rewrite, mut seen) = (Rewrite::default(), HashSet::new());
    for file in files.iter().filter(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.into()))) {
        let changed = change(&read(file)?).context(|| format!("Failed to {verb} '{}'", file.display()));
        let changed =
            changed.map_err(|error| if files.len() > 1 { error.note("No file was changed.", None) } else { error })?;
        let is_in_place = output.is_none_or(|output| output.canonicalize().ok() == file.canonicalize().ok());
        let mode = if mode == RewriteMode::Sealed && !is_in_place { RewriteMode::Private } else { mode };
        write(&mut rewrite, output.unwrap_or(file), &changed, mode)?;
    }
    rewrite.commit()
}

impl Streams {
    fn convert(&self, verb: &str, mode: RewriteMode, change: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        let standard = [STANDARD_STREAM.into()];
        let files = if self.files.is_empty() { &standard } else { &self.files[..] };
        convert(files, self.output.as_deref(), (verb, mode), change)
    }
}

pub fn encrypt(streams: &Streams, encryptor: &Encryptor) -> Result<()> {
    streams.convert("encrypt", RewriteMode::Sealed, |plain| match Vault::is_encrypted(plain) {
        true => Err(Diagnostic::new("input is already encrypted").hint("'rekey' changes its password.")),
        false => Ok(encryptor.encrypt(plain)?.into()),
    })
}

pub fn decrypt(streams: &Streams, vault: &Vault) -> Result<()> {
    streams.convert("decrypt", RewriteMode::Private, |envelope| Ok(vault.open(envelope)?.0))
}

pub fn rekey(files: &[PathBuf], vault: &Vault, encryptor: &Encryptor) -> Result<()> {
    convert(files, None, ("rekey", RewriteMode::Kept), |envelope| {
        Ok(encryptor.encrypt(&vault.open(envelope)?.0)?.into())
    })
}

pub fn view(file: &Path, vault: &Vault, config: &Config) -> Result<()> {
    let (content, failed) = (read(file)?, || format!("Failed to view '{}'", file.display()));
    let inline = match decode(&content).checked(file) {
        Ok(text) if !Vault::is_encrypted(&content) => Some(vault.reveal_inline(&text, Source::file(file, None))),
        _ => None,
    };
    let Some(mut inline) = inline.filter(|inline| inline.count + inline.errors.len() > 0) else {
        return pager::page(&vault.open(&content).context(failed)?.0, config);
    };
    if inline.count > 0 {
        pager::page(inline.text.as_bytes(), config)?;
    }
    let last = inline.errors.pop();
    for warning in inline.errors {
        warn(warning);
    }
    match last {
        Some(error) => Err(error).context(failed),
        None => Ok(()),
    }
}

pub fn create(file: &Path, encryptor: &Encryptor, config: &Config) -> Result<()> {
    if file.exists() {
        return Err(Diagnostic::new(format!("{} exists, please use 'edit' instead", file.display())));
    }
    if let Some(folder) = file.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.exists()) {
        warn(Diagnostic::new(format!("{} does not exist, creating...", folder.display())));
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
        made.context(|| format!("Unable to create '{}'", folder.display()))?;
    }
    let editor = Editor::new(config)?;
    let plain = editor.edit(file.file_name().unwrap_or("vault".as_ref()), b"")?;
    save(file, None, &encryptor.encrypt(&plain)?, &editor)
}

/// The file keeps its password and its label.
pub fn edit(file: &Path, vault: &Vault, asked_label: Option<&str>, config: &Config) -> Result<()> {
    let envelope = fs::read(file).context(|| format!("Unable to read source file ({})", file.display()))?;
    let (before, password) = vault.open(&envelope).context(|| format!("Failed to edit '{}'", file.display()))?;
    if let Some(label) = asked_label.filter(|label| *label != password.id) {
        let warning = format!("'{}' keeps its password, although --encrypt-vault-id is {label}.", file.display());
        warn(Diagnostic::new(warning).hint("'rekey' changes it."));
    }
    let editor = Editor::new(config)?;
    let after = editor.edit(file.file_name().unwrap_or("vault".as_ref()), &before)?;
    if after == before {
        return Ok(());
    }
    let password = Password { id: label_of(&envelope).unwrap_or_default(), bytes: password.bytes.clone() };
    save(file, Some(&envelope), &Encryptor::new(password, config).encrypt(&after)?, &editor)
}

/// `before` is what the file held when the editor started.
fn save(file: &Path, before: Option<&[u8]>, envelope: &str, editor: &Editor) -> Result<()> {
    let mut rewrite = Rewrite::default();
    let saved = match fs::read(file).ok().as_deref() == before {
        true => rewrite.stage(file, envelope.as_bytes(), RewriteMode::Kept).and_then(|()| rewrite.commit()),
        false => Err(Diagnostic::new(format!("'{}' changed while you edited it, and stays as it is.", file.display()))),
    };
    saved.map_err(|error| match editor.rescue(envelope.as_bytes()) {
        Some(path) => error.hint(format!("Your version is in {}, encrypted.", path.display())),
        None => error.hint(format!("This is your version, encrypted:\n{envelope}")),
    })
}
