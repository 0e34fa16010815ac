//! What a callback plugin may read of a task beyond its result. It is gathered only for a listener that wants it.

use base::value::{Map, Value};
use jinja::{RenderControl, Templar};

use crate::playbook::keywords::Keywords;

/// The keywords that are rendered before a play or task starts. The others hold conditions, variables or tasks.
const RENDERED: &str = "any_errors_fatal async become become_exe become_flags become_method become_user check_mode \
    connection delay delegate_facts diff environment force_handlers gather_facts hosts ignore_errors ignore_unreachable \
    max_fail_percentage notify order poll port remote_user retries run_once serial strategy throttle timeout";

#[derive(Clone, Default)]
pub struct Details {
    /// The keywords that rendering has changed for this host and item, and `args`.
    pub keywords: Map,
    /// A loop item's label before it became text.
    pub label: Option<Value>,
    /// For a loop's summary.
    pub items: Vec<ItemDetails>,
}

/// What was reported with a loop item, and is not part of its result.
#[derive(Clone)]
pub struct ItemDetails {
    pub label: Option<Value>,
    pub delegate: Option<String>,
    pub always_shown: bool,
}

/// The values of the keywords that are templates. They are rendered as a task is ahead of its turn, so one is left out
/// where a lookup would run a second time.
pub fn rendered_keywords(keywords: &Keywords, templar: &Templar) -> Map {
    let render = |(name, written): (&str, &Value)| {
        let work = |control: &RenderControl| templar.clone().with_control(control.clone()).render(written);
        let value = RenderControl::default().ahead(work)?.ok()?;
        (value != *written && value != Value::Omit).then(|| (name.to_owned(), value))
    };
    let written = keywords.as_written();
    written.named().filter(|(name, _)| RENDERED.split(' ').any(|known| known == *name)).filter_map(render).collect()
}
