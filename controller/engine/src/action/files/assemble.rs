//! `assemble` with `remote_src: false`: joins the fragments on the controller, then copies.

use action_params::assemble::Params;
use base::diagnostic::{Context, Result};
use base::value::Value;
use sdk::target::{os_path, path_text};
use transport::session::Body;

use super::copy::{OfferedFile, made_here, offer_file};
use super::{SourceFile, locate, refuse};
use crate::action::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("assemble", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    if !task.is_given("src") || !task.is_given("dest") {
        return refuse("src", "src and dest are required");
    }
    // `follow` is an option only for the copy that follows.
    let mut own = task.args.clone();
    own.remove("follow");
    let params = sdk::params::parse::<Params>(task.invoked_as, own.to_json()?).ok();
    let Some(params) = params.filter(|params| !params.remote_src) else {
        return Ok(task.call(task.module, &task.args)?.into());
    };
    let folder = locate(task, "files", "src", &params.src)?;
    if !folder.is_dir() {
        return refuse("src", format!("Source ({}) is not a directory", folder.display()));
    }
    let names = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(path_text(entry?.file_name()))).collect());
    let names = names.context(|| format!("Unable to read '{}'", folder.display()))?;
    let (mut fragments, mut secret) = (Vec::new(), false);
    for path in
        params.select(names).map_err(|failure| task.diagnose(failure))?.iter().map(|name| folder.join(os_path(name)))
    {
        if path.is_file() {
            let source = SourceFile::open(task, &path, params.decrypt)?;
            secret |= source.secret;
            fragments.push(source.read()?);
        }
    }
    let source = SourceFile { body: Body::Bytes(params.join(&fragments).into()), path: None, mode: 0o600, secret };
    let mut args = task.args.clone();
    args.retain(|key, _| !matches!(key.as_str(), Some("delimiter" | "regexp" | "ignore_hidden")));
    let offered = offer_file(
        task,
        &args,
        OfferedFile { source, name: String::new(), origin: made_here("assembled"), header: made_here("assembled") },
    )?;
    let Prepared::Request(call, as_copy) = offered else { return Ok(offered) };
    Ok(Prepared::request(*call, |task, response| {
        // Unlike `copy`, it gives its diff by itself, and not in a list.
        let mut result = as_copy.apply(task, response)?;
        match result.get("diff").and_then(Value::as_list) {
            Some([diff]) => _ = result.insert("diff", diff.clone()),
            Some([]) => _ = result.remove("diff"),
            _ => {}
        }
        Ok(result)
    }))
}
