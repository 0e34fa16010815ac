//! The sources that apt is set up with, and the names under which it keeps their lists.

use sdk::prelude::*;

use super::status::stanzas;

/// One component of a suite, or a flat repository.
#[derive(Debug, PartialEq)]
pub struct Source {
    /// The name of its release file starts with this.
    pub release: String,
    /// The names of its lists of packages start with this.
    pub lists: String,
}

/// The files in one of apt's `.d` folders, in the order in which apt reads them.
pub fn files_in(target: &Target, folder: &str) -> Vec<String> {
    let mut names = target.try_list(folder).unwrap_or_default();
    names.retain(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte)));
    names.sort_unstable();
    names.iter().filter(|name| !name.starts_with('.')).map(|name| join(folder, name)).collect()
}

/// Those with binary packages, in apt's order.
pub fn enabled(target: &Target) -> Vec<Source> {
    let files = ["/etc/apt/sources.list".into()].into_iter().chain(files_in(target, "/etc/apt/sources.list.d"));
    let parse = |path: String| match path.rsplit('.').next() {
        Some("list") => target.peek(&path).map(|text| text.lines().filter_map(from_line).flatten().collect()),
        Some("sources") => target.peek(&path).map(|text| from_stanzas(&text)),
        _ => None,
    };
    files.filter_map(parse).flatten().collect()
}

fn from_line(line: &str) -> Option<Vec<Source>> {
    let rest = line.split('#').next()?.trim().strip_prefix("deb")?.strip_prefix([' ', '\t'])?.trim_start();
    let mut words = if rest.starts_with('[') { rest.split_once(']')?.1 } else { rest }.split_whitespace();
    Some(of_suite(words.next()?, words.next()?, &words.collect::<Vec<_>>()))
}

fn from_stanzas(text: &str) -> Vec<Source> {
    let mut sources = Vec::new();
    for stanza in stanzas(text) {
        let words = |field| stanza.get(field).split_whitespace().collect::<Vec<_>>();
        let is_off = matches!(&*stanza.get("Enabled").to_lowercase(), "no" | "false" | "off" | "0");
        for address in if is_off || !words("Types").contains(&"deb") { Vec::new() } else { words("URIs") } {
            sources.extend(words("Suites").iter().flat_map(|suite| of_suite(address, suite, &words("Components"))));
        }
    }
    sources
}

fn of_suite(address: &str, suite: &str, components: &[&str]) -> Vec<Source> {
    let address = address.split_once(':').map_or(address, |(_, rest)| rest.strip_prefix("//").unwrap_or(rest));
    let login = address.split('/').next().and_then(|host| host.rfind('@'));
    let root = address[login.map_or(0, |at| at + 1)..].trim_end_matches('/');
    if suite.ends_with('/') {
        let release = file_name(&format!("{root}/{}", suite.trim_start_matches('/')));
        return vec![Source { lists: format!("{release}Packages"), release }];
    }
    let release = file_name(&format!("{root}/dists/{suite}/"));
    let source =
        |part: &&str| Source { lists: format!("{release}{}_binary-", file_name(part)), release: release.clone() };
    components.iter().map(source).collect()
}

fn file_name(path: &str) -> String {
    path.replace('_', "%5f").replace('~', "%7e").replace('/', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_give_the_names_of_the_lists() {
        let lists = |sources: Vec<Source>| Vec::from_iter(sources.into_iter().map(|source| source.lists));
        let line =
            from_line("deb [arch=arm64 trusted=yes] https://ana:x@tea.test:81/a_b/ old main extra # more").unwrap();
        assert_eq!(line[0].release, "tea.test:81_a%5fb_dists_old_");
        assert_eq!(lists(line), ["main", "extra"].map(|part| format!("tea.test:81_a%5fb_dists_old_{part}_binary-")));
        assert_eq!([from_line("# deb file:/a ./"), from_line("deb-src file:/a ./")], [None, None]);
        let text =
            "Types: deb\nURIs: file:/a\nSuites: ./\nEnabled: no\n\nTypes: deb-src deb\nURIs: file:///b\nSuites: ./ /\n";
        assert_eq!(lists(from_stanzas(text)), ["_b_._Packages", "_b_Packages"]);
    }
}
