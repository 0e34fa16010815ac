//! Fetching something that a module is given by URL, such as a key or a package.
//!
//! The `download` helper does the work, in the HTTP pack. A module that calls these declares `Downloads`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sdk::prelude::*;

/// The helper's one answer.
fn download(target: &Target, args: JsonMap, key: &str) -> Result<String> {
    match target.call_helper("download", args)?.remove(key) {
        Some(Json::String(answer)) => Ok(answer),
        _ => Err(failure!("The download gave no {key}.")),
    }
}

pub fn read(target: &Target, url: &str, validate_certs: bool) -> Result<Vec<u8>> {
    let content = download(target, fields! { url: url, validate_certs: validate_certs }, "content")?;
    BASE64_STANDARD.decode(content).context("Could not read the download")
}

/// Gives the path of a copy in the scratch folder. Without a `name` it gets the one that the server offers.
pub fn save(target: &Target, url: &str, validate_certs: bool, name: Option<&str>) -> Result<String> {
    let args = fields! { url: url, validate_certs: validate_certs, folder: target.scratch()?, name: name };
    download(target, args, "path").map_err(|why| failure!("Failure downloading {url}, {}", why.message()))
}
