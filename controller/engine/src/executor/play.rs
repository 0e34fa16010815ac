//! Runs plays one after another, each in one or more batches of hosts.

use std::ops::ControlFlow;
use std::sync::Arc;

use base::diagnostic::Result;
use base::value::Value;
use transport::session::Sessions;

use super::batch::{Batch, Sequel};
use super::event::{Event, EventListener};
use super::host::BatchHost;
use super::interrupt::Interrupt;
use super::locking::Locking;
use super::play_settings::PlaySettings;
use super::resume::batches;
use super::run::{Run, RunOptions, Verdict};
use super::strategy::{Forks, Workers};
use super::task::Destination;
use super::{guarding, needs_of_hosts, prompts, sections};
use crate::inventory::Name;
use crate::journal::Record;
use crate::playbook::{Play, Playbook, Step};
use crate::vars::Store;

/// Runs `plays` in order, until one loses all of a batch's hosts. Then it reports the recap.
pub fn run_plays(run: &Run, plays: &[Play]) -> Result<Verdict> {
    super::needs::check_plugins(run, plays)?;
    needs_of_hosts::check(run, plays)?;
    run.sessions.keeping_guards(|| -> Result<()> {
        for play in plays {
            if run.interrupt.is_raised() || run_play(run, play)?.is_break() {
                break;
            }
        }
        Ok(())
    })?;
    run.stats.lock().lost = run.lost_hosts();
    run.stats.lock().is_interrupted = run.interrupt.is_raised();
    run.emit(Event::Recap(&run.stats.lock()));
    Ok(run.verdict())
}

/// Replays the journal in `options` with no host running anything, and refuses if the playbooks no longer fit it. A playbook
/// is loaded only if the journal has a play left, since an earlier one may have yet to write it.
pub fn check_resumption(
    store: &Arc<Store>,
    options: RunOptions,
    mut playbooks: impl Iterator<Item = Result<Playbook>>,
) -> Result<()> {
    struct Nobody;
    impl EventListener for Nobody {
        fn observe(&self, _: &Event) {}
    }
    let interrupt = Interrupt::default();
    let sessions = Sessions::new(store.config(), interrupt.flag());
    let run = Run::new(store.clone(), &sessions, &Nobody, &interrupt, options);
    while run.resumption().has_plays_left()
        && let Some(playbook) = playbooks.next()
    {
        run_plays(&run, &playbook?.plays)?;
    }
    guarding::refuse_resuming_unconfirmed(&run)?;
    batches::require_all_plays(&run)?;
    store.start_over()
}

/// Breaks when no later play is to run.
fn run_play(run: &Run, play: &Play) -> Result<ControlFlow<()>> {
    let Some(earlier_answers) = batches::begin_play(run, play) else { return Ok(ControlFlow::Break(())) };
    run.store.set_playbook_dir(&play.vars.dir);
    run.store.prepare_for(&[], run.epoch.now(), None)?;
    let mut vars = play.vars.clone();
    let answers = prompts::ask(run, play, &vars.scope(None, None)?.into_templar(), &earlier_answers)?;
    run.resumption().note(|| Record::Play(play.path.to_string().into(), answers.clone()));
    vars.add_answers(answers);
    let settings = PlaySettings::read(run, play, &vars.scope(None, None)?.into_templar())?;
    vars.magic.insert("ansible_play_name", settings.name.to_string());
    for steps in &play.sections {
        run.note_tags(steps);
    }
    let check = play.keywords.check_mode.literal().copied().unwrap_or(run.options.check);
    let is_computed = play.keywords.name.written().and_then(Value::as_text).is_some_and(|name| name.is_template());
    let title = if is_computed { settings.name.hidden_name() } else { settings.name.to_string() };
    let announce = |batch: &[Name]| {
        let (pattern, hosts) = (&settings.pattern, &settings.hosts);
        run.emit(Event::PlayStarted {
            name: &title,
            pattern,
            origin: play.origin,
            check,
            play,
            vars: &vars,
            hosts,
            batch,
        });
    };
    if settings.hosts.is_empty() {
        run.stats.lock().coverage.has_play_without_hosts = true;
        announce(&[]);
        run.emit(Event::NoHostsMatched);
    } else {
        run.stats.lock().coverage.has_play_with_hosts = true;
    }
    // This play may make an image of a host that an earlier one has set up, or destroy it.
    run.sessions.remove_placed_runners(|host| settings.hosts.iter().any(|name| **name == *host));
    if let Some(locking) = &run.locking {
        lock_hosts(
            locking,
            &Batch::new(run, play, &settings, vars.clone(), &settings.hosts)?,
            play.path.playbook_name(),
        )?;
    }
    for hosts in &batches::of_play(run, play, &settings).map_err(|error| error.at(play.keywords.serial.origin()))? {
        run.resumption().note(|| Record::Batch(play.path.to_string().into(), hosts.clone()));
        announce(hosts);
        run.emit(Event::HostsDue { count: hosts.len() });
        // A host that is both unreachable and failed counts twice, so after it Ansible goes on to later plays.
        let losses = || run.failed.lock().len() + run.unreachable.lock().len();
        let lost_before = losses();
        let batch = Batch::new(run, play, &settings, vars.clone(), hosts)?;
        let (sequel, guarded) = (sections::run_batch(&batch), guarding::settle(&batch));
        let sequel = sequel.and_then(|sequel| guarded.map(|guarded| sequel.max(guarded)))?;
        drop(batch);
        run.connection_plugins.end_persistent_connections()?;
        let all_lost = losses() == lost_before + hosts.len();
        if sequel == Sequel::Nothing || all_lost || run.interrupt.is_raised() {
            return Ok(ControlFlow::Break(()));
        }
        if sequel == Sequel::NextPlay {
            break;
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// `batch` has all the play's hosts. They are reached as its facts would be gathered.
pub(super) fn lock_hosts(locking: &Locking, batch: &Batch, playbook: &str) -> Result<()> {
    let Some(task) = Step::main_tasks(&batch.play.fact_gathering).first().copied() else { return Ok(()) };
    let reach = |host: &Name| {
        let scope = batch.scope(&task.inherited, Some(host))?;
        Destination::own(host, &scope).endpoint(batch, task)
    };
    let lost = batch.run.lost_hosts();
    let may_run = |host: &&BatchHost| host.journal.lock().may_run() && lost.binary_search(&host.name).is_err();
    let hosts = batch.hosts.iter().filter(may_run).map(|host| &host.name);
    // The play may yet set the variables that it lacks to reach a host.
    let hosts = Vec::from_iter(hosts.filter_map(|name| Some((name.clone(), reach(name).ok()?))));
    let workers = Workers::new(Forks::new(batch.run.config(), batch.run.options.forks).wanted.min(hosts.len()))?;
    locking.lock_all(playbook, &hosts, &workers)
}
