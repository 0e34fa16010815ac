//! `assemble` with `remote_src: false`: joins the fragments on the controller, then copies.

use action_params::assemble::Params;
use base::diagnostic::Context;
use sdk::target::{os_path, path_text};
use transport::session::Body;

use super::copy::{Offer, made_here, send_file};
use super::{Source, diagnose, locate, parse, refuse};
use crate::action::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    let Ok(params) = parse::<Params>(task) else { return task.call(task.module, &task.args) };
    if params.remote_src {
        return task.call("assemble", &task.args);
    }
    let folder = locate(task, "files", "src", &params.src)?;
    if !folder.is_dir() {
        return refuse("src", format!("Source ({}) is not a directory", folder.display()));
    }
    let names = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(path_text(entry?.file_name()))).collect());
    let names = names.context(|| format!("Unable to read '{}'", folder.display()))?;
    let (mut fragments, mut secret) = (Vec::new(), false);
    for path in
        params.select(names).map_err(|failure| diagnose(task, failure))?.iter().map(|name| folder.join(os_path(name)))
    {
        if path.is_file() {
            let source = Source::open(task, &path)?;
            secret |= source.secret;
            fragments.push(source.read()?);
        }
    }
    let source = Source { body: Body::Bytes(params.join(&fragments).into()), path: None, mode: 0o600, secret };
    let mut args = task.args.clone();
    args.retain(|key, _| !matches!(key.as_str(), Some("delimiter" | "regexp" | "ignore_hidden")));
    send_file(
        task,
        &args,
        Offer { source, name: String::new(), origin: made_here("assembled"), header: made_here("assembled") },
    )
}
