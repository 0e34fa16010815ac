//! The host's half of lending a Python: it fetches the layers that it lacks, and unpacks them in a temporary folder.
//!
//! The login user's runner does that for all users of its host, as it does with its own executable. Only a become user who
//! cannot reach that folder gets a copy. The folder goes when the runner and the jobs that need it have ended.

mod advice;
mod folder;
mod store;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

pub use advice::advise_on_library;
use folder::Folder;
use protocol::{LentPython, Loan, ModuleRequest, Request, UnpackedPython};
use pycompat::shlex;
use rustix::fs::Access;
use sdk::prelude::*;
use sdk::system::Native;
use sdk::target::os_path;
use sdk::{Peer, describe_io_error};

/// What is left free for the host's own programs, and for the tasks.
const SPARE_BYTES: u64 = 8 << 20;

struct Unpacked {
    folder: Folder,
    command: Vec<String>,
    /// The name and checksum of each.
    layers: Vec<(String, String)>,
}

/// A layer of this request.
struct Offered<'a> {
    attachment: usize,
    name: &'a str,
    sha1: &'a str,
    unpacked_size: u64,
}

static UNPACKED: Mutex<Vec<Unpacked>> = Mutex::new(Vec::new());

/// Readies a request for a become user's runner. If the Python cannot be unpacked here, that runner tries for itself.
pub fn share_loan(request: &mut Request, peer: &dyn Peer) {
    let Some((module, program)) = request.program_mut() else { return };
    let Loan::Offered(offer) = &mut program.loan else { return };
    let unpacked = Target::new(module, &Native, peer).and_then(|it| provide(offer, module, program.files, &it, peer));
    (offer.unpacked, offer.store) = (unpacked.ok(), None);
}

/// `first_layer` is its place among the attachments.
pub fn provide(
    offer: &LentPython,
    request: &ModuleRequest,
    first_layer: usize,
    target: &Target,
    peer: &dyn Peer,
) -> Result<UnpackedPython> {
    if let Some(shared) = offer.unpacked.as_ref().filter(|shared| is_runnable(&shared.folder)) {
        return Ok(shared.clone());
    }
    let attachments = request.attachments.iter().enumerate().skip(first_layer);
    let mut layers = Vec::from_iter(offer.layers.iter().zip(attachments).map(|(layer, (index, attachment))| Offered {
        attachment: index,
        name: &layer.name,
        sha1: &attachment.sha1,
        unpacked_size: layer.unpacked_size,
    }));
    let mut all = lock(target)?;
    // A task may have emptied the temporary folder.
    all.retain(|unpacked| unpacked.folder.is_in_place() && is_runnable(&unpacked.folder.path));
    let mut known = all.iter().rposition(|unpacked| layers.iter().all(|layer| unpacked.admits(layer)));
    let uses_own_libc =
        known.map_or_else(|| has_fitting_libc(offer, target), |index| !all[index].has(LentPython::LIBC));
    layers.retain(|layer| layer.name != LentPython::LIBC || !uses_own_libc);
    if let Some(index) = known {
        let missing: Vec<&Offered> = layers.iter().filter(|layer| !all[index].has(layer.name)).collect();
        let bodies = store::bodies(offer, request, &missing, target, peer)?;
        if !missing.is_empty() && all[index].add(&missing, &bodies).is_err() {
            // Another folder may have more room.
            all.remove(index);
            known = None;
        }
    }
    if known.is_none() {
        let layers: Vec<&Offered> = layers.iter().collect();
        all.push(unpack_anew(offer, &layers, &store::bodies(offer, request, &layers, target, peer)?, target)?);
    }
    let Unpacked { folder, command, .. } = &all[known.unwrap_or(all.len() - 1)];
    Ok(UnpackedPython { folder: folder.path.clone(), command: command.clone() })
}

/// From now on only jobs keep the folders from being removed.
pub fn release_all() {
    if let Ok(mut all) = UNPACKED.try_lock() {
        all.clear();
    }
}

/// Another task may be fetching the layers, which takes as long as the link does.
fn lock(target: &Target) -> Result<MutexGuard<'static, Vec<Unpacked>>> {
    loop {
        match UNPACKED.try_lock() {
            Err(TryLockError::WouldBlock) => target.sleep(Duration::from_millis(2))?,
            Err(TryLockError::Poisoned(poisoned)) => return Ok(PoisonError::into_inner(poisoned)),
            Ok(guard) => return Ok(guard),
        }
    }
}

