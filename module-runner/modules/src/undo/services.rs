//! Services. One that the run started is stopped at its step. Starts, restarts and reloads wait until all files are back.

use std::path::Path;

use protocol::undo::Force;
use sdk::undo::format::{Reading, State, StateKind};
use sdk::undo::{VERB, read_state, store};

use super::record::{RecordedStep, path_part, state_part};
use super::turn::{Attempt, CHANGED, Turn, output, state_name};

fn is_running(reading: &Reading) -> bool {
    reading.0 == 0 || reading.1.trim() == "activating"
}

fn command(state: &State, verb: &str) -> Vec<String> {
    state.reverse.iter().map(|word| if word == VERB { verb.into() } else { word.clone() }).collect()
}

fn is_systemd(state: &State) -> bool {
    state.reverse.first().is_some_and(|program| program.ends_with("systemctl"))
}

/// Its package may have been removed by now.
fn exists(state: &State) -> bool {
    if is_systemd(state) {
        return output(&command(state, "cat"), "").is_ok();
    }
    Path::new("/etc/init.d").join(&state.name).exists()
}

pub fn take_back(turn: &mut Turn, step: &RecordedStep, index: usize) -> Attempt<bool> {
    let state = &step.step.states[index];
    let present = turn.present(step, index)?;
    let has_failed = present.1.trim() == "failed";
    if is_running(&step.step.readings[index]) {
        let was_left_running = step.after.as_ref().and_then(|after| after.get(index)).is_some_and(is_running);
        // A newer step of this run does not count as somebody's having stopped it.
        let is_passed = |newer: &RecordedStep| {
            newer.id > step.id && newer.step.states.first().is_some_and(|it| state_name(it) == state_name(state))
        };
        let was_stopped_since = was_left_running && !is_running(&present) && !has_failed;
        if was_stopped_since && turn.order.force == Force::Never && !turn.record.steps.iter().any(is_passed) {
            return Err(CHANGED.into());
        }
    } else if is_running(&present) {
        let stopped = turn.run(&command(state, "stop"), "");
        stopped.map(|()| turn.report(step, "stop", &state.name, None))?;
    } else if has_failed && step.step.readings[index] != present {
        _ = turn.run(&command(state, "reset-failed"), "");
    }
    Ok(false)
}

/// Has systemd and the services read the files that are back.
pub fn finish(turn: &mut Turn, steps: &[RecordedStep]) {
    let marks = &turn.record.marks;
    if marks.is_finished && !turn.order.has_changed {
        return;
    }
    let is_back = |turn: &Turn, step: &RecordedStep, part: &str, name: &str| {
        marks.is_done(step.id, part) || (turn.order.check && !turn.is_left(name))
    };
    let has_units = |step: &&RecordedStep| {
        let units = step.step.paths.iter().filter(|it| it.path.contains("/systemd/") || it.path.contains("/init.d/"));
        step.after.is_none() && step.is_program() || { units }.any(|it| is_back(turn, step, &path_part(it), &it.path))
    };
    let mut is_clear = true;
    if let Some(step) = steps.iter().find(has_units).filter(|_| Path::new("/run/systemd/system").exists()) {
        if store::own_uid() == 0 {
            let reloaded = turn.run(&["systemctl", "daemon-reload"], "");
            is_clear &= reloaded.is_ok();
            turn.report(step, "reload", "systemd's unit files", reloaded.err());
        } else {
            // The user may have no manager.
            _ = turn.run(&["systemctl", "--user", "daemon-reload"], "");
        }
    }
    let is_service = |step: &&RecordedStep| step.step.states.first().is_some_and(|it| it.kind == StateKind::Service);
    let services = Vec::from_iter(steps.iter().filter(is_service).map(|it| (state_name(&it.step.states[0]), it)));
    for (place, (name, first)) in services.iter().enumerate() {
        let state = &first.step.states[0];
        let is_first = services[..place].iter().all(|(other, _)| other != name);
        let was_running = first.step.readings.first().is_some_and(is_running);
        if !is_first || !was_running || !is_back(turn, first, &state_part(0), name) || !exists(state) {
            continue;
        }
        let verbs = Vec::from_iter(services.iter().filter(|it| it.0 == *name).map(|it| &*it.1.step.states[0].input));
        let verb = match read_state(state).is_ok_and(|present| is_running(&present)) {
            false => "start",
            true if verbs.iter().all(|verb| *verb == "reload") => "reload",
            true => "restart",
        };
        if is_systemd(state) {
            // After several failed starts, systemd refuses another.
            _ = turn.run(&command(state, "reset-failed"), "");
        }
        let done = turn.run(&command(state, verb), "");
        is_clear &= done.is_ok();
        turn.report(first, verb, &state.name, done.err());
    }
    if is_clear && !turn.order.check {
        marks.finish();
    }
}
