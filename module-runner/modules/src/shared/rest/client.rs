//! One call to a JSON API, repeated for as long as that is safe and may help.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use http_client::wire::Headers;
use http_client::{ErrorKind, HttpBody, HttpOptions, HttpRequest, Redirects, Url};
use pycompat::json::dumps;
use pycompat::url::{quote, quote_plus, unquote};
use sdk::prelude::*;
use sdk::system::Time;

const REDIRECT_LIMIT: usize = 5;
const LONGEST_BACKOFF_SECONDS: f64 = 30.0;
const LONGEST_RETRY_AFTER_SECONDS: f64 = 300.0;

params! {
    Connection {
        /// The seconds that the server may stay silent.
        timeout: i64 = 30,
        /// How often a request is repeated after a 429, a 5xx or a broken connection.
        retries: i64 = 5,
        /// The seconds before the first repeat. Each further one waits twice as long, up to 30, and none less long than
        /// `Retry-After` asks. A server that asks for more than 300 fails the task.
        retry_delay: f64 = 1,
        /// Whether the server's certificate must be trusted and must bear its name.
        validate_certs: bool = true,
        /// A PEM file with the authorities to trust, instead of the host's.
        ca_path: Option<Path>,
        /// A PEM file with the certificate to present. It may hold the key too.
        client_cert: Option<Path>,
        /// A PEM file with the key of `client_cert`.
        client_key: Option<Path>,
        /// Whether the `http_proxy`, `https_proxy` and `no_proxy` variables of the environment count.
        use_proxy: bool = true,
    }
}

/// Adds credentials to a request's headers, given its method, URL and body.
pub type Authorize<'c> = &'c dyn Fn(&mut Headers, &str, &Url, Option<&[u8]>) -> Result<()>;

pub struct ApiClient<'c> {
    pub connection: &'c Connection,
    /// Only requests to its scheme, host and port carry credentials.
    pub home: &'c Url,
    pub authorize: Authorize<'c>,
    /// The values of `code` in a 409 which mean that the resource is busy, and the call was not carried out.
    pub passing_conflicts: &'c [&'c str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Repeat {
    Freely,
    IfThrottled,
    Never,
}

pub struct ApiCall {
    method: &'static str,
    url: Url,
    headers: Headers,
    body: Option<String>,
    repeat: Repeat,
}

pub struct ApiAnswer {
    pub status: u16,
    pub headers: Headers,
    /// Where the redirects ended.
    pub url: Url,
    method: &'static str,
    reason: String,
    body: Vec<u8>,
}

impl ApiCall {
    /// A call that has the same effect however often it is made, so it may be retried.
    pub fn new(method: &'static str, url: &Url, body: Option<&JsonMap>) -> Self {
        let body = body.map(|body| dumps(&body.clone().into()));
        Self { method, url: url.clone(), headers: Headers::default(), body, repeat: Repeat::Freely }
    }

    pub fn create(url: &Url, body: &JsonMap) -> Self {
        Self { repeat: Repeat::Never, ..Self::new("POST", url, Some(body)) }
    }

    pub fn action(url: &Url, body: Option<&JsonMap>) -> Self {
        Self { repeat: Repeat::IfThrottled, ..Self::new("POST", url, body) }
    }

