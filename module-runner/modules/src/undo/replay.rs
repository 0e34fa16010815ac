//! Takes a range of steps back, the newest first. Within a step, states go before files.

use std::io;

use protocol::undo::{Progress, Replay};
use sdk::target::os_path;
use sdk::undo::format::StateKind;
use sdk::undo::store;

use super::paths::{Paths, leave};
use super::place::Place;
use super::record::{Record, RecordedStep, state_part};
use super::turn::{Attempt, Turn, state_name};
use super::{accounts, iptables, mounts, packages, services, settings};

pub fn replay(order: Replay) -> io::Result<Progress> {
    let Some(folder) = store::find(&order.run) else { return Ok(Progress::default()) };
    replay_record(Record::open(&folder)?, order)
}

pub fn replay_record(mut record: Record, order: Replay) -> io::Result<Progress> {
    let steps = order.steps.start.min(record.steps.len())..order.steps.end.min(record.steps.len());
    if !order.check {
        record.close("the run has been taken back with errand undo");
    }
    if !order.finishes {
        record.complete_cut_steps(steps.clone())?;
    }
    let mut turn = Turn { record: &record, order, progress: Progress::default() };
    if turn.order.finishes {
        services::finish(&mut turn, &record.steps[steps]);
        if !turn.order.check {
            record.drop_copies_if_undone();
        }
    } else {
        let mut paths = Paths::new(&record);
        for step in record.steps[steps].iter().rev().filter(|step| !record.is_undone(step)) {
            take_back(&mut turn, &mut paths, step);
        }
        paths.report(&mut turn);
    }
    Ok(Progress { left: turn.order.left, ..turn.progress })
}

fn take_back<'r>(turn: &mut Turn<'r>, paths: &mut Paths<'r>, step: &'r RecordedStep) {
    let is_reload = |index: &usize| step.step.states[*index].kind == StateKind::Reload;
    let (reloads, states): (Vec<_>, Vec<_>) = (0..step.step.states.len()).partition(is_reload);
    // Setting a state back may change the step's files again, so they are judged beforehand.
    let approved = if states.is_empty() { Vec::new() } else { paths.approve(turn, step) };
    let backups = if states.is_empty() || turn.order.check { Vec::new() } else { absent_backups(step) };
    let mut is_clear = true;
    for index in states {
        is_clear &= take_state_back(turn, paths, step, index, &approved);
    }
    backups.iter().for_each(|backup| _ = std::fs::remove_file(&backup.path));
    if !is_clear {
        return step.step.paths.iter().for_each(|change| leave(turn, step, change));
    }
    if packages::loss(step).is_some() {
        // The files now belong to the new versions.
        step.parts().for_each(|part| turn.done(step, &part));
    } else {
        is_clear = paths.take_back(turn, step, &approved);
    }
    for index in reloads {
        // With some files left, it is due again once they are back.
        if !is_clear {
            _ = turn.run(&step.step.states[index].reverse, "");
        } else {
            is_clear = take_state_back(turn, paths, step, index, &approved);
        }
    }
    if is_clear && step.after.is_none() {
        turn.done(step, "");
    }
}

/// Where a tool such as firewalld would put its backup of a file that the step made, when it sets a state back.
fn absent_backups(step: &RecordedStep) -> Vec<Place> {
    let is_setting = step.step.states.iter().any(|state| state.kind == StateKind::Setting);
    let made = step.step.paths.iter().filter(|change| is_setting && change.before.is_none());
    let places = made.filter_map(|change| Place::find(&os_path(&format!("{}.old", change.path))).ok()?);
    places.filter(|place| place.path.symlink_metadata().is_err()).collect()
}

/// Gives whether it is back.
fn take_state_back(turn: &mut Turn, paths: &Paths, step: &RecordedStep, index: usize, approved: &[bool]) -> bool {
    let (state, part) = (&step.step.states[index], state_part(index));
    let name = state_name(state);
    // These hold many things, of which another step's may well go back.
    let is_shared =
        matches!(state.kind, StateKind::Packages | StateKind::Accounts | StateKind::Iptables | StateKind::Reload);
    if turn.record.marks.is_done(step.id, &part) {
        return true;
    }
    if index >= step.step.readings.len() || (!is_shared && turn.is_left(&name)) {
        return false;
    }
    let (verb, subject, attempt): (_, _, Attempt<bool>) = match state.kind {
        StateKind::Setting => ("restore", state.name.clone(), settings::restore(turn, step, index)),
        StateKind::Sysctl => ("restore", format!("sysctl {}", state.name), settings::restore(turn, step, index)),
        StateKind::Reload => ("reload", state.name.clone(), turn.run(&state.reverse, "").map(|()| true)),
        StateKind::Service => {
            ("restore", format!("the service {}", state.name), services::take_back(turn, step, index))
        }
        StateKind::Iptables => ("restore", iptables::subject(state), iptables::restore(turn, step, index)),
        StateKind::Mount => ("restore", format!("the mount at {}", state.name), mounts::restore(turn, step, index)),
        StateKind::Accounts => {
            let endangered = paths.first_endangered(turn, step, approved);
            ("restore", accounts::subject(step), accounts::check(turn, step, approved, endangered))
        }
        StateKind::Packages => {
            let (subject, attempt) = packages::remove(turn, paths, step, approved);
            ("remove", subject, attempt)
        }
    };
    match attempt {
        Ok(has_changed) => {
            if has_changed {
                turn.report(step, verb, &subject, None);
            }
            turn.done(step, &part);
            true
        }
        Err(obstacle) => {
            turn.leave(&name);
            turn.report(step, verb, &subject, Some(obstacle));
            false
        }
    }
}
