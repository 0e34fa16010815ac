//! What to install, as requirements.yml, a role's dependencies and the command line say it.

use std::path::{Component, Path, PathBuf};

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};

use super::names::is_collection_name;
use super::{is_web_address, load_yaml, local_path, shown};
use base::collections::versions::{ANY, VersionRange};

const DEEPEST_INCLUDE: usize = 20;

#[derive(Default)]
pub struct Requirements {
    pub roles: Vec<RoleRequirement>,
    pub collections: Vec<CollectionRequirement>,
    /// The old form: a list of roles and nothing else.
    pub is_list: bool,
}

#[derive(Clone, Debug)]
pub struct RoleRequirement {
    pub name: String,
    pub source: String,
    pub scm: Option<String>,
    pub version: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CollectionRequirement {
    pub source: CollectionSource,
    /// Files or URLs.
    pub signatures: Vec<String>,
    /// What it asks for, as the lock file notes it.
    pub line: String,
}

#[derive(Clone, Debug)]
pub enum CollectionSource {
    Galaxy {
        name: String,
        range: VersionRange,
        server: Option<String>,
    },
    /// A file or a URL.
    Archive(String, VersionRange),
    /// A collection, or a folder of them.
    Folder(PathBuf, VersionRange),
    Git {
        url: String,
        folder: String,
        version: Option<String>,
    },
}

fn text(entry: &Map, key: &str) -> Option<String> {
    entry.get(key).filter(|value| !value.is_none()).map(Value::to_string).filter(|text| !text.is_empty())
}

pub fn list_of<'a>(value: Option<&'a Value>, what: &str) -> Result<&'a [Value]> {
    match value {
        None | Some(Value::None) => Ok(&[]),
        Some(value) => {
            value.as_list().ok_or_else(|| Diagnostic::new(format!("The {what} must be a list.")).at(value.origin()))
        }
    }
}

fn warn_of_other_keys(entry: &Map, known: &[&str]) {
    for (key, _) in entry.named().filter(|(key, _)| !known.contains(key)) {
        warn(Diagnostic::new(format!("'{key}' means nothing here.")).at(entry.key_origin(key)).suggest(key, known));
    }
}

impl Requirements {
    /// Loads the file, if there is one. The command line may then have no `names`.
    pub fn unless_named(file: Option<&String>, names: &[String]) -> Result<Option<Self>> {
        if file.is_some() && !names.is_empty() {
            return Err(Diagnostic::new("Names and a requirements file are mutually exclusive."));
        }
        file.map(|file| Self::load(&base::config::paths::from_here(file))).transpose()
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::load_at_depth(path, 0)
    }

    fn load_at_depth(path: &Path, depth: usize) -> Result<Self> {
        let refuse = |why: &str| Diagnostic::new(format!("The requirements file '{}' {why}.", path.display()));
        if !path.exists() {
            return Err(refuse("does not exist"));
        } else if depth > DEEPEST_INCLUDE {
            return Err(refuse("includes itself"));
        }
        let file = load_yaml(path)?;
        let (roles, collections) = match &file {
            Value::List(_) => (Some(&file), None),
            Value::Map(parts) => match parts.named().find(|(key, _)| !matches!(*key, "roles" | "collections")) {
                Some((key, _)) => {
                    let error = Diagnostic::new(format!(
                        "Expecting only 'roles' and/or 'collections' as base keys in the requirements file. Found: {key}"
                    ));
                    return Err(error.at(parts.key_origin(key)).suggest(key, ["roles", "collections"]));
                }
                None => (parts.get("roles"), parts.get("collections")),
            },
            _ => return Err(refuse("has no requirements").hint("List them under 'roles:' and 'collections:'.")),
        };
        let mut all = Self { is_list: file.as_list().is_some(), ..Self::default() };
        for entry in list_of(roles, "roles")? {
            let Some(include) = entry.get("include") else {
                if let Some(entry) = entry.as_map() {
                    warn_of_other_keys(entry, &["name", "role", "src", "scm", "version"]);
                }
                all.roles.push(RoleRequirement::from_entry(entry)?);
                continue;
            };
            // As in Ansible, a relative path is tried from the working folder first.
            let name = PathBuf::from(include.to_string());
            let included = if name.exists() { name } else { path.with_file_name("").join(&name) };
            all.roles
                .extend(Self::load_at_depth(&included, depth + 1).map_err(|error| error.at(include.origin()))?.roles);
        }
        for entry in list_of(collections, "collections")? {
            all.collections.push(CollectionRequirement::from_entry(entry).map_err(|error| error.at(entry.origin()))?);
        }
        Ok(all)
    }
}

impl RoleRequirement {
    /// `[SCM+]SOURCE[,VERSION[,NAME]]`
    pub fn parse(line: &str) -> Result<Self> {
        let parts: Vec<&str> = line.split(',').map(str::trim).collect();
        if parts.len() > 3 || parts[0].is_empty() {
            let error = Diagnostic::new(format!("Invalid role line ({}).", shown(line)));
            return Err(error.hint("Write SOURCE, SOURCE,VERSION or SOURCE,VERSION,NAME."));
        }
        let (scm, source) = match parts[0].split_once('+') {
            Some((scm @ ("git" | "hg"), source)) => (Some(scm.into()), source),
            _ => (None, parts[0]),
        };
        let part = |index: usize| parts.get(index).filter(|part| !part.is_empty()).map(|part| (*part).to_owned());
        let is_folder = Path::new(source).is_dir() && source.contains('/');
        let name = match source.contains("://") || source.contains('@') || is_folder || !is_plain_name(source) {
            true => {
                let last = source.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or(source);
                last.trim_end_matches(".git").trim_end_matches(".tar.gz")
            }
            false => source,
        };
        Ok(Self { name: part(2).unwrap_or(name.into()), source: source.into(), scm, version: part(1) })
    }

