//! Galaxy's API: version 1 for roles, and version 3 for collections.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::path::Path;
use std::rc::Rc;

use base::config::Config;
use base::config::settings::tools::*;
use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::Value;
use jinja::loose_version;
use protocol::Json;
use pycompat::url::UrlParts;
use pycompat::url::quote;

use super::http::{Access, GalaxyClient};
use super::{is_web_address, load_yaml, once, shown};

const MOST_PAGES: usize = 1000;

pub struct GalaxyServer {
    name: String,
    pub client: GalaxyClient,
    /// The API's address, and what it says of its versions.
    root: OnceCell<(String, Json)>,
}

pub struct GalaxyServers {
    /// Those to ask, in order.
    pub chosen: Vec<Rc<GalaxyServer>>,
    listed: Vec<Rc<GalaxyServer>>,
    /// For addresses that belong to none of them.
    anonymous: Access,
}

impl GalaxyServers {
    /// `named` is a server of the list, or a URL. `given` is what the flags say, which beats the settings.
    pub fn new(config: &Config, named: Option<&str>, given: &Access) -> Result<Self> {
        let anonymous = Access {
            ignores_certificates: given.ignores_certificates || config.flag(&GALAXY_IGNORE_CERTS),
            timeout: given.timeout.or(config.integer(&GALAXY_SERVER_TIMEOUT).map(i64::unsigned_abs)),
            ..Access::default()
        };
        let listed = config.list(&GALAXY_SERVER_LIST).map(|name| GalaxyServer::listed(name, config, given, &anonymous));
        let mut servers = Self { chosen: Vec::new(), listed: listed.collect::<Result<_>>()?, anonymous };
        let default = if servers.listed.is_empty() { config.text(&GALAXY_SERVER) } else { None };
        servers.chosen = match named.or(default) {
            Some(named) => vec![servers.named(named, given.token.clone().or_else(|| stored_token(config)))?],
            None => servers.listed.clone(),
        };
        Ok(servers)
    }

    /// `token` is for a server that is not in the list.
    pub fn named(&self, name: &str, token: Option<String>) -> Result<Rc<GalaxyServer>> {
        let is_it = |server: &&Rc<GalaxyServer>| {
            server.name == name
                || (token.is_none() && server.client.url.trim_end_matches('/') == name.trim_end_matches('/'))
        };
        match self.chosen.iter().chain(&self.listed).find(is_it) {
            Some(server) => Ok(server.clone()),
            None if is_web_address(name) => {
                Ok(GalaxyServer::new(name, name, Access { token, ..self.anonymous.clone() }))
            }
            None => Err(Diagnostic::new(format!("'{}' is neither a URL nor a server in server_list.", shown(name)))
                .suggest(name, self.listed.iter().map(|server| &server.name))),
        }
    }

    pub fn verify_certificates(&self) -> bool {
        !self.anonymous.ignores_certificates
    }

    pub fn download(&self, address: &str, to: &Path, limit: u64) -> Result<()> {
        GalaxyClient::new(address, self.anonymous.clone()).download(address, to, limit)
    }

    /// The first that serves roles.
    pub fn for_roles(&self) -> Result<&GalaxyServer> {
        for server in &self.chosen {
            if server.root()?.1.get("v1").is_some() {
                return Ok(server);
            }
        }
        Err(Diagnostic::new("No Galaxy server in use serves roles.").hint("Name one that does with --server."))
    }
}

fn stored_token(config: &Config) -> Option<String> {
    let file = load_yaml(config.text(&GALAXY_TOKEN_PATH)?.as_ref()).ok()?;
    file.get("token")?.as_str().map(String::from)
}

impl GalaxyServer {
    fn new(name: &str, url: &str, access: Access) -> Rc<Self> {
        Rc::new(Self { name: name.into(), client: GalaxyClient::new(url, access), root: OnceCell::new() })
    }

    fn listed(name: &str, config: &Config, given: &Access, anonymous: &Access) -> Result<Rc<Self>> {
        let option = |key| config.server_option(name, key).map(|(text, _)| text).filter(|text| !text.is_empty());
        let refuse = |key: &str, expected: &str| {
            Diagnostic::new(format!("'{key}' in [galaxy_server.{name}] must be {expected}."))
                .with_kind(DiagnosticKind::Options)
        };
        let url = option("url").filter(|url| is_web_address(url)).ok_or_else(|| {
            refuse("url", "an http or https URL").hint("Each name in server_list needs such a section.")
        })?;
        let validates = option("validate_certs").map(|text| Value::from(text).to_bool());
        let validates =
            validates.map(|flag| flag.ok_or_else(|| refuse("validate_certs", "true or false"))).transpose()?;
        let timeout = option("timeout").map(|text| text.parse().map_err(|_| refuse("timeout", "a whole number")));
        let access = Access {
            token: option("token"),
            login: option("username").map(|name| (name, option("password").unwrap_or_default())),
            auth_url: option("auth_url"),
            client_id: option("client_id"),
            client_secret: option("client_secret"),
            ignores_certificates: given.ignores_certificates
                || validates.map_or(anonymous.ignores_certificates, |yes| !yes),
            timeout: given.timeout.or(timeout.transpose()?).or(anonymous.timeout),
        };
        Ok(Self::new(name, &url, access))
    }

