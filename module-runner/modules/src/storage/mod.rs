//! Volumes and file systems.

mod filesystem;
mod lvg;
mod lvm;
mod lvol;
mod signature;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &filesystem::MODULE,
    &lvg::MODULE,
    &lvol::MODULE,
];
