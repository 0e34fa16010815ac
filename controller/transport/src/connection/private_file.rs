//! A secret that another program can take only as a file.

use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::Secret;

/// It is written when it is first needed, and lasts as long as any copy of this does.
#[derive(Clone, Debug)]
pub struct PrivateFile {
    content: Secret,
    written: Arc<Mutex<Option<(NamedTempFile, String)>>>,
}

impl PrivateFile {
    pub fn new(content: String) -> Self {
        Self { content: content.into(), written: Arc::default() }
    }

    pub fn path(&self) -> io::Result<String> {
        let mut written = self.written.lock();
        if let Some((_, path)) = &*written {
            return Ok(path.clone());
        }
        let mut file = NamedTempFile::new()?;
        // Where /proc can name it, it needs no name of its own, and then not even a kill leaves it behind.
        let mut path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        if Path::new(&path).exists() {
            std::fs::remove_file(file.path())?;
            file.disable_cleanup(true);
        } else {
            path = file.path().to_string_lossy().into();
        }
        file.write_all(self.content.reveal().as_bytes())?;
        *written = Some((file, path.clone()));
        Ok(path)
    }
}

impl PartialEq for PrivateFile {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

impl Eq for PrivateFile {}

impl Hash for PrivateFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.content.hash(state);
    }
}
