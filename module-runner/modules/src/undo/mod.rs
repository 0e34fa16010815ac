//! Takes a recorded run back, as the user whose record it is. [`sdk::undo`] writes the records.
//!
//! `record` reads one, and `replay` goes through its steps from the newest. Each thing is first compared with what the
//! run left, and is left alone if it differs. What has been done is marked beside the record, so that an undo which was
//! cut off can be repeated.

mod accounts;
mod diff;
mod files;
mod guard;
mod hard_links;
mod iptables;
mod mounts;
mod note;
mod packages;
mod paths;
mod place;
mod program;
mod record;
mod replay;
mod runs;
mod services;
mod settings;
mod turn;

use std::io::{self, Write};
use std::process::exit;

use protocol::undo::Order;
use sdk::prelude::*;
use sdk::to_json;

pub static MODULES: &[&sdk::Module] = &[&note::MODULE, &MODULE];

module! {
    /// Carries out an order of `errand undo` or `--guard`.
    name: "undo",
    params: Params,
    run: run,
    pack: Undo,
    features: [Helper, KeepsOwnFiles],
    returns: {
        /// What the order gives.
        answer: dict,
    },
    examples: "",
}

params! {
    Params {
        /// The order, as JSON.
        order: String,
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let order = serde_json::from_str(&params.order).map_err(|error| failure!("Could not read the order: {error}"))?;
    Ok(fields! { answer: carry_out(order, target).map_err(|error| Failure::new(sdk::describe_io_error(&error)))? })
}

fn carry_out(order: Order, target: &Target) -> io::Result<Json> {
    Ok(match order {
        Order::List => to_json(&runs::list(target)),
        Order::Survey { run, since_round } => to_json(&runs::survey(&run, since_round)?),
        Order::Close { run } => to_json(&runs::close(&run)?),
        Order::Replay(order) => to_json(&replay::replay(order)?),
        Order::Forget { run, check } => to_json(&runs::forget(run.as_deref(), check)?),
        Order::Guard(order) => to_json(&guard::carry_out(order)?),
    })
}

/// Does not return if the command line has the flag of `program`. Call it before the process has threads.
pub fn run_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|flag| flag != program::FLAG) {
        return;
    }
    sdk::prepare_process();
    let outcome = match arguments.next() {
        Some(folder) => guard::watch(folder.as_ref()),
        None => answer_one_order(),
    };
    if let Err(error) = &outcome {
        eprintln!("{}", sdk::describe_io_error(error));
    }
    exit(i32::from(outcome.is_err()))
}

fn answer_one_order() -> io::Result<()> {
    let order = serde_json::from_reader(io::stdin().lock())?;
    let answer = program::with_target(|target| carry_out(order, target))?;
    io::stdout().write_all(&serde_json::to_vec(&answer)?).and_then(|()| io::stdout().flush())
}
