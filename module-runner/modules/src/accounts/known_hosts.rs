use pycompat::{bytes, fnmatch};
use sdk::hashed_host;
use sdk::prelude::*;

use crate::shared::text_file::{join_lines, lines_of};

module! {
    /// Add or remove a host's key in a known_hosts file
    ///
    /// A host has one key of each type: a new one replaces the line that has the old. `@cert-authority` and
    /// `@revoked` lines replace none. The host needs no ssh-keygen.
    name: "known_hosts",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// The file.
        path: str,
    },
    examples: "
- name: Trust the git server
  known_hosts:
    path: /etc/ssh/ssh_known_hosts
    name: git.example.com
    key: \"git.example.com {{ lookup('file', 'git_host_key.pub') }}\"
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The host's name or address. With a port, it is `[name]:port`.
        name["host"]: String,
        /// The whole line, starting with the host's name. Without it, `state: absent` removes all the host's keys,
        /// and keeps the former file with `.old` added to its name.
        key: Option<String>,
        /// The file. It is made if it is missing, but its folder is not.
        path: Path = "~/.ssh/known_hosts",
        /// Write the name hashed.
        hash_host: bool = false,
        /// Whether the key is to be there.
        state: State = "present",
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Entry<'l> {
    /// `@cert-authority` or `@revoked`.
    marker: Option<&'l str>,
    hosts: &'l str,
    kind: &'l str,
    key: &'l str,
}

impl<'l> Entry<'l> {
    fn parse(line: &'l str) -> Option<Self> {
        let mut words = line.split_whitespace().peekable();
        let marker = words.next_if(|word| word.starts_with('@'));
        Some(Self {
            marker,
            hosts: words.next().filter(|word| !word.starts_with('#'))?,
            kind: words.next()?,
            key: words.next()?,
        })
    }

    fn is_hashed(&self) -> bool {
        self.hosts.starts_with('|')
    }

    fn is_for(&self, name: &str) -> bool {
        if self.is_hashed() {
            return hashed_host::stands_for(self.hosts, name);
        }
        // Brackets enclose a host with a port here, so they must not be read as a wildcard's set of characters.
        let matches = |pattern: &str| fnmatch::matches(name, &pattern.to_lowercase().replace('[', "[[]"));
        let mut patterns = self.hosts.split(',');
        patterns.clone().any(matches) && !patterns.any(|pattern| pattern.strip_prefix('!').is_some_and(matches))
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let name = params.name.to_lowercase();
    if name.contains(',') && params.key.is_some() {
        bail!(
            "Comma separated list of names is not supported. Please pass a single name to lookup in the known_hosts file."
        );
    }
    target.lock_for_editing(&params.path)?;
    let original = target.read_if_exists(&params.path)?;
    let before = bytes::decode(original.as_deref().unwrap_or_default());
    let key = params.key.as_deref().filter(|key| !key.is_empty());
    let after = match (key, params.state) {
        (Some(key), _) => with_key(&before, &name, key, &params)?,
        (None, State::Present) => bail!("No key specified when adding a host"),
        (None, State::Absent) => {
            let is_own =
                |line: &&str| Entry::parse(line).is_some_and(|entry| entry.marker.is_none() && entry.is_for(&name));
            lines_of(&before).into_iter().filter(|line| !is_own(line)).collect()
        }
    };

    let (path, attributes) = (target.through_link(&params.path), FileAttributes::default());
    if after != before {
        if key.is_none() {
            let as_original = attributes.with_mode(target.stat(&path)?.map(|stat| stat.permissions().into()));
            target.apply(step::Write::new(&format!("{path}.old"), step::Content::File(&path), &as_original))?;
        }
        target.apply(step::Write::bytes(&path, &bytes::encode(&after), &attributes).without_diff())?;
    }
    let mut result = fields! {
        diff: fields! {
            before_header: if original.is_some() { &*params.path } else { "/dev/null" },
            after_header: params.path,
            before: bytes::displayable(&before),
            // Ansible shows nothing for the removal of all keys.
            after: bytes::displayable(if key.is_some() { &after } else { &before }),
        },
    };
    if !target.check_mode() {
        let state = params.state.to_string();
        result.extend(fields! { name: params.name, key: params.key, path: params.path, hash_host: params.hash_host, state: state });
    }
    Ok(result)
}

fn with_key(text: &str, name: &str, key: &str, params: &Params) -> Result<String> {
    let mismatch =
        || Failure::new("Host parameter does not match hashed host field in supplied key").with(fields! { rc: 1 });
    let new = key.lines().filter_map(Entry::parse).find(|entry| entry.is_for(name));
    let new = new.ok_or_else(|| {
        mismatch().hint(format!("`key` must be a whole line that starts with {name}.")).parameter("key")
    })?;
    let hashes = params.hash_host || new.is_hashed();
    let mut lines = lines_of(text);
    let candidates = lines.iter().enumerate().filter_map(|(index, line)| Some((index, Entry::parse(line)?)));
    let candidates: Vec<_> =
        candidates.filter(|(_, old)| old.is_for(name) && (old.marker, old.kind) == (new.marker, new.kind)).collect();
    let same = candidates
        .iter()
        .find(|(_, old)| old.key == new.key && if hashes { old.is_hashed() } else { old.hosts == new.hosts });
    if same.is_some() && params.state == State::Present {
        return Ok(text.into());
    }
    // A host may have any number of authorities and of revoked keys.
    if let Some((index, _)) = same.or(candidates.first().filter(|_| new.marker.is_none())) {
        lines.remove(*index);
    }
    let salt = [(); hashed_host::SALT_BYTES].map(|()| fastrand::u8(..));
    let hashed = params.hash_host.then(|| hashed_host::hash(name, &salt));
    let line =
        format!("{}\n", key.trim_end_matches('\n').replacen(new.hosts, hashed.as_deref().unwrap_or(new.hosts), 1));
    if params.state == State::Present {
        lines.push(line.as_str());
    }
    Ok(join_lines(&lines))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_key_replaces_only_its_own_kind() {
        let host = crate::test_host();
        host.write(
            "kh",
            "[a]:22 ssh-rsa R\n@cert-authority [a]:22 ssh-ed25519 CA\n[a]:22 ssh-ed25519 OLD\nb ssh-ed25519 B",
        );
        host.converge("known_hosts", json!({"path": "kh", "name": "[A]:22", "key": "[a]:22 ssh-ed25519 NEW"}));
        let rest = "@cert-authority [a]:22 ssh-ed25519 CA\nb ssh-ed25519 B\n";
        assert_eq!(host.read("kh"), format!("[a]:22 ssh-rsa R\n{rest}[a]:22 ssh-ed25519 NEW\n"));
        host.converge(
            "known_hosts",
            json!({"path": "kh", "name": "[a]:22", "key": "[a]:22 ssh-rsa R", "hash_host": true}),
        );
        assert!(host.read("kh").contains("\n|1|"));
        host.converge("known_hosts", json!({"path": "kh", "name": "[a]:22", "state": "absent"}));
        assert_eq!(host.read("kh"), rest);
    }
}
