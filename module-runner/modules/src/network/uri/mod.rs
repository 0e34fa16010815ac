mod body;
mod long_integers;

use std::io::Write;
use std::time::Instant;

use action_params::uri::{Format, LONG_INTEGERS, Params};
use http_client::{ErrorKind, HttpBody, HttpRequest, HttpResponse, Url, header_parameter};
use pycompat::codec::Codec;
use pycompat::{bytes, json};
use sdk::prelude::*;

module! {
    /// Make an HTTP or HTTPS request from a host
    ///
    /// The task fails unless the answer has one of the expected statuses. It counts as a change only if it writes
    /// `dest`, and check mode skips it. Each response header is returned under its name, in lower case and with
    /// underscores.
    name: "uri",
    params: Params,
    run: run,
    pack: Http,
    features: [],
    returns: {
        /// The HTTP status, or -1 if there was no answer.
        status: int,
        /// The body, with `return_content`.
        content: str,
        /// The body, parsed, if it is JSON.
        json: raw,
        /// The body of an expected error, if it is returned in neither of those ways.
        body: str,
        /// The file, with `dest`.
        path: str,
        /// The cookies that the server set.
        cookies: dict,
        /// The same, as a `Cookie` header.
        cookies_string: str,
        /// Whether a redirect was followed.
        redirected: bool,
        /// The URL that answered.
        url: str,
        /// The seconds that it took.
        elapsed: int,
    },
    examples: "
- name: Register the host
  uri:
    url: https://inventory.example.com/hosts
    method: POST
    body_format: json
    body: {name: '{{ inventory_hostname }}'}
    status_code: [200, 201]
",
}

/// Where a file that the task names is on the host.
fn on_host(params: &Params, target: &Target, name: &str, attachment: Option<usize>) -> Result<String> {
    let Some(index) = attachment.filter(|_| !params.remote_src) else { return Ok(name.into()) };
    let path = join(target.scratch()?, &index.to_string());
    if target.exists(&path) { Ok(path) } else { target.scratch_file(&path, 0o600, |file| target.receive(index, file)) }
}

/// The body, and the content type that goes with its format.
fn encoded_body(params: &Params, target: &Target) -> Result<(Option<Vec<u8>>, Option<String>)> {
    let body = params.body.as_ref().unwrap_or(&Json::Null);
    let text = |text: &str| Some(bytes::encode(text).into_owned());
    Ok(match (params.body_format, body) {
        (Format::Raw, Json::Null) => (None, None),
        (Format::Raw, Json::Array(items)) if items.is_empty() => (text(""), None),
        (Format::Raw, Json::Object(entries)) if entries.is_empty() => (text(""), None),
        (Format::Raw, Json::Array(_) | Json::Object(_)) => {
            return Err(failure!("The body is a {}, which cannot be sent as it is.", json::type_name(body))
                .hint("Set `body_format` to `json` or `form-urlencoded`.")
                .parameter("body")
                .with(fields! { status: -1, url: params.url }));
        }
        (Format::Raw, _) => (text(&json::to_str(body)), None),
        (Format::Json, _) => {
            (text(&body.as_str().map_or_else(|| json::dumps(body), str::to_owned)), Some("application/json".into()))
        }
        (Format::Form, Json::Null | Json::String(_)) => {
            (body.as_str().and_then(text), Some("application/x-www-form-urlencoded".into()))
        }
        (Format::Form, _) => (text(&body::form(body)?), None),
        (Format::Multipart, _) => {
            let boundary = format!("{:032x}", fastrand::u128(..));
            let read = |name: &str| {
                target.read(&on_host(
                    params,
                    target,
                    name,
                    params.controller_files().iter().position(|file| *file == name),
                )?)
            };
            (
                Some(body::multipart(body, &boundary, &read, &target.peek("/etc/mime.types").unwrap_or_default())?),
                Some(format!("multipart/form-data; boundary=\"{boundary}\"")),
            )
        }
    })
}

