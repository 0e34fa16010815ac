//! `--list-hosts`, `--list-tasks`, `--list-tags` and `--syntax-check`.

use std::collections::BTreeSet;

use base::diagnostic::{DiagnosticKind, Result};
use base::value::Value;
use engine::inventory::{Slice, split_pattern};
use engine::playbook::keywords::Keyword;
use engine::playbook::{Play, Playbook, Step, TagFilter, keywords};
use engine::vars::Store;

use crate::report::{Screen, Tone};

pub struct PlaybookListing {
    pub hosts: bool,
    pub tasks: bool,
    pub tags: bool,
    pub slice: Slice,
}

fn sorted<'a>(tags: impl IntoIterator<Item = &'a String>, separator: &str) -> String {
    tags.into_iter().map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(separator)
}

impl PlaybookListing {
    pub fn print(&self, playbook: &Playbook, store: &Store, screen: &Screen) -> Result<()> {
        let mut text = format!("\nplaybook: {}\n", playbook.name);
        for (index, play) in playbook.plays.iter().enumerate() {
            store.set_playbook_dir(&play.vars.dir);
            let templar = play.vars.scope(None, None)?.into_templar();
            let read = |keyword: &Keyword<Value>| match keyword.get(&templar) {
                // Nobody is asked for a prompted variable here, so a keyword that needs one stays as written.
                Err(_) if !play.prompts.is_empty() => Ok(keyword.written().cloned()),
                other => other.map_err(|error| error.with_kind(DiagnosticKind::Parse)),
            };
            let hosts: Vec<String> = keywords::items(&read(&play.keywords.hosts)?.unwrap_or_default())
                .iter()
                .map(Value::to_string)
                .collect();
            let name = read(&play.keywords.name)?
                .filter(Value::is_truthy)
                .map_or_else(|| hosts.join(","), |name| name.to_string());
            if self.hosts || self.tasks || self.tags {
                text += &format!(
                    "\n  play #{} ({}): {name}\tTAGS: [{}]\n",
                    index + 1,
                    hosts.join(","),
                    sorted(&play.inherited.tags, ",")
                );
            }
            if self.hosts {
                let selected =
                    store.select(&hosts.iter().flat_map(|pattern| split_pattern(pattern)).collect::<Vec<_>>())?;
                let selected = self.slice.of(selected, &store.inventory());
                text += &format!("    pattern: {}\n    hosts ({}):\n", Value::from_iter(&hosts), selected.len());
                text.extend(selected.iter().map(|host| format!("      {host}\n")));
            }
            if self.tasks || self.tags {
                play.require_tags().inspect_err(|_| screen.say(Tone::Plain, &text))?;
            }
            text += &self.tasks_and_tags(play, &TagFilter::new(store.config()));
        }
        screen.say(Tone::Plain, &text);
        Ok(())
    }

    fn tasks_and_tags(&self, play: &Play, filter: &TagFilter) -> String {
        let tasks = play.sections.iter().flat_map(|steps| Step::main_tasks(steps));
        let tasks: Vec<_> = tasks.filter(|task| filter.admits(&task.inherited.tags)).collect();
        let mut text = String::new();
        if self.tasks {
            text += "    tasks:\n";
            for task in &tasks {
                let title = if task.name.is_some() { task.written_title() } else { task.written_action.to_string() };
                text += &format!("      {title}\tTAGS: [{}]\n", sorted(&task.inherited.tags, ", "));
            }
        }
        if self.tags {
            text +=
                &format!("      TASK TAGS: [{}]\n", sorted(tasks.iter().flat_map(|task| &task.inherited.tags), ", "));
        }
        text
    }
}
