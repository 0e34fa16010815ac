//! `script`: sends the script with the request, so that guards, transfer and run are one round trip.

use action_params::script::{Params, SCRIPT_KEY, Script};
use base::config::mishaps::{file_start, script_mishap};
use base::diagnostic::warn;
use pycompat::shlex;
use transport::session::Call;

use super::{Source, locate, parse};
use crate::action::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    let Ok(params) = parse::<Params>(task) else { return task.call(task.module, &task.args) };
    let option = if params.cmd.is_some() { "cmd" } else { "_raw_params" };
    let line = params.cmd.or(params._raw_params).unwrap_or_default();
    let (name, arguments) = split_first_word(&line).map_err(|reason| task.refuse(option, reason))?;

    let mut call = Call::new(task.request("script", task.args.to_json()?));
    match locate(task, "files", option, &name).and_then(|path| Source::open(task, &path)) {
        Ok(source) => {
            let started_by_itself = source.path.as_deref().filter(|_| !task.args.contains("executable"));
            started_by_itself.and_then(|path| script_mishap(&file_start(path), path)).into_iter().for_each(warn);
            source.attach_to(&mut call)?;
            let script = Script { name, arguments: arguments.into() };
            call.request.internal.insert(SCRIPT_KEY.into(), sdk::to_json(&script));
            task.send(call)
        }

        Err(error) if params.creates.is_some() || params.removes.is_some() => super::unless_skipped(task, call, error),
        Err(error) => Err(error.into()),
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
        assert!(split_first_word(" ").is_err());
    }
}
