//! Lets a repetition cover any length of text.
//!
//! fancy-regex keeps a place to backtrack to for each turn of `X*`, and no more than a million. Where `X` always takes one
//! character, whole strides of it and then a remainder try the same lengths in the same order, with few such places.

use fancy_regex::Expr;

const STRIDE: usize = 128;

/// What can stand for the greedy `atom+`, if anything. `atom` is in fancy-regex's syntax, as the dialect writes it.
pub fn one_or_more(atom: &str) -> Option<String> {
    let tree = Expr::parse_tree(atom).ok()?;
    // Only the remainder captures. It always has the last turn, whose text a group keeps.
    let mut parts = atom.split('(');
    let mut plain = parts.next()?.to_owned();
    parts.for_each(|part| plain.extend([if part.starts_with('?') { "(" } else { "(?:" }, part]));
    (width(&tree.expr) == Some(1)).then(|| format!("(?:(?>{plain}{{{STRIDE}}}))*{atom}{{1,{STRIDE}}}"))
}

/// The characters that it takes, if that is always the same number.
fn width(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Any { .. } | Expr::Delegate { .. } => Some(1),
        Expr::Literal { val, .. } => Some(val.chars().count()),
        Expr::LookAround(inner, _) => (!inner.has_descendant_or_self(is_group)).then_some(0),
        Expr::Group(inner) if !inner.has_descendant_or_self(is_group) => width(inner),
        Expr::Concat(parts) => parts.iter().map(width).sum(),
        // A group in one branch could keep the text of a turn within a stride.
        Expr::Alt(branches) if !expr.has_descendant(is_group) => {
            branches.iter().map(width).reduce(|left, right| left.filter(|_| left == right))?
        }
        _ => None,
    }
}

fn is_group(expr: &Expr) -> bool {
    matches!(expr, Expr::Group(_))
}

#[cfg(test)]
mod tests {
    use crate::regex::{Flags, compile, dialect};

    #[test]
    fn a_repetition_beside_a_lookaround_covers_a_long_text() {
        let text = format!("start{}end.", "line\n".repeat(260_000));
        for (pattern, length) in [
            (r"(?s)(?<=start).*(?=end)", 1_300_000),
            (r"(?s)^(?!.*absent).*$", text.len()),
            (r"((?!end)[\w\n])+", 1_300_005),
        ] {
            let found = compile(pattern, Flags::default()).unwrap().search(&text).unwrap();
            assert_eq!(found.map(|found| found.range().len()), Some(length), "{pattern}");
        }
    }

    #[test]
    fn strides_find_the_same_groups() {
        for pattern in
            [r"(a*)(a)(?!b)", r"(?<!b)([ab])+(ab)", r"((?!c).)*(b|c)", r"(?:a|(b))*(?=c)", r"(a|b)*?(?:ab)+\1"]
        {
            for length in [0, 1, 127, 128, 129, 256, 300] {
                let text = format!("b{}bc", "a".repeat(length));
                let [usual, in_strides] = [false, true].map(|in_strides| {
                    let regex = fancy_regex::Regex::new(
                        &dialect::translate(pattern, Flags::default(), in_strides).unwrap().pattern,
                    )
                    .unwrap();
                    regex
                        .captures(text.as_str())
                        .unwrap()
                        .map(|groups| Vec::from_iter(groups.iter().map(|it| it.map(|it| it.range()))))
                });
                assert_eq!(usual, in_strides, "{pattern} on {length}");
            }
        }
    }
}
