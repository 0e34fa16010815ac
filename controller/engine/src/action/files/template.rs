//! `template`: renders on the controller, then copies.

use std::os::unix::fs::MetadataExt;

use action_params::copy::Placement;
use base::diagnostic::{Diagnostic, Result};
use jinja::FileOptions;
use pycompat::codec::Codec;
use pycompat::path::basename;
use sdk::params::Params as _;
use sdk::params::Path;
use sdk::target::path_text;
use sdk::{module, params};
use transport::session::Body;

use super::copy::{OfferedFile, made_here, offer_file};
use super::{SourceFile, locate, refuse};
use crate::action::{Action, ActionKind, HostTask, Prepared};

module! {
    /// Render a Jinja template into a file on a host
    ///
    /// The controller renders it, and the result is put in place as by `copy`. Besides the task's variables, a
    /// template sees `ansible_managed`, `template_path`, `template_fullpath`, `template_destpath`, `template_host`,
    /// `template_uid` and `template_run_date`. A first line such as `#jinja2:trim_blocks:False` overrides the options.
    name: "template",
    params: Params,
    features: [Check, Diff, OverShell, NoAsync, Irreplaceable],
    returns: {
        /// The file. The other values are those of `copy`.
        dest: str,
        /// The SHA-1 of the rendered text.
        checksum: str,
    },
    examples: "
- name: Configure the site
  template:
    src: site.conf.j2
    dest: /etc/nginx/conf.d/site.conf
    mode: '0644'
  notify: reload nginx
",
}

params! {
    Params {
        /// The template, on the controller; a relative path is looked for in `templates`.
        src: Path,
        /// What ends each line: `\n`, `\r` or `\r\n`.
        newline_sequence: String = "\n",
        /// What opens a statement.
        block_start_string: String = "{%",
        /// What closes a statement.
        block_end_string: String = "%}",
        /// What opens an expression.
        variable_start_string: String = "{{",
        /// What closes an expression.
        variable_end_string: String = "}}",
        /// What opens a comment.
        comment_start_string: String = "{#",
        /// What closes a comment.
        comment_end_string: String = "#}",
        /// Drop the newline that follows a statement.
        trim_blocks: bool = true,
        /// Drop the spaces and tabs between the start of a line and a statement.
        lstrip_blocks: bool = false,
        /// The encoding of the file. The template itself is always UTF-8.
        output_encoding: String = "utf-8",
        /// Not used: it gives a warning. A template is always read on the controller.
        remote_src: bool = false,
        /// Not used. An encrypted template is always decrypted.
        decrypt: bool = true,
    }
    include { placement: Placement }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::ForHost(prepare)).relying_on("copy");

/// Options of `copy`, which gets them as they are.
const ONLY_FOR_COPY: [&str; 3] = ["checksum", "content", "local_follow"];

fn prepare(task: &HostTask) -> Result<Prepared> {
    if task.args.contains("state") {
        return refuse("state", "'state' cannot be specified on a template");
    }
    if !task.is_given("src") || !task.is_given("dest") {
        return refuse("src", "src and dest are required");
    }
    if task.args.get("content").is_some_and(|content| !content.is_none()) {
        return refuse("content", "src and content are mutually exclusive");
    }
    let mut own = task.args.clone();
    own.retain(|key, _| !key.as_str().is_some_and(|key| ONLY_FOR_COPY.contains(&key)));
    let params: Params = params::parse(task.invoked_as, own.to_json()?).map_err(|failure| task.diagnose(failure))?;
    // Ansible passes over it too.
    _ = params.decrypt;
    if params.remote_src {
        let warning = "'remote_src' has no effect on template, which always reads the controller's file.";
        task.templar.control().warn(task.refuse("remote_src", warning));
    }
    if !["\n", "\r", "\r\n", r"\n", r"\r", r"\r\n"].contains(&params.newline_sequence.as_str()) {
        let failure = sdk::Failure::new("newline_sequence needs to be one of: \n, \r or").parameter("newline_sequence");
        return Ok(Prepared::Done(super::failed(failure.hint(r"Give '\n', '\r' or '\r\n'."))));
    }
    let encoding = Some(params.output_encoding.as_str()).filter(|name| !name.is_empty()).unwrap_or("utf-8");
    let codec = Codec::named(encoding).map_err(|message| task.refuse("output_encoding", message))?;

    let path = match locate(task, "templates", "src", &params.src) {
        Ok(path) => path,
        Err(error) => return Ok(Prepared::Done(super::refuse_with("src", &error))),
    };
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
    let source = SourceFile { body: Body::Bytes(content.into()), path: Some(path), mode, secret: text.is_vaulted() };
    let mut args = task.args.clone();
    args.retain(|key, _| Params::SPEC.own_options.iter().all(|option| key.as_str() != Some(option.name)));
    offer_file(task, &args, OfferedFile { source, origin: made_here(&name), header: made_here(&name), name })
}
