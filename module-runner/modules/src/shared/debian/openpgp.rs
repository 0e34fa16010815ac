//! OpenPGP's public keys (RFC 9580), as far as is needed to list, add and remove them. No signature is verified.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sdk::target::digest::Algorithm;

pub const ARMOR_START: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const ARMOR_END: &str = "-----END PGP PUBLIC KEY BLOCK-----";

const SIGNATURE: u8 = 2;
const PRIMARY_KEY: u8 = 6;
const USER_ID: u8 = 13;
const SUBKEY: u8 = 14;
const USER_ATTRIBUTE: u8 = 17;

#[derive(Clone, Debug)]
struct Packet {
    tag: u8,
    /// With its header, as it was read.
    bytes: Vec<u8>,
    header_length: usize,
}

/// A primary key, a user or a subkey, and the signatures on it.
#[derive(Clone, Debug)]
struct Part {
    head: Packet,
    signatures: Vec<Packet>,
}

/// A primary key and all that belongs to it.
#[derive(Clone, Debug)]
pub struct Key(Vec<Part>);

/// A primary key's or a subkey's names, in upper-case hex.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub id: String,
    pub fingerprint: String,
    pub expires: Option<i64>,
}

impl Identity {
    /// Takes a short id, a long one or a fingerprint.
    pub fn is_named(&self, name: &str) -> bool {
        self.id.ends_with(name) || self.fingerprint.ends_with(name)
    }
}

fn take<'b>(rest: &mut &'b [u8], length: usize) -> Option<&'b [u8]> {
    let (taken, tail) = rest.split_at_checked(length)?;
    *rest = tail;
    Some(taken)
}

