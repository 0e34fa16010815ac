//! Requests to one server, with its credentials, over connections that stay open.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use base::diagnostic::{Context, Diagnostic, Result, warn};
use http_client::wire::Pool;
use http_client::{ErrorKind, HttpBody, HttpOptions, HttpRequest, HttpResponse, Redirects, Url};
use protocol::{Json, ModuleRequest};
use pycompat::url::quote_plus;
use sdk::Target;
use sdk::system::{Native, NoPeer};

use super::archive::too_large;
use super::shown;

const DEFAULT_TIMEOUT: u64 = 60;
const LARGEST_ANSWER: u64 = 64 << 20;
const BUSY: [u16; 5] = [429, 502, 503, 504, 520];
const SECONDS_BEFORE_RETRIES: [u64; 4] = [1, 2, 8, 20];

/// Why one attempt at a request failed.
struct Miss {
    error: Diagnostic,
    /// The answer did not come, or not all of it, so asking again may help.
    is_lost: bool,
}

type Attempt<T> = std::result::Result<T, Miss>;

impl From<Diagnostic> for Miss {
    fn from(error: Diagnostic) -> Self {
        Self { error, is_lost: false }
    }
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{ConnectionReset, TimedOut, UnexpectedEof, WouldBlock};
        let is_lost = matches!(error.kind(), ConnectionReset | TimedOut | UnexpectedEof | WouldBlock)
            || error.to_string().starts_with("IncompleteRead");
        Self { error: error.into(), is_lost }
    }
}

/// How to reach a server.
#[derive(Clone, Default)]
pub struct Access {
    pub token: Option<String>,
    pub login: Option<(String, String)>,
    /// Where a token, or a client's secret, is exchanged for one that the server takes.
    pub auth_url: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub ignores_certificates: bool,
    pub timeout: Option<u64>,
}

pub struct GalaxyClient {
    /// Credentials go to this address's scheme, host and port, and nowhere else.
    pub url: String,
    access: Access,
    pool: Pool,
    /// What `auth_url` gave, and when that runs out.
    exchanged: RefCell<Option<(String, Option<Instant>)>>,
}

impl GalaxyClient {
    pub fn new(url: &str, access: Access) -> Self {
        Self { url: url.into(), access, pool: Pool::default(), exchanged: RefCell::default() }
    }

    fn options(&self) -> HttpOptions {
        HttpOptions { validate_certs: !self.access.ignores_certificates, ..HttpOptions::own() }
    }

    fn request<'r>(&'r self, options: &'r HttpOptions) -> HttpRequest<'r> {
        let timeout = Duration::from_secs(self.access.timeout.unwrap_or(DEFAULT_TIMEOUT).clamp(1, 86_400));
        HttpRequest { timeout, pool: Some(&self.pool), ..HttpRequest::get(options, 0, None) }
    }

    fn authorization(&self) -> Result<Option<String>> {
        let url = match (&self.access.login, &self.access.auth_url) {
            (Some(login), _) => return Ok(Some(http_client::basic(login))),
            (None, None) => return Ok(self.access.token.as_ref().map(|token| format!("Token {token}"))),
            (None, Some(url)) => url,
        };
        let mut exchanged = self.exchanged.borrow_mut();
        if exchanged.as_ref().is_none_or(|(_, end)| end.is_some_and(|end| end <= Instant::now())) {
            *exchanged = Some(self.exchange_token(url).context(|| format!("Unable to log in at {}", shown(url)))?);
        }
        Ok(exchanged.as_ref().map(|(token, _)| format!("Bearer {token}")))
    }

    fn exchange_token(&self, url: &str) -> Result<(String, Option<Instant>)> {
        let Access { token, client_id, client_secret, .. } = &self.access;
        let mut form = vec![("client_id", client_id.as_deref().unwrap_or("cloud-services"))];
        if let Some(secret) = client_secret {
            form.extend([("client_secret", &**secret), ("scope", "api.console"), ("grant_type", "client_credentials")]);
            if token.is_some() {
                warn(Diagnostic::new(format!("{} has a client_secret, so its token is not used.", shown(&self.url))));
            }
        } else {
            form.extend([("refresh_token", token.as_deref().unwrap_or_default()), ("grant_type", "refresh_token")]);
        }
        let body = Vec::from_iter(form.iter().map(|(name, value)| format!("{name}={}", quote_plus(value)))).join("&");
        let (options, body, asked) = (self.options(), Some(HttpBody::Bytes(body.as_bytes())), Instant::now());
        let request = HttpRequest { method: "POST", body, redirects: Redirects::No, ..self.request(&options) };
        let answer = send(request, url).and_then(json_of).map_err(|miss| miss.error)?;
        let token = answer["access_token"].as_str().ok_or_else(|| Diagnostic::new("The answer has no token."))?;
        let end = answer["expires_in"].as_u64().and_then(|seconds| asked.checked_add(Duration::from_secs(seconds)));
        Ok((token.into(), end))
    }

