//! `script`: sends the script with the request, so that guards, transfer and run are one round trip.

use action_params::script::Params;
use base::config::exact_file::{file_start, unrunnable_script};
use base::diagnostic::{Result, warn};
use protocol::{ActionData, ScriptData};
use pycompat::shlex;

use super::{SourceFile, locate, valid_params};
use crate::action::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("script", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    let mut call = task.call(task.module, &task.args)?;
    let Some(params) = valid_params::<Params>(task) else { return Ok(call.into()) };
    let option = if params.cmd.is_some() { "cmd" } else { "_raw_params" };
    let line = params.cmd.or(params._raw_params).unwrap_or_default();
    let (name, arguments) = split_first_word(&line).map_err(|reason| task.refuse(option, reason))?;

    match locate(task, "files", option, &name).and_then(|path| SourceFile::open(task, &path, true)) {
        Ok(source) => {
            if let (Some(path), None) = (&source.path, &params.executable)
                && let Some(warning) = unrunnable_script(&file_start(path), path)
            {
                warn(warning);
            }
            source.attach_to(&mut call)?;
            call.request.action_data = ActionData::Script(ScriptData { name, arguments: arguments.into() });
            Ok(call.into())
        }
        Err(error) if params.creates.is_some() || params.removes.is_some() => Ok(super::unless_skipped(call, error)),
        Err(error) => Ok(Prepared::Done(super::refuse_with(option, &error))),
    }
}

/// The first word without its quotes, and the rest as it was written.
fn split_first_word(line: &str) -> Result<(String, &str), &'static str> {
    let first = shlex::split(line)?.into_iter().next().ok_or("No script was named.")?;
    let mut ends = line.match_indices([' ', '\t', '\r', '\n']).map(|(end, _)| end);
    let end = ends.find(|end| shlex::split(&line[..*end]).is_ok_and(|words| words == [first.as_str()]));
    Ok((first, line[end.unwrap_or(line.len())..].trim()))
}

#[cfg(test)]
mod tests {
    use super::split_first_word;

    #[test]
    fn the_arguments_keep_their_quoting() {
        assert_eq!(split_first_word(" 'my job.sh' \"$A\" | wc\n"), Ok(("my job.sh".into(), "\"$A\" | wc")));
        assert_eq!(split_first_word("job.sh"), Ok(("job.sh".into(), "")));
        assert_eq!(split_first_word(" "), Err("No script was named."));
    }
}
