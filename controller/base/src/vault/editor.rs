//! Lets the user's editor change plain text, of which no copy may stay behind.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use pycompat::shlex;

use crate::config::settings::tools::{DEFAULT_LOCAL_TMP, EDITOR};
use crate::config::{Config, Provenance, paths};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::open_files;
use crate::scratch::{Scratch, in_foreground};

pub struct Editor {
    words: Vec<String>,
    /// The folders in which the plain text may be put, best first.
    places: Vec<PathBuf>,
}

impl Editor {
    pub fn new(config: &Config) -> Result<Self> {
        let command = config.text(&EDITOR).filter(|command| !command.trim().is_empty()).unwrap_or("vi");
        let words = shlex::split(command).map_err(|why| Diagnostic::new(format!("The editor '{command}': {why}.")))?;
        let places = match (config.provenance(&DEFAULT_LOCAL_TMP), config.text(&DEFAULT_LOCAL_TMP)) {
            // What is in /dev/shm never reaches a disk.
            (Provenance::Default, _) | (_, None) => vec!["/dev/shm".into(), std::env::temp_dir()],
            (_, Some(folder)) => {
                fs::create_dir_all(folder).context(|| format!("Unable to create local_tmp, '{folder}'"))?;
                vec![folder.into()]
            }
        };
        Ok(Self { words, places })
    }

    /// The file has the vault's `name`, so that the editor knows its syntax. Swap files beside it go with it.
    pub fn edit(&self, name: &OsStr, plain: &[u8]) -> Result<Vec<u8>> {
        let folder = self.in_first_place(Scratch::within).context(|| "Unable to make a folder for the editor")?;
        let _remover = FolderRemover::start(folder.path());
        let path = folder.path().join(name);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(plain)).context(|| "Unable to write the text for the editor")?;
        let title = shlex::join(&self.words);
        let status = in_foreground(|| self.command().arg(&path).spawn())
            .context(|| format!("Unable to start the editor {title}"))
            .map_err(|error| error.hint("Name another in the EDITOR variable."))?;
        if !status.success() {
            return Err(Diagnostic::new(format!("The editor {title} failed ({status}), so nothing was saved."))
                .context(format!("Unable to execute the command \"{title}\"")));
        }
        fs::read(&path).context(|| "Unable to read what the editor wrote, so nothing was saved")
    }

    fn command(&self) -> Command {
        let mut command = open_files::command(paths::expand_home(self.words.first().map_or("", String::as_str)));
        command.args(self.words.iter().skip(1));
        command
    }

    /// Keeps an encrypted edit that could not be put in its place.
    pub fn rescue(&self, encrypted: &[u8]) -> Option<PathBuf> {
        let keep = |place: &Path| {
            let mut file = tempfile::Builder::new().prefix("errand-edit-").suffix(".vault").tempfile_in(place)?;
            file.write_all(encrypted)?;
            Ok(file.keep()?.1)
        };
        self.in_first_place(keep).ok()
    }

    fn in_first_place<T>(&self, make: impl Fn(&Path) -> std::io::Result<T>) -> std::io::Result<T> {
        let nowhere = Err(std::io::ErrorKind::NotFound.into());
        self.places.iter().fold(nowhere, |made, place| made.or_else(|_| make(place)))
    }
}

/// A shell that removes a folder once its input closes, which happens even if errand gets SIGKILL.
struct FolderRemover(Child);

impl FolderRemover {
    fn start(folder: &Path) -> Option<Self> {
        let mut shell = open_files::command("/bin/sh");
        shell.args(["-c", "trap '' HUP INT TERM; read -r _; rm -rf -- \"$0\""]).arg(folder).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok().map(Self)
    }
}

impl Drop for FolderRemover {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}
