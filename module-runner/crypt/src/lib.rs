//! Password hashes in the forms of crypt(3) and of htpasswd files, for the `password_hash` filter and for `htpasswd`.

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::{NO_PAD, STANDARD};
use md5::{Digest, Md5};
use sha1::Sha1;

/// What salts and digests are written in.
pub const DIGITS: &str = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// passlib's default.
pub const BCRYPT_COST: u32 = 12;
/// The rounds of a SHA hash that names none.
const IMPLIED_ROUNDS: u32 = 5000;

pub fn random_salt(size: usize) -> Result<String, getrandom::Error> {
    let mut bytes = vec![0; size];
    getrandom::fill(&mut bytes)?;
    Ok(bytes.into_iter().map(|byte| digit(byte.into())).collect())
}

fn digit(number: usize) -> char {
    DIGITS.as_bytes()[number & 63].into()
}

/// Each group names bytes of the digest, the most significant first, which are written from the least.
pub fn encode<G: AsRef<[usize]>>(digest: &[u8], groups: impl IntoIterator<Item = G>) -> String {
    let mut text = String::new();
    for group in groups {
        let number = group.as_ref().iter().fold(0, |number, index| number << 8 | usize::from(digest[*index]));
        text.extend((0..=group.as_ref().len()).map(|place| digit(number >> (6 * place))));
    }
    text
}

#[derive(Clone, Copy)]
pub enum Sha {
    Sha256,
    Sha512,
}

impl Sha {
    /// Without `rounds`, it takes as many as passlib.
    pub fn hash(self, password: &[u8], salt: &str, rounds: Option<i64>) -> String {
        let (id, usual, turn, last) = match self {
            Self::Sha256 => (5, 535_000, 2, vec![31, 30]),
            Self::Sha512 => (6, 656_000, 1, vec![63]),
        };
        let rounds = rounds.unwrap_or(usual).clamp(1000, 999_999_999) as u32;
        let params = sha_crypt::Params::new(rounds).expect("the rounds are within its bounds");
        let digest = match self {
            Self::Sha256 => sha_crypt::sha256_crypt(password, salt.as_bytes(), params).to_vec(),
            Self::Sha512 => sha_crypt::sha512_crypt(password, salt.as_bytes(), params).to_vec(),
        };
        let third = digest.len() / 3;
        let group = |first: usize| (0..3).map(|place| first + (place + first * turn) % 3 * third).collect::<Vec<_>>();
        let setting = if rounds == IMPLIED_ROUNDS { String::new() } else { format!("rounds={rounds}$") };
        format!("${id}${setting}{salt}${}", encode(&digest, (0..third).map(group).chain([last])))
    }
}

/// The `ident` is `1` for crypt(3), and `apr1` for Apache.
pub fn md5(ident: &str, password: &[u8], salt: &str) -> String {
    let setting = format!("${ident}${salt}");
    let (mut start, salt) = ([password, setting.as_bytes()].concat(), salt.as_bytes());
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
    format!(
        "{setting}${}",
        encode(&digest, [&[0, 6, 12][..], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]])
    )
}

/// `None` unless the ident is 2a, 2b or 2y, the salt has 22 digits, and the cost is from 4 to 31.
pub fn bcrypt(ident: &str, password: &[u8], salt: &str, cost: u32) -> Option<String> {
    if !(4..=31).contains(&cost) || !matches!(ident, "2a" | "2b" | "2y") {
        return None;
    }
    let base64 = GeneralPurpose::new(&base64::alphabet::BCRYPT, NO_PAD.with_decode_allow_trailing_bits(true));
    let raw_salt = <[u8; 16]>::try_from(base64.decode(salt).ok()?).ok()?;
    let key: Vec<u8> = password.iter().copied().chain([0]).take(72).collect();
    let digest = bcrypt::bcrypt(cost, raw_salt, &key);
    Some(format!("${ident}${cost:02}${}{}", base64.encode(raw_salt), base64.encode(&digest[..23])))
}

/// LDAP's `{SHA}`, or with a salt its `{SSHA}`.
pub fn ldap_sha1(password: &[u8], salt: &[u8]) -> String {
    let digest = [&Sha1::digest([password, salt].concat())[..], salt].concat();
    format!("{{{}}}{}", if salt.is_empty() { "SHA" } else { "SSHA" }, STANDARD.encode(digest))
}

/// Whether `hash` is of this password. `None` if it has none of the forms above.
pub fn verify(password: &[u8], hash: &str) -> Option<bool> {
    if let Some(encoded) = hash.strip_prefix("{SHA}").or(hash.strip_prefix("{SSHA}")) {
        return Some(ldap_sha1(password, STANDARD.decode(encoded).ok()?.get(20..)?) == hash);
    }
    let sha = |id, salt: &str, rounds: u32| {
        let kind = if id == "5" { Sha::Sha256 } else { Sha::Sha512 };
        (salt.len() <= 16).then(|| kind.hash(password, salt, Some(rounds.into())))
    };
    let again = match hash.split('$').collect::<Vec<_>>()[..] {
        ["", ident @ ("1" | "apr1"), salt, _] => md5(ident, password, salt),
        ["", id @ ("5" | "6"), salt, _] => sha(id, salt, IMPLIED_ROUNDS)?,
        ["", id @ ("5" | "6"), rounds, salt, _] => sha(id, salt, rounds.strip_prefix("rounds=")?.parse().ok()?)?,
        ["", ident, cost, rest] => bcrypt(ident, password, rest.get(..22)?, cost.parse().ok()?)?,
        _ => return None,
    };
    // Only the digests: a hash may spell out the rounds that another implies.
    Some(again.rsplit('$').next() == hash.rsplit('$').next())
}

#[cfg(test)]
mod tests {
    use super::verify;

    #[test]
    fn the_hashes_of_other_programs_are_verified() {
        for hash in [
            "$apr1$DJ9TA/sZ$ctepK9SdAeAhy7t.bXQY8.",
            "$1$L.yg7OLL$DgCg0d3HdT87.tPSpr1Ur.",
            "$5$/2XZXpxO4zOj10By$IQxaNGNgXgXlaQV/ui1dkoMJljI90jk8nc/9U8EVjT5",
            "$6$rounds=5000$ab$K6sS7HGvhbk3t.Mgphz8Cz4S/Qihng.xsYro4zssKo067FwLMlyRTliKXlravMW.3Dsr7w6KvR9SGNoHqTLh7.",
            "$2y$05$6.wSV.WJYT/c6dXt30qnr.hyjHmQj5aKRJCDrUXMNxP9ahztfCyFK",
            "{SHA}tg0SG0OKOAw0PV7DwgN1ZLgv/vM=",
            "{SSHA}c7l/xLMdZT0QJ74nBuyG/17j2qZJSclZ",
        ] {
            assert_eq!((verify(b"xxx", hash), verify(b"xxy", hash)), (Some(true), Some(false)), "{hash}");
        }
    }

    #[test]
    fn a_broken_or_unknown_hash_is_no_answer() {
        for hash in ["", "xxx", "$", "$y$j9T$a$b", "$2y$99$a", "$2y$05$ééééééééééé€", "$5$rounds=x$a$b", "{SHA}AA=="]
        {
            assert_eq!(verify(b"xxx", hash), None, "{hash}");
        }
    }
}
