//! Where the layers of a lent Python come from: a folder on the host that keeps them, or else the controller.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use protocol::{Layer, LentPython, ModuleRequest};
use sdk::Peer;
use sdk::prelude::*;
use sdk::system::own_files::write_whole;
use sdk::target::digest::Algorithm;
use sdk::target::os_path;

use super::Offered;
use crate::files;

/// A kept layer counts only if it has the checksum that the controller gave.
pub fn bodies(
    offer: &LentPython,
    request: &ModuleRequest,
    layers: &[&Offered],
    target: &Target,
    peer: &dyn Peer,
) -> Result<Vec<Vec<u8>>> {
    let store = offer.store.as_ref().map(|folder| os_path(&target.expand_user(folder))).filter(|it| is_private(it));
    let file_of = |layer: &Offered| Some(store.as_ref()?.join(Layer::file_name(layer.sha1)));
    let read = |layer: &&Offered| {
        let file = file_of(layer).filter(|file| file.is_file())?;
        fs::read(file).ok().filter(|body| Algorithm::Sha1.of(body) == layer.sha1)
    };
    let kept: Vec<_> = layers.iter().map(read).collect();
    let missing: Vec<_> = layers.iter().zip(&kept).filter(|(_, body)| body.is_none()).map(|(layer, _)| layer).collect();
    let fetched = files::fetch(&request.attachments, &Vec::from_iter(missing.iter().map(|it| it.attachment)), peer)?;
    for (file, body) in missing.iter().filter_map(|layer| file_of(layer)).zip(&fetched) {
        // A home that is full only costs the next run its upload.
        _ = write_whole(&file, body);
    }
    let mut fetched = fetched.into_iter();
    Ok(kept.into_iter().filter_map(|body| body.or_else(|| fetched.next())).collect())
}

fn is_private(folder: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0)
}
