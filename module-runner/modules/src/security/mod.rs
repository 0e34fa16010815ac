//! Who may do what: SELinux, ACLs, capabilities, limits and web passwords.

mod acl;
mod capabilities;
mod htpasswd;
mod pam_limits;
mod policy_store;
mod seboolean;
mod sefcontext;
mod selinux;
mod seport;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &acl::MODULE,
    &capabilities::MODULE,
    &htpasswd::MODULE,
    &pam_limits::MODULE,
    &seboolean::MODULE,
    &sefcontext::MODULE,
    &selinux::MODULE,
    &seport::MODULE,
];
