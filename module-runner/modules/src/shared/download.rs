//! Fetching something that a module is given by URL, such as a key or a package.

use http_client::{HttpOptions, HttpRequest, HttpResponse};
use sdk::prelude::*;

const TIMEOUT_SECONDS: i64 = 10;

fn open(target: &Target, url: &str, validate_certs: bool, is_good: fn(&HttpResponse) -> bool) -> Result<HttpResponse> {
    let options: HttpOptions = sdk::params::parse("get_url", fields! { validate_certs: validate_certs })?;
    let response = HttpRequest::get(&options, TIMEOUT_SECONDS, None).send(target, url)?;
    if is_good(&response) { Ok(response) } else { Err(Failure::new(response.message())) }
}

/// Only a 200 counts: an empty 204 must not pass for a list without keys.
pub fn read(target: &Target, url: &str, validate_certs: bool) -> Result<Vec<u8>> {
    open(target, url, validate_certs, |response| matches!(response.status, 0 | 200))?.read_all(target)
}

/// Gives the path of a copy in the scratch folder. Without a `name` it gets the one that the server offers.
pub fn save(target: &Target, url: &str, validate_certs: bool, name: Option<&str>) -> Result<String> {
    let failed = |why: Failure| failure!("Failure downloading {url}, {}", why.message());
    let mut response = open(target, url, validate_certs, HttpResponse::is_success).map_err(failed)?;
    let name = name.map_or_else(|| response.file_name(), String::from);
    target.scratch_file(&name, 0o644, |file| response.read_with(target, |chunk| file.write_all(chunk)).map_err(failed))
}