    /// The URL is either the API's, or that of the site above it.
    fn root(&self) -> Result<&(String, Json)> {
        once(&self.root, || {
            let (site, mut error) = (self.client.url.trim_end_matches('/'), None);
            let below = if site.ends_with("/api") { None } else { Some(format!("{site}/api")) };
            for root in [site.to_owned()].into_iter().chain(below) {
                match self.client.json(&format!("{root}/")) {
                    Ok(Some(answer)) if answer["available_versions"].is_object() => {
                        return Ok((root, answer["available_versions"].clone()));
                    }
                    other => error = other.err().or(error),
                }
            }
            Err(error.unwrap_or_else(|| Diagnostic::new(format!("There is no Galaxy API at {}.", shown(site)))))
        })
    }

    pub fn api_url(&self) -> String {
        shown(self.root.get().map_or(&self.client.url, |(root, _)| root))
    }

    fn address(&self, version: &str, path: &str) -> Result<String> {
        let (root, versions) = self.root()?;
        let lacking = || Diagnostic::new(format!("{} does not have version {version} of Galaxy's API.", shown(root)));
        Ok(format!("{root}/{}/{path}", versions[version].as_str().ok_or_else(lacking)?.trim_matches('/')))
    }

    /// The items of all pages.
    fn list(&self, mut address: String) -> Result<Vec<Json>> {
        let mut items = Vec::new();
        for page in 0..MOST_PAGES {
            let answer = match self.client.json(&address)? {
                None if page == 0 => return Ok(items),
                answer => answer.unwrap_or_default(),
            };
            let found = ["data", "results"].into_iter().find_map(|key| answer[key].as_array());
            items.extend_from_slice(found.ok_or_else(|| Diagnostic::new(format!("{} is no list.", shown(&address))))?);
            match [&answer["links"]["next"], &answer["next_link"], &answer["next"]].into_iter().find_map(Json::as_str) {
                Some(next) => {
                    address = UrlParts::split(&address).and_then(|url| url.join(next)).map_err(Diagnostic::new)?
                }
                None => return Ok(items),
            }
        }
        Err(Diagnostic::new(format!("{} has more than {MOST_PAGES} pages.", shown(&address))))
    }

    /// The version, which is the newest unless one is `wanted`, and where its archive is.
    pub fn role(&self, owner: &str, name: &str, wanted: Option<&str>) -> Result<(String, String)> {
        let query = format!("roles/?owner__username={}&name={}", quote(owner, b""), quote(name, b""));
        let found = self.client.json(&self.address("v1", &query)?)?.unwrap_or_default();
        let role = found["results"].get(0);
        let role =
            role.ok_or_else(|| Diagnostic::new(format!("{owner}.{name} was not found on {}.", self.api_url())))?;
        let releases = self.list(self.address("v1", &format!("roles/{}/versions/?page_size=50", role["id"]))?)?;
        let names: Vec<&str> = releases.iter().filter_map(|release| release["name"].as_str()).collect();
        let branch = role["github_branch"].as_str().filter(|branch| !branch.is_empty()).unwrap_or("master");
        let key = |name: &str| loose_version(name.trim_start_matches('v'));
        let newest = names.iter().max_by(|left, right| key(left).compare(&key(right)).unwrap_or(Ordering::Equal));
        let version = wanted.or(newest.copied()).unwrap_or(branch);
        if !names.is_empty() && !names.contains(&version) && version != branch {
            let error = Diagnostic::new(format!("{owner}.{name} has no version {version}."));
            return Err(error.hint(format!("It has {}.", names.join(", "))));
        }
        let release = releases.iter().find(|release| release["name"] == version);
        let on_github = || {
            let [user, repository] = ["github_user", "github_repo"].map(|key| role[key].as_str().unwrap_or_default());
            format!("https://github.com/{user}/{repository}/archive/{version}.tar.gz")
        };
        let given = release.and_then(|release| release["download_url"].as_str());
        Ok((version.into(), given.map_or_else(|| Ok(on_github()), |url| self.absolute(url))?))
    }

    pub fn absolute(&self, link: &str) -> Result<String> {
        UrlParts::split(&self.client.url).and_then(|url| url.join(link)).map_err(Diagnostic::new)
    }

    fn collection_address(&self, name: &str, rest: &str) -> Result<String> {
        self.address("v3", &format!("collections/{}/versions/{rest}", name.replace('.', "/")))
    }

    /// Empty if the server does not have it.
    pub fn collection_versions(&self, name: &str) -> Result<Vec<String>> {
        let releases = self.list(self.collection_address(name, "?limit=100")?)?;
        Ok(releases.iter().filter_map(|release| release["version"].as_str().map(String::from)).collect())
    }

    pub fn collection_release(&self, name: &str, version: &str) -> Result<Json> {
        let address = self.collection_address(name, &format!("{}/", quote(version, b"+")))?;
        self.client.json(&address)?.ok_or_else(|| Diagnostic::new(format!("{} is not there.", shown(&address))))
    }
}
