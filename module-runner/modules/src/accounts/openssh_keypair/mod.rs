mod keygen;

use keygen::{Keygen, PrivateKey};
use sdk::prelude::*;

module! {
    /// Make or remove an SSH key pair
    ///
    /// Every `backend` uses ssh-keygen, which the host must have. A passphrase never appears on a command line. A new
    /// pair is made aside, so a failure leaves the former one.
    name: "openssh_keypair",
    collection: "community.crypto",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, Diff, OverShell],
    returns: {
        /// The private key's path.
        filename: str,
        /// The key's type.
        type: str,
        /// Its size in bits.
        size: int,
        /// Its SHA-256 fingerprint.
        fingerprint: str,
        /// The public key, without its comment.
        public_key: str,
        /// The public key's comment.
        comment: str,
    },
    examples: "
- name: Give the backup job a key
  community.crypto.openssh_keypair:
    path: /root/.ssh/backup
    type: ed25519
",
}

choices! { State { Present = "present", Absent = "absent" } }
choices! { Backend { Auto = "auto", Cryptography = "cryptography", Binary = "opensshbin" } }
choices! { Format { Auto = "auto", Pkcs1 = "pkcs1", Pkcs8 = "pkcs8", Ssh = "ssh" } }
choices! { Kind { Rsa = "rsa", Dsa = "dsa", Rsa1 = "rsa1", Ecdsa = "ecdsa", Ed25519 = "ed25519", Mldsa44 = "mldsa44" } }
choices! {
    Regenerate {
        Never = "never", Fail = "fail", Partial = "partial_idempotence", Full = "full_idempotence", Always = "always",
    }
}

params! {
    Params {
        /// The private key's path. The public key's has `.pub` added, and both get the attributes.
        path: Path,
        /// Whether the pair is to exist.
        state: State = "present",
        /// The key's type.
        r#type: Kind = "rsa",
        /// Its size in bits: for RSA at least 1024 and by default 4096, for ECDSA 256, 384 or 521. Others have one size.
        size: Option<i64>,
        /// The public key's comment.
        comment: Option<String>,
        /// The passphrase that protects the private key.
        passphrase: Option<Secret>,
        /// How the private key is stored. Other than `auto`, it needs `passphrase` or `backend: cryptography`.
        private_key_format: Format = "auto",
        /// What to do with a key that differs from the options: keep it (`never`), `fail`, or replace it
        /// (`partial_idempotence`). `full_idempotence` also replaces one that cannot be read, and `always` any.
        regenerate: Regenerate = "partial_idempotence",
        /// The same as `regenerate: always`.
        force: bool = false,
        /// Which of Ansible's back ends to behave as. They differ in the options that they allow.
        backend: Backend = "auto",
    }
    include { attributes: FileAttributes }
}

impl Params {
    fn is_like_cryptography(&self) -> bool {
        self.backend == Backend::Cryptography || (self.backend == Backend::Auto && self.passphrase.is_some())
    }

    fn bits(&self) -> Result<i64> {
        let rule = match (self.r#type, self.size) {
            (Kind::Rsa | Kind::Rsa1, None) => return Ok(4096),
            (Kind::Dsa, None | Some(1024)) => return Ok(1024),
            (Kind::Ed25519 | Kind::Mldsa44, _) | (Kind::Ecdsa, None) => return Ok(256),
            (Kind::Rsa | Kind::Rsa1, Some(size @ 1024..)) | (Kind::Ecdsa, Some(size @ (256 | 384 | 521))) => {
                return Ok(size);
            }
            (Kind::Rsa | Kind::Rsa1, _) => "For RSA keys, the minimum size is 1024 bits.",
            (Kind::Dsa, _) => "DSA keys must be exactly 1024 bits.",
            (Kind::Ecdsa, _) => "For ECDSA keys, size must be 256, 384 or 521 bits.",
        };
        Err(Failure::new(rule).parameter("size"))
    }

