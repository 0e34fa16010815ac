//! Settings of the operating system.

mod alternatives;
mod hostname;
mod locale_gen;
mod modprobe;
mod mount;
mod sysctl;
mod timezone;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &alternatives::MODULE,
    &hostname::MODULE,
    &locale_gen::MODULE,
    &modprobe::MODULE,
    &mount::MODULE,
    &sysctl::MODULE,
    &timezone::MODULE,
];