    /// Puts a fresh token in this header. The server knows a repeat by it, which makes repeating safe.
    pub fn with_token(mut self, header: Option<&str>) -> Self {
        let Some(header) = header else { return self };
        // The system seeds this, unlike fastrand: hosts that start together must not pick the same token.
        let random = RandomState::new();
        let mut bytes = [0, 1].map(|half| random.hash_one(half).to_le_bytes()).concat();
        // Some APIs take only a version 4 UUID.
        (bytes[6], bytes[8]) = ((bytes[6] & 0x0f) | 0x40, (bytes[8] & 0x3f) | 0x80);
        self.headers.set(header, [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-"));
        Self { repeat: Repeat::Freely, ..self }
    }

    /// Has the server refuse the call if the resource has changed since `seen`.
    pub fn if_still(mut self, seen: &ApiAnswer) -> Self {
        if let Some(tag) = seen.headers.get("etag").filter(|tag| !tag.starts_with("W/")) {
            self.headers.set("If-Match", tag);
        }
        self
    }
}

impl ApiClient<'_> {
    pub fn get(&self, target: &Target, url: &Url) -> Result<ApiAnswer> {
        let mut url = url.clone();
        for _ in 0..=REDIRECT_LIMIT {
            let answer = self.send(target, &ApiCall::new("GET", &url, None))?;
            match answer.headers.get("location").and_then(|location| url.join(location)) {
                Some(next) if matches!(answer.status, 301 | 302 | 303 | 307 | 308) => url = next,
                _ => return Ok(answer),
            }
        }
        bail!("GET {url} was reached after too many redirects.")
    }

    /// Sends the call, with retries. Once they are used up, any status is returned as an answer.
    pub fn send(&self, target: &Target, call: &ApiCall) -> Result<ApiAnswer> {
        if !matches!(call.url.scheme.as_str(), "http" | "https") {
            bail!("{} is not an http or https URL.", call.url);
        }
        let (mut left, mut backoff) = (self.connection.retries, self.connection.retry_delay);
        loop {
            let outcome = self.attempt(target, call);
            let (may_pass, is_throttled, asked) = match &outcome {
                Ok(answer) if self.is_passing_conflict(answer) => (true, true, answer.retry_after()),
                Ok(answer) => (matches!(answer.status, 429 | 500..600), answer.status == 429, answer.retry_after()),
                Err(failure) => (failure.message().starts_with(BROKEN), false, 0.0),
            };
            let is_safe = call.repeat == Repeat::Freely || (call.repeat == Repeat::IfThrottled && is_throttled);
            if may_pass && !is_safe {
                let failure = outcome.map_or_else(|failure| failure, |answer| answer.failure());
                return Err(failure.hint(
                    "It was not repeated, since it may have taken effect. If the API takes idempotency tokens, set \
                     `idempotency_header`.",
                ));
            }
            if let Ok(answer @ ApiAnswer { status: 412, .. }) = &outcome
                && left < self.connection.retries
            {
                return Err(answer
                    .failure()
                    .hint("An earlier attempt may have taken effect. Run the task again to see."));
            }
            if !may_pass || left <= 0 || asked > LONGEST_RETRY_AFTER_SECONDS {
                return outcome;
            }
            // The jitter keeps hosts that were turned away together from coming back together.
            let pause = (backoff * (1.0 + fastrand::f64() / 4.0)).min(LONGEST_BACKOFF_SECONDS).max(asked);
            target.sleep(Duration::try_from_secs_f64(pause).unwrap_or_default())?;
            (left, backoff) = (left - 1, backoff * 2.0);
        }
    }

    fn is_passing_conflict(&self, answer: &ApiAnswer) -> bool {
        let is_passing = |body: Json| self.passing_conflicts.iter().any(|code| body["code"] == *code);
        answer.status == 409 && answer.json().is_ok_and(is_passing)
    }

    fn attempt(&self, target: &Target, call: &ApiCall) -> Result<ApiAnswer> {
        let (connection, ApiCall { method, url, .. }) = (self.connection, call);
        let is_home = url.has_origin_of(self.home);
        let options = HttpOptions {
            use_proxy: connection.use_proxy,
            validate_certs: connection.validate_certs,
            client_cert: connection.client_cert.clone().filter(|_| is_home),
            client_key: connection.client_key.clone().filter(|_| is_home),
            ..HttpOptions::own()
        };
        let (mut headers, body) = (call.headers.clone(), call.body.as_deref().map(str::as_bytes));
        headers.set("Accept", "application/json");
        if body.is_some() {
            headers.set("Content-Type", "application/json");
        }
        if is_home {
            (self.authorize)(&mut headers, method, url, body)?;
        }
        let request = HttpRequest {
            method,
            headers,
            body: body.map(HttpBody::Bytes),
            redirects: Redirects::No,
            ca_path: connection.ca_path.as_deref(),
            ..HttpRequest::get(&options, connection.timeout, None)
        };
        let located = |prefix: &str, failure: Failure| {
            let message = format!("{prefix}{} ({method} {url})", failure.message());
            failure.reworded(message)
        };
        let mut response = request.send(target, &url.to_string()).map_err(|mut error| {
            // Unlike a broken connection, a missing certificate does not get better on repeating.
            if error.kind == ErrorKind::Setup {
                error.kind = ErrorKind::Unsent;
            }
            located("", error.into())
        })?;
        let body = response.read_all(target).map_err(|failure| located(BROKEN, failure))?;
        let (status, reason, headers) = (response.status, response.reason, response.headers);
        Ok(ApiAnswer { status, headers, url: url.clone(), method, reason, body })
    }
}

/// How the HTTP client starts the message for a request that went out and got no answer.
const BROKEN: &str = "Connection failure: ";

impl ApiAnswer {
    pub fn is_gone(&self) -> bool {
        matches!(self.status, 404 | 410)
    }

