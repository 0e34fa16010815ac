//! Python's `fnmatch`: `*` and `?` match any character, slashes and leading dots included.

pub fn has_wildcards(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// `fnmatch.fnmatchcase(name, pattern)`.
pub fn matches(name: &str, pattern: &str) -> bool {
    let (mut name, mut pattern) = (name, pattern);
    // Only the latest star ever needs to take more.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((name, rest));
            continue;
        }
        let mut characters = name.chars();
        let Some(character) = characters.next() else { return pattern.is_empty() };
        if let Some(rest) = match_one(character, pattern) {
            (name, pattern) = (characters.as_str(), rest);
            continue;
        }
        let Some((from, after_star)) = retry else { return false };
        let mut characters = from.chars();
        characters.next();
        (name, pattern) = (characters.as_str(), after_star);
        retry = Some((name, pattern));
    }
}

/// The rest of the pattern, if its first element matches `character`.
fn match_one(character: char, pattern: &str) -> Option<&str> {
    let mut characters = pattern.chars();
    let first = characters.next()?;
    let rest = characters.as_str();
    if first == '['
        && let Some((matched, rest)) = match_set(character, rest)
    {
        return matched.then_some(rest);
    }
    (first == '?' || first == character).then_some(rest)
}

/// `None` when the set is never closed, which makes its `[` an ordinary character.
fn match_set(character: char, pattern: &str) -> Option<(bool, &str)> {
    let body = pattern.strip_prefix('!').unwrap_or(pattern);
    let (end, _) = body.char_indices().skip(1).find(|(_, character)| *character == ']')?;
    let members: Vec<char> = body[..end].chars().collect();
    let (mut members, mut found) = (members.as_slice(), false);
    while let [low, rest @ ..] = members {
        let (high, rest) = if let ['-', high, rest @ ..] = rest { (high, rest) } else { (low, rest) };
        found |= (*low..=*high).contains(&character);
        members = rest;
    }
    Some((found != pattern.starts_with('!'), &body[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn wildcards_and_sets() {
        for (name, pattern) in
            [("a/.b", "*b"), ("é1", "?[0-9]"), ("]", "[]]"), ("b", "[!a]"), ("[a", "[a"), ("-", "[a-]"), ("", "**")]
        {
            assert!(matches(name, pattern), "{name} {pattern}");
        }
        for (name, pattern) in [("ab", "a"), ("a", "[!a]"), ("abab", "*a*c"), ("", "?"), ("b", "[^a]"), ("A", "a")] {
            assert!(!matches(name, pattern), "{name} {pattern}");
        }
    }
}
