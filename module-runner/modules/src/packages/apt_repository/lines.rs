//! The lines of a sources.list.

use sdk::prelude::*;

/// What a line says with single spaces, and its comment.
fn split(line: &str) -> (String, &str) {
    let (source, comment) = line.split_once('#').unwrap_or((line, ""));
    (source.split_whitespace().collect::<Vec<_>>().join(" "), comment.trim())
}

pub fn source_of(repo: &str) -> Result<String> {
    let (source, _) = split(repo);
    if source.starts_with("deb ") || source.starts_with("deb-src ") {
        return Ok(source);
    }
    let shown = repo.trim().strip_prefix('#').unwrap_or(repo.trim());
    Err(failure!("Invalid repository string: {shown}")
        .parameter("repo")
        .hint("Write it as `deb URL SUITE COMPONENT...`, or as `ppa:OWNER/NAME`."))
}

/// Switches on, or removes, every line for `source`. `None` if there is none.
pub fn edit(text: &str, source: &str, is_wanted: bool) -> Option<String> {
    let (mut edited, mut is_found) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        let disabled = line.trim_start().strip_prefix('#');
        let (said, comment) = split(disabled.unwrap_or(line));
        is_found |= said == source;
        match disabled {
            _ if said != source => edited += line,
            _ if !is_wanted => {}
            None => edited += line,
            Some(_) if comment.is_empty() => edited += &format!("{source}\n"),
            Some(_) => edited += &format!("{source} # {comment}\n"),
        }
    }
    is_found.then_some(edited)
}

pub fn append(text: &str, source: &str) -> String {
    format!("{text}{}{source}\n", if text.is_empty() || text.ends_with('\n') { "" } else { "\n" })
}

/// The words of a source's address, without its scheme and any password.
pub fn file_name(source: &str) -> String {
    let rest = source.strip_prefix("deb ").or(source.strip_prefix("deb-src ")).unwrap_or(source);
    let rest = rest.strip_prefix('[').and_then(|options| options.split_once(']')).map_or(rest, |(_, rest)| rest);
    let address = rest.split_whitespace().next().unwrap_or_default();
    // Of a scheme such as `tor+https`, Ansible drops only the last word.
    let address = address.split_once("://").map_or(address.into(), |(scheme, rest)| {
        format!("{}{rest}", scheme.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_'))
    });
    let words = address.rsplit('@').next().unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_after_the_address() {
        for (source, name) in [
            ("deb [ arch=amd64 ] https://me:secret@my-site.example:8080/a_b/ stable main", "my_site_example_8080_a_b"),
            ("deb-src file:/srv/debs ./", "file_srv_debs"),
            ("deb tor+http://a.example b c", "tor_a_example"),
            ("ppa:team/tools_noble", "ppa_team_tools_noble"),
        ] {
            assert_eq!(file_name(source), name);
        }
    }

    #[test]
    fn other_lines_keep_their_bytes() {
        let text = "## Notes\n#deb  a b c #why\ndeb   x y z";
        assert_eq!(edit(text, "deb a b c", true).unwrap(), "## Notes\ndeb a b c # why\ndeb   x y z");
        assert_eq!(edit(text, "deb x y z", true).unwrap(), text);
        assert_eq!(edit(text, "deb x y z", false).unwrap(), "## Notes\n#deb  a b c #why\n");
        assert_eq!(edit(text, "deb x y", true), None);
        assert_eq!(append("deb x y z", "deb a b c"), "deb x y z\ndeb a b c\n");
    }
}