    fn check(&self, target: &Target) -> Result<()> {
        let (option, problem) = match self.private_key_format {
            _ if target.is_dir(&self.path) => {
                ("path", format!("{} is a directory. Please specify a path to a file.", self.path))
            }
            _ if !target.is_dir(parent(&self.path)) => {
                ("path", format!("The directory {} does not exist or the file is not a directory", parent(&self.path)))
            }
            _ if self.comment.as_ref().is_some_and(|comment| comment.contains(['\n', '\r'])) => {
                ("comment", "A comment cannot hold a line break.".into())
            }
            _ if self.passphrase.as_ref().is_some_and(|passphrase| passphrase.contains(['\n', '\r'])) => {
                ("passphrase", "A passphrase cannot hold a line break.".into())
            }
            Format::Auto => return Ok(()),
            _ if !self.is_like_cryptography() => (
                "private_key_format",
                "'auto' is the only valid option for 'private_key_format' when 'backend' is not 'cryptography'".into(),
            ),
            Format::Pkcs1 | Format::Pkcs8 if self.r#type == Kind::Ed25519 => {
                ("private_key_format", "ssh-keygen stores ed25519 keys only in the ssh format.".into())
            }
            _ => return Ok(()),
        };
        Err(Failure::new(problem).parameter(option))
    }
}

/// What is on the disk, as far as it can be read.
#[derive(Default)]
struct Pair {
    content: Option<Vec<u8>>,
    private: Option<PrivateKey>,
    /// The type with the encoded part, and the comment.
    public: Option<(String, String)>,
}

impl Pair {
    fn read(path: &str, keygen: &Keygen, target: &Target) -> Result<Self> {
        let content = target.read_if_exists(path)?;
        let private = content.as_ref().map(|content| keygen.read(content, target)).transpose()?.flatten();
        let line =
            String::from_utf8_lossy(&target.read_if_exists(&format!("{path}.pub"))?.unwrap_or_default()).into_owned();
        let mut words = line.trim_end_matches(['\n', '\r']).splitn(3, ' ');
        let key = words.next().zip(words.next()).map(|(kind, blob)| format!("{kind} {blob}"));
        Ok(Self { content, private, public: key.map(|key| (key, words.next().unwrap_or_default().into())) })
    }

