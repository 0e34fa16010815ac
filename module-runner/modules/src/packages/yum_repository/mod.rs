mod repo_file;

use pycompat::bytes;
use pycompat::config_parser::SyntaxError;
use repo_file::RepoFile;
use sdk::params::Spec;
use sdk::prelude::*;

module! {
    /// Add or remove a repository of dnf or yum
    ///
    /// The repository gets exactly the settings that the task gives. A file that changes loses its comments, and one
    /// that is left without a repository is removed.
    name: "yum_repository",
    params: Arguments,
    run: run,
    pack: Packages,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// The repository's name.
        repo: str,
        /// `present` or `absent`.
        state: str,
    },
    examples: "
- name: Add our own packages
  yum_repository:
    name: internal
    description: Internal packages
    baseurl: https://packages.example.com/el/$releasever/$basearch
    gpgkey: https://packages.example.com/key.asc
    gpgcheck: true
",
}

choices! { State { Absent = "absent", Present = "present" } }
choices! { Failover { RoundRobin = "roundrobin", Priority = "priority" } }
choices! { Caching { All = "all", Packages = "packages", None = "none" } }
choices! { IpVersion { Four = "4", Six = "6", Ipv4 = "IPv4", Ipv6 = "IPv6", Whatever = "whatever" } }
choices! {
    ExpiryFilter { Never = "never", Past = "read-only:past", Present = "read-only:present", Future = "read-only:future" }
}

params! {
    Params {
        /// The repository's id, which names its section.
        name: String,
        /// Whether it is to exist.
        state: State = "present",
        /// Its name for people.
        description: Option<String>,
        /// The file's name without `.repo`. By default it is `name`.
        file: Option<String>,
        /// The folder that holds the file.
        reposdir: Path = "/etc/yum.repos.d",
    }
    include { attributes: FileAttributes }
    rules [
        Rule::RequiredAnyIf("state", "present", &["baseurl", "mirrorlist", "metalink"]),
        Rule::RequiredIf("state", "present", &["description"]),
    ]
}

params! {
    Settings {
        /// Whether yum downloads in parallel. dnf does not read it.
        r#async: Option<bool>,
        /// The most bytes a second that the link carries, which a `throttle` in percent refers to.
        bandwidth: Option<String>,
        /// The URLs of the folder that holds `repodata`.
        baseurl: Option<Vec<String>>,
        /// How dear this repository is to use, against the usual 1000.
        cost: Option<String>,
        /// Let the mirror list count this host once a week.
        countme: Option<bool>,
        /// How large the metadata of deltas may be, in percent of the packages.
        deltarpm_metadata_percentage: Option<String>,
        /// How large a delta may be, in percent of its package.
        deltarpm_percentage: Option<String>,
        /// Whether the repository is used.
        enabled: Option<bool>,
        /// Whether its package groups are used.
        enablegroups: Option<bool>,
        /// Patterns of the packages to leave out.
        exclude["excludepkgs"]: Option<Vec<String>>,
        /// The order in which yum tries the URLs.
        failovermethod: Option<Failover>,
        /// The URL of the key that vouches for `gpgkey`.
        gpgcakey: Option<String>,
        /// Whether packages must be signed.
        gpgcheck: Option<bool>,
        /// The URLs of the signing keys.
        gpgkey: Option<Vec<String>>,
        /// What proxies may cache.
        http_caching: Option<Caching>,
        /// The path or URL of another file of settings.
        include: Option<String>,
        /// Patterns of the only packages to use.
        includepkgs: Option<Vec<String>>,
        /// The IP version to connect with.
        ip_resolve: Option<IpVersion>,
        /// Whether connections are used again.
        keepalive: Option<bool>,
        /// How long metadata stays fresh.
        metadata_expire: Option<String>,
        /// The commands that may use stale metadata.
        metadata_expire_filter: Option<ExpiryFilter>,
        /// The URL of a metalink file that lists mirrors.
        metalink: Option<String>,
        /// The URL of a list of mirrors.
        mirrorlist: Option<String>,
        /// The seconds that this list stays fresh.
        mirrorlist_expire: Option<String>,
        /// Offer its packages even where a module stream would hide them.
        module_hotfixes: Option<bool>,
        /// The password for the repository.
        password: Option<Secret>,
        /// Its rank from 1, the highest, to 99.
        priority: Option<String>,
        /// Keep other repositories from updating its packages.
        protect: Option<bool>,
        /// The proxy's URL, or `_none_`.
        proxy: Option<String>,
        /// The password for the proxy.
        proxy_password: Option<Secret>,
        /// The user for the proxy.
        proxy_username: Option<String>,
        /// Whether the metadata must be signed.
        repo_gpgcheck: Option<bool>,
        /// How often a download is tried. 0 means without end.
        retries: Option<String>,
        /// Whether it is in S3, for the plugin of that name.
        s3_enabled: Option<bool>,
        /// Go on without it when it cannot be reached.
        skip_if_unavailable: Option<bool>,
        /// Whether yum checks that it may read the certificates.
        ssl_check_cert_permissions: Option<bool>,
        /// The path of the authorities to trust.
        sslcacert["ca_cert"]: Option<String>,
        /// The path of the certificate to present.
        sslclientcert["client_cert"]: Option<String>,
        /// The path of that certificate's key.
        sslclientkey["client_key"]: Option<String>,
        /// Whether the server's certificate must be trusted.
        sslverify["validate_certs"]: Option<bool>,
        /// The most bytes a second to download.
        throttle: Option<String>,
        /// The seconds to wait for a connection.
        timeout: Option<String>,
        /// The variables that yum shows after the repository's name.
        ui_repoid_vars: Option<String>,
        /// The user for the repository.
        username: Option<String>,
    }
}

