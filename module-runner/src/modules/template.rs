use super::copy::Placement;
use crate::prelude::*;

module! {
    /// Render a Jinja template into a file on a host
    ///
    /// The controller renders it, and the result is put in place as by `copy`. Besides the task's variables, a
    /// template sees `ansible_managed`, `template_path`, `template_fullpath`, `template_destpath`, `template_host`,
    /// `template_uid` and `template_run_date`. A first line such as `#jinja2:trim_blocks:False` overrides the options.
    name: "template",
    params: Params,
    features: [Check, Diff, OverShell],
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
    }
    include { placement: Placement }
    refuse {
        remote_src: bool = false => "a template is always read on the controller.",
        decrypt: bool = true => "a template cannot be rendered while it is encrypted.",
    }
}