    fn described(&self, params: &Params) -> JsonMap {
        let mut described = JsonMap::new();
        if let Some(key) = &self.private {
            let format =
                if params.is_like_cryptography() { key.format.to_string().to_uppercase() } else { String::new() };
            described.extend(fields! { size: key.size, type: key.kind, fingerprint: key.fingerprint, format: format });
        }
        if let Some((key, comment)) = &self.public {
            described.extend(fields! { comment: comment, public_key: key.rsplit(' ').next() });
        }
        described
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    params.check(target)?;
    let (size, keygen) = (params.bits()?, Keygen::new(&params, target)?);
    let before = Pair::read(&params.path, &keygen, target)?;
    let after = match params.state {
        State::Present => {
            converge(&params, size, &before, &keygen, target)?;
            if target.changed() { Some(Pair::read(&params.path, &keygen, target)?) } else { None }
        }
        State::Absent => {
            target.apply(step::Remove(&params.path))?;
            let public = format!("{}.pub", params.path);
            if !target.is_dir(&public) {
                target.apply(step::Remove(&public))?;
            }
            (!target.check_mode()).then(Pair::default)
        }
    };
    let after = after.as_ref().unwrap_or(&before);
    let shown = if params.state == State::Absent { &before } else { after };
    let (public_key, comment) = shown.public.clone().unwrap_or_default();
    let mut result = fields! {
        filename: params.path,
        type: params.r#type.to_string(),
        size: size,
        fingerprint: shown.private.as_ref().map_or("", |key| &key.fingerprint),
        public_key: public_key,
        comment: comment,
    };
    if target.diff_mode() {
        result.extend(fields! { diff: fields! { before: before.described(&params), after: after.described(&params) } });
    }
    Ok(result)
}

/// The private key, if it is to stay.
fn kept<'k>(params: &Params, size: i64, pair: &'k Pair) -> Result<Option<&'k PrivateKey>> {
    let regenerate = if params.force { Regenerate::Always } else { params.regenerate };
    let refusal = |problem: &str, allowing: &str| {
        failure!("{problem} Will not proceed.").hint(format!("To replace it, set `regenerate: {allowing}`."))
    };
    let fits = |key: &PrivateKey| {
        key.kind.starts_with(&params.r#type.to_string())
            && (key.size == size || params.r#type == Kind::Mldsa44)
            && [Format::Auto, key.format].contains(&params.private_key_format)
    };
    match (&pair.private, regenerate) {
        _ if pair.content.is_none() => Ok(None),
        (_, Regenerate::Always) | (None, Regenerate::Full) => Ok(None),
        (None, _) => Err(refusal(
            "Unable to read the key. The key is protected with a passphrase or broken.",
            "full_idempotence",
        )),
        (Some(key), _) if fits(key) || regenerate == Regenerate::Never => Ok(Some(key)),
        (_, Regenerate::Fail) => Err(refusal("Key has wrong type and/or size.", "partial_idempotence")),
        _ => Ok(None),
    }
}

fn converge(params: &Params, size: i64, pair: &Pair, keygen: &Keygen, target: &mut Target) -> Result<()> {
    let (mut private, mut public) = (None, None);
    match kept(params, size, pair)? {
        None if target.check_mode() => private = Some(Vec::new()),
        None => {
            let (new_private, mut new_public) = keygen.generate(params, size, target)?;
            if params.is_like_cryptography() {
                new_public.truncate(new_public.trim_ascii_end().len());
            }
            (private, public) = (Some(new_private), Some(new_public));
        }
        Some(key) => {
            let present = pair.public.as_ref().filter(|(public, _)| *public == key.public).map(|(_, comment)| comment);
            if present.is_none() || params.comment.as_ref().is_some_and(|comment| Some(comment) != present) {
                let comment = params.comment.as_deref().unwrap_or_default();
                let gap = if comment.is_empty() { "" } else { " " };
                public = Some(format!("{}{gap}{comment}\n", key.public).into_bytes());
                if let (Some(content), Some(comment), Format::Ssh) = (&pair.content, &params.comment, key.format) {
                    private = Some(keygen.recomment(content, comment, target)?);
                }
            }
        }
    }
    let public_path = format!("{}.pub", params.path);
    if !target.check_mode() {
        target.check_attributes(&params.attributes)?;
    }
    for (path, content, usual_mode) in [(&*params.path, private, 0o600_u32), (&public_path, public, 0o644)] {
        let path = target.through_link(path);
        let usual = (!target.exists(&path)).then(|| usual_mode.into());
        let attributes = params.attributes.with_mode(params.attributes.mode.clone().or(usual));
        match content {
            Some(content) => _ = target.apply(step::Write::bytes(&path, &content, &attributes).without_diff())?,
            None => _ = target.apply(step::Attributes(&path, &attributes))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_key_is_replaced_only_when_its_passphrase_is_known_or_the_task_allows_it() {
        let host = crate::test_host();
        let task = |passphrase: Option<&str>| json!({"path": "-key", "type": "ecdsa", "passphrase": passphrase});
        let made = host.converge("openssh_keypair", task(Some("open 'sesame' $x")));
        assert_eq!((host.mode("-key"), host.mode("-key.pub")), (0o600, 0o644));
        for wrong in [None, Some("another")] {
            host.refuses("openssh_keypair", task(wrong)).saying("Unable to read the key");
        }
        let mut replacing = task(None);
        replacing["regenerate"] = "full_idempotence".into();
        assert_ne!(host.converge("openssh_keypair", replacing)["fingerprint"], made["fingerprint"]);
        host.refuses("openssh_keypair", task(Some("needless"))).saying("Unable to read the key");
    }

    #[test]
    fn a_format_is_kept_or_brought_about() {
        let host = crate::test_host();
        for (format, header) in [("pkcs8", "BEGIN PRIVATE"), ("pkcs1", "BEGIN EC"), ("ssh", "BEGIN OPENSSH")] {
            let task = json!({"path": "key", "type": "ecdsa", "backend": "cryptography", "private_key_format": format});
            host.converge("openssh_keypair", task);
            assert!(host.read("key").contains(header));
        }
    }
}
