//! Which proxy the environment names for a URL.

use sdk::prelude::*;

use super::url::Url;

pub fn for_url(target: &Target, url: &Url) -> Option<Url> {
    // The name may have any case. The lower one wins, even with an empty value.
    let setting = |name: &str| {
        let in_other_case = || Some(target.environment().rfind(|(other, _)| other.eq_ignore_ascii_case(name))?.1);
        target.env(name).or_else(in_other_case).filter(|value| !value.is_empty())
    };
    let covers = |entry: &str| {
        let entry = format!(".{}", entry.trim().trim_start_matches('.').to_lowercase());
        let is_under = |name: &str| format!(".{}", name.to_lowercase()).ends_with(&entry);
        entry != "." && (is_under(url.host()) || is_under(&url.authority))
    };
    if setting("no_proxy").is_some_and(|list| list == "*" || list.split(',').any(covers)) {
        return None;
    }
    let proxy = setting(&format!("{}_proxy", url.scheme))?;
    Url::parse(proxy).or_else(|| Url::parse(&format!("http://{proxy}")))
}
