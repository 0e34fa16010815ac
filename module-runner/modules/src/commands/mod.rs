//! Programs that the playbook names.

mod async_status;
mod command;
mod expect;
mod script;
mod shell;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &async_status::MODULE,
    &command::MODULE,
    &expect::MODULE,
    &script::MODULE,
    &shell::MODULE,
];