fn number(rest: &mut &[u8], width: usize) -> Option<usize> {
    Some(take(rest, width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

fn variable_length(rest: &mut &[u8]) -> Option<usize> {
    match number(rest, 1)? {
        255 => number(rest, 4),
        first @ 192.. => Some(((first - 192) << 8) + number(rest, 1)? + 192),
        first => Some(first),
    }
}

impl Packet {
    fn read(rest: &mut &[u8]) -> Option<Self> {
        let (whole, first) = (*rest, number(rest, 1)? as u8);
        let (tag, length) = match first >> 6 {
            // Partial lengths are only for messages, so a key that has one is malformed.
            3 if !matches!(rest.first()?, 224..=254) => (first & 63, variable_length(rest)?),
            2 if first & 3 != 3 => (first >> 2 & 15, number(rest, 1 << (first & 3))?),
            _ => return None,
        };
        let header_length = whole.len() - rest.len();
        take(rest, length)?;
        Some(Self { tag, bytes: whole[..header_length + length].to_vec(), header_length })
    }

    fn body(&self) -> &[u8] {
        &self.bytes[self.header_length..]
    }

    /// The long id and the fingerprint of a key.
    fn names(&self) -> (String, String) {
        let (body, length) = (self.body(), (self.body().len() as u32).to_be_bytes());
        let (algorithm, prefix, width, id) = match body.first() {
            Some(5) => (Algorithm::Sha256, 0x9a, 4, 0..16),
            Some(6) => (Algorithm::Sha256, 0x9b, 4, 0..16),
            _ => (Algorithm::Sha1, 0x99, 2, 24..40),
        };
        let fingerprint = algorithm.of(&[&[prefix], &length[4 - width..], body].concat()).to_uppercase();
        (fingerprint[id].into(), fingerprint)
    }

    /// Of a signature by which `owner` certifies its own key: when it was made, and the key's lifetime in seconds.
    fn lifetime_by(&self, owner: &str) -> Option<(usize, usize)> {
        let mut rest = self.body();
        let [version @ 4..=6, 0x10..=0x13 | 0x18 | 0x1f, _, _] = *take(&mut rest, 4)? else { return None };
        let (mut made, mut lifetime, mut is_own) = (0, 0, false);
        for is_signed in [true, false] {
            let length = number(&mut rest, if version == 6 { 4 } else { 2 })?;
            let mut area = take(&mut rest, length)?;
            while let Some(length) = variable_length(&mut area) {
                let (kind, mut value) = take(&mut area, length)?.split_first()?;
                match kind & 127 {
                    2 if is_signed => made = number(&mut value, 4)?,
                    9 if is_signed => lifetime = number(&mut value, 4)?,
                    16 | 33 => is_own |= hex::encode_upper(value).contains(owner),
                    _ => {}
                }
            }
        }
        is_own.then_some((made, lifetime))
    }
}

impl Key {
    /// The identity of the primary key, then those of its subkeys.
    pub fn identities(&self) -> Vec<Identity> {
        let mut identities = Vec::<Identity>::new();
        for part in self.0.iter().filter(|part| matches!(part.head.tag, PRIMARY_KEY | SUBKEY)) {
            let ((id, fingerprint), primary) = (part.head.names(), identities.first());
            let bears = |other: &&Part| primary.map_or(other.head.tag != SUBKEY, |_| std::ptr::eq(*other, part));
            let signatures = self.0.iter().filter(bears).flat_map(|part| &part.signatures);
            let newest = signatures.filter_map(|it| it.lifetime_by(primary.map_or(&id, |primary| &primary.id))).max();
            let created = part.head.body().get(1..).and_then(|mut rest| number(&mut rest, 4)).unwrap_or(0);
            let own = newest.filter(|(_, lifetime)| *lifetime > 0).map(|(_, it)| created as i64 + it as i64);
            let expires = own.into_iter().chain(primary.and_then(|primary| primary.expires)).min();
            identities.push(Identity { id, fingerprint, expires });
        }
        identities
    }

    pub fn primary(&self) -> Identity {
        self.identities().into_iter().next().unwrap_or_default()
    }

    /// Takes in what another copy of the same key has, and loses nothing, such as a revocation.
    pub fn merge(&mut self, other: &Self) {
        for part in &other.0 {
            if let Some(known) = self.0.iter_mut().find(|known| known.head.body() == part.head.body()) {
                for signature in &part.signatures {
                    if known.signatures.iter().all(|known| known.body() != signature.body()) {
                        known.signatures.push(signature.clone());
                    }
                }
            } else {
                let first_subkey = self.0.iter().position(|known| known.head.tag == SUBKEY);
                self.0.insert(first_subkey.filter(|_| part.head.tag != SUBKEY).unwrap_or(self.0.len()), part.clone());
            }
        }
    }
}

/// Reads a keyring, binary or armored. `None` if it holds anything but public keys.
pub fn parse(content: &[u8]) -> Option<Vec<Key>> {
    let binary = if content.first().is_none_or(|first| first & 0x80 != 0 && *first != 0xef) {
        content.to_vec()
    } else {
        dearmor(&String::from_utf8_lossy(content))?
    };
    let (mut keys, mut rest) = (Vec::<Key>::new(), binary.as_slice());
    while !rest.is_empty() {
        let packet = Packet::read(&mut rest)?;
        match packet.tag {
            PRIMARY_KEY => keys.push(Key(vec![Part { head: packet, signatures: Vec::new() }])),
            USER_ID | USER_ATTRIBUTE | SUBKEY => keys.last_mut()?.0.push(Part { head: packet, signatures: Vec::new() }),
            SIGNATURE => keys.last_mut()?.0.last_mut()?.signatures.push(packet),
            // Markers, gpg's notes to itself, and padding.
            10 | 12 | 21 => {}
            _ => return None,
        }
    }
    Some(keys)
}

fn dearmor(text: &str) -> Option<Vec<u8>> {
    let mut binary = Vec::new();
    for block in text.split_once(ARMOR_START)?.1.split(ARMOR_START) {
        let lines = block.split_once(ARMOR_END)?.0.lines().map(str::trim);
        let digits: String =
            lines.filter(|line| !(line.contains(':') || line.starts_with('=') && line.len() == 5)).collect();
        binary.extend(STANDARD.decode(digits).ok()?);
    }
    Some(binary)
}

pub fn serialize(keys: &[Key], armored: bool) -> Vec<u8> {
    let mut binary = Vec::new();
    for part in keys.iter().flat_map(|key| &key.0) {
        binary.extend(&part.head.bytes);
        part.signatures.iter().for_each(|signature| binary.extend(&signature.bytes));
    }
    if !armored {
        return binary;
    }
    let shift = |sum: u32, _| if sum & 0x80_0000 == 0 { sum << 1 } else { sum << 1 ^ 0x186_4cfb };
    let checksum = binary.iter().fold(0xb7_04ce, |sum, byte| (0..8).fold(sum ^ u32::from(*byte) << 16, shift));
    let lines: String = binary.chunks(48).map(|chunk| STANDARD.encode(chunk) + "\n").collect();
    format!("{ARMOR_START}\n\n{lines}={}\n{ARMOR_END}\n", STANDARD.encode(&checksum.to_be_bytes()[1..])).into_bytes()
}

#[cfg(test)]
pub mod samples {
    /// Made with gpg for these tests: a key with a subkey, and another before and after its life was extended.
    pub const LASTING: &str = include_str!("samples/lasting.asc");
    pub const LASTING_FINGERPRINT: &str = "A71C6E3199C1998488A2F011F21FD039DAAC29B6";
    pub const LASTING_SUBKEY: &str = "A9B3EB31197E3372";
    pub const EXPIRED: &str = include_str!("samples/expired.asc");
    pub const RENEWED: &str = include_str!("samples/renewed.asc");
}

#[cfg(test)]
mod tests {
    use super::samples::*;
    use super::*;

    #[test]
    fn names_and_armor_are_those_of_gpg() {
        let keys = parse(LASTING.as_bytes()).unwrap();
        let identities = keys[0].identities();
        assert_eq!([&identities[0].fingerprint, &identities[1].id], [LASTING_FINGERPRINT, LASTING_SUBKEY]);
        assert_eq!(serialize(&parse(&serialize(&keys, false)).unwrap(), true), LASTING.as_bytes());
    }

    #[test]
    fn the_newest_signature_says_when_a_key_expires() {
        let [mut old, mut new] = [EXPIRED, RENEWED].map(|text| parse(text.as_bytes()).unwrap().remove(0));
        assert_eq!(old.primary().expires, Some(1_577_836_800 + 86_400));
        new.merge(&old);
        old.merge(&new);
        assert_eq!([old.primary().expires, new.primary().expires], [None, None]);
    }

    #[test]
    fn damaged_keys_cause_no_panic() {
        let (whole, mut random) = (serialize(&parse(LASTING.as_bytes()).unwrap(), false), fastrand::Rng::with_seed(1));
        assert!(parse(&whole[..whole.len() - 1]).is_none());
        for _ in 0..2000 {
            let mut damaged = whole.clone();
            damaged[random.usize(..whole.len())] = random.u8(..);
            assert!(parse(&damaged).iter().flatten().all(|key| key.primary().id.len() == 16));
        }
    }
}
