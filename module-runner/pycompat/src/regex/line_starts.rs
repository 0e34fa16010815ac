//! Spares a pattern that starts with `.*` the attempts in the middle of a line.
//!
//! What matches there also matches from the line's start. A backtracking search does not know that, and takes the
//! square of the line's length to find nothing.

use fancy_regex::{Expr, LookAround};

/// The same pattern, tried only where the search begins and at the start of a line, if that is safe and of use.
pub fn restrict(pattern: String) -> String {
    let Ok(tree) = Expr::parse_tree(&pattern) else { return pattern };
    match leading_wildcard(&tree.expr).filter(|_| backtracks(&tree.expr) && !reads_groups(&tree.expr)) {
        Some(Reach::Line) => format!(r"(?:\G|(?m:^)){pattern}"),
        Some(Reach::Text) => format!(r"\G{pattern}"),
        None => pattern,
    }
}

enum Reach {
    Line,
    Text,
}

fn leading_wildcard(expr: &Expr) -> Option<Reach> {
    match expr {
        Expr::Concat(parts) => leading_wildcard(parts.first()?),
        Expr::Group(inner) => leading_wildcard(inner),
        Expr::Repeat { child, hi: usize::MAX, .. } => match **child {
            Expr::Any { newline, .. } => Some(if newline { Reach::Text } else { Reach::Line }),
            _ => None,
        },
        _ => None,
    }
}

/// Other patterns go to the linear engine, which `\G` would rule out. So do those whose one lookahead is at the end.
fn backtracks(expr: &Expr) -> bool {
    let is_hard = |part: &Expr| matches!(part, Expr::LookAround(..) | Expr::AtomicGroup(_));
    let Expr::Concat(parts) = expr else { return expr.has_descendant(is_hard) };
    parts.iter().enumerate().any(|(index, part)| match part {
        Expr::LookAround(_, LookAround::LookAhead) if index + 1 == parts.len() => part.has_descendant(is_hard),
        _ => part.has_descendant_or_self(is_hard),
    })
}

/// With `(.*)\1`, it matters where the wildcard began.
fn reads_groups(expr: &Expr) -> bool {
    expr.has_descendant(|part| matches!(part, Expr::Backref { .. } | Expr::Conditional { .. }))
}

#[cfg(test)]
mod tests {
    use super::super::{Flags, compile};
    use super::*;

    #[test]
    fn a_long_line_is_searched_once() {
        let text = format!("{}#debug\nthen debug", "x".repeat(60_000));
        for pattern in ["(.*)(?<!#)debug", "(?i)(.+?)(?<!#)DEBUG"] {
            let found = compile(pattern, Flags::default()).unwrap().search(&text).unwrap().unwrap();
            assert_eq!(found.group(1), Some("then "), "{pattern}");
        }
        assert_eq!(compile("(?s).*(?<!x)#", Flags::default()).unwrap().is_found(&text), Ok(false));
    }

    #[test]
    fn other_patterns_stay_as_they_are() {
        for pattern in [".*a", ".*a(?=b)", "(?!a).*b", ".*(?!a)b|c", r"(.*)(?!a)\1", "(.*a)?(?!b)c", ".{0,3}(?!a)b"] {
            assert_eq!(restrict(pattern.into()), pattern);
        }
    }

    #[test]
    fn the_matches_are_the_same() {
        let starts = [".*", ".*?", ".+", "(.*)", "((.+?)a)", "(?s:.)*", "(?s:.)+?", ".{2,}", "(.*|b)", "(?i).*"];
        let rests = ["(?<!a)b", "(?<=b)", "(?!a)", "(?=a)a", "(?>a*)b", "(?<!b)\n", "(?!b)(?=\n)", "(?<!a)b|a"];
        let texts = (0..4_usize.pow(4)).map(|n| (0..4).map(|at| ["a", "b", "\n", "é"][n >> (2 * at) & 3]).collect());
        let texts: Vec<String> = texts.collect();
        for pattern in starts.iter().flat_map(|start| rests.map(|rest| format!("{start}{rest}"))) {
            let restricted = compile(&pattern, Flags::default()).unwrap();
            // A pattern that starts with anything else is left alone.
            let plain = compile(&pattern.replacen('.', r"(?:.|[^\s\S])", 1), Flags::default()).unwrap();
            for text in &texts {
                assert_eq!(restricted.sub(r"<\g<0>>", text, 0), plain.sub(r"<\g<0>>", text, 0), "{pattern} {text:?}");
            }
        }
    }
}
