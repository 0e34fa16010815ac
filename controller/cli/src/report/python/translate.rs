//! Turns the engine's events into those that Ansible sends to a callback.

use std::path::Path;
use std::sync::Arc;

use base::config::paths;
use base::config::settings::base::DEFAULT_NO_LOG;
use base::diagnostic::secrets;
use base::diagnostic::secrets::MASK;
use base::value::{Map, Value};
use bridge::Wire;
use engine::executor::{Event, HostResult, ItemDetails, Progress, Stats, Status, rendered_keywords};
use engine::inventory::Name;
use engine::playbook::{Action, Play, PlayVars, Task};
use sdk::Feature;

use super::messages::{Message, ResultMessage};
use super::objects::Objects;
use super::shown::{shown, shown_arguments};
use super::variables::shown_names;
use crate::report::dump::{masked, masked_map, masked_name, safe_result};
use crate::report::recap::counts_by_kind;
use crate::report::without_role;

struct Translator<'a> {
    objects: &'a mut Objects,
    /// Whether the plugin has a method.
    wants: &'a dyn Fn(&str) -> bool,
    messages: Vec<Message>,
}

pub fn messages(event: &Event, objects: &mut Objects, wants: &dyn Fn(&str) -> bool) -> Vec<Message> {
    let mut translator = Translator { objects, wants, messages: Vec::new() };
    let last = translator.translate(event);
    translator.messages.extend(last);
    translator.messages
}

fn text(text: &str) -> Wire {
    masked(&text.into()).into()
}

/// The `name` that gives this title. Null for a task that has none.
fn task_name(title: &str, task: &Task) -> Wire {
    match (&task.name, &task.action) {
        (None, _) => Wire::default(),
        (_, Action::IncludeRole(_)) => text(title),
        _ => text(without_role(title, task)),
    }
}

