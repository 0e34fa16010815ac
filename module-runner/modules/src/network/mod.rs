//! Firewalls, HTTP and web APIs.

mod download;
mod firewalld;
mod get_url;
mod iptables;
mod oci_compute_instance;
mod rest_resource;
mod ufw;
mod uri;
mod wait_for;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &download::MODULE,
    &firewalld::MODULE,
    &get_url::MODULE,
    &iptables::MODULE,
    &oci_compute_instance::MODULE,
    &rest_resource::MODULE,
    &ufw::MODULE,
    &uri::MODULE,
    &wait_for::MODULE,
];
