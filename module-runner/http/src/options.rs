//! The parameters that the modules with an HTTP client share.

use sdk::prelude::*;

params! {
    HttpOptions {
        /// The `User-Agent` header.
        http_agent: String = "ansible-httpget",
        /// Whether the `http_proxy`, `https_proxy` and `no_proxy` variables of the environment count.
        use_proxy: bool = true,
        /// Whether the server's certificate must be trusted and must bear its name.
        validate_certs: bool = true,
        /// Send the password with the first request, instead of waiting to be asked for it.
        force_basic_auth: bool = false,
        /// A PEM file with the certificate to present. It may hold the key too.
        client_cert: Option<Path>,
        /// A PEM file with the key of `client_cert`.
        client_key: Option<Path>,
        /// The cipher suites to offer for TLS 1.2, as the names and expressions of `openssl ciphers`.
        ciphers: Option<Vec<String>>,
        /// Whether a body that the server gzipped for the transfer is unpacked.
        decompress: bool = true,
        /// Headers that are not sent again after a redirect.
        unredirected_headers: Vec<String> = [],
        /// Whether a password is looked for in ~/.netrc.
        use_netrc: bool = true,
    }
    refuse { use_gssapi: bool = false => "it needs the host's Kerberos libraries, which a static program cannot load." }
}

choices! {
    Redirects { All = "all", No = "no", None = "none", Safe = "safe", Urllib2 = "urllib2", Yes = "yes" }
}

impl HttpOptions {
    /// For errand's own requests, which follow no task's options.
    pub fn own() -> Self {
        Self {
            http_agent: concat!("errand/", env!("CARGO_PKG_VERSION")).into(),
            use_proxy: true,
            validate_certs: true,
            force_basic_auth: false,
            client_cert: None,
            client_key: None,
            ciphers: None,
            decompress: true,
            unredirected_headers: Vec::new(),
            use_netrc: false,
        }
    }
}