fn run(params: Params, target: &mut Target) -> Result {
    let method = params.method.to_uppercase();
    if method.is_empty() || !method.bytes().all(|letter| letter.is_ascii_uppercase()) {
        return Err(Failure::new("Parameter 'method' needs to be a single word in uppercase, like GET or POST.")
            .parameter("method"));
    }
    if let Some(path) = params.creates.as_ref().filter(|path| target.exists(path)) {
        return Ok(fields! { stdout: format!("skipped, since '{path}' exists") });
    }
    if let Some(path) = params.removes.as_ref().filter(|path| !target.exists(path)) {
        return Ok(fields! { stdout: format!("skipped, since '{path}' does not exist") });
    }
    let Some(asked) = Url::parse(&params.url) else {
        return Err(failure!("unknown url type: '{}'", params.url)
            .with(fields! { status: -1, url: params.url })
            .parameter("url"));
    };

    let (content, content_type) = encoded_body(&params, target)?;
    let file = params.src.as_ref().map(|src| on_host(&params, target, src, Some(0))).transpose()?;
    if let Some(file) = file.as_ref().filter(|file| !target.is_file(file)) {
        return Err(failure!("Unable to open source file {file}").parameter("src").with(fields! { elapsed: 0 }));
    }
    let present = params.dest.as_ref().and_then(|dest| target.try_stat(dest, true).ok()).filter(Stat::is_file);
    let mut request = HttpRequest {
        method: &method,
        body: file.as_deref().map(HttpBody::File).or(content.as_deref().map(HttpBody::Bytes)),
        redirects: params.follow_redirects,
        ca_path: params.ca_path.as_deref(),
        unix_socket: params.unix_socket.as_deref(),
        ..HttpRequest::get(&params.http, params.timeout, Some(&params.headers))
            .log_in(params.url_username.as_deref(), params.url_password.as_deref())
            .refresh(params.force, present.map(|stat| stat.modified))
    };
    match content_type {
        Some(content_type) if params.body_format == Format::Multipart => {
            request.headers.set("Content-Type", content_type)
        }
        Some(content_type) => request.headers.set_default("Content-Type", content_type),
        None => {}
    }

    let started = Instant::now();
    let answer = if matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS") {
        request.send(target, &params.url)
    } else {
        // Ansible reports no change for a request, but the server may be on this host and act on it.
        let send = step::Custom(|target: &Target| Ok(request.send(target, &params.url)));
        let sent = target.without_reporting(|target| target.apply(send))?;
        sent.ok_or_else(|| failure!("The request was left out in check mode."))?
    };
    let mut result = fields! { redirected: false, url: params.url, elapsed: started.elapsed().as_secs() };
    let (status, unexpected) = match answer {
        Ok(mut response) => {
            result = header_fields(&response).into_iter().chain(result).collect();
            result.extend(describe(&response, &asked));
            result.extend(fields! { status: response.status });
            let body = take_body(&mut response, &params, target);
            result.extend(body.map_err(|failure| failure.with(result.clone()))?);
            (i64::from(response.status), Failure::new(response.message()))
        }
        Err(error) if error.kind == ErrorKind::Invalid => {
            return Err(Failure::from(error).with(fields! { url: params.url }));
        }
        Err(error) => {
            if params.return_content {
                result.insert("content".to_owned(), "".into());
            }
            (-1, error.into())
        }
    };
    result.extend(fields! { status: status, msg: unexpected.message() });
    if params.status_code.contains(&status) {
        return Ok(result);
    }
    let message = format!("Status code was {status} and not {:?}: {}", params.status_code, unexpected.message());
    Err(unexpected.reworded(message).with(result))
}

fn header_fields(response: &HttpResponse) -> JsonMap {
    let mut fields = JsonMap::new();
    for (name, _) in &response.headers.0 {
        let key = name.to_lowercase().replace('-', "_");
        // A header must not pass for one of the keys by which the controller judges a result.
        let is_reserved = key.starts_with('_') || key.starts_with("ansible_");
        if !is_reserved
            && !["failed", "changed", "skipped", "unreachable", "rc", "warnings", "diff", "path", "dest"]
                .contains(&key.as_str())
        {
            fields.insert(key, response.headers.all(name).collect::<Vec<_>>().join(", ").into());
        }
    }
    fields
}

