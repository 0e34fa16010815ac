//! Takes a recorded run back, as the user whose record it is. [`sdk::undo`] writes the records.
//!
//! `record` reads one, and `replay` goes through its steps from the newest. Each thing is first compared with what the
//! run left, and is left alone if it differs. What has been done is marked beside the record, so that an undo which was
//! cut off can be repeated.

mod accounts;
mod diff;
mod files;
mod hard_links;
mod iptables;
mod mounts;
mod note;
mod packages;
mod paths;
mod place;
mod record;
mod replay;
mod runs;
mod services;
mod settings;
mod turn;

use protocol::undo::Order;
use sdk::prelude::*;
use sdk::to_json;

pub static MODULES: &[&sdk::Module] = &[&note::MODULE, &MODULE];

module! {
    /// Carries out an order of `errand undo`.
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
    let answer = match order {
        Order::List => Ok(to_json(&runs::list(target))),
        Order::Survey { run } => runs::survey(&run).map(|survey| to_json(&survey)),
        Order::Replay(order) => replay::replay(order).map(|progress| to_json(&progress)),
        Order::Forget { run, check } => runs::forget(run.as_deref(), check).map(|ids| to_json(&ids)),
    };
    Ok(fields! { answer: answer.map_err(|error| Failure::new(sdk::describe_io_error(&error)))? })
}
