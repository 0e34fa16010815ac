//! `--resume`, and the journal of a playbook run: where it is kept, what a resumed run takes over from the first command
//! line, and what a run says when it stops early.

use std::sync::Arc;

use base::config::settings::base::{JOURNAL, KEEP_OUTCOMES, SHOW_TOKEN, TAGS_RUN, TAGS_SKIP};
use base::config::settings::connection::{GUARD, LOCK, UNDOABLE};
use base::config::{Config, Provenance};
use base::diagnostic::{Context, Diagnostic, DiagnosticKind, Result, secrets, verbosity, warn};
use base::value::{Map, Value};
use engine::executor::{Event, EventListener, Past, RecordName, Resumption, RunOptions, Work};
use engine::inventory::{ALL, LOCALHOST_NAMES, Name};
use engine::journal::{self, Earlier, Folder, History, Progress, Token};
use engine::vars::Store;
use indexmap::{IndexMap, IndexSet};

use super::bad_options;
use super::content::limit_terms;
use crate::report::{Screen, Tone};

const RUNS_AGAIN: &str = "A resumed run repeats each task that was under way, unless it is still running by then. \
    Give one that must not run twice a `when` first.";

/// What decides which tasks run on which hosts, apart from the tags. A resumed run has the first run's.
#[derive(Clone)]
pub struct Selection {
    pub limit: Option<String>,
    pub slice: Option<String>,
    pub start_at_task: Option<String>,
}

pub struct Resuming {
    folder: Folder,
    earlier: Option<Earlier>,
    pub selection: Selection,
    /// The `--limit` that came with `--resume`.
    narrower_limit: Option<String>,
}

/// A run that has a journal, or previews the rest of one.
pub struct Journaled<'a> {
    pub resumption: Arc<Resumption>,
    screen: &'a Screen,
    /// Under `--check`, the real run's journal is held and not written.
    previewed: Option<Earlier>,
}

impl Resuming {
    /// `token` is the value of `--resume`. The earlier run's tags go into `config`, unless that names any.
    pub fn open(token: Option<&str>, given: Selection, config: &mut Config) -> Result<Self> {
        let folder = Folder::of(config);
        folder.expire();
        // Before any vault is opened: its values may be other ones by the time that the run is resumed.
        if config.flag(&JOURNAL) || token.is_some() {
            secrets::start_listing();
        }
        let Some(token) = token else {
            return Ok(Self { folder, earlier: None, selection: given, narrower_limit: None });
        };
        let earlier = Earlier::open(&folder, read_token(token)?)?;
        let then = |name: &str| earlier.options.get(name).and_then(Value::as_str).map(String::from);
        if then("record").is_some_and(|run| folder.is_undone(&run)) {
            let error = Diagnostic::new("That run has been taken back with `errand undo`, so it cannot go on.");
            return Err(error.hint("Run the playbook from its start."));
        }
        if earlier.options.flag("undoable") {
            config.set(&UNDOABLE, true);
        }
        for (name, setting) in [("guard", &GUARD), ("lock", &LOCK)] {
            let is_unset = matches!(config.provenance(setting), Provenance::Default);
            if let Some(seconds) = earlier.options.get(name).and_then(Value::to_int).filter(|_| is_unset) {
                config.set(setting, seconds);
            }
        }
        for (name, now) in [("slice", &given.slice), ("start-at-task", &given.start_at_task)] {
            if now.is_some() && *now != then(name) {
                return Err(bad_options(format!("A resumed run has the --{name} of the first.")).hint("Leave it out."));
            }
        }
        for (name, setting) in [("tags", &TAGS_RUN), ("skip-tags", &TAGS_SKIP)] {
            if let Some(tags) = earlier.options.get(name).filter(|_| config.list(setting).next().is_none()) {
                config.set(setting, tags.clone());
            }
        }
        let selection = Selection { limit: then("limit"), slice: then("slice"), start_at_task: then("start-at-task") };
        Ok(Self { folder, earlier: Some(earlier), selection, narrower_limit: given.limit })
    }

    /// A resumed run adds to the first one's records, so that `errand undo` takes both back.
    pub fn record_name(&self, playbook: String) -> RecordName {
        let (new, earlier) = (RecordName::default(), self.earlier.as_ref());
        let id = earlier.and_then(|it| it.options.get("record")?.as_str()).map_or(new.id, String::from);
        RecordName { id, playbook }
    }

