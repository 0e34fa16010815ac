//! What a host can tell about itself.

mod getent;
mod mount_facts;
mod package_facts;
mod ping;
mod service_facts;
pub mod setup;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &getent::MODULE,
    &mount_facts::MODULE,
    &package_facts::MODULE,
    &ping::MODULE,
    &service_facts::MODULE,
    &setup::MODULE,
];