    pub fn succeeded(self) -> Result<Self> {
        if matches!(self.status, 200..300) { Ok(self) } else { Err(self.failure()) }
    }

    pub fn json(&self) -> Result<Json> {
        serde_json::from_slice(&self.body).context(format!("The answer to {} {} is not JSON", self.method, self.url))
    }

    pub fn failure(&self) -> Failure {
        // The body is not shortened here, so that a secret in it can still be recognised and masked.
        let body = self.json().unwrap_or_else(|_| String::from_utf8_lossy(&self.body).into());
        let said = ["message", "error.message", "error", "detail"]
            .iter()
            .find_map(|name| super::field(&body, name)?.as_str())
            .map_or(String::new(), |said| format!(": {said}"));
        failure!("{} {} was answered with {} {}{said}", self.method, self.url, self.status, self.reason)
            .with(fields! { status: self.status, body: body })
    }

    fn retry_after(&self) -> f64 {
        let text = self.headers.get("retry-after").unwrap_or_default().trim();
        let until = || Some(chrono::DateTime::parse_from_rfc2822(text).ok()?.timestamp() - Time::now().seconds);
        text.parse().ok().or_else(until).unwrap_or(0).max(0) as f64
    }
}

/// Text as one step of a path. What would lead to the collection itself, or above it, is refused.
pub fn segment(text: &str, parameter: &str) -> Result<String> {
    if matches!(text.trim(), "" | "." | "..") {
        return Err(failure!("'{text}' cannot be used in {parameter}.")
            .hint("A variable in it is probably empty.")
            .parameter(parameter));
    }
    Ok(quote(text, b""))
}

/// The URL with more steps in its path. It keeps its query, and a trailing slash.
pub fn below(url: &Url, steps: &str) -> Url {
    let folder = url.path().strip_suffix('/').unwrap_or(url.path());
    let tail = if folder.is_empty() { url.path().len() } else { folder.len() };
    Url { resource: format!("{folder}/{steps}{}", &url.resource[tail..]), ..url.clone() }
}

/// The URL with this parameter in its query, in place of any of that name.
pub fn with_query(url: &Url, name: &str, value: &str) -> Url {
    let mut resource = format!("{}?", url.path());
    for pair in url.resource.get(resource.len()..).unwrap_or_default().split('&') {
        if !pair.is_empty() && unquote(pair.split('=').next().unwrap_or_default()) != name {
            resource.extend([pair, "&"]);
        }
    }
    Url { resource: format!("{resource}{}={}", quote_plus(name), quote_plus(value)), ..url.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_extended_without_losing_a_part() {
        let url = |text: &str| Url::parse(&format!("http://a{text}")).unwrap();
        let id = segment("x/y?z", "id").unwrap();
        let extended = ["", "/b", "/b/?v=1"].map(|base| below(&url(base), &id).resource);
        assert_eq!(extended, ["/x%2Fy%3Fz", "/b/x%2Fy%3Fz", "/b/x%2Fy%3Fz/?v=1"]);
        assert_eq!(with_query(&url("/b?page=1&v=2"), "page", "a b+").resource, "/b?v=2&page=a+b%2B");
        for id in ["", " ", ".."] {
            assert_eq!(segment(id, "id").unwrap_err().message(), format!("'{id}' cannot be used in id."));
        }
    }
}