    /// What it asks for, as the lock file notes it.
    pub fn line(&self) -> String {
        format!("{},{},{}", shown(&self.source), self.version.as_deref().unwrap_or_default(), self.name)
    }

    pub fn from_entry(entry: &Value) -> Result<Self> {
        let Some(keys) = entry.as_map() else {
            return Self::parse(&entry.to_string()).map_err(|error| error.at(entry.origin()));
        };
        let name = text(keys, "name").or_else(|| text(keys, "role"));
        let source = text(keys, "src").or(name.clone());
        let source = source.ok_or_else(|| Diagnostic::new("Must specify name or src for role").at(entry.origin()))?;
        let role = Self::parse(&source).map_err(|error| error.at(entry.origin()))?;
        let is_on_github = is_web_address(&source) && source.contains("github.com") && !source.ends_with(".tar.gz");
        Ok(Self {
            name: name.filter(|name| *name != source).unwrap_or(role.name),
            scm: text(keys, "scm").or(role.scm).or(is_on_github.then(|| "git".into())),
            version: text(keys, "version").or(role.version),
            source: role.source,
        })
    }
}

/// Whether it names something below a folder.
pub fn is_plain_name(name: &str) -> bool {
    let mut parts = Path::new(name).components().filter(|part| *part != Component::CurDir).peekable();
    parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(_)))
}

impl CollectionRequirement {
    /// A name with a range, a path, a URL, or `git+URL[#FOLDER][,VERSION]`.
    pub fn parse(argument: &str) -> Result<Self> {
        let (name, range) = argument.split_at(argument.find([':', '<', '>', '=', '!']).unwrap_or(argument.len()));
        let source = match is_collection_name(name) && !range.is_empty() {
            true => CollectionSource::new(name, Some(range.trim_start_matches(':')), Some("galaxy"), None)?,
            false => CollectionSource::new(argument, None, None, None)?,
        };
        Ok(Self { source, signatures: Vec::new(), line: shown(argument) })
    }

    fn from_entry(entry: &Value) -> Result<Self> {
        let Some(keys) = entry.as_map() else { return Self::parse(&entry.to_string()) };
        warn_of_other_keys(keys, &["name", "version", "source", "type", "signatures"]);
        let (kind, mut name, mut server) = (text(keys, "type"), text(keys, "name"), text(keys, "source"));
        // Only for a name on Galaxy is the source a server.
        if name.is_none() || kind.as_deref().is_some_and(|kind| kind != "galaxy") {
            name = server.take().or(name);
        }
        let name = name.ok_or_else(|| Diagnostic::new("A collection needs 'name' or 'source'."))?;
        let version = text(keys, "version");
        let line =
            Vec::from_iter([Some(&name), version.as_ref(), server.as_ref()].into_iter().flatten().map(|it| shown(it)))
                .join(",");
        let source = CollectionSource::new(&name, version.as_deref(), kind.as_deref(), server)?;
        let signatures = list_of(keys.get("signatures"), "signatures")?.iter().map(Value::to_string).collect();
        Ok(Self { source, signatures, line })
    }
}

impl CollectionSource {
    pub fn new(name: &str, version: Option<&str>, kind: Option<&str>, server: Option<String>) -> Result<Self> {
        let path = local_path(name).unwrap_or_default();
        let kind = kind.unwrap_or(match name {
            _ if name.starts_with("git+") || name.starts_with("git@") => "git",
            _ if is_web_address(name) => "url",
            _ if path.is_file() => "file",
            _ if path.is_dir() && (!is_collection_name(name) || super::collections::is_collection(&path)) => "dir",
            _ => "galaxy",
        });
        let range = || VersionRange::parse(version.unwrap_or(ANY));
        Ok(match kind {
            "galaxy" if is_collection_name(name) => Self::Galaxy { name: name.into(), range: range()?, server },
            "galaxy" => {
                let error = format!("'{}' is not an FQCN, and no file or folder.", shown(name));
                return Err(Diagnostic::new(error).hint("A name is NAMESPACE.NAME, and a repository is git+URL."));
            }
            "file" | "url" => Self::Archive(name.into(), range()?),
            "dir" | "subdirs" => Self::Folder(path, range()?),
            "git" => {
                let address = name.strip_prefix("git+").unwrap_or(name);
                let (address, written) =
                    address.split_once(',').map_or((address, None), |(left, right)| (left, Some(right)));
                let (url, folder) = address.split_once('#').unwrap_or((address, ""));
                Self::Git {
                    url: url.into(),
                    folder: folder.trim_matches('/').into(),
                    version: written.or(version).map(String::from),
                }
            }
            _ => {
                let error = Diagnostic::new(format!("'{kind}' is no type of collection."));
                return Err(error.hint("The types are galaxy, git, url, file, dir and subdirs."));
            }
        })
    }
}