fn describe(response: &HttpResponse, asked: &Url) -> JsonMap {
    let mut fields = JsonMap::new();
    if let Some(location) = response.headers.get("location").and_then(|location| response.url.join(location)) {
        fields.extend(fields! { location: location.to_string() });
    }
    if response.is_success() {
        let cookies: JsonMap = response.cookies.pairs().map(|(name, value)| (name.into(), value.into())).collect();
        let pairs = response.cookies.pairs().map(|(name, value)| format!("{name}={}", value.unwrap_or("None")));
        fields.extend(fields! { cookies: cookies, cookies_string: Vec::from_iter(pairs).join("; ") });
        if response.url != *asked {
            fields.extend(fields! { redirected: true, url: response.url.to_string() });
        }
    }
    fields
}

/// Reads the body, into the result or into `dest`, if anything asks for it.
fn take_body(response: &mut HttpResponse, params: &Params, target: &mut Target) -> Result {
    let content_type = response.headers.get("content-type").unwrap_or_default().to_lowercase();
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let is_json = ["/json", "+json", "/javascript"].iter().any(|end| media_type.ends_with(end));
    let is_expected = params.status_code.contains(&response.status.into());
    // Ansible returns the page of an error that the task expects, under a name of its own.
    let is_error_page = is_expected && !response.is_success() && !is_json && !params.return_content;
    let cut_short = |url: &Url, failure: Failure| {
        let message = format!("HTTP Error while fetching {url}: {}", failure.message());
        failure.reworded(message)
    };
    let content = (is_json || params.return_content || is_error_page).then(|| response.read_all(target));
    let content = content.transpose().map_err(|failure| cut_short(&response.url, failure))?;
    let mut fields = JsonMap::new();
    if let Some(content) = &content {
        let codec = header_parameter(&content_type, ';', "charset").and_then(|name| Codec::named(&name).ok());
        let text = codec.and_then(|codec| codec.decode(content)).unwrap_or_else(|| bytes::decode(content).into_owned());
        if let Some((quoted, integers)) = is_json.then(|| long_integers::quote(&text))
            && let Ok(parsed) = serde_json::from_str(&quoted)
        {
            fields.insert("json".into(), parsed);
            fields.extend((!integers.is_empty()).then(|| (LONG_INTEGERS.into(), integers.into())));
        }
        if params.return_content {
            fields.insert("content".to_owned(), text.into());
        } else if is_error_page {
            fields.insert("body".to_owned(), bytes::displayable(&text).into());
        }
    }

    let Some(dest) = &params.dest else { return Ok(fields) };
    let path = if target.is_dir(dest) { join(dest, &response.decoded_file_name()) } else { dest.to_string() };
    if response.status != 304 && is_expected {
        let mut staged = target.stage(&path, params.attributes.unsafe_writes)?;
        staged.write_all(&content.unwrap_or_default()).map_err(|error| Failure::io("write", &path, &error))?;
        response.read_with(target, |chunk| staged.write_all(chunk))?;
        target.apply(step::Write::new(&path, step::Content::Staged(staged), &params.attributes))?;
    }
    fields.extend(fields! { path: path });
    Ok(fields)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::shared::test_server::serve;

    #[test]
    fn a_password_is_sent_when_asked_for_and_never_to_another_host() {
        let other = serve(|head| {
            format!("200 OK\r\nContent-Type: application/json\r\nFailed: 1\r\n\r\n{}", head.contains("Authorization"))
        });
        let site = serve(move |head| match head.contains("Authorization: Basic YW5uOnNlY3JldA==") {
            true => format!("302 Found\r\nLocation: {other}\r\n\r\n"),
            false => "401 Who\r\nWWW-Authenticate: Basic realm=\"x\"\r\n\r\n".into(),
        });
        for force in [false, true] {
            let args = json!({"url": site, "user": "ann", "password": "secret", "force_basic_auth": force, "use_proxy": false});
            let result = crate::test_host().run("uri", args);
            assert_eq!(
                json!([result["status"], result["json"], result["redirected"], result.get("failed")]),
                json!([200, false, true, null])
            );
        }
        let message = crate::test_host().refuses("uri", json!({"url": site, "use_proxy": false, "use_netrc": false}));
        assert_eq!(message, "Status code was 401 and not [200]: HTTP Error 401: Who");
    }
}
