use sdk::prelude::*;
use sdk::undo::store;

module! {
    /// Adds to a run's record what only the controller knows.
    name: "undo_note",
    params: Params,
    run: run,
    features: [Helper, OverShell],
    returns: {
        /// With `discard`: whether there is no record now.
        is_gone: bool,
    },
    examples: "",
}

params! {
    Params {
        /// A user whom the run becomes. Without this and `discard`, the task is noted as irreversible.
        user: Option<String>,
        /// A run whose record is to go if it holds nothing to take back.
        discard: Option<String>,
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let noted = match (params.discard, params.user, target.recorder()) {
        (Some(run), _, _) => return Ok(fields! { is_gone: !target.is_native() || store::discard(&run) }),
        (_, Some(user), Some(recorder)) => recorder.note_user(&user),
        (_, None, Some(recorder)) => recorder.note_irreversible(),
        (_, _, None) => Ok(()),
    };
    noted.map(|()| JsonMap::new()).map_err(|error| Failure::new(error.to_string()))
}