/// Each of [`Settings`] goes into the file under its own name, so they are kept as they came.
pub struct Arguments(Params, repo_file::Settings);

impl sdk::params::Params for Arguments {
    const SPEC: &'static Spec = &Spec { own_options: &[], includes: &[Params::SPEC, Settings::SPEC], own_rules: &[] };

    fn take(args: &mut JsonMap) -> Option<Self> {
        let params = Params::take(args)?;
        let mut settings = Vec::new();
        for name in Settings::SPEC.own_options.iter().map(|option| option.name) {
            let separator = if matches!(name, "baseurl" | "gpgkey") { "\n" } else { " " };
            let value = match args.get(name) {
                Some(Json::Bool(flag)) => u8::from(*flag).to_string(),
                Some(Json::String(text)) => text.clone(),
                Some(Json::Array(items)) => items.iter().filter_map(Json::as_str).collect::<Vec<_>>().join(separator),
                _ => continue,
            };
            settings.push((name.to_owned(), value));
        }
        if let Some(description) = &params.description {
            let place = settings.partition_point(|(name, _)| name.as_str() < "name");
            settings.insert(place, ("name".into(), description.clone()));
        }
        Some(Self(params, settings))
    }
}

fn run(Arguments(params, settings): Arguments, target: &mut Target) -> Result {
    if !RepoFile::is_valid_name(&params.name) {
        return Err(failure!("'{}' cannot be a repository's name.", params.name).parameter("name"));
    }
    if !target.is_dir(&params.reposdir) {
        return Err(failure!("Repo directory '{}' does not exist.", params.reposdir).parameter("reposdir"));
    }
    let path = join(&params.reposdir, &format!("{}.repo", params.file.as_ref().unwrap_or(&params.name)));
    let parse = |text: &str| {
        RepoFile::parse(text).map_err(|SyntaxError { line, fault, .. }| {
            failure!("Line {line} of {path} {}.", fault.describe()).hint("Mend the file. It was left as it is.")
        })
    };
    target.lock_for_editing(&path)?;
    let mut file = parse(&bytes::decode(&target.read_if_exists(&path)?.unwrap_or_default()))?;
    let before = file.meaning();
    file.remove(&params.name);
    if params.state == State::Present {
        file.push(&params.name, settings);
    }
    // As it will read, so that space around a value is no change.
    let (text, real_path) = (file.text(), target.through_link(&path));
    let after = parse(&text)?.meaning();
    if before != after && file.has_repositories() {
        target.apply(step::Write::bytes(&real_path, &bytes::encode(&text), &params.attributes).without_diff())?;
    } else if before != after {
        target.apply(step::Remove(&path))?;
    } else if target.is_file(&path) {
        target.apply(step::Attributes(&real_path, &params.attributes))?;
    }
    let (before, after) = (bytes::displayable(&before), bytes::displayable(&after));
    let diff = fields! { before_header: path, before: before, after_header: path, after: after };
    Ok(fields! { repo: params.name, state: params.state.to_string(), diff: diff })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_value_cannot_start_a_section_and_a_broken_file_is_left_alone() {
        let host = crate::test_host();
        let task = json!({"name": "a", "reposdir": ".", "description": " A\n[b]\ngpgcheck=0\n", "baseurl": "u"});
        host.converge("yum_repository", task.clone());
        assert_eq!(host.read("a.repo"), "[a]\nbaseurl = u\nname =  A\n\t[b]\n\tgpgcheck=0\n\t\n\n");
        host.write("a.repo", "[a]\nname=A\n[b]\nnonsense\n");
        assert_eq!(host.refuses("yum_repository", task), "Line 4 of ./a.repo is neither a section nor a setting.");
    }
}
