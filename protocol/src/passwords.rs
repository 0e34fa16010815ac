//! Masks the passwords that no parameter declares: those in URLs, and in options such as `--password=`.
//!
//! A result holds reports, such as `msg`, and data that a later task may need, such as a file's content or what a
//! command printed. Only the reports are masked in the result. The controller masks the rest when it prints.

use std::ops::Range;

use crate::{HINT_KEY, Json, JsonMap};

pub(crate) const STARS: &str = "********";
const REPORTS: [&str; 5] = ["msg", "cmd", "warnings", "module_stderr", HINT_KEY];
const DATA: [&str; 13] = [
    "ansible_facts",
    "content",
    "diff",
    "instance",
    "json",
    "match_groupdict",
    "match_groups",
    "ping",
    "resource",
    "stderr",
    "stderr_lines",
    "stdout",
    "stdout_lines",
];

/// Says whether a password that was found is to be masked.
type Filter<'f> = &'f dyn Fn(&str) -> bool;

/// Masks every password in a result's reports. The passwords that are in `args` are also masked wherever the module
/// repeats them, as in `url` or `repo`.
pub fn mask_result(result: &mut JsonMap, args: &JsonMap) {
    let is_given = |password: &str| args.values().any(|value| mentions(value, password));
    for (key, value) in result {
        match key.as_str() {
            "cmd" => mask_command(value),
            key if REPORTS.contains(&key) => mask(value, false, &|_| true),
            key if DATA.contains(&key) => {}
            _ => mask(value, false, &is_given),
        }
    }
}

/// `text` without its passwords, if it has any.
pub fn masked(text: &str) -> Option<String> {
    if !text.contains("://") && !text.contains("pass") {
        return None;
    }
    let mut masked = text.to_owned();
    mask_text(&mut masked, false, &|password| !password.ends_with("****"));
    (masked != text).then_some(masked)
}

/// Masks a command line, or the list of its words.
pub fn mask_command(command: &mut Json) {
    let Json::Array(words) = command else { return mask(command, true, &|_| true) };
    let mut follows_option = false;
    for word in words {
        let text = word.as_str().unwrap_or_default().to_owned();
        match text.split_once('=') {
            _ if follows_option && !text.starts_with('-') => *word = STARS.into(),
            Some((option, _)) if is_password_option(option) => *word = format!("{option}={STARS}").into(),
            _ => mask(word, true, &|_| true),
        }
        follows_option = is_password_option(&text);
    }
}

fn mentions(value: &Json, password: &str) -> bool {
    match value {
        Json::String(text) => text.contains(password),
        Json::Array(items) => items.iter().any(|item| mentions(item, password)),
        Json::Object(map) => map.values().any(|item| mentions(item, password)),
        _ => false,
    }
}

fn mask(value: &mut Json, is_command: bool, filter: Filter) {
    match value {
        Json::String(text) => mask_text(text, is_command, filter),
        Json::Array(items) => items.iter_mut().for_each(|item| mask(item, is_command, filter)),
        Json::Object(map) => map.values_mut().for_each(|item| mask(item, is_command, filter)),
        _ => {}
    }
}

fn mask_text(text: &mut String, is_command: bool, filter: Filter) {
    // A result may have millions of strings, and hardly any has a URL or an option.
    if text.contains(':') {
        replace(text, filter, |text| in_urls(text, is_command));
        replace(text, filter, in_queries);
    }
    if text.contains("pass") {
        replace(text, filter, |text| in_options(text, is_command));
    }
}