impl Translator<'_> {
    fn translate(&mut self, event: &Event) -> Option<Message> {
        let plain = |method, arguments: Vec<Value>| Message::Plain { method, arguments: arguments.into() };
        Some(match *event {
            Event::PlaybookStarted { name, path, plays } => self.playbook(name, path, plays),
            Event::Prompting(keywords) => {
                plain("v2_playbook_on_vars_prompt", shown(keywords).values().cloned().collect())
            }
            Event::PlayStarted { name, pattern, play, vars, hosts, batch, .. } => {
                let mut vars = vars.clone();
                for (list, hosts) in [
                    ("ansible_play_hosts_all", hosts),
                    ("ansible_play_hosts", hosts),
                    ("ansible_play_batch", batch),
                    ("play_hosts", batch),
                ] {
                    vars.magic.insert(list, Value::from_iter(hosts.iter().map(|host| &**host)));
                }
                self.play(name, pattern, play, vars, batch)
            }
            Event::NoHostsMatched => plain("v2_playbook_on_no_hosts_matched", Vec::new()),
            Event::NoHostsRemaining => plain("v2_playbook_on_no_hosts_remaining", Vec::new()),
            Event::TaskStarted(task) => {
                if let (Some(play), Some(vars)) = (self.objects.current_play, &task.play_vars) {
                    self.objects.plays[play] = (**vars).clone();
                }
                Message::Task { task: self.number(&task.source)?, name: task_name(&task.title, &task.source) }
            }
            Event::HostStarted { task, host, .. } if (self.wants)("v2_runner_on_start") => {
                Message::HostStart { task: self.number(&task.source)?, host: masked_name(host).into() }
            }
            Event::Diff(report) => self.result(report, vec!["v2_on_file_diff"])?,
            Event::Result(report) | Event::Including(report) => {
                let methods = match report.status {
                    Status::Ok | Status::Changed if report.diff && report.result.contains("diff") => {
                        vec!["v2_on_file_diff", "v2_runner_on_ok"]
                    }
                    Status::Ok | Status::Changed => vec!["v2_runner_on_ok"],
                    Status::Skipped => vec!["v2_runner_on_skipped"],
                    Status::Failed => vec!["v2_runner_on_failed"],
                    Status::Unreachable => vec!["v2_runner_on_unreachable"],
                };
                self.result(report, methods)?
            }
            Event::Item(report) | Event::ItemIncluding(report) => {
                let methods = match report.status {
                    Status::Ok | Status::Changed if report.diff => vec!["v2_on_file_diff", "v2_runner_item_on_ok"],
                    Status::Ok | Status::Changed => vec!["v2_runner_item_on_ok"],
                    Status::Skipped => vec!["v2_runner_item_on_skipped"],
                    Status::Failed | Status::Unreachable => vec!["v2_runner_item_on_failed"],
                };
                self.result(report, methods)?
            }
            Event::Progress(report, Progress::Retrying { left }) => {
                // Callbacks take the difference of these two for the retries that are left.
                let mut report = report.clone();
                let attempts = report.result.get("attempts").and_then(Value::to_int).unwrap_or(0) + 1;
                report.result.update(&Map::new().with("attempts", attempts).with("retries", attempts + left));
                self.result(&report, vec!["v2_runner_retry"])?
            }
            Event::Progress(report, Progress::JobRunning) => self.result(report, vec!["v2_runner_on_async_poll"])?,
            Event::Progress(report, Progress::JobEnded) if report.status == Status::Failed => {
                self.result(report, vec!["v2_runner_on_async_failed"])?
            }
            Event::Progress(report, Progress::JobEnded) => self.result(report, vec!["v2_runner_on_async_ok"])?,
            Event::Notified { handler, task, host } => Message::Notify {
                task: self.number(task)?,
                name: task_name(handler, task),
                host: masked_name(host).into(),
            },
            Event::Included { task, what, hosts, label, item, steps } => {
                let (play, include) = (self.objects.current_play?, self.number(&task.source)?);
                let steps = self.objects.describe_steps(steps, self.objects.tasks[include].hides_variables);
                self.messages.push(Message::Steps { play, include: Some(include), steps });
                let mut vars = item.map(shown).unwrap_or_default();
                if let Some(label) = label {
                    let item = vars.get("ansible_loop_var").and_then(|name| vars.get_by_value(name));
                    let item = item.filter(|item| item.to_string() == label).cloned();
                    vars.insert("_ansible_item_label", item.unwrap_or_else(|| text(label).0));
                }
                Message::Include {
                    task: include,
                    name: text(what),
                    hosts: shown_names(hosts).into(),
                    vars: vars.into(),
                }
            }
            Event::Recap(stats) => totals(stats),
            _ => return None,
        })
    }

    fn playbook(&mut self, name: &str, path: &Path, plays: &[Play]) -> Message {
        // A collection's playbook goes by its file.
        let name = if Path::new(name).exists() { name.into() } else { path.to_string_lossy().into() };
        let folder = paths::absolute(path).parent().map(Into::into).unwrap_or_default();
        Message::Playbook { name, folder, plays: plays.iter().map(|play| self.objects.describe_play(play)).collect() }
    }

    fn play(&mut self, name: &str, pattern: &str, play: &Play, vars: PlayVars, batch: &[Name]) -> Message {
        // `errand test` runs plays that are in no playbook.
        if self.objects.play_number(play).is_none() {
            let file = play.origin.map(|origin| origin.source.name()).unwrap_or_default();
            let playbook = self.playbook(&file, Path::new(&*file), std::slice::from_ref(play));
            self.messages.push(playbook);
        }
        let number = self.objects.play_number(play).unwrap_or_default();
        let rendered = vars.scope(None, None).map(|scope| rendered_keywords(&play.keywords, &scope.into_templar()));
        let mut keywords = rendered.unwrap_or_default();
        if self.objects.may_hide(&play.keywords) {
            keywords.remove("environment");
        }
        if play.keywords.hosts.written().and_then(Value::as_text).is_some_and(|hosts| hosts.is_template()) {
            keywords.insert("hosts", keywords.get("hosts").cloned().unwrap_or_else(|| pattern.into()));
        }
        let keywords = shown(&keywords).with("name", text(name).0).into();
        let (folder, files) = (vars.dir.to_path_buf(), vars.files.paths());
        (self.objects.current_play, self.objects.plays[number]) = (Some(number), vars);
        Message::Play { play: number, keywords, batch: shown_names(batch).into(), folder, files }
    }

    /// A task that the plugin does not know, such as a handler of an included role, is described first.
    fn number(&mut self, task: &Arc<Task>) -> Option<usize> {
        if self.objects.task_number(task).is_none() {
            let (play, steps) = (self.objects.current_play?, vec![self.objects.describe_task(task, false)]);
            self.messages.push(Message::Steps { play, include: None, steps });
        }
        self.objects.task_number(task)
    }

    fn result(&mut self, report: &HostResult, mut methods: Vec<&'static str>) -> Option<Message> {
        methods.retain(|method| (self.wants)(method));
        if methods.is_empty() {
            return None;
        }
        let no_log_by_default = self.objects.store.config().flag(&DEFAULT_NO_LOG);
        Some(Message::Result(ResultMessage {
            methods,
            task: self.number(&report.task.source)?,
            host: masked_name(report.host).into(),
            keywords: keywords_for_host(report, no_log_by_default).into(),
            result: Value::from(annotated_result(report)).inert().into(),
            is_summary: report.is_summary,
            is_ignored: report.ignored,
            error: report.error.as_ref().map(|error| secrets::mask(&error.render()).into_owned()),
        }))
    }
}

