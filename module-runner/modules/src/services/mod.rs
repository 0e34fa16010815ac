//! Init systems and cron.

mod cron;
pub mod service;
mod systemd_service;
mod sysvinit;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &cron::MODULE,
    &service::MODULE,
    &systemd_service::MODULE,
    &sysvinit::MODULE,
];
