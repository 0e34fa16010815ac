//! A play's own keywords, rendered when the play starts: its name, its hosts and how they are batched.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use base::config::settings::base::{DEFAULT_FORCE_HANDLERS, DEFAULT_STRATEGY};
use base::diagnostic::{Diagnostic, DiagnosticKind, Origin, Result};
use base::value::Value;
use jinja::Templar;
use parking_lot::RwLock;

use super::run::Run;
use super::strategy::Strategy;
use crate::inventory::{Name, split_pattern};
use crate::playbook::Play;
use crate::playbook::keywords::{self, Keyword, KeywordType};

pub struct PlaySettings {
    pub name: Value,
    pub pattern: String,
    terms: Vec<String>,
    /// In the order in which they run.
    pub hosts: Vec<Name>,
    /// The same, as the pattern gives them. `refresh_inventory` renews it.
    pub listed_hosts: RwLock<Vec<Name>>,
    pub is_refreshed: AtomicBool,
    /// An unknown one is an error once the play has hosts to run on.
    pub strategy: Result<Strategy>,
    /// Whether the strategy is `debug`, which is `linear` with the debugger.
    pub is_debugged: bool,
    pub gather_facts: Option<bool>,
    pub force_handlers: bool,
    pub max_fail_percentage: Option<f64>,
    serial: Vec<Value>,
}

impl PlaySettings {
    pub fn read(run: &Run, play: &Play, templar: &Templar) -> Result<Self> {
        let rendered: Value = read(&play.keywords.hosts, templar)?.unwrap_or_default();
        if rendered.is_none() || rendered.as_str() == Some("") {
            let error = Diagnostic::parse("Keyword 'hosts' is required, and cannot have empty values.");
            return Err(error.at(play.keywords.hosts.origin()).hint("Give its variable a value."));
        }
        let is_one_template = play.keywords.hosts.written().is_some_and(|hosts| hosts.as_str().is_some());
        let patterns = keywords::items(&rendered);
        if let Some(other) = patterns.iter().flat_map(keywords::items).find(|pattern| pattern.as_str().is_none()) {
            let message = format!(
                "Error processing keyword 'hosts': Keyword 'hosts' items must be of type 'str', not '{}'.",
                other.type_name()
            );
            return Err(Diagnostic::parse(message).at(play.keywords.hosts.origin()).hint("Add '| string' to it."));
        }
        let patterns: Vec<String> =
            patterns.iter().flat_map(keywords::items).map(|pattern| pattern.to_string()).collect();
        let terms: Vec<String> = patterns.iter().flat_map(|pattern| split_pattern(pattern)).collect();
        let at = |origin: Option<Origin>| move |error: Diagnostic| error.at(origin);
        let listed_hosts = list_hosts(run, &terms).map_err(at(play.keywords.hosts.origin()))?;
        run.stats.lock().coverage.host_terms.extend(terms.iter().cloned());
        let mut hosts = listed_hosts.clone();
        arrange(&mut hosts, read(&play.keywords.order, templar)?.as_deref())
            .map_err(at(play.keywords.order.origin()))?;
        let strategy = read(&play.keywords.strategy, templar)?;
        let strategy = strategy.as_deref().or(run.config().text(&DEFAULT_STRATEGY)).unwrap_or_default();
        let percentage = |text: String| {
            let refusal = || {
                Diagnostic::parse(format!(
                    "Error processing keyword 'max_fail_percentage': The value '{text}' could not be converted to 'percent'."
                ))
            };
            text.trim_end_matches('%')
                .trim()
                .parse()
                .map_err(|_| at(play.keywords.max_fail_percentage.origin())(refusal()))
        };
        Ok(Self {
            name: read(&play.keywords.name, templar)?
                .filter(|name: &Value| !name.is_none() && name.as_str() != Some(""))
                .unwrap_or_else(|| if is_one_template { rendered.to_string() } else { patterns.join(",") }.into()),
            pattern: patterns.join(","),
            terms,
            hosts,
            listed_hosts: listed_hosts.into(),
            is_refreshed: false.into(),
            strategy: Strategy::parse(strategy).map_err(at(play.keywords.strategy.origin())),
            is_debugged: crate::playbook::short_name(strategy) == "debug",
            gather_facts: read(&play.keywords.gather_facts, templar)?,
            force_handlers: read(&play.keywords.force_handlers, templar)?
                .unwrap_or(run.config().flag(&DEFAULT_FORCE_HANDLERS)),
            max_fail_percentage: read(&play.keywords.max_fail_percentage, templar)?.map(percentage).transpose()?,
            serial: keywords::items(&read(&play.keywords.serial, templar)?.unwrap_or_default()),
        })
    }

    /// Reads the inventory again, and with it the hosts of the play. Those that are new run nothing in it.
    pub fn refresh_inventory(&self, run: &Run) -> Result<()> {
        run.store.reread_inventory()?;
        *self.listed_hosts.write() = list_hosts(run, &self.terms)?;
        self.is_refreshed.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// The hosts in groups as `serial` says. `begun` are the batches that an earlier run has made.
    pub fn batches(&self, begun: Vec<Vec<Name>>) -> Result<Vec<Vec<Name>>> {
        let mut batches = if self.serial.is_empty() { Vec::new() } else { begun };
        let placed: HashSet<&Name> = batches.iter().flatten().collect();
        let unplaced = Vec::from_iter(self.hosts.iter().filter(|host| !placed.contains(host)).cloned());
        let mut rest = &unplaced[..];
        while !rest.is_empty() {
            let (batch, later) =
                rest.split_at(batch_size(&self.serial, batches.len(), self.hosts.len())?.min(rest.len()));
            batches.push(batch.to_vec());
            rest = later;
        }
        batches.retain(|batch| !batch.is_empty());
        Ok(batches)
    }
}

/// The last size repeats. A size of zero or less takes all hosts that remain.
pub fn batch_size(serial: &[Value], index: usize, hosts: usize) -> Result<usize> {
    let size = match serial.get(index).or(serial.last()) {
        None => Some(0),
        Some(Value::Str(text)) if text.ends_with('%') => {
            let share = text.trim_end_matches('%').trim().parse::<f64>().ok();
            share.map(|share| ((share / 100.0 * hosts as f64) as i64).max(1))
        }
        Some(size) => size.to_int(),
    };
    let size = size.ok_or_else(|| {
        Diagnostic::parse("'serial' takes numbers and percentages.").hint("Write 2, \"25%\" or a list of them.")
    })?;
    Ok(if size > 0 { size as usize } else { hosts })
}

fn list_hosts(run: &Run, terms: &[String]) -> Result<Vec<Name>> {
    let listed = match run.options.container.as_ref().and_then(|it| it.host_of_play(terms)) {
        Some(host) => vec![host],
        None if terms.is_empty() => Vec::new(),
        None => run.store.select(terms)?,
    };
    Ok(run.options.slice.of(listed, &run.store.inventory()))
}

fn read<T: KeywordType>(keyword: &Keyword<T>, templar: &Templar) -> Result<Option<T>> {
    keyword.get(templar).map_err(|error| error.with_kind(DiagnosticKind::Parse))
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
                .with_kind(DiagnosticKind::Options)
                .hint("Use inventory, reverse_inventory, sorted, reverse_sorted or shuffle."));
        }
    }
    Ok(())
}
