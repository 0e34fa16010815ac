//! `find`: has the host send a short row for each file, and spells out its facts here.

use action_params::file_facts::FileRow;
use base::diagnostic::Result;
use base::value::{Map, Value};
use protocol::{ActionData, Json, Response};

use crate::action::prepared::result_of;
use crate::action::{Action, HostTask, Prepared, module};

pub static ACTION: Action = Action::half_of("find", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    Ok(match module::prepare(task, task.module, &task.args)? {
        // A job's result is read by `async_status`, which passes it on as it is.
        Prepared::Request(mut call, _) if call.program.is_none() && call.job.is_none() => {
            call.request.action_data = ActionData::FileRows;
            Prepared::request(*call, |_, response| Ok(spell_out(response)))
        }
        other => other,
    })
}

fn spell_out(mut response: Response) -> Map {
    let Some(Json::Array(rows)) = response.result.get_mut("files") else { return result_of(response) };
    // All files share one copy of each name.
    let mut names: Vec<Value> = Vec::new();
    let files = std::mem::take(rows).into_iter().map(|row| {
        let Some(file) = FileRow::from_json(&row) else { return Value::from(row) };
        let mut facts = Map::with_capacity(FileRow::FACTS);
        file.spell_out(&mut |name, value| {
            let place = facts.len();
            if names.get(place).and_then(Value::as_str) != Some(name) {
                names.truncate(place);
                names.push(name.into());
            }
            facts.insert(names[place].clone(), value);
        });
        Value::Map(facts)
    });
    let files: Value = files.collect();
    result_of(response).with("files", files)
}
