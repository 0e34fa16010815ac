//! The checksum that a download must have, and the lists in which it may be looked up.

use std::io::{self, Write};

use pycompat::url::unquote;
use sdk::prelude::*;
use sha2::digest::DynDigest;

type NewDigest = fn() -> Box<dyn DynDigest>;

fn boxed<D: DynDigest + Default + 'static>() -> Box<dyn DynDigest> {
    Box::new(D::default())
}

const ALGORITHMS: [(&str, NewDigest); 12] = [
    ("md5", boxed::<md5::Md5>),
    ("sha1", boxed::<sha1::Sha1>),
    ("sha224", boxed::<sha2::Sha224>),
    ("sha256", boxed::<sha2::Sha256>),
    ("sha384", boxed::<sha2::Sha384>),
    ("sha512", boxed::<sha2::Sha512>),
    ("sha3_224", boxed::<sha3::Sha3_224>),
    ("sha3_256", boxed::<sha3::Sha3_256>),
    ("sha3_384", boxed::<sha3::Sha3_384>),
    ("sha3_512", boxed::<sha3::Sha3_512>),
    ("blake2b", boxed::<blake2::Blake2b512>),
    ("blake2s", boxed::<blake2::Blake2s256>),
];

/// Hashes what is written to it.
pub struct Hasher(Box<dyn DynDigest>);

impl Hasher {
    pub fn named(name: &str, file: &str) -> Result<Self> {
        let found = ALGORITHMS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        found.map(|(_, new)| Self(new())).ok_or_else(|| {
            let known = ALGORITHMS.map(|(name, _)| name).join(", ");
            failure!("Could not hash file '{file}' with algorithm '{name}'. Available algorithms: {known}")
        })
    }

    /// It can then be used again.
    pub fn finish(&mut self) -> String {
        hex::encode(self.0.finalize_reset())
    }

    pub fn digits(&self) -> usize {
        self.0.output_size() * 2
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads what sha256sum prints, the `SHA256 (file) = ` of BSD and the `SHA256(file)= ` of OpenSSL, or a digest alone.
/// A list may have several algorithms for one file, so a digest of the right length is preferred.
pub fn find_in_list<'l>(list: &'l str, file: &str, digits: usize) -> Option<&'l str> {
    let list = list.trim_start_matches('\u{feff}');
    if let [only] = list.split_whitespace().collect::<Vec<_>>()[..] {
        return Some(only);
    }
    let tagged = |line: &'l str| {
        let (name, rest) = line.split_once('(')?.1.rsplit_once(')')?;
        Some((rest.trim_start().strip_prefix('=')?.trim(), name))
    };
    let entries = list.lines().filter_map(|line| tagged(line).or_else(|| line.trim().split_once([' ', '\t'])));
    let names = [file, &unquote(file)];
    let ranked = entries.filter_map(|(digest, name)| {
        let name = name.trim_start_matches([' ', '*']).trim_start_matches("./");
        let is_exact = names.contains(&name);
        let fits = is_exact || names.contains(&name.trim_start_matches(['.', '/']));
        fits.then_some(((!is_exact, digest.len() != digits), digest))
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, digest)| digest)
}

#[cfg(test)]
mod tests {
    use super::find_in_list;

    #[test]
    fn lists_come_in_several_forms() {
        for list in [
            "aa\n",
            "aa *./f\n",
            "00  g\nSHA1 (f) = aa\n",
            "MD5(f)= 0\r\nSHA2-256(f)= aa\r\n",
            "\u{feff}00  .f\naa  f\n",
            "00  f (1)\naa  ../f\n",
        ] {
            assert_eq!(find_in_list(list, "f", 2), Some("aa"), "{list}");
        }
        assert_eq!(find_in_list("aa  other\n", "f", 2), None);
    }
}
