//! The `url` lookup, on the HTTP client that `uri` and `get_url` use.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use base::config::Setting;
use base::config::settings::template as settings;
use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use http_client::{HttpOptions, HttpRequest, Redirects};
use protocol::{JsonMap, ModuleRequest};
use pycompat::bytes;
use pycompat::url::UrlParts;
use sdk::system::{Native, NoPeer};
use sdk::{Failure, Target};

use super::options::{LookupOptions, text_terms};
use super::variables::setting_for_host;
use super::{Lookup, impure};
use crate::call::FunctionCall;
use crate::limits;

pub(super) const LOOKUPS: &[Lookup] = &[impure("url", url)];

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
    let mut options = LookupOptions::take(call, names)?;
    for (name, setting) in DEFAULTS {
        if options.get(name).is_none() {
            options.set(name, setting_for_host(call.context, setting)?)?;
        }
    }
    if options.flag_or("use_gssapi", false)? {
        return Err(Diagnostic::new("errand does not support the option 'use_gssapi'"));
    }
    let mut found = Vec::new();
    for term in text_terms(call)? {
        let url = UrlParts::split(&term).map_err(Diagnostic::new)?;
        let shown = term.replacen(url.netloc, url.netloc.rsplit('@').next().unwrap_or_default(), 1);
        // With a slash in the password, the login does not look like one.
        let shown = protocol::passwords::masked(&shown).unwrap_or(shown);
        let body = download(&term, &shown, &options)?;
        let text = bytes::decode(&body);
        match options.flag_or("split_lines", true)? {
            true => found.extend(text.replace("\r\n", "\n").split_terminator(['\n', '\r']).map(Value::from)),
            false => found.push(text.as_ref().into()),
        }
    }
    Ok(found)
}

fn download(address: &str, shown: &str, options: &LookupOptions) -> Result<Vec<u8>> {
    let http = HttpOptions {
        http_agent: options.text_or("http_agent", ""),
        use_proxy: options.flag_or("use_proxy", true)?,
        validate_certs: options.flag_or("validate_certs", true)?,
        force_basic_auth: options.flag_or("force_basic_auth", false)?,
        ciphers: Some(options.list("ciphers")),
        unredirected_headers: options.list("unredirected_headers"),
        use_netrc: options.flag_or("use_netrc", true)?,
        ..HttpOptions::own()
    };
    let seconds = options.get("timeout").and_then(Value::to_float);
    let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.min(1e6)).ok());
    let given = options.get("headers").and_then(Value::as_map).into_iter().flatten();
    let headers: JsonMap = given.map(|(name, value)| (name.to_string(), value.to_string().into())).collect();
    let path = |name| options.text(name).filter(|path| !path.is_empty());
    let (ca_path, unix_socket) = (path("ca_path"), path("unix_socket"));
    let timeout = timeout.ok_or_else(|| Diagnostic::new("The option 'timeout' must be a number of seconds"))?;
    let request = HttpRequest {
        timeout,
        redirects: match options.text_or("follow_redirects", "").to_lowercase().as_str() {
            "no" | "none" | "false" => Redirects::None,
            "all" | "yes" | "true" | "safe" | "urllib2" => Redirects::All,
            other => {
                let message = format!("Invalid value '{other}' for config 'follow_redirects' for 'url' lookup plugin.");
                return Err(Diagnostic::new(message).hint("Use all, none, safe or urllib2."));
            }
        },
        ca_path: ca_path.as_deref(),
        unix_socket: unix_socket.as_deref(),
        ..HttpRequest::get(&http, 0, Some(&headers))
    };
    let request = request.log_in(options.text("username").as_deref(), options.text("password").as_deref());

    // The client reads its environment, certificates and .netrc from a host, which here is the controller.
    let (here, diagnose) = (ModuleRequest::default(), |failure: Failure| Diagnostic::new(failure.message()));
    let controller = Target::new(&here, &Native, &NoPeer).map_err(diagnose)?;
    let answer = request.refresh(options.flag_or("force", false)?, None).send(&controller, address);
    let mut response = answer.map_err(|error| {
        let report = Diagnostic::new(error.to_string().replace(address, shown));
        let report = error.hint.into_iter().fold(report, Diagnostic::hint);
        match error.kind {
            http_client::ErrorKind::Unsent | http_client::ErrorKind::BadUrl => {
                report.context(format!("Failed lookup url for {shown}"))
            }
            _ => report,
        }
    })?;
    if !response.is_success() {
        return Err(Diagnostic::new(response.message()).context(format!("Received HTTP error for {shown}")));
    }
    // The timeout holds for each read. A body that trickles for ever must end too.
    let (mut body, end) = (Vec::new(), Instant::now() + timeout * 60);
    let read = response.read_with(&controller, |chunk| {
        body.extend_from_slice(chunk);
        match body.len() {
            length if length > limits::TEXT_BYTES => Err(ErrorKind::FileTooLarge.into()),
            _ if Instant::now() > end => Err(ErrorKind::TimedOut.into()),
            _ => Ok(()),
        }
    });
    limits::check_text(body.len())?;
    read.map(|()| body).map_err(diagnose)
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
                Some("/private") => ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=r", ""),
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
        assert_eq!(fetch("'/other', use_gssapi=true"), "errand does not support the option 'use_gssapi'");
    }
}
