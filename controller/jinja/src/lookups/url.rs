//! The `url` lookup.

use std::io::Read;
use std::time::Duration;

use base::config::settings::template as settings;
use base::config::{Setting, paths, tls};
use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use base64::Engine;
use flate2::read::MultiGzDecoder;
use pycompat::bytes;
use pycompat::netrc;
use pycompat::url::unquote;

use super::options::{Options, text_terms};
use super::variables::setting_for_host;
use super::{Lookup, impure};
use crate::call::FunctionCall;
use crate::limits;
use crate::stdlib::os;
use crate::stdlib::url::Url;

pub(super) const LOOKUPS: &[Lookup] = &[impure("url", url)];

const REDIRECTS: usize = 10;

static DEFAULTS: [(&str, &Setting); 11] = [
    ("ca_path", &settings::URL_LOOKUP_CA_PATH),
    ("ciphers", &settings::URL_LOOKUP_CIPHERS),
    ("follow_redirects", &settings::URL_LOOKUP_FOLLOW_REDIRECTS),
    ("force", &settings::URL_LOOKUP_FORCE),
    ("force_basic_auth", &settings::URL_LOOKUP_FORCE_BASIC_AUTH),
    ("http_agent", &settings::URL_LOOKUP_AGENT),
    ("timeout", &settings::URL_LOOKUP_TIMEOUT),
    ("unix_socket", &settings::URL_LOOKUP_UNIX_SOCKET),
    ("unredirected_headers", &settings::URL_LOOKUP_UNREDIRECTED_HEADERS),
    ("use_gssapi", &settings::URL_LOOKUP_USE_GSSAPI),
    ("use_netrc", &settings::URL_LOOKUP_USE_NETRC),
];

fn url(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let names = &[
        "ca_path",
        "ciphers",
        "follow_redirects",
        "force",
        "force_basic_auth",
        "headers",
        "http_agent",
        "password",
        "split_lines",
        "timeout",
        "unix_socket",
        "unredirected_headers",
        "use_gssapi",
        "use_netrc",
        "use_proxy",
        "username",
        "validate_certs",
    ];
    let mut options = Options::take(call, names)?;
    for (name, setting) in DEFAULTS {
        if options.get(name).is_none() {
            options.set(name, setting_for_host(call.context, setting)?)?;
        }
    }
    let is_used = |name: &&str| options.get(name).is_some_and(|value| value.to_bool().unwrap_or(value.is_truthy()));
    if let Some(name) = ["ciphers", "unix_socket", "use_gssapi"].into_iter().find(is_used) {
        return Err(Diagnostic::new(format!("errand does not support the option '{name}'")));
    }
    let mut found = Vec::new();
    for term in text_terms(call)? {
        let url = Url::split(&term)?;
        let shown = term.replacen(url.netloc, url.netloc.rsplit('@').next().unwrap_or_default(), 1);
        let body = if url.scheme == "file" {
            std::fs::read(unquote(url.path)).map_err(Into::into)
        } else {
            download(&shown, &url, &options)
        };
        let body = body.map_err(|error| error.context(format!("Failed lookup url for {shown}")))?;
        let text = bytes::decode(&body);
        match options.flag_or("split_lines", true)? {
            true => found.extend(text.replace("\r\n", "\n").split_terminator(['\n', '\r']).map(Value::from)),
            false => found.push(text.as_ref().into()),
        }
    }
    Ok(found)
}

fn agent(options: &Options) -> Result<ureq::Agent> {
    let ca_path = options.text("ca_path").or_else(|| os::variable("SSL_CERT_FILE"));
    let timeout = options
        .get("timeout")
        .and_then(Value::to_float)
        .and_then(|seconds| Duration::try_from_secs_f64(seconds.min(1e6)).ok());
    let timeout = Some(timeout.ok_or_else(|| Diagnostic::new("The option 'timeout' must be a number of seconds"))?);
    let config = ureq::Agent::config_builder()
        .tls_config(tls(ca_path, options.flag_or("validate_certs", true)?)?)
        .proxy(if options.flag_or("use_proxy", true)? { ureq::Proxy::try_from_env() } else { None })
        .user_agent(options.text_or("http_agent", ""))
        .timeout_connect(timeout)
        .timeout_recv_response(timeout)
        .timeout_recv_body(timeout.map(|timeout| timeout * 60))
        .http_status_as_error(false)
        .max_redirects(0);
    Ok(config.build().into())
}

fn netrc_login(host: &str) -> Option<String> {
    let text =
        std::fs::read_to_string(os::variable("NETRC").map_or_else(|| paths::expand_home("~/.netrc"), Into::into))
            .ok()?;
    netrc::login(&text, host).map(|(user, password)| format!("{user}:{password}"))
}

