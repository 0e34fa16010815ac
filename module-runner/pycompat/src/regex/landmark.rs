//! Finds the places at which a pattern that starts with a lookaround can match at all.
//!
//! fancy-regex tries such a pattern at every position. Most have a literal beside the lookaround or in it, as
//! `(?<=user=)\w+` has, and a search for that is many times faster.

use fancy_regex::{Expr, LookAround};

/// A literal that stands around the start of every match.
#[derive(Debug)]
pub struct Landmark {
    literal: String,
    /// How many of its bytes come before the match.
    behind: usize,
}

impl Landmark {
    pub fn of(pattern: &str) -> Option<Self> {
        let tree = Expr::parse_tree(pattern).ok()?;
        let parts = sequence(&tree.expr);
        let (lookarounds, rest) = parts.split_at(parts.iter().take_while(|part| is_lookaround(part)).count());
        let behind = lookarounds.iter().find_map(|part| match part {
            Expr::LookAround(inner, LookAround::LookBehind) => {
                let ending = Vec::from_iter(sequence(inner).into_iter().rev().map_while(literal));
                Some(String::from_iter(ending.into_iter().rev()))
            }
            _ => None,
        });
        let mut text = behind.unwrap_or_default();
        let behind = text.len();
        text.extend(rest.iter().copied().map_while(literal));
        (!lookarounds.is_empty() && !text.is_empty()).then_some(Self { literal: text, behind })
    }

    /// The first position from `from` on at which a match could start.
    pub fn next(&self, text: &str, from: usize) -> Option<usize> {
        let start = text.ceil_char_boundary(from.saturating_sub(self.behind));
        text[start..].find(&self.literal).map(|offset| start + offset + self.behind).filter(|found| *found >= from)
    }
}

/// The parts that follow each other, whatever groups they are in.
fn sequence(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Concat(parts) => parts.iter().flat_map(sequence).collect(),
        Expr::Group(inner) => sequence(inner),
        _ => vec![expr],
    }
}

fn is_lookaround(expr: &Expr) -> bool {
    matches!(expr, Expr::LookAround(..))
}

fn literal(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Literal { val, casei: false } => Some(val),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::regex::{Flags, compile};

    #[test]
    fn no_match_is_passed_over() {
        for (pattern, text, replaced) in [
            (r"(?<=aa)a", "aaaaa", "aa---"),
            (r"(?<=é)", "ééx", "é-é-x"),
            (r"(?<!x)(?<=\d=)é|z", "1=é z", "1=- -"),
            (r"(?<!a)ab?", "ab aab", "- -ab"),
            (r"(?i)(?<=a)b", "AB", "A-"),
            (r"(?<=é)éx", "éééx", "éé-"),
            (r"(?<=a|b)c", "ac bc", "a- b-"),
        ] {
            assert_eq!(compile(pattern, Flags::default()).unwrap().sub("-", text, 0).unwrap(), replaced, "{pattern}");
        }
    }
}
