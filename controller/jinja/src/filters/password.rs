//! Password hashes in the forms of crypt(3).

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use base64::Engine;
use crypt::{DIGITS, Sha, encode};

use super::digests::{lenient, to_bytes};
use crate::call::FunctionCall;
use crate::plugins::{Function, on_data};
use crate::stdlib::random::Random;

pub const FILTERS: &[Function] = &[on_data("password_hash", password_hash)];

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Md5,
    Bcrypt,
    Sha256,
    Sha512,
}

fn password_hash(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [scheme, salt, salt_size, rounds, ident] =
        call.bind(["hashtype?", "salt?", "salt_size?", "rounds?", "ident?"])?;
    let scheme = Scheme::named(scheme.str_or("sha512")?)?;
    let salt = match salt.optional_str()?.filter(|salt| !salt.is_empty()) {
        Some(salt) => scheme.derive_salt(salt)?,
        None => scheme.random_salt(salt_size.size_or(scheme.salt_size())?)?,
    };
    // YAML makes a number or a date of many a password. But the hash of "None" would be a password that anybody knows.
    if matches!(input, Value::None | Value::List(_) | Value::Tuple(_) | Value::Map(_)) {
        return Err(Diagnostic::new(format!("the password must be a string, not {}", input.type_name()))
            .hint("Check the variable that holds it."));
    }
    scheme.hash(&to_bytes(&input)?, &salt, rounds.optional_int()?, ident.optional_str()?).map(Value::from)
}

impl Scheme {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "md5" | "md5_crypt" => Ok(Self::Md5),
            "blowfish" | "bcrypt" => Ok(Self::Bcrypt),
            "sha256" | "sha256_crypt" => Ok(Self::Sha256),
            "sha512" | "sha512_crypt" => Ok(Self::Sha512),
            _ => Err(Diagnostic::new(format!(
                "{name} is not in the list of supported passlib algorithms: md5, blowfish, sha256, sha512"
            ))),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5_crypt",
            Self::Bcrypt => "bcrypt",
            Self::Sha256 => "sha256_crypt",
            Self::Sha512 => "sha512_crypt",
        }
    }

    pub fn salt_size(self) -> usize {
        match self {
            Self::Md5 => 8,
            Self::Bcrypt => 22,
            Self::Sha256 | Self::Sha512 => 16,
        }
    }

    pub fn random_salt(self, size: usize) -> Result<String> {
        self.check_salt_size(size)?;
        Random::new(None)?.text(DIGITS, size)
    }

    /// The salt that a hash gets when `given` is asked for. Ansible hands that to libxcrypt as random bytes, and the
    /// same hash must come out here, or each of the two tools would set a password that the other has just set.
    pub fn derive_salt(self, given: &str) -> Result<String> {
        self.check_salt(given)?;
        let bytes = given.as_bytes();
        if self == Self::Bcrypt {
            return Ok(lenient(&base64::alphabet::BCRYPT).encode(&bytes[..16]).trim_end_matches('=').into());
        }
        if bytes.len() < 3 {
            return Err(Diagnostic::new("crypt_gensalt failed: unable to generate salt")
                .context(format!("Failed to generate salt for '{}' algorithm", self.name()))
                .hint(format!("The salt is too short. Give it {} characters.", self.salt_size())));
        }
        // Each three bytes give four digits, if another byte follows them.
        let groups = ((bytes.len() - 1) / 3).min(self.salt_size() / 4);
        Ok(encode(bytes, (0..groups).map(|group| [3 * group + 2, 3 * group + 1, 3 * group])))
    }

    fn check_salt(self, salt: &str) -> Result<()> {
        if !salt.chars().all(|character| DIGITS.contains(character)) {
            return Err(Diagnostic::new("invalid characters in salt").hint("Use only letters, digits, '.' and '/'."));
        }
        self.check_salt_size(salt.len())
    }

    fn check_salt_size(self, size: usize) -> Result<()> {
        let limit = self.salt_size();
        if size > limit || self == Self::Bcrypt && size < limit {
            let bound = if self == Self::Bcrypt { "" } else { "at most " };
            return Err(Diagnostic::new(format!("invalid salt size supplied ({size}), expected {bound}{limit}")));
        }
        Ok(())
    }

    /// The salt appears in the result as it is given.
    pub fn hash(self, password: &[u8], salt: &str, rounds: Option<i64>, ident: Option<&str>) -> Result<String> {
        self.check_salt(salt)?;
        let rounds = rounds.filter(|rounds| *rounds != 0);
        match self {
            Self::Md5 => Ok(crypt::md5("1", password, salt)),
            Self::Bcrypt => bcrypt(password, salt, rounds.unwrap_or(crypt::BCRYPT_COST.into()), ident.unwrap_or("2b")),
            Self::Sha256 => Ok(Sha::Sha256.hash(password, salt, rounds)),
            Self::Sha512 => Ok(Sha::Sha512.hash(password, salt, rounds)),
        }
    }
}

fn bcrypt(password: &[u8], salt: &str, cost: i64, ident: &str) -> Result<String> {
    let hash = u32::try_from(cost).ok().and_then(|cost| crypt::bcrypt(ident, password, salt, cost));
    hash.ok_or_else(|| {
        Diagnostic::new("Failed to generate salt for 'bcrypt' algorithm: crypt_gensalt failed: unable to generate salt")
            .hint("bcrypt takes 4 to 31 rounds, and the ident 2a, 2b or 2y.")
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::Scheme;

    #[test]
    fn hashes_are_those_of_openssl() {
        for (scheme, flag) in [(Scheme::Md5, "-1"), (Scheme::Sha256, "-5"), (Scheme::Sha512, "-6")] {
            for (password, salt) in [("x", "a"), ("a longer pässword than one block of MD5", "Ab.9/xyz")] {
                let peer = Command::new("openssl").args(["passwd", flag, "-salt", salt, password]).output().unwrap();
                let ours = scheme.hash(password.as_bytes(), salt, Some(5000), None).unwrap();
                assert_eq!(ours, String::from_utf8(peer.stdout).unwrap().trim());
            }
        }
    }

    #[test]
    fn bcrypt_is_that_of_libxcrypt() {
        let ours = Scheme::Bcrypt.hash(b"abc", "KRGxLBS0Lxe3KBCwKxOzLe", Some(5), Some("2y")).unwrap();
        assert_eq!(ours, "$2y$05$KRGxLBS0Lxe3KBCwKxOzLe2b5t0I6DcsbErkghdAQ.9wRBbMruEZ.");
    }
}
