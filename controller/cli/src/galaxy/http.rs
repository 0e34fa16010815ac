//! Requests to one server, with its credentials.
//!
//! This stands on ureq and not on the modules' client, which logs in over TLS anew for each request: resolving a list of
//! collections takes many requests to one server. The loop here is for its own rules: a token, and waits for a busy server.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use base::diagnostic::{Context, Diagnostic, Result};
use base64::Engine;
use protocol::Json;
use pycompat::url::UrlParts;
use ureq::http::{Response, Uri};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Body};

use super::archive::too_large;
use super::tls::tls;
use super::{once, shown};

const LARGEST_ANSWER: u64 = 64 << 20;
const BUSY: [u16; 5] = [429, 502, 503, 504, 520];
const SECONDS_BEFORE_RETRIES: [u64; 4] = [1, 2, 8, 20];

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
    agent: OnceCell<Agent>,
    authorization: OnceCell<Option<String>>,
}

/// Unlike ureq's own resolver, it knows all of them in a static program too.
#[derive(Debug)]
struct NameServices;

impl Resolver for NameServices {
    fn resolve(&self, uri: &Uri, _: &ureq::config::Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let host = uri.host().ok_or(ureq::Error::HostNotFound)?.trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        let mut found = self.empty();
        base::config::accounts::addresses(host, port)?.into_iter().for_each(|address| _ = found.try_push(address));
        Ok(found)
    }
}

fn describe(error: ureq::Error) -> Diagnostic {
    match error.to_string() {
        text if text.contains("certificate") => {
            Diagnostic::new(text).hint("SSL_CERT_FILE can name the certificates to trust.")
        }
        text => Diagnostic::new(text),
    }
}

impl GalaxyClient {
    pub fn new(url: &str, access: Access) -> Self {
        Self { url: url.into(), access, agent: OnceCell::new(), authorization: OnceCell::new() }
    }

    fn agent(&self) -> Result<&Agent> {
        once(&self.agent, || {
            let timeout = self.access.timeout.map(|seconds| Duration::from_secs(seconds.clamp(1, 86_400)));
            let config = Agent::config_builder()
                .tls_config(tls(std::env::var("SSL_CERT_FILE").ok(), !self.access.ignores_certificates)?)
                .user_agent(concat!("errand/", env!("CARGO_PKG_VERSION")))
                .timeout_connect(timeout)
                .timeout_recv_response(timeout)
                .timeout_recv_body(timeout.map(|timeout| timeout * 10))
                .http_status_as_error(false)
                .max_redirects(0);
            Ok(Agent::with_parts(config.build(), DefaultConnector::default(), NameServices))
        })
    }

    fn authorization(&self) -> Result<&Option<String>> {
        once(&self.authorization, || {
            let basic = |(name, password): &(String, String)| {
                format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{name}:{password}")))
            };
            Ok(match (&self.access.login, &self.access.auth_url) {
                (Some(login), _) => Some(basic(login)),
                (None, Some(url)) => {
                    let token = self.exchange_token(url).context(|| format!("Unable to log in at {}", shown(url)))?;
                    Some(format!("Bearer {token}"))
                }
                (None, None) => self.access.token.as_ref().map(|token| format!("Token {token}")),
            })
        })
    }

    fn exchange_token(&self, url: &str) -> Result<String> {
        let Access { token, client_id, client_secret, .. } = &self.access;
        let mut form = vec![("client_id", client_id.as_deref().unwrap_or("cloud-services"))];
        form.push(("grant_type", if token.is_some() { "refresh_token" } else { "client_credentials" }));
        form.extend(token.as_deref().map(|token| ("refresh_token", token)));
        form.extend(client_secret.as_deref().map(|secret| ("client_secret", secret)));
        let answer = json_of(accepted(self.agent()?.post(url).send_form(form).map_err(describe)?)?)?;
        answer["access_token"].as_str().map(String::from).ok_or_else(|| Diagnostic::new("The answer has no token."))
    }

    pub fn is_home_of(&self, address: &str) -> bool {
        let origin = |address| {
            UrlParts::split(address).ok().and_then(|url| Some((url.hostname()?, url.port().ok()?, url.scheme)))
        };
        origin(address).is_some_and(|other| Some(other) == origin(&self.url))
    }

    /// Follows redirects, and waits for a busy server.
    fn get(&self, address: &str) -> Result<Response<Body>> {
        let (mut address, mut pauses) = (address.to_owned(), SECONDS_BEFORE_RETRIES.into_iter());
        for _ in 0..16 {
            let mut request = self.agent()?.get(&address);
            if self.is_home_of(&address)
                && let Some(authorization) = self.authorization()?
            {
                request = request.header("Authorization", authorization);
            }
            let response = request.call().map_err(describe)?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if let Some(location) = header("location")
                && response.status().is_redirection()
            {
                address = UrlParts::split(&address).and_then(|url| url.join(location)).map_err(Diagnostic::new)?;
            } else if BUSY.contains(&response.status().as_u16())
                && let Some(pause) = pauses.next()
            {
                let asked = header("retry-after").and_then(|seconds| seconds.parse::<u64>().ok());
                std::thread::sleep(Duration::from_secs(asked.unwrap_or(pause).min(60)));
            } else {
                return Ok(response);
            }
        }
        Err(Diagnostic::new("There are too many redirects."))
    }

    /// `None` for what the server does not have.
    pub fn json(&self, address: &str) -> Result<Option<Json>> {
        let read =
            |response: Response<Body>| (response.status() != 404).then(|| json_of(accepted(response)?)).transpose();
        self.get(address).and_then(read).context(|| format!("Unable to get {}", shown(address)))
    }

    pub fn download(&self, address: &str, to: &Path, limit: u64) -> Result<()> {
        let save = |response| {
            let mut body = accepted(response)?.into_body().into_reader().take(limit + 1);
            if std::io::copy(&mut body, &mut File::create(to)?)? > limit { Err(too_large(limit)) } else { Ok(()) }
        };
        self.get(address).and_then(save).context(|| format!("Unable to download {}", shown(address)))
    }
}

fn accepted(response: Response<Body>) -> Result<Response<Body>> {
    let error = Diagnostic::new(format!("The server answered {}.", response.status()));
    match response.status().as_u16() {
        200..=299 => Ok(response),
        401 | 403 => Err(error.hint("Check the token: --token, or the one in the server's [galaxy_server.NAME].")),
        _ => Err(error),
    }
}

fn json_of(mut response: Response<Body>) -> Result<Json> {
    let body = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec().map_err(describe)?;
    serde_json::from_slice(&body).map_err(|_| Diagnostic::new("The answer is not JSON."))
}
