//! `--tags` and `--skip-tags`.

use base::config::Config;
use base::config::settings::base::{TAGS_RUN, TAGS_SKIP};

#[derive(Clone)]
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

    /// The tags to run, other than those with a meaning of their own.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        self.run
            .iter()
            .map(String::as_str)
            .filter(|tag| !["all", "always", "never", "tagged", "untagged"].contains(tag))
    }

    pub fn admits(&self, tags: &[String]) -> bool {
        let is_skipped = if self.skip.iter().any(|name| name == "all") {
            !has(tags, "always") || self.skip.iter().any(|name| name == "always")
        } else {
            self.skip.iter().any(|name| has(tags, name) || (name == "tagged" && is_tagged(tags)))
        };
        (has(tags, "always") || self.asks_for(tags)) && !is_skipped
    }

    /// Whether `--tags` selects these, which it need not for `always` to run.
    pub fn asks_for(&self, tags: &[String]) -> bool {
        let is_implied = |name: &str| !has(tags, "never") && (name == "all" || (name == "tagged" && is_tagged(tags)));
        self.run.iter().any(|name| has(tags, name) || is_implied(name))
    }
}

fn is_tagged(tags: &[String]) -> bool {
    tags.iter().any(|tag| tag != "untagged")
}

fn has(tags: &[String], name: &str) -> bool {
    tags.iter().any(|tag| tag == name) || (name == "untagged" && !is_tagged(tags))
}
