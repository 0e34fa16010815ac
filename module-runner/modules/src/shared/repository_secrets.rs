//! Takes a repository's settings and credentials out of what dnf and zypper say.

use protocol::passwords::mask_command;
use sdk::prelude::*;
use sdk::target::Output;

/// dnf follows this with the repository's id in brackets, and then with a line for each of its settings.
pub const PROBLEM_REPOSITORY: &str = "Problem repository: [";

pub fn hide(mut output: Output) -> Output {
    for text in [&mut output.stdout, &mut output.stderr] {
        if let Some(end) = text.find(PROBLEM_REPOSITORY).and_then(|start| Some(start + text[start..].find('\n')?)) {
            text.truncate(end);
        }
        if text.contains("://") || text.contains(" configuration ") {
            *text = text.split('\n').map(hide_in_line).collect::<Vec<_>>().join("\n");
        }
    }
    output
}

fn hide_in_line(line: &str) -> String {
    let quotes_setting = ["Invalid configuration value: ", "Unknown configuration "].iter().any(|it| line.contains(it));
    if let Some((start, _)) = line.split_once('=')
        && quotes_setting
    {
        return start.trim_end().into();
    }
    if !line.contains("://") {
        return line.into();
    }
    let mut masked = Json::from(line);
    mask_command(&mut masked);
    masked.as_str().unwrap_or_default().split_inclusive(' ').map(without_query).collect()
}

/// A URL's query is where vendors put their tokens, and zypper the proxy's password.
fn without_query(word: &str) -> String {
    let query = word.find("://").and_then(|start| Some(start + word[start..].find('?')? + 1));
    let Some((start, rest)) = query.map(|index| word.split_at(index)) else { return word.into() };
    let ends = [" ", "\"", "'", "<", "]", "&apos;", "&quot;"].into_iter().filter_map(|end| rest.find(end));
    format!("{start}********{}", without_query(&rest[ends.min().unwrap_or(rest.len())..]))
}

#[cfg(test)]
mod tests {
    use super::hide_in_line;

    #[test]
    fn a_line_keeps_all_but_its_secrets() {
        for (line, expected) in [
            ("for &apos;http://h/x?a=1&amp;proxypass=2&apos;: why?", "for &apos;http://h/x?********&apos;: why?"),
            ("[id|http://u:hush@h/x?token] failed", "[id|http://u:********@h/x?********] failed"),
            ("Unknown configuration option: pasword = hush in a.repo", "Unknown configuration option: pasword"),
            ("nothing provides tea = 1?", "nothing provides tea = 1?"),
        ] {
            assert_eq!(hide_in_line(line), expected);
        }
    }
}
