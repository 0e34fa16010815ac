//! Fuzz targets. Each takes any bytes, and panics if a parser does, or if it breaks a rule that holds for all input.

mod inventory;
mod text;
mod wire;

use std::sync::LazyLock;

pub type Target = fn(&[u8]);

/// By the name of their folder in `seeds`.
pub const TARGETS: [(&str, Target); 7] = [
    ("frames", wire::frames),
    ("ini", inventory::ini),
    ("key_value", text::key_value),
    ("known_hosts", wire::known_hosts),
    ("pattern", inventory::pattern),
    ("regex", text::regex),
    ("vault", wire::vault),
];

/// Runs the target that `FUZZ_TARGET` names.
pub fn run_chosen(input: &[u8]) {
    static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
        let chosen = std::env::var("FUZZ_TARGET").unwrap_or_default();
        TARGETS.into_iter().find(|(name, _)| *name == chosen).expect("FUZZ_TARGET names a folder of fuzz/seeds").1
    });
    CHOSEN(input)
}

/// Whether a range or a repetition between `open` and `close` may multiply out to thousands. That is allowed up to
/// limits that have tests of their own, and here it would only use up the time.
fn multiplies(text: &str, open: char, close: char) -> bool {
    let size = |rest: &str| {
        let inside = rest.split(close).next().unwrap_or_default();
        let numbers = inside.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let largest = numbers.map(|digits| digits.parse().unwrap_or(u64::MAX)).max().unwrap_or(0);
        largest.max(if inside.contains(char::is_alphabetic) && inside.contains(':') { 26 } else { 2 })
    };
    text.lines().any(|line| line.split(open).skip(1).map(size).fold(1, u64::saturating_mul) > 200)
}