/// A password's place, and what stands for it.
type Found = (Range<usize>, &'static str);

fn replace(text: &mut String, filter: Filter, find: impl Fn(&str) -> Vec<Found>) {
    let (mut masked, mut done) = (String::new(), 0);
    for (place, stars) in find(text) {
        if place.start >= done && filter(&text[place.clone()]) {
            masked.extend([&text[done..place.start], stars]);
            done = place.end;
        }
    }
    if done > 0 {
        *text = masked + &text[done..];
    }
}

/// As in Ansible, a command keeps the user's name and a message does not.
fn in_urls(text: &str, is_command: bool) -> Vec<Found> {
    let find = |(index, separator): (usize, &str)| {
        let start = index + separator.len();
        let rest = &text[start..];
        let rest = &rest[..rest.find("://").unwrap_or(rest.len())];
        let url = rest.split(char::is_whitespace).next()?;
        let authority = url.split(['/', '?', '#']).next()?;
        // A password with a slash that was not escaped makes the URL fail, and is then quoted in the error.
        let is_cut_short = || {
            let port = if authority.starts_with('[') { None } else { authority.split_once(':') };
            port.is_some_and(|(_, port)| port.is_empty() || port.parse::<u16>().is_err())
        };
        let end = authority.rfind('@').or_else(|| url.find('@').filter(|_| is_cut_short()))?;
        match url[..end].split_once(':') {
            Some((user, password)) if is_command && !password.is_empty() => {
                Some((start + user.len() + 1..start + end, STARS))
            }
            Some(_) => Some((start..start + end, "****:****")),
            // On the web, a name alone is a token. For ssh it is only a name.
            None => ["http", "https"]
                .iter()
                .any(|scheme| text[..index].ends_with(scheme))
                .then_some((start..start + end, "****")),
        }
    };
    text.match_indices("://").filter_map(find).collect()
}

/// Such as `?user=a&password=b`.
fn in_queries(text: &str) -> Vec<Found> {
    let (mut found, mut start) = (Vec::new(), 0);
    let ends_url = |letter: char| letter.is_whitespace() || matches!(letter, '\'' | '"');
    let mut is_in_url = false;
    for piece in text.split_inclusive(|letter| ends_url(letter) || matches!(letter, '?' | '&' | ';')) {
        let field = piece.trim_end_matches(|letter| ends_url(letter) || matches!(letter, '&' | ';'));
        if let Some((name, value)) = field.split_once('=')
            && is_in_url
            && names_password(name)
            && !value.is_empty()
        {
            found.push((start + name.len() + 1..start + field.len(), STARS));
        }
        is_in_url = (is_in_url || piece.contains("://")) && !piece.ends_with(ends_url);
        start += piece.len();
    }
    found
}

fn names_password(name: &str) -> bool {
    matches!(name.rsplit(['-', '_', '.']).next(), Some("pass" | "passwd" | "password" | "passphrase"))
}

/// Such as `--password`, `-pass` or `--db-passwd`, but not `--password-file` or `--no-password`.
fn is_password_option(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--no-") && names_password(word)
}

/// Only in a command can the next word be taken for the option's value.
fn in_options(text: &str, is_command: bool) -> Vec<Found> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let (mut found, mut done) = (Vec::new(), 0);
    while let Some(index) = text[done..].find("pass").map(|index| done + index) {
        let before = text[..index].trim_end_matches(is_in_name);
        let after = text[index..].trim_start_matches(is_in_name);
        done = text.len() - after.len();
        if !is_password_option(&text[before.len()..done]) {
            continue;
        }
        let next_word = || Some(after.strip_prefix(' ')?.trim_start_matches(' ')).filter(|word| !word.starts_with('-'));
        let (value, quote) = match after.strip_prefix('=') {
            Some(value) => (value, before.chars().next_back().filter(|quote| matches!(quote, '\'' | '"'))),
            None if is_command => (next_word().unwrap_or_default(), None),
            None => ("", None),
        };
        if let length @ 1.. = word_length(value, quote) {
            let start = text.len() - value.len();
            done = start + length;
            found.push((start..done, STARS));
        }
    }
    found
}

/// How much of `text` belongs to the shell word that it starts in. A quote that was open before it is left to close.
fn word_length(text: &str, opened: Option<char>) -> usize {
    let (mut quote, mut letters, mut end) = (opened, text.char_indices(), text.len());
    while let Some((index, letter)) = letters.next() {
        match (quote, letter) {
            (_, '\n') | (None, ' ' | '\t' | ';' | '|' | '&') => {
                end = index;
                break;
            }
            (None | Some('"'), '\\') => _ = letters.next(),
            (None, '\'' | '"') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            _ => {}
        }
    }
    opened.and_then(|quote| text[..end].rfind(quote)).unwrap_or(end)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fields(object: Json) -> JsonMap {
        serde_json::from_value(object).unwrap()
    }

    #[test]
    fn a_command_keeps_all_but_its_passwords() {
        for (command, expected) in [
            (
                json!("git clone 'https://u:p@ss@h/x' ssh://git@h:22/a@b"),
                json!("git clone 'https://u:********@h/x' ssh://git@h:22/a@b"),
            ),
            (
                json!("curl http://u:a/b@h https://token@h http://h:80/@x"),
                json!("curl http://u:********@h https://****@h http://h:80/@x"),
            ),
            (json!("db --password='a b' --db-pass é -x"), json!("db --password=******** --db-pass ******** -x")),
            (json!(r#"db '--password=it'"'"'s b' x"#), json!("db '--password=********' x")),
            (
                json!("db --password -h --password-file=f --bypass=1"),
                json!("db --password -h --password-file=f --bypass=1"),
            ),
            (
                json!(["db", "--password=a b", "--password", "c", "d"]),
                json!(["db", "--password=********", "--password", "********", "d"]),
            ),
        ] {
            let mut masked = command;
            mask_command(&mut masked);
            assert_eq!(masked, expected);
        }
    }

    #[test]
    fn reports_are_masked_and_data_is_not() {
        let (url, other) = ("http://u:given@h/", "db://u:found@h/");
        let mut result =
            fields(serde_json::json!({"msg": other, "url": url, "made": other, "stdout": url, "content": url}));
        mask_result(&mut result, &fields(serde_json::json!({"src": url})));
        let expected = fields(
            serde_json::json!({"msg": "db://****:****@h/", "url": "http://****:****@h/", "made": other, "stdout": url, "content": url}),
        );
        assert_eq!(result, expected);
    }

    #[test]
    fn any_text_can_be_masked() {
        let pieces = ["://", "http", "@", ":", "/", "--pass", "word", "=", " ", "'", "\"", "\\", "é", "\n", "-"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let noise: String = (0..random.usize(..12)).filter_map(|_| random.choice(pieces)).collect();
            let mut command = json!(format!("{noise}x\n\nhttp://u:hush@h --password=hush"));
            mask_command(&mut command);
            assert!(!command.to_string().contains("hush"), "{noise:?}");
        }
    }
}
