//! `template`: renders on the controller, then copies.

use std::os::unix::fs::MetadataExt;

use action_params::template::Params;
use base::diagnostic::Diagnostic;
use jinja::FileOptions;
use pycompat::codec::Codec;
use pycompat::path::basename;
use sdk::params::Params as _;
use sdk::target::path_text;
use transport::session::Body;

use super::copy::{Offer, made_here, send_file};
use super::{Source, locate, parse, refuse, text_of};
use crate::action::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    if task.args.contains("state") {
        return refuse("state", "'state' cannot be specified on a template");
    }
    if text_of(task, "src").is_none() || text_of(task, "dest").is_none() {
        return refuse("src", "src and dest are required");
    }
    let params: Params = parse(task)?;
    if !["\n", "\r", "\r\n", r"\n", r"\r", r"\r\n"].contains(&params.newline_sequence.as_str()) {
        return refuse("newline_sequence", r"newline_sequence needs to be one of: \n, \r or \r\n");
    }
    let encoding = Some(params.output_encoding.as_str()).filter(|name| !name.is_empty()).unwrap_or("utf-8");
    let codec = Codec::named(encoding).map_err(|message| task.refuse("output_encoding", message))?;

    let path = locate(task, "templates", "src", &params.src)?;
    let options = FileOptions {
        block_start_string: Some(params.block_start_string),
        block_end_string: Some(params.block_end_string),
        variable_start_string: Some(params.variable_start_string),
        variable_end_string: Some(params.variable_end_string),
        comment_start_string: Some(params.comment_start_string),
        comment_end_string: Some(params.comment_end_string),
        trim_blocks: params.trim_blocks,
        lstrip_blocks: params.lstrip_blocks,
        newline_sequence: Some(params.newline_sequence),
        name: Some(params.src.0),
        dest: Some(params.placement.dest.0),
    };
    let text = task.templar.render_file(&path, &options)?;
    let content = codec.encode(&text).map_err(|character| {
        task.refuse("output_encoding", format!("'{encoding}' codec can't encode character '{character}'"))
    })?;

    let mode = path.metadata().map_err(Diagnostic::from)?.mode() & 0o7777;
    let name = basename(&path_text(&path)).to_owned();
    let source = Source { body: Body::Bytes(content.into()), path: Some(path), mode, secret: text.is_vaulted() };
    let mut args = task.args.clone();
    args.retain(|key, _| Params::SPEC.own_options.iter().all(|option| key.as_str() != Some(option.name)));
    send_file(task, &args, Offer { source, origin: made_here(&name), header: made_here(&name), name })
}