/// A delegate's name, and its address if that is another.
fn split_delegate(label: &str) -> (&str, Option<&str>) {
    label.split_once('(').map_or((label, None), |(name, address)| (name, address.strip_suffix(')')))
}

fn keywords_for_host(report: &HostResult, no_log_by_default: bool) -> Map {
    let written = &report.task.source.keywords;
    let mut keywords = report.details.map(|details| details.keywords.clone()).unwrap_or_default();
    let args = keywords.remove("args");
    if report.is_censored || written.may_hide_output(no_log_by_default) {
        keywords.insert("no_log", report.is_censored);
    }
    if let Some(delegate) = report.delegate {
        keywords.insert("delegate_to", split_delegate(delegate).0);
    } else if written.delegate_to.given().is_some() && !report.is_summary && report.status != Status::Skipped {
        keywords.insert("delegate_to", report.host);
    }
    if report.status == Status::Unreachable {
        keywords.insert("ignore_unreachable", report.ignored);
    }
    let mut keywords = shown(&keywords);
    // `include_vars` and the like censor their own result, though the task says nothing.
    match args.as_ref().and_then(Value::as_map) {
        Some(args) => _ = keywords.insert("args", Value::from(shown_arguments(&report.task.module, args)).inert()),
        None if report.is_censored && report.task.source.call().is_some() => _ = keywords.insert("args", Map::new()),
        None => {}
    }
    keywords
}

/// The result with the keys by which Ansible tells a callback how to show it.
fn annotated_result(report: &HostResult) -> Map {
    let mut result = safe_result(report);
    let label = report.details.and_then(|details| details.label.clone());
    let (delegate, always_shown) = (report.delegate.map(Into::into), report.always_shown && !report.is_summary);
    annotate(&mut result, &ItemDetails { label, delegate, always_shown }, report);
    if report.is_summary
        && let Some(Value::List(items)) = result.get("results").cloned()
    {
        let nothing = ItemDetails { label: None, delegate: None, always_shown: false };
        let details = report.details.iter().flat_map(|details| &details.items).chain(std::iter::repeat(&nothing));
        let annotated = items.iter().filter_map(Value::as_map).zip(details).map(|(item, details)| {
            let mut item = item.clone();
            annotate(&mut item, details, report);
            item
        });
        result.insert("results", annotated.collect::<Value>());
    }
    // A censored result does not say how it went.
    let statuses = [("failed", Status::Failed), ("skipped", Status::Skipped), ("unreachable", Status::Unreachable)];
    for (name, _) in statuses.into_iter().filter(|(_, status)| *status == report.status) {
        result.insert(name, true);
    }
    result
}

fn annotate(result: &mut Map, details: &ItemDetails, report: &HostResult) {
    if report.is_censored {
        result.insert("_ansible_no_log", true);
    }
    if let Some(label) = &details.label {
        result.insert("_ansible_item_label", masked(label));
    }
    if details.always_shown {
        result.insert("_ansible_verbose_always", true);
    }
    if report.task.declares(Feature::GathersFacts) && report.status == Status::Ok {
        result.insert("_ansible_verbose_override", true);
    }
    if let Some((name, address)) = details.delegate.as_deref().map(split_delegate) {
        let mut vars = Map::new().with("ansible_delegated_host", name);
        address.map(|address| vars.insert("ansible_host", address));
        result.insert("_ansible_delegated_vars", shown(&vars));
    }
}

fn totals(stats: &Stats) -> Message {
    let shown = |custom: &Map| -> Map {
        let is_hidden = |name: &Value| stats.hidden_custom.contains(&name.to_string());
        custom
            .iter()
            .map(|(name, value)| (name.clone(), if is_hidden(name) { MASK.into() } else { value.clone() }))
            .collect()
    };
    let mut custom: Map = stats.custom_by_host.iter().map(|(host, custom)| (&**host, shown(custom))).collect();
    if !stats.custom.is_empty() {
        custom.insert("_run", shown(&stats.custom));
    }
    Message::Stats { counts: counts_by_kind(stats).into(), custom: Value::from(masked_map(&custom)).inert().into() }
}
