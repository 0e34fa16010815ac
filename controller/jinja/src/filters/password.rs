//! Password hashes in the forms of crypt(3).

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use base64::Engine;
use md5::{Digest, Md5};

use super::digests::{lenient, to_bytes};
use crate::call::FunctionCall;
use crate::plugins::{Function, on_data};
use crate::stdlib::random::Random;

pub const FILTERS: &[Function] = &[on_data("password_hash", password_hash)];

const DIGITS: &str = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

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
                "{name} is not in the list of supported algorithms: md5, blowfish, sha256, sha512"
            ))),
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
        Random::new(None)?.text(DIGITS, size.min(self.salt_size() + 1))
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
            return Err(Diagnostic::new(format!("the salt is too short, with {} characters", bytes.len()))
                .hint(format!("Give it {}.", self.salt_size())));
        }
        // Each three bytes give four digits, if another byte follows them.
        let groups = ((bytes.len() - 1) / 3).min(self.salt_size() / 4);
        Ok(encode(bytes, (0..groups).map(|group| [3 * group + 2, 3 * group + 1, 3 * group])))
    }

    fn check_salt(self, salt: &str) -> Result<()> {
        if !salt.chars().all(|character| DIGITS.contains(character)) {
            return Err(Diagnostic::new("invalid characters in salt").hint("Use only letters, digits, '.' and '/'."));
        }
        let (size, limit) = (salt.len(), self.salt_size());
        if size > limit || self == Self::Bcrypt && size < limit {
            let bound = if self == Self::Bcrypt { "exactly" } else { "at most" };
            return Err(Diagnostic::new(format!("invalid salt size supplied ({size}), expected {bound} {limit}")));
        }
        Ok(())
    }

    /// The salt appears in the result as it is given.
    pub fn hash(self, password: &[u8], salt: &str, rounds: Option<i64>, ident: Option<&str>) -> Result<String> {
        self.check_salt(salt)?;
        let rounds = rounds.filter(|rounds| *rounds != 0);
        match self {
            Self::Md5 => Ok(format!("$1${salt}${}", md5_crypt(password, salt.as_bytes()))),
            Self::Bcrypt => bcrypt(password, salt, rounds.unwrap_or(12), ident.unwrap_or("2b")),
            Self::Sha256 => sha_crypt(5, password, salt, rounds.unwrap_or(535_000)),
            Self::Sha512 => sha_crypt(6, password, salt, rounds.unwrap_or(656_000)),
        }
    }
}

/// Each group names bytes of the digest, the most significant first, which are written from the least.
fn encode<G: AsRef<[usize]>>(digest: &[u8], groups: impl IntoIterator<Item = G>) -> String {
    let mut text = String::new();
    for group in groups {
        let number = group.as_ref().iter().fold(0, |number, index| number << 8 | usize::from(digest[*index]));
        text.extend((0..=group.as_ref().len()).map(|place| char::from(DIGITS.as_bytes()[number >> (6 * place) & 63])));
    }
    text
}

fn sha_crypt(id: u8, password: &[u8], salt: &str, rounds: i64) -> Result<String> {
    let rounds = rounds.clamp(1000, 999_999_999) as u32;
    let params = sha_crypt::Params::new(rounds).map_err(|error| Diagnostic::new(error.to_string()))?;
    let (digest, turn, last) = match id {
        5 => (sha_crypt::sha256_crypt(password, salt.as_bytes(), params).to_vec(), 2, vec![31, 30]),
        _ => (sha_crypt::sha512_crypt(password, salt.as_bytes(), params).to_vec(), 1, vec![63]),
    };
    let third = digest.len() / 3;
    let group = |first: usize| (0..3).map(|place| first + (place + first * turn) % 3 * third).collect::<Vec<_>>();
    let setting = if rounds == 5000 { String::new() } else { format!("rounds={rounds}$") };
    Ok(format!("${id}${setting}{salt}${}", encode(&digest, (0..third).map(group).chain([last]))))
}

fn md5_crypt(password: &[u8], salt: &[u8]) -> String {
    let mut start = [password, b"$1$", salt].concat();
    start.extend(Md5::digest([password, salt, password].concat()).iter().cycle().take(password.len()));
    let bits = std::iter::successors(Some(password.len()), |length| Some(length >> 1)).take_while(|length| *length > 0);
    start.extend(bits.map(|length| if length & 1 == 1 { 0 } else { password[0] }));
    let mut digest = Md5::digest(start);
    for round in 0..1000 {
        let (first, last) = if round % 2 == 1 { (password, &digest[..]) } else { (&digest[..], password) };
        digest = Md5::digest(
            [first, if round % 3 > 0 { salt } else { b"" }, if round % 7 > 0 { password } else { b"" }, last].concat(),
        );
    }
    encode(&digest, [&[0, 6, 12][..], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]])
}

fn bcrypt(password: &[u8], salt: &str, cost: i64, ident: &str) -> Result<String> {
    if !(4..=31).contains(&cost) || !matches!(ident, "2a" | "2b" | "2y") {
        return Err(Diagnostic::new("bcrypt takes 4 to 31 rounds, and the ident 2a, 2b or 2y"));
    }
    let base64 = lenient(&base64::alphabet::BCRYPT);
    let raw_salt = base64.decode(salt).ok().and_then(|bytes| <[u8; 16]>::try_from(bytes).ok());
    let raw_salt = raw_salt.ok_or_else(|| Diagnostic::new("invalid characters in salt"))?;
    let key: Vec<u8> = password.iter().copied().chain([0]).take(72).collect();
    let digest = bcrypt::bcrypt(cost as u32, raw_salt, &key);
    Ok(format!("${ident}${cost:02}${}{}", base64.encode(raw_salt), base64.encode(&digest[..23])))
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
