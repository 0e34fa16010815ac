//! What becomes of a request that was carried out ahead, and is another one at its turn: somebody has changed a source.
//!
//! It goes again only where the host then ends up as if it had gone once. Otherwise its task fails.

use std::path::Path;

use protocol::{ActionData, Json, ModuleRequest};
use transport::session::{Call, Endpoint};

use super::send_alone;
use crate::executor::prefetch::{CallResult, Prefetch, Sent, may_have_changed, titles, went_astray};
use crate::executor::task::context::TaskContext;

/// `first` is the oldest request that has not been reported, and `is_own` whether it was this task's.
pub fn send_again(
    context: &TaskContext,
    prefetch: &mut Prefetch,
    first: (Sent, CallResult),
    is_own: bool,
    endpoint: &Endpoint,
    call: &Call<'static>,
) -> CallResult {
    let later_ones_changed = prefetch.unreported().any(|(_, answer)| may_have_changed(answer));
    let is_repeatable =
        match overwritten_path(&call.request).filter(|it| Some(*it) == overwritten_path(&first.0.request)) {
            Some(path) if later_ones_changed => {
                let is_apart = |(sent, answer): &(Sent, CallResult)| {
                    only_wrote_files(answer) && !sent.request.args.values().any(|value| names(value, path))
                };
                only_wrote_files(&first.1) && prefetch.unreported().all(is_apart)
            }
            Some(_) => only_wrote_files(&first.1),
            None => !later_ones_changed && !may_have_changed(&first.1),
        };
    if !is_own || !is_repeatable {
        let all = [&first].into_iter().chain(prefetch.unreported());
        let error = went_astray(&titles(all.map(|(sent, _)| sent)).unwrap_or_default());
        _ = prefetch.settle(context.run());
        return Err(error.into());
    }
    if !later_ones_changed {
        prefetch.settle(context.run())?;
    }
    let mut response = send_alone(context, endpoint, call.duplicate())?;
    if let Ok(first) = first.1
        && first.result.get("changed") == Some(&Json::Bool(true))
    {
        // These tell of the file as it was before the task.
        let of_old_file = |(name, _): &(String, Json)| ["changed", "diff", "backup_file"].contains(&name.as_str());
        response.result.extend(first.result.into_iter().filter(of_old_file));
    }
    Ok(response)
}

/// The file that a request gives the controller's content, whatever it held before.
fn overwritten_path(request: &ModuleRequest) -> Option<&Path> {
    let is_one_file = matches!(&request.action_data, ActionData::Copy(manifest) if !manifest.is_tree);
    let is_forced = request.args.get("force").is_none_or(|force| *force == Json::Bool(true));
    let path = Path::new(request.args.get("dest")?.as_str()?);
    (is_one_file && is_forced && path.is_absolute()).then_some(path)
}

fn only_wrote_files(answer: &CallResult) -> bool {
    answer.as_ref().is_ok_and(|response| response.effects.written_paths().is_some())
}

/// Whether an argument names the path, a folder above it or something below.
fn names(argument: &Json, path: &Path) -> bool {
    match argument {
        Json::String(text) => !text.is_empty() && (path.starts_with(text) || Path::new(text).starts_with(path)),
        Json::Array(items) => items.iter().any(|item| names(item, path)),
        _ => false,
    }
}
