//! Package managers, with their repositories and keys.

mod apk;
mod apt;
mod apt_key;
mod apt_repository;
mod deb822_repository;
mod debconf;
mod dnf;
pub mod dnf5;
mod dpkg_selections;
mod pacman;
mod pip;
mod rpm_key;
pub mod yum_repository;
mod zypper;
mod zypper_repository;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &apk::MODULE,
    &apt::MODULE,
    &apt_key::MODULE,
    &apt_repository::MODULE,
    &deb822_repository::MODULE,
    &debconf::MODULE,
    &dnf::MODULE,
    &dnf5::MODULE,
    &dpkg_selections::MODULE,
    &pacman::MODULE,
    &pip::MODULE,
    &rpm_key::MODULE,
    &yum_repository::MODULE,
    &zypper::MODULE,
    &zypper_repository::MODULE,
];