    /// `check` walks the playbooks with the options that it is given. Nothing is written before it has passed.
    pub fn begin<'a>(
        self,
        store: &Store,
        screen: &'a Screen,
        options: &RunOptions,
        check: impl FnOnce(RunOptions) -> Result<()>,
    ) -> Result<Journaled<'a>> {
        let (config, described) = (store.config(), self.describe(store, options));
        let mut previewed = None;
        let mut resumption = match self.earlier {
            None => {
                let journal = config.flag(&JOURNAL).then(|| journal::create(&self.folder, &described));
                Resumption::new(journal.flatten(), None)
            }
            Some(mut earlier) => {
                compare(&earlier.options, &described)?;
                let limit = self.narrower_limit.filter(|it| !it.is_empty()).map(|it| narrow(store, &it)).transpose()?;
                let history = earlier.take_history(&store.inputs.environment.vault)?;
                require_hosts(store, &history)?;
                let past = Arc::new(Past::new(earlier.token, history, limit));
                check(RunOptions {
                    resumption: Resumption::for_check(past.clone()).into(),
                    start_at_task: options.start_at_task.clone(),
                    slice: options.slice,
                    check: options.check,
                    ..RunOptions::default()
                })?;
                name_requests_in_doubt(&past);
                name_changes_after_failures(&past);
                let journal = if options.check && !earlier.options.flag("check") {
                    previewed = Some(earlier);
                    None
                } else {
                    earlier.continue_with(&described)
                };
                Resumption::new(journal, Some(past))
            }
        };
        resumption.keeps_outcomes = config.flag(&KEEP_OUTCOMES) || config.flag(&UNDOABLE);
        if let Some(journal) = resumption.journal.as_ref().filter(|_| verbosity() > 0 || config.flag(&SHOW_TOKEN)) {
            screen.unlogged(&format!("If this run is cut off, repeat the command with --resume {}", journal.token));
        }
        Ok(Journaled { resumption: resumption.into(), screen, previewed })
    }

    fn describe(&self, store: &Store, options: &RunOptions) -> Map {
        let (config, inputs, Selection { limit, slice, start_at_task }) =
            (store.config(), &store.inputs, &self.selection);
        // The file that a limit names may be rewritten, as a retry file is.
        let listed = inputs.limit.as_ref().filter(|_| limit.as_ref().is_some_and(|limit| limit.contains('@')));
        Map::new()
            .with("check", options.check)
            .with("record", &options.record.id)
            .with("undoable", config.flag(&UNDOABLE))
            .with("guard", config.integer(&GUARD))
            .with("lock", config.integer(&LOCK))
            .with("limit", listed.map(|terms| terms.join(",")).or(limit.clone()))
            .with("slice", slice.as_ref())
            .with("start-at-task", start_at_task.as_ref())
            .with("tags", Value::from_iter(config.list(&TAGS_RUN)))
            .with("skip-tags", Value::from_iter(config.list(&TAGS_SKIP)))
            .with("inventory", Value::from_iter(&inputs.sources))
            .with("extra-vars", inputs.extra_vars.iter().flat_map(Map::keys).map(Value::to_string).collect::<Value>())
    }
}

/// `-` and `env:NAME` keep it off the command line, which other users can see.
fn read_token(given: &str) -> Result<Token> {
    let text = match given.strip_prefix("env:") {
        Some(name) => std::env::var(name).map_err(|_| bad_options(format!("The variable {name} holds no token.")))?,
        None if given == "-" => {
            std::io::stdin().lines().next().transpose().context(|| "Unable to read the token")?.unwrap_or_default()
        }
        None => given.into(),
    };
    text.parse().map_err(|error: Diagnostic| error.with_kind(DiagnosticKind::Options))
}

fn compare(then: &Map, now: &Map) -> Result<()> {
    if then.flag("check") && !now.flag("check") {
        let error = bad_options("That run was made with --check, so its tasks have not really run.");
        return Err(error.hint("Add --check, or run the playbook from its start."));
    }
    let list = |options: &Map, name| options.get(name).and_then(Value::as_list).unwrap_or_default().to_vec();
    let joined = |values: Vec<Value>| Vec::from_iter(values.iter().map(Value::to_string)).join(", ");
    if then.get("inventory") != now.get("inventory") {
        let message = format!("The run was begun with another inventory: {}", joined(list(then, "inventory")));
        warn(Diagnostic::new(message).hint("A host of the same name is taken for the same machine."));
    }
    let (mut missing, given) = (list(then, "extra-vars"), list(now, "extra-vars"));
    missing.retain(|name| !given.contains(name));
    if !missing.is_empty() {
        warn(Diagnostic::new(format!("-e had set these variables, and does not now: {}", joined(missing))));
    }
    Ok(())
}

/// With another inventory altogether, every host would run the playbook from its start.
fn require_hosts(store: &Store, history: &History) -> Result<()> {
    // Those of later plays may have come from `add_host`.
    let first = history.plays.values().find(|play| !play.batches.is_empty()).map(|play| play.batches.concat());
    let is_known = |host: &Name| LOCALHOST_NAMES.contains(&&**host) || store.inventory().host(host).is_some();
    if first.is_none_or(|hosts| hosts.iter().any(is_known)) {
        return Ok(());
    }
    Err(Diagnostic::new("The inventory has none of the hosts of the run that is to be resumed.")
        .hint("Give the same -i."))
}

