//! The order of Debian's versions, as deb-version(7) defines it.

use std::cmp::Ordering;

pub fn compare(left: &str, right: &str) -> Ordering {
    let pairs = parts(left).into_iter().zip(parts(right));
    pairs.map(|(left, right)| compare_part(left, right)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// Whether `version` stands to `bound` as an operator of a Depends field demands.
pub fn satisfies(version: &str, operator: &str, bound: &str) -> bool {
    let order = compare(version, bound);
    match operator {
        "<<" => order.is_lt(),
        "<=" | "<" => order.is_le(),
        ">=" | ">" => order.is_ge(),
        ">>" => order.is_gt(),
        _ => order.is_eq(),
    }
}

/// The epoch, the upstream version and the revision.
fn parts(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision]
}

fn compare_part(mut left: &str, mut right: &str) -> Ordering {
    while !left.is_empty() || !right.is_empty() {
        let order = next_key(&mut left).cmp(&next_key(&mut right));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// Takes a run of other characters and then one of digits, in a form that sorts as they do.
fn next_key<'v>(rest: &mut &'v str) -> (Vec<i32>, usize, &'v str) {
    let (text, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
    let (number, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_digit()).unwrap_or(tail.len()));
    *rest = tail;
    // A tilde sorts before the end of the text, and letters before all other characters.
    let weight = |byte: u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    let number = number.trim_start_matches('0');
    (text.bytes().map(weight).chain([0]).collect(), number.len(), number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_ascend() {
        let ascending = ["1.0~~", "1.0~rc1", "1.0", "1.0-1", "1.0-1+b1", "1.0a", "1.0+x", "1.9", "1.10", "1:0.1"];
        for pair in ascending.windows(2) {
            assert!(compare(pair[0], pair[1]).is_lt() && compare(pair[1], pair[0]).is_gt(), "{pair:?}");
        }
        assert!(compare("0:1.01-0", "1.1").is_eq());
        assert!(compare("1.99999999999999999999998", "1.99999999999999999999999").is_lt());
    }

    #[test]
    fn random_versions_compare_as_for_dpkg() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["0", "1", "10", "01", ".", "~", "+", "a", "Z"];
        let mut version = || {
            let mut part = || (0..random.usize(..3)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            format!("1{}-{}0", part(), part())
        };
        for _ in 0..60 {
            let (left, right) = (version(), version());
            let operator = ["lt", "eq", "gt"][(compare(&left, &right) as i8 + 1) as usize];
            let dpkg =
                std::process::Command::new("dpkg").args(["--compare-versions", &left, operator, &right]).status();
            // Where there is no dpkg, there is nothing to compare with.
            assert!(dpkg.map_or(true, |status| status.success()), "{left} {operator} {right}");
        }
    }
}
