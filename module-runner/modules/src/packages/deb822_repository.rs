use http_client::Url;
use sdk::prelude::*;
use sdk::target::mode::Mode;

use crate::shared::debian::openpgp::ARMOR_START;
use crate::shared::download;

module! {
    /// Add or remove a package source of apt, as a `.sources` file
    ///
    /// The file is /etc/apt/sources.list.d/NAME.sources. Most options are the fields of the same name in
    /// sources.list(5), and one that is not given is left out. The package lists are not refreshed.
    name: "deb822_repository",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, Downloads, LookAhead],
    returns: {
        /// The file's content.
        repo: str,
        /// The file.
        dest: str,
        /// The file with the key, if there is one.
        key_filename: str,
    },
    examples: "
- name: Add the vendor's packages
  deb822_repository:
    name: vendor
    uris: https://packages.example.com/debian
    suites: stable
    components: main
    signed_by: https://packages.example.com/key.asc
",
}

choices! { State { Absent = "absent", Present = "present" } }
choices! { Type { Binary = "deb", Source = "deb-src" } }

params! {
    Params {
        /// The source's name, which its files are named after.
        name: String,
        /// Whether it is to exist. A downloaded key is removed with it.
        state: State = "present",
        /// The file's permissions.
        mode: Mode = "0644",
        /// Binary packages, source packages or both.
        types: Vec<Type> = ["deb"],
        /// The archive's addresses.
        uris: Option<Vec<String>>,
        /// Its releases, or a path that ends in a slash.
        suites: Option<Vec<String>>,
        /// The sections of those releases, such as `main`.
        components: Option<Vec<String>>,
        /// The only keys that may sign it: a keyring's path, fingerprints, an armored key, or a URL, which is
        /// downloaded to /etc/apt/keyrings.
        signed_by: Option<String>,
        /// Whether apt uses the source.
        enabled: Option<bool>,
        /// The architectures to get lists for.
        architectures: Option<Vec<String>>,
        /// The languages to get descriptions in.
        languages: Option<Vec<String>>,
        /// The kinds of index to get.
        targets: Option<Vec<String>>,
        /// The only packages to take from it. This needs apt 3.1.
        include: Option<Vec<String>>,
        /// Packages never to take from it. This needs apt 3.1.
        exclude: Option<Vec<String>>,
        /// Trust it, or distrust it, whatever its signature.
        trusted: Option<bool>,
        /// Accept it without a signature.
        allow_insecure: Option<bool>,
        /// Accept a signature with a weak digest.
        allow_weak: Option<bool>,
        /// Accept it without a signature although it used to have one.
        allow_downgrade_to_insecure: Option<bool>,
        /// Whether the dates in its Release file are checked.
        check_date: Option<bool>,
        /// Whether a Release file that is out of date is refused.
        check_valid_until: Option<bool>,
        /// By how many seconds a Release file may be ahead of the host's clock.
        date_max_future: Option<i64>,
        /// Where its InRelease file is, relative to the usual place.
        inrelease_path: Option<String>,
        /// Whether indexes are fetched by their checksums.
        by_hash: Option<bool>,
        /// Whether indexes are brought up to date with patches.
        pdiffs: Option<bool>,
        /// Whether python3-debian may be installed if it is needed. It never is.
        install_python_debian: bool = false,
    }
    rules [Rule::MutuallyExclusive(&["exclude", "include"])]
}

const SOURCES: &str = "/etc/apt/sources.list.d";
const KEYS: &str = "/etc/apt/keyrings";

fn run(params: Params, target: &mut Target) -> Result {
    // errand needs no Python library, so this option has nothing to do with either value.
    _ = params.install_python_debian;
    if params.name.is_empty() || params.name.contains(['/', '\n']) {
        return Err(failure!("The name '{}' cannot be that of a file.", params.name).parameter("name"));
    }
    let path_for = |stem: &str| format!("{SOURCES}/{stem}.sources");
    let stem = Some(former_stem(&params.name)).filter(|stem| target.exists(&path_for(stem)));
    let stem = stem.unwrap_or_else(|| params.name.replace(' ', "-"));
    let (dest, [armored, binary]) = (path_for(&stem), ["asc", "gpg"].map(|kind| format!("{KEYS}/{stem}.{kind}")));
    if params.state == State::Absent {
        for path in [&dest, &armored, &binary] {
            target.apply(step::Remove(path))?;
        }
        return Ok(fields! { repo: (), dest: dest, key_filename: binary });
    }

    let mut key_file = params.signed_by.clone().filter(|path| target.is_file(path));
    if let Some(url) = params.signed_by.as_deref().filter(|key| !key.contains('\n') && Url::parse(key).is_some()) {
        let failed = |why: Failure| failure!("Could not fetch signed_by key: {}", why.message()).parameter("signed_by");
        let key = download::read(target, url, true).map_err(failed)?;
        let path = if String::from_utf8_lossy(&key).contains(ARMOR_START) { armored } else { binary };
        put(target, &path, &key, &FileAttributes::of_mode(0o644))?;
        key_file = Some(path);
    }
    let repo = paragraph(&params, key_file.as_ref().or(params.signed_by.as_ref()));
    put(target, &dest, repo.as_bytes(), &FileAttributes::of_mode(params.mode))?;
    Ok(fields! { repo: repo, dest: dest, key_filename: key_file })
}

