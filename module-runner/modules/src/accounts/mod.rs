//! Users, groups and their SSH keys.

mod authorized_key;
mod group;
mod known_hosts;
mod openssh_keypair;
mod user;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &authorized_key::MODULE,
    &group::MODULE,
    &known_hosts::MODULE,
    &openssh_keypair::MODULE,
    &user::MODULE,
];