fn is_runnable(folder: &str) -> bool {
    rustix::fs::access(os_path(&join(folder, LentPython::STARTER)), Access::READ_OK | Access::EXEC_OK).is_ok()
}

/// Only the host's own C library can be sure to load its modules for NSS, its locales and its other libraries, so it is used
/// unless it is older than the lent one. A newer one can load what was built for an older.
fn has_fitting_libc(offer: &LentPython, target: &Target) -> bool {
    let version = || {
        let answer = target.output_of("getconf", &["GNU_LIBC_VERSION"])?;
        let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(str::parse::<u32>);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    offer.loader.as_ref().is_some_and(|loader| target.is_file(loader))
        && offer.libc_version.is_some_and(|lent| version().is_some_and(|own| own >= lent))
}

fn needed_room(layers: &[&Offered]) -> u64 {
    layers.iter().map(|layer| layer.unpacked_size).sum::<u64>() + SPARE_BYTES
}

fn unpack_anew(offer: &LentPython, layers: &[&Offered], bodies: &[Vec<u8>], target: &Target) -> Result<Unpacked> {
    let has_libc = layers.iter().any(|layer| layer.name == LentPython::LIBC);
    if let Some(loader) = offer.loader.as_ref().filter(|loader| !has_libc && !target.is_file(loader)) {
        return Err(failure!("The Python in errand_lent_python needs {loader}, which neither it nor this host has.")
            .hint("Add a C library to it. For a conda environment, that is the package sysroot_linux-ARCH."));
    }
    let mut obstacles = Vec::new();
    for base in folder::candidates(&offer.temp_folders, target) {
        let attempt = || {
            let folder = Folder::make(&base)?;
            let command = command(offer, &folder.path, has_libc);
            let mut unpacked = Unpacked { folder, command, layers: Vec::new() };
            let starter = format!("#!/bin/sh\nexec {} \"$@\"\n", shlex::join(&unpacked.command));
            let filled = unpacked.add(layers, bodies);
            match filled.and_then(|()| unpacked.folder.write(Path::new(LentPython::STARTER), true, starter.as_bytes()))
            {
                Ok(()) => Ok(unpacked),
                Err(error) => unpacked.folder.remove().and(Err(error)),
            }
        };
        match attempt() {
            Ok(unpacked) => return Ok(unpacked),
            Err(error) => obstacles.push(format!("{base}: {}", describe_io_error(&error))),
        }
    }
    Err(failure!("No temporary folder can take the Python that errand lends. {}.", obstacles.join("; ")).hint(format!(
        "Set remote_tmp to a folder that has {} MB free and is not noexec.",
        needed_room(layers).div_ceil(1_000_000)
    )))
}

/// The loader is told where the libraries are, since a variable for that would reach the programs that a module starts.
fn command(offer: &LentPython, folder: &str, has_libc: bool) -> Vec<String> {
    let (libraries, libc) = (join(folder, LentPython::LIBRARIES), join(folder, LentPython::LIBC));
    let mut words = match &offer.loader {
        Some(loader) if has_libc => {
            vec![join(&libc, basename(loader)), "--library-path".into(), format!("{libraries}:{libc}")]
        }
        Some(loader) => vec![loader.clone(), "--library-path".into(), libraries],
        None => Vec::new(),
    };
    // Without -B, root would leave files that the folder's owner cannot remove. -s keeps the user's own packages out.
    words.extend([join(folder, LentPython::INTERPRETER), "-Bs".into()]);
    words
}

impl Unpacked {
    fn has(&self, name: &str) -> bool {
        self.layers.iter().any(|(known, _)| known == name)
    }

    /// Whether it has no other layer of that name, as after an upgrade on the controller.
    fn admits(&self, layer: &Offered) -> bool {
        self.layers.iter().all(|(name, sha1)| name != layer.name || sha1 == layer.sha1)
    }

    fn add(&mut self, layers: &[&Offered], bodies: &[Vec<u8>]) -> std::io::Result<()> {
        self.folder.unpack(bodies, needed_room(layers))?;
        self.layers.extend(layers.iter().map(|layer| (layer.name.into(), layer.sha1.into())));
        Ok(())
    }
}
