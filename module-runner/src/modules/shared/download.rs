//! Fetching something small that a module is given by URL, such as a key.

use super::http::{HttpOptions, Request, Response};
use crate::prelude::*;

const TIMEOUT_SECONDS: i64 = 10;

/// The answer, if it is a success.
pub fn open(target: &Target, url: &str, validate_certs: bool) -> Result<Response> {
    let options: HttpOptions = crate::params::parse("get_url", fields! { validate_certs: validate_certs })?;
    let response = Request::get(&options, TIMEOUT_SECONDS, None).send(target, url)?;
    if matches!(response.status, 0 | 200) { Ok(response) } else { Err(Failure::new(response.message())) }
}

pub fn read(target: &Target, url: &str, validate_certs: bool) -> Result<Vec<u8>> {
    open(target, url, validate_certs)?.read_all(target)
}
