//! Starts a play: its keywords, its hosts, and the batches that they run in.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use base::config::settings::base::{DEFAULT_FORCE_HANDLERS, DEFAULT_STRATEGY};
use base::diagnostic::{Diagnostic, Kind, Origin, Result};
use base::value::Value;
use jinja::Templar;
use parking_lot::RwLock;

use super::batch::Batch;
use super::strategy::Strategy;
use super::{Event, Run, prompts};
use crate::inventory::{Name, split_pattern};
use crate::playbook::Play;
use crate::playbook::keywords::{self, Keyword, KeywordType};

/// A play's own keywords, rendered.
pub struct PlaySettings {
    pub name: Value,
    pattern: String,
    terms: Vec<String>,
    /// In the order in which they run.
    pub hosts: Vec<Name>,
    /// The same, as the pattern gives them. `refresh_inventory` renews it.
    pub listed_hosts: RwLock<Vec<Name>>,
    pub is_refreshed: AtomicBool,
    /// An unknown one is an error once the play has hosts to run on.
    pub strategy: Result<Strategy>,
    pub gather_facts: Option<bool>,
    pub force_handlers: bool,
    pub max_fail_percentage: Option<f64>,
    serial: Vec<Value>,
}

impl Run<'_> {
    /// Breaks when no later play is to run.
    pub(super) fn play(&self, play: &Play) -> Result<ControlFlow<()>> {
        self.store.set_playbook_dir(&play.vars.dir);
        play.inherited.catalog.refuse_unasked_plugins()?;
        let mut vars = play.vars.clone();
        vars.add_answers(prompts::ask(play, &vars.scope(None, None)?.into_templar(), &self.store.inputs.extra_vars)?);
        let templar = vars.scope(None, None)?.into_templar();
        let plan = self.plan(play, &templar)?;
        vars.magic.insert("ansible_play_name", plan.name.to_string());
        let check = play.keywords.check_mode.literal().copied().unwrap_or(self.options.check);
        let origin = play.origin;
        play.sections.iter().for_each(|steps| self.note_tags(steps));
        let is_computed = play.keywords.name.written().and_then(Value::as_text).is_some_and(|name| name.is_template());
        let title = if is_computed { plan.name.hidden_name() } else { plan.name.to_string() };
        let started = || self.emit(Event::PlayStarted { name: &title, pattern: &plan.pattern, origin, check });
        if plan.hosts.is_empty() {
            self.stats.lock().coverage.has_play_without_hosts = true;
            started();
            self.emit(Event::NoHostsMatched);
        } else {
            self.stats.lock().coverage.has_play_with_hosts = true;
        }
        for hosts in batches(&plan).map_err(|error| error.at(play.keywords.serial.origin()))? {
            started();
            self.emit(Event::HostsDue { count: hosts.len() });
            // A host that is both unreachable and failed counts twice, so after it Ansible goes on to later plays.
            let losses = || self.failed.lock().len() + self.unreachable.lock().len();
            let lost_before = losses();
            let ending = Batch::new(self, play, &plan, vars.clone(), hosts)?.run()?;
            let all_lost = losses() == lost_before + hosts.len();
            if ending.stops_run || all_lost || self.interrupt.is_raised() {
                return Ok(ControlFlow::Break(()));
            } else if ending.ends_play {
                break;
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn list_hosts(&self, terms: &[String]) -> Result<Vec<Name>> {
        let listed = match self.options.container.as_ref().and_then(|it| it.host_of_play(terms)) {
            Some(host) => vec![host],
            None if terms.is_empty() => Vec::new(),
            None => self.store.select(terms)?,
        };
        Ok(self.options.slice.of(listed, &self.store.inventory()))
    }

    /// Reads the inventory again, and with it the hosts of the play. Those that are new run nothing in it.
    pub(super) fn refresh_inventory(&self, plan: &PlaySettings) -> Result<()> {
        self.store.reread_inventory()?;
        *plan.listed_hosts.write() = self.list_hosts(&plan.terms)?;
        plan.is_refreshed.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn plan(&self, play: &Play, templar: &Templar) -> Result<PlaySettings> {
        let rendered: Value = read(&play.keywords.hosts, templar)?.unwrap_or_default();
        if rendered.is_none() || rendered.as_str() == Some("") {
            let error = Diagnostic::parse("Keyword 'hosts' is required, and cannot have empty values.");
            return Err(error.at(play.keywords.hosts.origin()).hint("Give its variable a value."));
        }
        let is_one_template = play.keywords.hosts.written().is_some_and(|hosts| hosts.as_str().is_some());
        let patterns = keywords::items(&rendered);
        let patterns: Vec<String> =
            patterns.iter().flat_map(keywords::items).map(|pattern| pattern.to_string()).collect();
        let terms: Vec<String> = patterns.iter().flat_map(|pattern| split_pattern(pattern)).collect();
        let at = |origin: Option<Origin>| move |error: Diagnostic| error.at(origin);
        let listed_hosts = self.list_hosts(&terms).map_err(at(play.keywords.hosts.origin()))?;
        self.stats.lock().coverage.host_terms.extend(terms.iter().cloned());
        let mut hosts = listed_hosts.clone();
        arrange(&mut hosts, read(&play.keywords.order, templar)?.as_deref())
            .map_err(at(play.keywords.order.origin()))?;
        let strategy = read(&play.keywords.strategy, templar)?;
        let strategy = strategy.as_deref().or(self.config().text(&DEFAULT_STRATEGY)).unwrap_or_default();
        let percentage = |text: String| {
            let refusal = || Diagnostic::parse(format!("max_fail_percentage must be a number, not '{text}'."));
            text.trim_end_matches('%')
                .trim()
                .parse()
                .map_err(|_| at(play.keywords.max_fail_percentage.origin())(refusal()))
        };
        Ok(PlaySettings {
            name: read(&play.keywords.name, templar)?
                .filter(|name: &Value| !name.is_none() && name.as_str() != Some(""))
                .unwrap_or_else(|| if is_one_template { rendered.to_string() } else { patterns.join(",") }.into()),
            pattern: patterns.join(","),
            terms,
            hosts,
            listed_hosts: listed_hosts.into(),
            is_refreshed: false.into(),
            strategy: Strategy::parse(strategy).map_err(at(play.keywords.strategy.origin())),
            gather_facts: read(&play.keywords.gather_facts, templar)?,
            force_handlers: read(&play.keywords.force_handlers, templar)?
                .unwrap_or(self.config().flag(&DEFAULT_FORCE_HANDLERS)),
            max_fail_percentage: read(&play.keywords.max_fail_percentage, templar)?.map(percentage).transpose()?,
            serial: keywords::items(&read(&play.keywords.serial, templar)?.unwrap_or_default()),
        })
    }
}

fn read<T: KeywordType>(keyword: &Keyword<T>, templar: &Templar) -> Result<Option<T>> {
    keyword.get(templar).map_err(|error| error.with_kind(Kind::Parse))
}

fn arrange(hosts: &mut [Name], order: Option<&str>) -> Result<()> {
    match order.unwrap_or("inventory") {
        "inventory" => {}
        "reverse_inventory" => hosts.reverse(),
        "sorted" => hosts.sort(),
        "reverse_sorted" => hosts.sort_by(|left, right| right.cmp(left)),
        "shuffle" => fastrand::shuffle(hosts),
        other => {
            return Err(Diagnostic::new(format!("Invalid 'order' specified for inventory hosts: {other}"))
                .with_kind(Kind::Options)
                .hint("Use inventory, reverse_inventory, sorted, reverse_sorted or shuffle."));
        }
    }
    Ok(())
}

/// The last size repeats. A size of zero or less takes all that remain.
fn batches(plan: &PlaySettings) -> Result<Vec<&[Name]>> {
    let (mut batches, mut rest) = (Vec::new(), &plan.hosts[..]);
    while !rest.is_empty() {
        let size = match plan.serial.get(batches.len()).or(plan.serial.last()) {
            None => Some(0),
            Some(Value::Str(text)) if text.ends_with('%') => {
                let share = text.trim_end_matches('%').trim().parse::<f64>().ok();
                share.map(|share| ((share / 100.0 * plan.hosts.len() as f64) as i64).max(1))
            }
            Some(size) => size.to_int(),
        };
        let size = size.ok_or_else(|| {
            Diagnostic::parse("'serial' takes numbers and percentages.").hint("Write 2, \"25%\" or a list of them.")
        })?;
        let (batch, later) = rest.split_at(if size > 0 { rest.len().min(size as usize) } else { rest.len() });
        batches.push(batch);
        rest = later;
    }
    Ok(batches)
}