fn download(address: &str, original: &Url, options: &Options) -> Result<Vec<u8>> {
    let describe = |error: ureq::Error| Diagnostic::new(error.to_string());
    let written = original.credentials();
    let written = written.0.map(|name| format!("{}:{}", unquote(name), unquote(written.1.unwrap_or_default())));
    let given = options.text("username").map(|name| format!("{name}:{}", options.text_or("password", ""))).or(written);
    // A given password waits until the server asks for it. One from .netrc is sent at once.
    let mut sends_login = given.is_none() || options.flag_or("force_basic_auth", false)?;
    let uses_netrc = options.flag_or("use_netrc", true)?;
    let login = given.or_else(|| netrc_login(&original.hostname().filter(|_| uses_netrc)?));
    let follows = !matches!(options.text_or("follow_redirects", "").to_lowercase().as_str(), "no" | "none" | "false");
    let mut headers = options.get("headers").and_then(Value::as_map).cloned().unwrap_or_default();
    if options.flag_or("force", false)? {
        headers.insert("cache-control", "no-cache");
    }
    let (agent, mut address) = (agent(options)?, address.to_owned());
    for _ in 0..=REDIRECTS {
        let (url, mut request) = (Url::split(&address)?, agent.get(&address));
        let is_same_host =
            url.hostname() == original.hostname() && url.port()? == original.port()? && url.scheme == original.scheme;
        for (name, value) in &headers {
            request = request.header(name.to_string(), value.to_string());
        }
        if let Some(login) = login.as_ref().filter(|_| sends_login && is_same_host) {
            request = request
                .header("Authorization", format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(login)));
        }
        let response = request.call().map_err(describe)?;
        let location = response.headers().get("location").and_then(|value| value.to_str().ok());
        match (response.status().as_u16(), location) {
            (200..=299, _) => return read_body(response),
            (401, _) if !sends_login => sends_login = true,
            (301..=303 | 307 | 308, Some(location)) if follows => {
                let private = options.list("unredirected_headers");
                headers.retain(|name, _| !private.iter().any(|other| other.eq_ignore_ascii_case(&name.to_string())));
                address = url.join(location)?;
            }
            (code, _) => {
                return Err(Diagnostic::new(format!(
                    "HTTP Error {code}: {}",
                    response.status().canonical_reason().unwrap_or_default()
                )));
            }
        }
    }
    Err(Diagnostic::new(format!("more than {REDIRECTS} redirects")))
}

/// Some servers gzip a body without being asked to.
fn read_body(response: ureq::http::Response<ureq::Body>) -> Result<Vec<u8>> {
    let encoding = response.headers().get("content-encoding").and_then(|value| value.to_str().ok());
    let is_gzipped = encoding.is_some_and(|name| name.eq_ignore_ascii_case("gzip")) && response.status() != 204;
    let reader = response.into_body().into_reader();
    let reader: Box<dyn Read> = if is_gzipped { Box::new(MultiGzDecoder::new(reader)) } else { Box::new(reader) };
    let mut body = Vec::new();
    reader.take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut body)?;
    limits::check_text(body.len())?;
    Ok(body)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::Arc;

    use base::config::Config;
    use base::value::{Map, Text};
    use base::vault::Vault;

    use crate::{Environment, Templar};

    /// `/moved` leads to `/private`, which wants the login `pat:pw`.
    fn serve(listener: &TcpListener) {
        for mut stream in listener.incoming().flatten() {
            let head: String =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let (status, body) = match head.split(' ').nth(1) {
                Some("/moved") => ("302 Found\r\nLocation: private", ""),
                Some("/private") if head.contains("Basic cGF0OnB3") => ("200 OK", "one\ntwo\n"),
                Some("/private") => ("401 Unauthorized", ""),
                _ => ("404 Not Found", ""),
            };
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    }

    #[test]
    fn redirects_are_followed_and_a_login_is_sent_when_asked_for() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let variables = Map::new().with("site", format!("http://{}", listener.local_addr().unwrap()));
        std::thread::spawn(move || serve(&listener));
        let templar = Templar::new(Environment::new(Config::default(), Vault::default()), Arc::new(variables));
        let fetch = |rest: &str| {
            let text = Text::authored(&format!("query('url', site ~ {rest}, use_proxy=false, use_netrc=false)"), None);
            templar.expression(&text).map_or_else(|error| error.cause().to_owned(), |lines| lines.repr())
        };
        assert_eq!(fetch("'/moved', username='pat', password='pw'"), "['one', 'two']");
        assert_eq!(fetch("'/moved'"), "HTTP Error 401: Unauthorized");
        assert_eq!(fetch("'/moved', follow_redirects='none'"), "HTTP Error 302: Found");
        assert_eq!(fetch("'/other', unix_socket='x'"), "errand does not support the option 'unix_socket'");
    }
}
