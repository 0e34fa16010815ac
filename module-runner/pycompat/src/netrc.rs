//! Logins in a .netrc file, as Python's `netrc` reads them.

/// The user and the password of the host's own entry, or else of the default one.
pub fn login(netrc: &str, host: &str) -> Option<(String, String)> {
    // Each with its machine's name, its user and its password.
    let mut entries: Vec<(Option<String>, String, String)> = Vec::new();
    let netrc = netrc.replace("\r\n", "\n");
    let mut rest = netrc.as_str();
    while !rest.trim_start().is_empty() {
        if let Some(comment) = rest.trim_start().strip_prefix('#') {
            rest = comment.split_once('\n').map_or("", |(_, after)| after);
            continue;
        }
        match (take_word(&mut rest).as_str(), entries.last_mut()) {
            ("machine", _) => entries.push((Some(take_word(&mut rest)), String::new(), String::new())),
            ("default", _) => entries.push(Default::default()),
            ("macdef", _) => rest = rest.split_once("\n\n").map_or("", |(_, after)| after),
            ("login" | "user", Some((_, user, _))) => *user = take_word(&mut rest),
            ("password", Some((.., password))) => *password = take_word(&mut rest),
            _ => _ = take_word(&mut rest),
        }
    }
    let entry_of = |machine| entries.iter().rfind(|(name, ..)| name.as_deref() == machine);
    let (_, user, password) = entry_of(Some(host)).or(entry_of(None))?.clone();
    (!user.is_empty() && !password.is_empty()).then_some((user, password))
}

/// Only a double quote at its start, and a backslash, are special.
fn take_word(rest: &mut &str) -> String {
    let text = rest.trim_start();
    let quoted = text.strip_prefix('"');
    let (mut word, mut characters) = (String::new(), quoted.unwrap_or(text).chars());
    let ends = |character: char| if quoted.is_some() { character == '"' } else { character.is_ascii_whitespace() };
    while let Some(character) = characters.next().filter(|character| !ends(*character)) {
        word.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    *rest = characters.as_str();
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_gets_its_own_entry_or_the_default() {
        let netrc = r#"# it's a comment
machine a login ann password "p 1"
machine b login bo
machine d user di password it's#\ me # ours
machine e login default password #1
default login any password p2
"#;
        let found =
            ["a", "b", "c", "d", "e"].map(|host| login(netrc, host).map(|(user, word)| format!("{user}:{word}")));
        let expected = [Some("ann:p 1"), None, Some("any:p2"), Some("di:it's# me"), Some("default:#1")];
        assert_eq!(found.each_ref().map(Option::as_deref), expected);
    }

    #[test]
    fn a_macro_ends_at_an_empty_line_of_either_kind() {
        let netrc = "macdef init\r\ncd /pub\r\n\r\nmachine a login ann password p\r\n";
        assert_eq!(login(netrc, "a"), Some(("ann".into(), "p".into())));
    }
}