    fn is_home_of(&self, address: &str) -> bool {
        Url::parse(address).zip(Url::parse(&self.url)).is_some_and(|(url, home)| url.has_origin_of(&home))
    }

    /// Follows redirects, waits for a busy server, and asks again for an answer that is lost.
    fn get<T>(&self, address: &str, mut options: HttpOptions, read: impl Fn(HttpResponse) -> Attempt<T>) -> Result<T> {
        if !super::is_web_address(&address.to_lowercase()) {
            return Err(Diagnostic::new("It is not an http or https URL."));
        }
        let mut pauses = SECONDS_BEFORE_RETRIES.into_iter();
        loop {
            let authorization = if self.is_home_of(address) { self.authorization()? } else { None };
            // Without credentials of the server's own, those in the address or in ~/.netrc count.
            (options.force_basic_auth, options.use_netrc) = (authorization.is_none(), authorization.is_none());
            let mut request = self.request(&options);
            request.headers.0.extend(authorization.map(|value| ("Authorization".into(), value)));
            let seconds = match (send(request, address), pauses.next()) {
                (Ok(response), Some(pause)) if BUSY.contains(&response.status) => {
                    response.headers.get("retry-after").and_then(|seconds| seconds.parse::<u64>().ok()).unwrap_or(pause)
                }
                (sent, pause) => match (sent.and_then(&read), pause) {
                    (Err(miss), Some(pause)) if miss.is_lost => pause,
                    (outcome, _) => return outcome.map_err(|miss| miss.error),
                },
            };
            std::thread::sleep(Duration::from_secs(seconds.min(60)));
        }
    }

    /// `None` for what the server does not have.
    pub fn json(&self, address: &str) -> Result<Option<Json>> {
        let read = |response: HttpResponse| (response.status != 404).then(|| json_of(response)).transpose();
        self.get(address, self.options(), read)
            .context(|| format!("Unknown error when attempting to call Galaxy at '{}'", shown(address)))
    }

    pub fn download(&self, address: &str, to: &Path, limit: u64) -> Result<()> {
        let save = |response: HttpResponse| -> Attempt<()> {
            let mut body = accepted(response)?.take(limit + 1);
            if io::copy(&mut body, &mut File::create(to)?)? > limit { Err(too_large(limit).into()) } else { Ok(()) }
        };
        // A download is sent on to a signed address, and such storage refuses a second proof, even on the same host.
        // Some of it also labels a .tar.gz as gzipped for the transfer.
        let unredirected_headers = vec!["Authorization".into()];
        let options = HttpOptions { unredirected_headers, decompress: false, ..self.options() };
        self.get(address, options, save).context(|| format!("Unable to download {}", shown(address)))
    }
}

/// The client reads its environment, certificates and .netrc from a host, which here is the controller.
fn send(request: HttpRequest, address: &str) -> Attempt<HttpResponse> {
    let here = ModuleRequest::default();
    let controller = Target::new(&here, &Native, &NoPeer).map_err(|failure| Diagnostic::new(failure.message()))?;
    request.send(&controller, address).map_err(|error| {
        let is_lost = error.kind == ErrorKind::Unanswered;
        let error = match error.to_string().replace(address, &shown(address)) {
            text if text.contains("CERTIFICATE_VERIFY_FAILED") => {
                Diagnostic::new(text).hint("SSL_CERT_FILE can name the certificates to trust.")
            }
            text => Diagnostic::new(text),
        };
        Miss { error, is_lost }
    })
}

fn accepted(response: HttpResponse) -> Result<HttpResponse> {
    let error = Diagnostic::new(format!("The server answered {} {}.", response.status, response.reason));
    match response.status {
        _ if response.is_success() => Ok(response),
        401 | 403 => Err(error.hint("Check the token: --token, or the one in the server's [galaxy_server.NAME].")),
        _ => Err(error),
    }
}

fn json_of(response: HttpResponse) -> Attempt<Json> {
    let mut body = Vec::new();
    if accepted(response)?.take(LARGEST_ANSWER + 1).read_to_end(&mut body)? as u64 > LARGEST_ANSWER {
        return Err(Diagnostic::new(format!("The answer is larger than {} MiB.", LARGEST_ANSWER >> 20)).into());
    }
    serde_json::from_slice(&body).map_err(|_| Diagnostic::new("The answer is not JSON.").into())
}
