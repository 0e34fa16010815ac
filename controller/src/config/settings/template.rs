//! Settings for templates, filters and lookups.

crate::config::setting::settings! {
    ALLOW_BROKEN_CONDITIONALS: Flag, env ["ANSIBLE_ALLOW_BROKEN_CONDITIONALS"],
        ini ["defaults.allow_broken_conditionals"], default "false";
    ALLOW_EMBEDDED_TEMPLATES: Flag, env ["ANSIBLE_ALLOW_EMBEDDED_TEMPLATES"],
        ini ["defaults.allow_embedded_templates"], default "true";
    DEFAULT_JINJA2_EXTENSIONS: List, env ["ANSIBLE_JINJA2_EXTENSIONS"], ini ["defaults.jinja2_extensions"], default "";
    DEFAULT_MANAGED_STR: Template, env [], ini ["defaults.ansible_managed"];
    URL_LOOKUP_AGENT: Text, env ["ANSIBLE_LOOKUP_URL_AGENT"], ini ["url_lookup.agent"],
        vars ["ansible_lookup_url_agent"], default "ansible-httpget";
    URL_LOOKUP_CA_PATH: Text, env ["ANSIBLE_LOOKUP_URL_CA_PATH"], ini ["url_lookup.ca_path"],
        vars ["ansible_lookup_url_ca_path"];
    URL_LOOKUP_CIPHERS: List, env ["ANSIBLE_LOOKUP_URL_CIPHERS"], ini ["url_lookup.ciphers"],
        vars ["ansible_lookup_url_ciphers"];
    URL_LOOKUP_FOLLOW_REDIRECTS: Text, env ["ANSIBLE_LOOKUP_URL_FOLLOW_REDIRECTS"], ini ["url_lookup.follow_redirects"],
        vars ["ansible_lookup_url_follow_redirects"], default "urllib2";
    URL_LOOKUP_FORCE: Flag, env ["ANSIBLE_LOOKUP_URL_FORCE"], ini ["url_lookup.force"],
        vars ["ansible_lookup_url_force"], default "false";
    URL_LOOKUP_FORCE_BASIC_AUTH: Flag, env ["ANSIBLE_LOOKUP_URL_FORCE_BASIC_AUTH"], ini ["url_lookup.force_basic_auth"],
        vars ["ansible_lookup_url_force_basic_auth"], default "false";
    URL_LOOKUP_TIMEOUT: Float, env ["ANSIBLE_LOOKUP_URL_TIMEOUT"], ini ["url_lookup.timeout"],
        vars ["ansible_lookup_url_timeout"], default "10";
    URL_LOOKUP_UNIX_SOCKET: Text, env ["ANSIBLE_LOOKUP_URL_UNIX_SOCKET"], ini ["url_lookup.unix_socket"],
        vars ["ansible_lookup_url_unix_socket"];
    URL_LOOKUP_UNREDIRECTED_HEADERS: List, env ["ANSIBLE_LOOKUP_URL_UNREDIR_HEADERS"],
        ini ["url_lookup.unredirected_headers"], vars ["ansible_lookup_url_unredir_headers"];
    URL_LOOKUP_USE_GSSAPI: Flag, env ["ANSIBLE_LOOKUP_URL_USE_GSSAPI"], ini ["url_lookup.use_gssapi"],
        vars ["ansible_lookup_url_use_gssapi"], default "false";
    URL_LOOKUP_USE_NETRC: Flag, env ["ANSIBLE_LOOKUP_URL_USE_NETRC"], ini ["url_lookup.use_netrc"],
        vars ["ansible_lookup_url_use_netrc"], default "true";
}
