//! `copy`: offers the source with its checksums, and lets the host ask for what it lacks.

use std::path::Path;

use action_params::copy::{Entry, MANIFEST_KEY, Manifest};
use base::config::paths;
use base::config::settings::module::MAX_FILE_SIZE_FOR_DIFF;
use base::diagnostic::Result;
use base::value::{Map, Text, Value};
use pycompat::{bytes, json, path};
use sdk::target::path_text;
use transport::session::{Body, Call};

use super::{Source, flag, locate, refuse, text_of, tree};
use crate::action::{Outcome, Task};

/// One file to put on a host.
pub(super) struct Offer {
    pub source: Source,
    /// What it is called inside a destination folder. Inline content has no name.
    pub name: String,
    /// What the result calls its source.
    pub origin: String,
    /// What a diff calls the new content.
    pub header: String,
}

pub fn run(task: &Task) -> Outcome {
    let (src, content) = (text_of(task, "src"), task.args.get("content").filter(|content| !content.is_none()));
    let dest = text_of(task, "dest");
    match (src, content, dest) {
        (None, None, _) => refuse("src", "src (or content) is required"),
        (_, _, None) => refuse("dest", "dest is required"),
        (Some(_), Some(_), _) => refuse("content", "src and content are mutually exclusive"),
        (None, Some(_), Some(dest)) if dest.ends_with('/') => refuse("dest", "can not use content with a dir as dest"),
        (None, Some(content), Some(dest)) => {
            let source = Source {
                body: Body::Bytes(content_bytes(content)?.into()),
                path: None,
                mode: 0o600,
                secret: content.holds_secret(),
            };
            let mut args = task.args.clone();
            args.remove("content");
            send_file(task, &args, Offer { source, name: String::new(), origin: made_here("content"), header: dest })
        }
        (Some(_), None, _) if flag(task, "remote_src") == Some(true) => task.call("copy", &task.args),
        (Some(src), None, Some(dest)) => {
            let found = locate(task, "files", "src", &src)?;
            let origin = path_text(paths::absolute(&found)).trim_end_matches('/').to_owned();
            if found.is_dir() && !task.is_rehearsal {
                let names_contents = matches!(src.rsplit('/').next(), Some("" | "."));
                return send_tree(task, &found, &if names_contents { origin + "/" } else { origin }, &dest);
            }
            let source = Source::open(task, &found)?;
            let name = path::basename(&origin).to_owned();
            let header = if source.secret { made_here(&name) } else { origin.clone() };
            send_file(task, &task.args, Offer { source, name, origin, header })
        }
    }
}

fn content_bytes(content: &Value) -> Result<Vec<u8>> {
    let text = match content {
        Value::Bytes(bytes) => return Ok(bytes.to_vec()),
        Value::Map(_) | Value::List(_) | Value::Tuple(_) => json::dumps(&content.to_json()?),
        other => other.to_string(),
    };
    Ok(bytes::encode(&text).into_owned())
}

/// A name for content that exists only in memory. Ansible shows the temporary file that it would be in, and tools
/// that read its output know this form.
pub(super) fn made_here(name: &str) -> String {
    path_text(paths::expand_home(&format!("~/.ansible/tmp/ansible-local-{}/{name}", std::process::id())))
}

fn diff_limit(task: &Task) -> u64 {
    task.templar
        .environment()
        .config
        .integer(&MAX_FILE_SIZE_FOR_DIFF)
        .and_then(|limit| limit.try_into().ok())
        .unwrap_or(0)
}

fn send(task: &Task, mut call: Call, is_tree: bool, entries: Vec<Entry>) -> Outcome {
    let manifest = Manifest { is_tree, entries, diff_limit: diff_limit(task) };
    call.request.internal.insert(MANIFEST_KEY.into(), sdk::to_json(&manifest));
    call.request.invoked_as = Some("ansible.legacy.copy".into());
    task.send(call)
}

/// `args` are those of `copy`.
pub(super) fn send_file(task: &Task, args: &Map, offer: Offer) -> Outcome {
    let mut call = Call::new(task.request("copy", args.to_json()?));
    call.sources.extend(offer.source.path.clone());
    let entry = Entry::File {
        name: offer.name.clone(),
        attachment: offer.source.attach_to(&mut call)?,
        mode: offer.source.mode,
    };
    let mut result = send(task, call, false, vec![entry])?;
    complete(task, &mut result, &offer, args.get("dest").cloned().unwrap_or_default())?;
    Ok(result)
}

fn send_tree(task: &Task, root: &Path, origin: &str, dest: &str) -> Outcome {
    let mut call = Call::new(task.request("copy", task.args.to_json()?));
    let (mut entries, mut offers) = (Vec::new(), Vec::new());
    for item in tree::walk(root, path::basename(origin), flag(task, "local_follow") != Some(false))? {
        entries.push(match item {
            tree::Item::File { name, path } => {
                let (source, origin) = (Source::open(task, &path)?, path_text(paths::absolute(&path)));
                let entry =
                    Entry::File { name: name.clone(), attachment: source.attach_to(&mut call)?, mode: source.mode };
                offers.push(Offer { source, name, header: origin.clone(), origin });
                entry
            }
            tree::Item::Other(entry) => entry,
        });
    }
    let mut result = send(task, call, true, entries)?;
    let dest = path::join(dest, "");
    match offers.as_slice() {
        // A folder with one file gives that file's result.
        [only] => complete(task, &mut result, only, dest.into())?,
        _ if result.flag("failed") => {}
        _ => result = result.with("dest", dest).with("src", origin),
    }
    Ok(result)
}

/// Adds what only the controller knows to the host's result.
fn complete(task: &Task, result: &mut Map, offer: &Offer, dest: Value) -> Result<()> {
    if result.flag("failed") {
        return Ok(());
    }
    let was_kept = !result.contains("diff");
    if was_kept {
        result.insert("dest", dest);
    }
    if was_kept || result.contains("md5sum") {
        result.insert("src", offer.origin.as_str());
    }
    if let Some([Value::Map(present)]) = result.get("diff").and_then(Value::as_list) {
        let diff = with_new_content(task, present.clone(), offer)?;
        result.insert("diff", Value::from_iter([diff]));
    }
    Ok(())
}

fn with_new_content(task: &Task, mut diff: Map, offer: &Offer) -> Result<Map> {
    let (limit, secret) = (diff_limit(task), offer.source.secret);
    let size = match &offer.source.body {
        Body::Bytes(bytes) => bytes.len() as u64,
        Body::File(path) => path.metadata()?.len(),
    };
    if limit > 0 && size > limit {
        return Ok(diff.with("src_larger", limit));
    }
    let content = offer.source.read()?;
    if content.contains(&0) {
        return Ok(diff.with("src_binary", 1_u64));
    }
    let mut after = Text::from(String::from_utf8_lossy(&content).as_ref()).with_vault_mark(secret);
    if task.no_log {
        diff.insert("before", "");
        after = " [[ Diff output has been hidden because 'no_log: true' was specified for this result ]]\n".into();
    }
    Ok(diff.with("after_header", offer.header.as_str()).with("after", after))
}
