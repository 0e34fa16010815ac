//! The watcher's life: it waits for a confirmation, and rolls back once the controller has been silent for too long.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use protocol::undo::guard::{GuardState, Signal, Ticket};
use sdk::target::random_name;
use sdk::undo::store;

use super::plan::{self, Plan};
use super::socket::{self, Sender};
use super::{rollback, service, sshd};

const TICK: Duration = Duration::from_millis(250);
/// For so long, a host that is going down or coming up is not expected to hear from the controller.
const LONGEST_RESTART: Duration = Duration::from_secs(300);

enum Ending {
    Confirmed {
        keeps_records: bool,
        by: Sender,
    },
    RollBack {
        ordered_by: Option<Sender>,
        reason: Option<String>,
    },
    /// Somebody has removed the record.
    Forgotten,
}

pub fn watch(folder: &Path) -> io::Result<()> {
    if let Some(home) = folder.parent().filter(|it| it.ends_with(store::IN_HOME)).and_then(Path::parent) {
        // SAFETY: there is no other thread yet. A unit has no HOME, which leads to the records.
        unsafe { std::env::set_var("HOME", home) };
    }
    // A second watcher waits here, and then finds that the first has settled it.
    let only_watcher = File::open(plan::path(folder))?;
    only_watcher.lock()?;
    if only_watcher.metadata()?.nlink() == 0 {
        return Ok(());
    }
    let plan = Plan::read(folder)?;
    let ticket = Ticket {
        socket: format!("errand-guard-{}", random_name(12)),
        secret: plan.secret.clone(),
        uid: store::own_uid(),
    };
    let signals = socket::listen(&ticket)?;
    // On a full disk nobody learns of the socket, and it is right to roll back.
    _ = plan::set_ticket(folder, &ticket);
    let ending = match plan::outcome(folder) {
        Some(_) => Ending::RollBack { ordered_by: None, reason: None },
        None => await_ending(folder, &plan, &ticket, &signals),
    };
    match ending {
        Ending::Forgotten => end_guard(folder, &plan),
        Ending::Confirmed { keeps_records, by } => {
            end_guard(folder, &plan);
            if !keeps_records {
                rollback::forget(&plan.arming.run);
            } else if !folder.join(store::LOG).exists() {
                _ = store::remove(folder);
            }
            by.answer(&GuardState::Confirmed);
        }
        Ending::RollBack { ordered_by, reason } => {
            _ = plan::set_outcome(folder, &GuardState::RollingBack);
            drop(signals);
            let state = GuardState::RolledBack(rollback::roll_back(folder, &plan, reason));
            _ = plan::set_outcome(folder, &state);
            end_guard(folder, &plan);
            ordered_by.into_iter().for_each(|sender| sender.answer(&state));
        }
    }
    Ok(())
}

/// The plan goes first and for good, or the next boot could roll back what has been confirmed.
pub fn end_guard(folder: &Path, plan: &Plan) {
    _ = fs::remove_file(plan::path(folder));
    _ = File::open(folder.join(store::GUARD)).and_then(|guard| guard.sync_all());
    service::remove_unit(plan);
    _ = fs::remove_dir_all(folder.join(store::GUARD));
}

fn await_ending(folder: &Path, plan: &Plan, ticket: &Ticket, signals: &Receiver<(Signal, Sender)>) -> Ending {
    let limit = Duration::from_secs(plan.arming.seconds.into());
    let (mut silence, mut allowance) = (Duration::ZERO, plan::allowance(folder));
    // Until it has heard from the controller, the host may be booting.
    let (mut may_be_booting, mut restart) = (true, Duration::ZERO);
    loop {
        let asked = Instant::now();
        let received = signals.recv_timeout(TICK);
        // Time in which the host was frozen does not count.
        let waited = asked.elapsed().min(4 * TICK);
        allowance = allowance.saturating_sub(waited);
        if let Ok((signal, sender)) = received {
            let mut state = GuardState::Watching(ticket.clone());
            match signal {
                Signal::Confirm { keeps_records } => return Ending::Confirmed { keeps_records, by: sender },
                Signal::RollBack => return Ending::RollBack { ordered_by: Some(sender), reason: None },
                Signal::LoadSshConfig => match sshd::load_changed_config(folder, plan) {
                    Ok(false) => {}
                    Ok(true) => state = GuardState::SshReloaded,
                    Err(reason) => return Ending::RollBack { ordered_by: Some(sender), reason: Some(reason) },
                },
                Signal::AllowSilence { seconds } => {
                    allowance = Duration::from_secs(seconds.into());
                    _ = plan::set_allowance(folder, seconds);
                }
                Signal::Alive => {}
            }
            (silence, may_be_booting, restart) = (Duration::ZERO, false, Duration::ZERO);
            sender.answer(&state);
            continue;
        }
        if !plan::path(folder).exists() {
            return Ending::Forgotten;
        }
        silence += waited;
        let is_due = silence >= limit && allowance.is_zero();
        if (is_due || may_be_booting) && restart < LONGEST_RESTART {
            let state = service::ask_systemd(&["is-system-running"]);
            may_be_booting &= matches!(&*state, "initializing" | "starting");
            if may_be_booting || state == "stopping" {
                restart += std::mem::take(&mut silence);
                continue;
            }
        }
        if is_due {
            return Ending::RollBack { ordered_by: None, reason: None };
        }
    }
}