fn narrow(store: &Store, limit: &str) -> Result<Vec<String>> {
    let terms = limit_terms(limit)?;
    let chosen = store.select_unlimited(&terms)?;
    let in_run = store.inputs.limit.as_ref().map(|_| store.select(&[ALL.into(), "localhost".into()])).transpose()?;
    if chosen.is_empty() || in_run.is_some_and(|hosts| !hosts.iter().any(|host| chosen.contains(host))) {
        let error = Diagnostic::new("--limit leaves none of the hosts of the run that is to be resumed.");
        return Err(error.hint("It can only narrow the first run's --limit."));
    }
    Ok(terms)
}

fn name_requests_in_doubt(past: &Past) {
    if let Some(tasks) = list_tasks(past, |host| host.in_doubt.iter().map(|it| &*it.title).collect()) {
        let warning = Diagnostic::new(format!("These tasks were under way when the run was cut off:{tasks}"));
        warn(warning.hint("One that is still running is waited for. One whose host has kept no outcome runs again."));
    }
}

fn name_changes_after_failures(past: &Past) {
    if let Some(tasks) = list_tasks(past, |host| host.changed_after_stop.iter().map(String::as_str).collect()) {
        let warning = Diagnostic::new(format!("A rescue or always has made changes since the failure:{tasks}"));
        warn(warning.hint(
            "Finished commands do not run again. If their work was taken back, run the playbook from its start.",
        ));
    }
}

/// A line for each of the titles, with its hosts.
fn list_tasks(past: &Past, titles: impl Fn(&Progress) -> Vec<&str>) -> Option<String> {
    let mut tasks: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    for (host, progress) in past.history.plays.values().flat_map(|play| &play.hosts) {
        titles(progress).into_iter().for_each(|title| _ = tasks.entry(title).or_default().insert(host));
    }
    let line = |(title, hosts)| format!("\n  [{title}] on {}", Vec::from_iter(hosts).join(", "));
    (!tasks.is_empty()).then(|| tasks.into_iter().map(line).collect())
}

impl Journaled<'_> {
    /// `has_succeeded` says that no host has failed and that nothing has ended the run early.
    pub fn end(&self, has_succeeded: bool) {
        let (resumption, waiting) = (&self.resumption, self.resumption.halted_hosts());
        let is_complete = has_succeeded && waiting.is_empty();
        let token = match (&resumption.journal, &self.previewed) {
            (Some(journal), _) if is_complete || !resumption.has_begun() => return journal.remove(),
            (Some(journal), _) => journal.keep().then_some(journal.token),
            (None, previewed) => previewed.as_ref().map(|earlier| earlier.token),
        };
        let mut lines = Vec::new();
        let kinds = [
            (Work::UnderWay, "Tasks that were under way, and may have run"),
            (Work::Handler, "Handlers that were notified and have not run"),
            (Work::Always, "Always sections that have not run to their end"),
        ];
        for (kind, heading) in kinds.into_iter().filter(|_| !is_complete) {
            let pieces = resumption.undone.list(kind);
            lines.extend((!pieces.is_empty()).then(|| format!("{heading}:")));
            lines.extend(pieces.iter().map(|(name, hosts)| format!("  {name} on {}", hosts.join(", "))));
        }
        if token.is_some() && !resumption.keeps_outcomes && !resumption.undone.list(Work::UnderWay).is_empty() {
            lines.push(RUNS_AGAIN.into());
        }
        lines.extend((!waiting.is_empty()).then(|| format!("Hosts that have more to do: {}", waiting.join(", "))));
        let rolled_back = resumption.rolled_back_hosts();
        if token.is_some() && !rolled_back.is_empty() {
            let hosts = rolled_back.join(", ");
            lines.push(format!("Hosts that roll back, and have to run the playbook from its start: {hosts}"));
        }
        if !lines.is_empty() {
            self.screen.write(true, &[(Tone::Warning, &lines.join("\n"))]);
        }
        // The log file lies on the same disk as the journal.
        if let Some(token) = token {
            let start = match rolled_back.is_empty() {
                true => "To go on where this run stopped, repeat the command with",
                false => "To go on with any other hosts, repeat the command with a --limit for them and",
            };
            self.screen.unlogged(&format!("{start} --resume {token}"));
        }
    }
}

/// A second Ctrl-C ends the process without returning.
impl EventListener for Journaled<'_> {
    fn observe(&self, event: &Event) {
        if matches!(event, Event::Abandoned { .. }) {
            self.end(false);
        }
    }
}
