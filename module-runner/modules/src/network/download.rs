use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_client::{HttpOptions, HttpRequest};
use sdk::prelude::*;

const TIMEOUT_SECONDS: i64 = 10;

module! {
    /// Fetches a URL for a module that is not in the HTTP pack itself.
    name: "download",
    params: Params,
    run: run,
    pack: Http,
    features: [Helper, OverShell],
    returns: {
        /// Without `folder`: the body, in base64.
        content: str,
        /// With `folder`: the copy.
        path: str,
    },
    examples: "",
}

params! {
    Params {
        /// What to fetch.
        url: String,
        /// Whether the server's certificate must be trusted.
        validate_certs: bool = true,
        /// The caller's scratch folder, if the body is to be saved.
        folder: Option<String>,
        /// The name to save it under, if not the one that the server offers.
        name: Option<String>,
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let options: HttpOptions = sdk::params::parse("get_url", fields! { validate_certs: params.validate_certs })?;
    let mut response = HttpRequest::get(&options, TIMEOUT_SECONDS, None).send(target, &params.url)?;
    match params.folder {
        // Only a 200 counts: an empty 204 must not pass for a list without keys.
        None if matches!(response.status, 0 | 200) => {
            Ok(fields! { content: BASE64_STANDARD.encode(response.read_all(target)?) })
        }
        Some(folder) if response.is_success() => {
            let name = params.name.unwrap_or_else(|| response.file_name());
            let path = target.scratch_file_in(&folder, &name, 0o644, |file| {
                response.read_with(target, |chunk| file.write_all(chunk))
            })?;
            Ok(fields! { path: path })
        }
        _ => Err(Failure::new(response.message())),
    }
}
