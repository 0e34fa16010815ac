//! Files, folders, archives and checkouts.

mod archive;
mod assemble;
mod blockinfile;
mod copy;
mod fetch;
mod file;
mod find;
mod git;
mod ini_file;
mod lineinfile;
mod recode;
mod replace;
mod slurp;
mod stat;
mod subversion;
mod synchronize;
mod tempfile;
mod unarchive;

#[rustfmt::skip]
pub static MODULES: &[&sdk::Module] = &[
    &archive::MODULE,
    &assemble::MODULE,
    &blockinfile::MODULE,
    &copy::MODULE,
    &fetch::MODULE,
    &file::MODULE,
    &find::MODULE,
    &git::MODULE,
    &ini_file::MODULE,
    &lineinfile::MODULE,
    &recode::MODULE,
    &replace::MODULE,
    &slurp::MODULE,
    &stat::MODULE,
    &subversion::MODULE,
    &synchronize::MODULE,
    &tempfile::MODULE,
    &unarchive::MODULE,
];
