//! The entries of `name`, and whether an installed version satisfies one (PEP 440 and PEP 508).

use pycompat::pep440::{Stage, Version};

const OPERATOR_SIGNS: [char; 5] = ['<', '>', '=', '!', '~'];

/// Undoes the splitting of a string at the commas within one requirement, as in `tea[a,b]>1,<2`.
pub fn regroup(names: &[String]) -> Vec<String> {
    let mut whole = Vec::<String>::new();
    for piece in names.iter().flat_map(|name| name.split(',')).map(str::trim).filter(|piece| !piece.is_empty()) {
        match whole.last_mut() {
            Some(last)
                if piece.starts_with(OPERATOR_SIGNS) && !piece.starts_with("~/")
                    || last.rfind('[') > last.rfind(']') =>
            {
                *last += &format!(",{piece}");
            }
            _ => whole.push(piece.into()),
        }
    }
    whole
}

pub struct Requirement<'t> {
    name: &'t str,
    extras: &'t str,
    /// Such as `>=1.0`.
    pub clauses: Vec<String>,
    marker: Option<&'t str>,
}

impl<'t> Requirement<'t> {
    /// `None` for a URL or a path.
    pub fn parse(text: &'t str) -> Option<Self> {
        let (text, marker) = text.split_once(';').map_or((text, None), |(text, marker)| (text, Some(marker.trim())));
        let (name, rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(text.len()));
        let rest = rest.trim();
        let (extras, rest) = rest.split_at(if rest.starts_with('[') { rest.find(']')? + 1 } else { 0 });
        let clauses = rest.split(',').map(|clause| clause.replace([' ', '(', ')'], ""));
        let clauses: Vec<_> = clauses.filter(|clause| !clause.is_empty()).collect();
        let is_file = [".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2"].iter().any(|ending| name.ends_with(ending));
        let is_named = name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !is_file;
        (is_named && clauses.iter().all(|clause| clause.starts_with(OPERATOR_SIGNS))).then_some(Self {
            name,
            extras,
            clauses,
            marker,
        })
    }

    pub fn text(&self) -> String {
        let mut clauses = self.clauses.clone();
        clauses.sort();
        let marker = self.marker.map(|marker| format!("; {marker}")).unwrap_or_default();
        format!("{}{}{}{marker}", self.name, self.extras, clauses.join(","))
    }

    /// Its version in `listing`, which has a `NAME==VERSION` on each line.
    pub fn installed<'l>(&self, listing: &'l str) -> Option<&'l str> {
        let words = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
        let mut entries = listing.lines().filter_map(|line| line.split_once("=="));
        entries.find(|(name, _)| words(name) == words(self.name)).map(|(_, version)| version)
    }

    pub fn accepts(&self, version: &str) -> bool {
        self.clauses.iter().all(|clause| satisfies(version, clause) == Some(true))
    }
}

fn satisfies(installed: &str, clause: &str) -> Option<bool> {
    let bound = clause.trim_start_matches(OPERATOR_SIGNS);
    let operator = &clause[..clause.len() - bound.len()];
    if operator == "===" {
        return Some(installed.eq_ignore_ascii_case(bound));
    }
    let (exact, limit) = (Version::parse(installed)?, Version::parse(bound.trim_end_matches(".*"))?);
    let version = exact.public();
    let order = version.cmp(&limit.public());
    let numbers = bound.trim_start_matches('v').split(|c: char| !c.is_ascii_digit() && !".!".contains(c)).next()?;
    // The epoch counts as one, whether or not it is written.
    let written = 1 + numbers.split_terminator('.').count();
    let shares =
        |numbers| (0..numbers).all(|at| version.release.get(at).unwrap_or(&0) == limit.release.get(at).unwrap_or(&0));
    let is_equal = if bound.ends_with(".*") { shares(written) } else { exact == limit || version == limit };
    let is_same_release = version.release == limit.release;
    Some(match operator {
        "==" => is_equal,
        "!=" => !is_equal,
        "<=" => order.is_le(),
        ">=" => order.is_ge(),
        "~=" => order.is_ge() && shares(written - 1),
        "<" => order.is_lt() && !(is_same_release && version.stage != Stage::Final && limit.stage == Stage::Final),
        ">" => {
            order.is_gt()
                && !(is_same_release && version.stage == limit.stage && limit.post.is_none() && version.post.is_some())
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_within_a_requirement_do_not_split_it() {
        let pieces = ["tea[a", "b]>1", " <2", "pot,cup!=3"].map(str::to_owned);
        assert_eq!(regroup(&pieces), ["tea[a,b]>1,<2", "pot", "cup!=3"]);
    }

    #[test]
    fn locations_are_no_names() {
        for text in ["git+https://a.example/b#egg=c", "./here", "tea @ file:///tea", "tea-1.0.tar.gz", "-e x", "a b"] {
            assert!(Requirement::parse(text).is_none(), "{text}");
        }
        assert_eq!(Requirement::parse("Tea.Pot [x] >= 1").unwrap().installed("cup==1\ntea_pot==2\n"), Some("2"));
    }

    #[test]
    fn versions_follow_pep_440() {
        for (version, yes, no) in [
            ("1.10", ">1.9,==1.10.0,~=1.4,==1.*,!=1.1.*", "~=1.4.0"),
            ("2.0rc1", ">=2.0b3,<=2,>2.0.dev5", "<2.0"),
            ("1.0.post1", ">=1.0,<1.0.1", ">1.0"),
            ("1!0.5+local", ">9,==1!0.5,==1!0.5+local", "==1!0.5+other"),
            ("odd", "===odd", ">=0"),
        ] {
            let accepts = |clauses| Requirement::parse(&format!("tea{clauses}")).unwrap().accepts(version);
            assert!(accepts(yes) && !accepts(no), "{version}");
        }
    }
}
