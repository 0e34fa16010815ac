//! `--tags` and `--skip-tags`.

use crate::config::Config;
use crate::config::settings::base::{TAGS_RUN, TAGS_SKIP};

pub struct TagFilter {
    pub run: Vec<String>,
    pub skip: Vec<String>,
}

impl TagFilter {
    pub fn new(config: &Config) -> Self {
        let [mut run, skip] =
            [&TAGS_RUN, &TAGS_SKIP].map(|tags| config.list(tags).map(String::from).collect::<Vec<_>>());
        if run.is_empty() {
            run.push("all".into());
        }
        Self { run, skip }
    }

    pub fn admits(&self, tags: &[String]) -> bool {
        let is_tagged = tags.iter().any(|tag| tag != "untagged");
        let has = |name: &str| tags.iter().any(|tag| tag == name) || (name == "untagged" && !is_tagged);
        let is_wanted =
            |name: &String| has(name) || (!has("never") && (name == "all" || (name == "tagged" && is_tagged)));
        let is_skipped = if self.skip.iter().any(|name| name == "all") {
            !has("always") || self.skip.iter().any(|name| name == "always")
        } else {
            self.skip.iter().any(|name| has(name) || (name == "tagged" && is_tagged))
        };
        (has("always") || self.run.iter().any(is_wanted)) && !is_skipped
    }
}
