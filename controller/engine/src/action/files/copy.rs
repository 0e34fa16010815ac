//! `copy`: offers the source with its checksums, and lets the host ask for what it lacks.

use std::path::Path;

use action_params::copy::Params;
use base::config::paths;
use base::config::settings::module::MAX_FILE_SIZE_FOR_DIFF;
use base::diagnostic::Result;
use base::value::{Map, Text, Value};
use protocol::{ActionData, CopyEntry, CopyManifest};
use pycompat::{bytes, json, path};
use sdk::target::path_text;
use transport::session::{Body, Call};

use super::{SourceFile, locate, refuse, tree};
use crate::action::prepared::result_of;
use crate::action::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("copy", prepare);

/// The name under which Ansible's action runs the module, and which messages quote.
const INVOKED_AS: &str = "ansible.legacy.copy";

/// One file to put on a host.
pub(super) struct OfferedFile {
    pub source: SourceFile,
    /// What it is called inside a destination folder. Inline content has no name.
    pub name: String,
    /// What the result calls its source.
    pub origin: String,
    /// What a diff calls the new content.
    pub header: String,
}

fn prepare(task: &HostTask) -> Result<Prepared> {
    // `content` goes as an attachment, and never as JSON, which could hold neither bytes nor the vault mark.
    let mut args = task.args.clone();
    let content = args.remove("content").filter(|content| !content.is_none());
    match (task.is_given("src"), &content) {
        (false, None) => return refuse("src", "src (or content) is required"),
        _ if !task.is_given("dest") => return refuse("dest", "dest is required"),
        (true, Some(_)) => return refuse("content", "src and content are mutually exclusive"),
        _ if args.contains("_original_basename") => {
            return refuse("_original_basename", "Invalid parameter specified: \"_original_basename\"");
        }
        _ => {}
    }
    let params: Params = match sdk::params::parse(INVOKED_AS, args.to_json()?) {
        Ok(params) => params,
        Err(failure) => return Ok(Prepared::Done(super::failed(failure))),
    };
    if let Some(content) = content {
        let dest = params.placement.dest.0;
        if dest.ends_with('/') {
            return refuse("dest", "can not use content with a dir as dest");
        }
        let body = Body::Bytes(content_bytes(&content)?.into());
        let source = SourceFile { body, path: None, mode: 0o600, secret: content.holds_secret() };
        return offer_file(
            task,
            &args,
            OfferedFile { source, name: String::new(), origin: made_here("content"), header: dest },
        );
    }
    if params.remote_src {
        return Ok(task.call(task.module, &task.args)?.into());
    }
    let src = params.src.as_deref().unwrap_or_default();
    let found = locate(task, "files", "src", src)?;
    let origin = path_text(paths::absolute(&found)).trim_end_matches('/').to_owned();
    // Look-ahead does not walk a folder. It is refused below, as a source that is no file.
    if found.is_dir() && !task.is_early {
        let names_contents = matches!(src.rsplit('/').next(), Some("" | "."));
        return offer_tree(task, &params, &found, if names_contents { origin + "/" } else { origin });
    }
    let source = SourceFile::open(task, &found, params.decrypt)?;
    let name = path::basename(&origin).to_owned();
    let header = if source.secret { made_here(&name) } else { origin.clone() };
    offer_file(task, &task.args, OfferedFile { source, name, origin, header })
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

fn diff_limit(task: &HostTask) -> u64 {
    task.templar
        .environment()
        .config
        .integer(&MAX_FILE_SIZE_FOR_DIFF)
        .and_then(|limit| limit.try_into().ok())
        .unwrap_or(0)
}

fn add_manifest(task: &HostTask, call: &mut Call, is_tree: bool, entries: Vec<CopyEntry>) {
    call.request.action_data = ActionData::Copy(CopyManifest { is_tree, entries, diff_limit: diff_limit(task) });
    call.request.invoked_as = Some(INVOKED_AS.into());
}

/// `args` are those of `copy`.
pub(super) fn offer_file(task: &HostTask, args: &Map, offer: OfferedFile) -> Result<Prepared> {
    let mut call = task.call(ACTION.module, args)?;
    call.sources.extend(offer.source.path.clone());
    let attachment = offer.source.attach_to(&mut call)?;
    let entry = CopyEntry::File { name: offer.name.clone(), attachment, mode: offer.source.mode };
    add_manifest(task, &mut call, false, vec![entry]);
    let dest = args.get("dest").cloned().unwrap_or_default();
    Ok(Prepared::request(call, move |task, response| complete(task, result_of(response), &offer, dest)))
}

fn offer_tree(task: &HostTask, params: &Params, root: &Path, origin: String) -> Result<Prepared> {
    let mut call = task.call(ACTION.module, &task.args)?;
    let (mut entries, mut offers) = (Vec::new(), Vec::new());
    for item in tree::walk(root, path::basename(&origin), params.local_follow != Some(false))? {
        entries.push(match item {
            tree::Item::File { name, path } => {
                let (source, origin) =
                    (SourceFile::open(task, &path, params.decrypt)?, path_text(paths::absolute(&path)));
                let entry =
                    CopyEntry::File { name: name.clone(), attachment: source.attach_to(&mut call)?, mode: source.mode };
                offers.push(OfferedFile { source, name, header: origin.clone(), origin });
                entry
            }
            tree::Item::Other(entry) => entry,
        });
    }
    add_manifest(task, &mut call, true, entries);
    let dest = path::join(&params.placement.dest, "");
    Ok(Prepared::request(call, move |task, response| {
        let result = result_of(response);
        match offers.as_slice() {
            // A folder with one file gives that file's result.
            [only] => complete(task, result, only, dest.into()),
            _ if result.flag("failed") => Ok(result),
            _ => Ok(result.with("dest", dest).with("src", origin)),
        }
    }))
}

/// Adds what only the controller knows to the host's result.
fn complete(task: &HostTask, mut result: Map, offer: &OfferedFile, dest: Value) -> Result<Map> {
    if result.flag("failed") {
        return Ok(result);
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
    Ok(result)
}

fn with_new_content(task: &HostTask, mut diff: Map, offer: &OfferedFile) -> Result<Map> {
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
