//! The parameters of `template`.

use sdk::prelude::*;

use crate::copy::Placement;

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
