//! The temporary folder of a lent Python. Every user may read it, and only its owner may write.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path};

use protocol::TempFolders;
use ruzstd::decoding::StreamingDecoder;
use sdk::prelude::*;
use sdk::system::janitor;
use sdk::system::own_files::{is_mounted_noexec, keeps_others_out};
use sdk::target::{os_path, random_name};

const PREFIX: &str = "errand-python-";
const STAGING: &str = "new";

pub struct Folder {
    pub path: String,
    /// Keeps it from being removed.
    held: File,
}

/// The folders to try. Those that other users can reach come first, since they spare a become user a second copy.
pub fn candidates(folders: &TempFolders, target: &Target) -> Vec<String> {
    let configured = folders.remote_tmp.iter().chain(&folders.system).map(|folder| target.expand(folder));
    let mut candidates = Vec::new();
    for folder in configured.chain(target.temp_folders().map(String::from)).map(|folder| target.real_path(&folder)) {
        // The loader takes a colon or a semicolon for the end of a path.
        if target.is_dir(&folder) && !candidates.contains(&folder) && !folder.contains([':', ';']) {
            candidates.push(folder);
        }
    }
    let is_closed = |folder: &Path| fs::metadata(folder).is_ok_and(|found| found.mode() & 0o001 == 0);
    candidates.sort_by_cached_key(|folder| os_path(folder).ancestors().any(is_closed));
    candidates
}

impl Folder {
    pub fn make(base: &str) -> io::Result<Self> {
        let base_path = os_path(base);
        if !keeps_others_out(&base_path) {
            return Err(io::Error::other("others could replace what is in it"));
        }
        remove_abandoned(&base_path);
        if is_mounted_noexec(&base_path)? {
            return Err(io::Error::other("it is mounted noexec"));
        }
        let path = join(base, &format!("{PREFIX}{}", random_name(12)));
        let system_path = os_path(&path);
        janitor::watch_shared_folder(&system_path);
        DirBuilder::new().mode(0o700).create(&system_path)?;
        let folder = Self { held: janitor::hold(&system_path)?, path };
        // Only now that it is held does it get the mode by which others take it for abandoned.
        fs::set_permissions(&system_path, Permissions::from_mode(0o755))?;
        Ok(folder)
    }

    /// Whether its name still leads to it. Anybody could take the name of one that was removed.
    pub fn is_in_place(&self) -> bool {
        let identity = |found: fs::Metadata| (found.dev(), found.ino());
        let named = fs::symlink_metadata(os_path(&self.path)).ok().map(identity);
        named.is_some() && named == self.held.metadata().ok().map(identity)
    }

    pub fn remove(self) -> io::Result<()> {
        fs::remove_dir_all(os_path(&self.path))
    }

    /// Each on a thread of its own, if there are threads to be had.
    pub fn unpack(&self, layers: &[Vec<u8>], needed_room: u64) -> io::Result<()> {
        let mount = rustix::fs::fstatvfs(&self.held)?;
        // A file system without a size, such as ramfs, has no blocks.
        if mount.f_blocks > 0 && mount.f_bavail.saturating_mul(mount.f_frsize) < needed_room {
            return Err(io::Error::other("it has too little room"));
        }
        let staged = std::thread::scope(|scope| {
            let start = |layer| std::thread::Builder::new().spawn_scoped(scope, move || self.unpack_layer(layer));
            let threads: Vec<_> = layers.iter().map(|layer| (layer, start(layer))).collect();
            threads.into_iter().try_for_each(|(layer, thread)| match thread {
                Ok(thread) => thread.join().unwrap_or(Err(io::ErrorKind::InvalidData.into())),
                Err(_) => self.unpack_layer(layer),
            })
        });
        // Another task may be importing from here, and must not find half a package.
        let (root, staging) = (os_path(&self.path), os_path(&join(&self.path, STAGING)));
        let moved = staged.and_then(|()| move_into(&staging, &root, 2));
        _ = fs::remove_dir_all(staging);
        moved
    }

    fn unpack_layer(&self, layer: &[u8]) -> io::Result<()> {
        for entry in tar::Archive::new(StreamingDecoder::new(layer).map_err(io::Error::other)?).entries()? {
            let entry = entry?;
            let (path, is_program) = (entry.path()?.into_owned(), entry.header().mode()? & 0o100 != 0);
            match self.write(&Path::new(STAGING).join(path), is_program, entry) {
                // Two packages may bring the same library.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                done => done?,
            }
        }
        Ok(())
    }

    /// The modes are set afterwards, whatever the umask.
    pub fn write(&self, relative: &Path, is_program: bool, mut content: impl Read) -> io::Result<()> {
        if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let path = os_path(&self.path).join(relative);
        let create = || File::options().write(true).create_new(true).mode(0o600).open(&path);
        let file = match (create(), path.parent()) {
            (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
                make_folders(folder).and_then(|()| create())
            }
            (file, _) => file,
        }?;
        let mut writer = io::BufWriter::with_capacity(256 << 10, file);
        io::copy(&mut content, &mut writer)?;
        writer.into_inner()?.set_permissions(Permissions::from_mode(if is_program { 0o755 } else { 0o644 }))
    }
}

/// Moves what `to` lacks. Folders that both have are merged, down to this depth.
fn move_into(from: &Path, to: &Path, depth: usize) -> io::Result<()> {
    let mut names = fs::read_dir(from)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    // That puts the libraries before the packages that need them.
    names.sort_unstable();
    for (from, to) in names.iter().map(|name| (from.join(name), to.join(name))) {
        if !to.exists() {
            fs::rename(from, to)?;
        } else if depth > 1 {
            move_into(&from, &to, depth - 1)?;
        }
    }
    Ok(())
}

fn make_folders(folder: &Path) -> io::Result<()> {
    if let Some(parent) = folder.parent().filter(|parent| !parent.exists()) {
        make_folders(parent)?;
    }
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made.and_then(|()| fs::set_permissions(folder, Permissions::from_mode(0o755))),
    }
}

/// A folder is left behind only if the host lost power, or every process of a run was killed at once.
fn remove_abandoned(base: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(base).into_iter().flatten().flatten() {
        let is_ours = |found: fs::Metadata| found.is_dir() && found.uid() == user && found.mode() & 0o777 == 0o755;
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.metadata().is_ok_and(is_ours) {
            janitor::remove_shared(&entry.path(), false);
        }
    }
}
