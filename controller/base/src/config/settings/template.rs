//! Settings for templates, filters and lookups.

crate::config::setting::settings! {
    /// Accept a condition whose result is not a boolean.
    ALLOW_BROKEN_CONDITIONALS: Flag, env ["ANSIBLE_ALLOW_BROKEN_CONDITIONALS"],
        ini ["defaults.allow_broken_conditionals"], default "false";
    /// Accept a template within an expression.
    ALLOW_EMBEDDED_TEMPLATES: Flag, env ["ANSIBLE_ALLOW_EMBEDDED_TEMPLATES"],
        ini ["defaults.allow_embedded_templates"], default "true";
    /// The extensions of Jinja to turn on.
    DEFAULT_JINJA2_EXTENSIONS: List, env ["ANSIBLE_JINJA2_EXTENSIONS"], ini ["defaults.jinja2_extensions"], default "";
    /// The value of ansible_managed in templates.
    DEFAULT_MANAGED_STR: Template, env [], ini ["defaults.ansible_managed"];
    /// The User-Agent header.
    URL_LOOKUP_AGENT: Text, env ["ANSIBLE_LOOKUP_URL_AGENT"], ini ["url_lookup.agent"],
        vars ["ansible_lookup_url_agent"], default "ansible-httpget";
    /// A file with the certificates to trust.
    URL_LOOKUP_CA_PATH: Text, env ["ANSIBLE_LOOKUP_URL_CA_PATH"], ini ["url_lookup.ca_path"],
        vars ["ansible_lookup_url_ca_path"];
    /// TLS ciphers. The lookup refuses them.
    URL_LOOKUP_CIPHERS: List, env ["ANSIBLE_LOOKUP_URL_CIPHERS"], ini ["url_lookup.ciphers"],
        vars ["ansible_lookup_url_ciphers"];
    /// Whether to follow redirects.
    URL_LOOKUP_FOLLOW_REDIRECTS: Text, env ["ANSIBLE_LOOKUP_URL_FOLLOW_REDIRECTS"], ini ["url_lookup.follow_redirects"],
        vars ["ansible_lookup_url_follow_redirects"], default "urllib2";
    /// Ask for an answer that no cache gave.
    URL_LOOKUP_FORCE: Flag, env ["ANSIBLE_LOOKUP_URL_FORCE"], ini ["url_lookup.force"],
        vars ["ansible_lookup_url_force"], default "false";
    /// Send the password before the server asks for it.
    URL_LOOKUP_FORCE_BASIC_AUTH: Flag, env ["ANSIBLE_LOOKUP_URL_FORCE_BASIC_AUTH"], ini ["url_lookup.force_basic_auth"],
        vars ["ansible_lookup_url_force_basic_auth"], default "false";
    /// Seconds to wait for the server.
    URL_LOOKUP_TIMEOUT: Float, env ["ANSIBLE_LOOKUP_URL_TIMEOUT"], ini ["url_lookup.timeout"],
        vars ["ansible_lookup_url_timeout"], default "10";
    /// A socket to connect through. The lookup refuses it.
    URL_LOOKUP_UNIX_SOCKET: Text, env ["ANSIBLE_LOOKUP_URL_UNIX_SOCKET"], ini ["url_lookup.unix_socket"],
        vars ["ansible_lookup_url_unix_socket"];
    /// The headers to drop at a redirect.
    URL_LOOKUP_UNREDIRECTED_HEADERS: List, env ["ANSIBLE_LOOKUP_URL_UNREDIR_HEADERS"],
        ini ["url_lookup.unredirected_headers"], vars ["ansible_lookup_url_unredir_headers"];
    /// Log in by Kerberos. The lookup refuses it.
    URL_LOOKUP_USE_GSSAPI: Flag, env ["ANSIBLE_LOOKUP_URL_USE_GSSAPI"], ini ["url_lookup.use_gssapi"],
        vars ["ansible_lookup_url_use_gssapi"], default "false";
    /// Take passwords from ~/.netrc.
    URL_LOOKUP_USE_NETRC: Flag, env ["ANSIBLE_LOOKUP_URL_USE_NETRC"], ini ["url_lookup.use_netrc"],
        vars ["ansible_lookup_url_use_netrc"], default "true";
}