/// Earlier versions of Ansible named the file this way, and such a file stays in use.
fn former_stem(name: &str) -> String {
    let (mut stem, mut is_in_gap) = (String::new(), false);
    for character in name.to_lowercase().chars() {
        let is_gap = character == '_' || character.is_whitespace();
        if is_gap && !is_in_gap {
            stem.push('-');
        } else if character.is_ascii_alphanumeric() || character == '-' {
            stem.push(character);
        }
        is_in_gap = is_gap;
    }
    stem
}

fn put(target: &mut Target, path: &str, content: &[u8], attributes: &FileAttributes) -> Result<()> {
    if target.read_if_exists(path)?.as_deref() == Some(content) {
        return target.apply(step::Attributes(&target.through_link(path), attributes)).map(drop);
    }
    target.apply(step::Directories(parent(path), &FileAttributes::of_mode(0o755)))?;
    target.apply(step::Write::bytes(path, content, attributes).without_diff()).map(drop)
}

/// The fields come in Ansible's order and spelling, so that neither tool rewrites the other's file.
fn paragraph(params: &Params, signed_by: Option<&String>) -> String {
    let flag = |flag: Option<bool>| flag.map(|flag| if flag { "yes" } else { "no" }.to_owned());
    let list = |list: &Option<Vec<String>>| list.as_ref().map(|list| list.join(" "));
    let fields = [
        ("Allow-Downgrade-To-Insecure", flag(params.allow_downgrade_to_insecure)),
        ("Allow-Insecure", flag(params.allow_insecure)),
        ("Allow-Weak", flag(params.allow_weak)),
        ("Architectures", list(&params.architectures)),
        ("By-Hash", flag(params.by_hash)),
        ("Check-Date", flag(params.check_date)),
        ("Check-Valid-Until", flag(params.check_valid_until)),
        ("Components", list(&params.components)),
        ("Date-Max-Future", params.date_max_future.map(|seconds| seconds.to_string())),
        ("Enabled", flag(params.enabled)),
        ("Exclude", list(&params.exclude)),
        ("Include", list(&params.include)),
        ("Inrelease-Path", params.inrelease_path.clone()),
        ("Languages", list(&params.languages)),
        ("X-Repolib-Name", Some(params.name.clone())),
        ("Pdiffs", flag(params.pdiffs)),
        ("Signed-By", signed_by.cloned()),
        ("Suites", list(&params.suites)),
        ("Targets", list(&params.targets)),
        ("Trusted", flag(params.trusted)),
        ("Types", list(&Some(params.types.iter().map(Type::to_string).collect()))),
        ("URIs", list(&params.uris)),
    ];
    let mut text = String::new();
    for (name, value) in &fields {
        match value.as_deref() {
            None => {}
            Some("") => text += &format!("{name}:\n"),
            Some(value) if value.contains('\n') => {
                text += &format!("{name}:\n");
                for line in value.trim().lines().map(str::trim) {
                    text += &format!("    {}\n", if line.is_empty() { "." } else { line });
                }
            }
            Some(value) => text += &format!("{name}: {value}\n"),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_break_cannot_start_a_field() {
        let params = sdk::params::parse("", fields! { name: "a", suites: ["x\n\nTrusted: yes"] }).unwrap();
        assert_eq!(
            paragraph(&params, None),
            "X-Repolib-Name: a\nSuites:\n    x\n    .\n    Trusted: yes\nTypes: deb\n"
        );
    }

    #[test]
    fn the_former_name_is_plain() {
        assert_eq!(former_stem("My _Repo-1.x"), "my-repo-1x");
    }
}
