//! What the modules for Debian's packages, sources and keys have in common.

pub mod apt_tool;
pub mod keyrings;
pub mod openpgp;
pub mod policy;
pub mod status;
pub mod version;

use super::http::{HttpOptions, Request, Response};
use crate::prelude::*;

/// A GET request whose answer is a success.
pub fn fetch(target: &Target, url: &str, validate_certs: bool) -> Result<Response> {
    let options: HttpOptions = crate::params::parse("", fields! { validate_certs: validate_certs })?;
    let response = Request::get(&options, 10, None).send(target, url)?;
    if response.is_success() { Ok(response) } else { Err(Failure::new(response.message())) }
}

pub fn download(target: &Target, url: &str, validate_certs: bool) -> Result<Vec<u8>> {
    fetch(target, url, validate_certs)?.read_all(target)
}

pub fn with_mode(bits: u32) -> FileAttributes {
    FileAttributes::default().with_mode(Some(bits.into()))
}
