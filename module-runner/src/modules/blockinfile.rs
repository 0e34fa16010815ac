use super::shared::text_file::{EditOptions, TextFile, join_lines, placed_lines};
use crate::prelude::*;
use crate::python::regex::{self, Flags};

module! {
    /// Keep a block of lines between two marker lines in a file
    ///
    /// The markers are how the block is found again, so each block in a file needs markers of its own.
    name: "blockinfile",
    params: Params,
    run: run,
    features: [Check, Diff, OverShell],
    returns: {
        /// What was done.
        msg: str,
        /// The path of the backup, if one was made.
        backup_file: str,
    },
    examples: "
- name: Name the build machines
  blockinfile:
    path: /etc/hosts
    marker: '# {mark} build machines'
    block: |
      192.0.2.11 build1
      192.0.2.12 build2
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The file. A link is followed.
        path["dest", "destfile", "name"]: Path,
        /// Whether the block is to be there.
        state: State = "present",
        /// The marker line. `{mark}` stands for `marker_begin` or `marker_end`.
        marker: String = "# {mark} ANSIBLE MANAGED BLOCK",
        /// The lines between the markers. If there are none, the block is removed.
        block["content"]: String = "",
        /// Put a new block after the last line that matches this pattern. With `EOF`, or no match, it goes last.
        /// A pattern with `(?m)` is searched for in the whole file, and its first match counts.
        insertafter: Option<String>,
        /// Put a new block before the last line that matches this pattern. With `BOF` it goes first.
        insertbefore: Option<String>,
        /// Create the file, and its folders, if it is missing.
        create: bool = false,
        /// The word in the opening marker.
        marker_begin: String = "BEGIN",
        /// The word in the closing marker.
        marker_end: String = "END",
        /// Keep a blank line after the block, unless it ends the file.
        append_newline: bool = false,
        /// Keep a blank line before the block, unless it starts the file.
        prepend_newline: bool = false,
    }
    include { edit: EditOptions }
    rules [Rule::MutuallyExclusive(&["insertbefore", "insertafter"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    let file = TextFile::open(target, &params.path, &params.edit)?.verbatim();
    if !params.create {
        file.require("Path").map_err(|failure| failure.hint("`create: true` makes the file."))?;
    }
    if !file.exists() && params.state == State::Absent {
        return Ok(fields! { msg: format!("File {} not present", params.path) });
    }
    let saved = file.save(target, &edit(file.text(), &params)?, true)?;
    let message = match params.state {
        _ if !file.exists() => "File created",
        State::Present if !params.block.is_empty() => "Block inserted",
        _ => "Block removed",
    };
    let mut result = fields! { msg: saved.message(message), diff: saved.diffs(&params.path) };
    result.extend(saved.written.backup_field());
    Ok(result)
}

fn edit(text: &str, params: &Params) -> Result<String> {
    let [begin, end] =
        [&params.marker_begin, &params.marker_end].map(|mark| params.marker.replace("{mark}", mark) + "\n");
    let find = |marker: &str| {
        let marker = marker.trim_end_matches(['\r', '\n']);
        placed_lines(text).rfind(|(_, line)| line.trim_end_matches(['\r', '\n']) == marker)
    };
    let (before, after) = match (find(&begin), find(&end)) {
        (Some((first, _)), Some((last, _))) => (&text[..first.start.min(last.start)], &text[first.end.max(last.end)..]),
        _ => text.split_at(new_position(text, params)?),
    };

    // Even with nothing to insert, the line before the block's place ends up terminated, as in Ansible.
    let mut parts = vec![before];
    if params.state == State::Present {
        let is_text = |line: Option<&str>| line.is_some_and(|line| line != "\n");
        parts.extend((params.prepend_newline && is_text(before.split_inclusive('\n').next_back())).then_some("\n"));
        if !params.block.is_empty() {
            parts.extend([&begin, &params.block, &end].map(String::as_str));
        }
        parts.extend((params.append_newline && is_text(after.split_inclusive('\n').next())).then_some("\n"));
    }
    parts.push(after);
    Ok(join_lines(&parts))
}

fn new_position(text: &str, params: &Params) -> Result<usize> {
    let (pattern, option, after) = match (params.insertafter.as_deref(), params.insertbefore.as_deref()) {
        (Some("EOF"), _) | (None, None) => return Ok(text.len()),
        (_, Some("BOF")) => return Ok(0),
        (Some(pattern), _) => (pattern, "insertafter", true),
        (_, Some(pattern)) => (pattern, "insertbefore", false),
    };
    let anchor = regex::compile(pattern, Flags::default()).map_err(|error| Failure::from(error).parameter(option))?;
    let inline_flags = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')')).map_or("", |(flags, _)| flags);
    if inline_flags.contains('m') && inline_flags.bytes().all(|flag| flag.is_ascii_lowercase()) {
        return Ok(match anchor.search(text)?.map(|found| found.range()) {
            Some(found) if after => text[found.end..].find('\n').map_or(text.len(), |index| found.end + index + 1),
            Some(found) => text[..found.start].rfind('\n').map_or(0, |index| index + 1),
            None => text.len(),
        });
    }
    for (place, line) in placed_lines(text).rev() {
        if anchor.is_found(line)? {
            return Ok(if after { place.end } else { place.start });
        }
    }
    Ok(text.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::Host;

    #[test]
    fn a_block_is_added_changed_in_place_and_removed() {
        let host = Host::new();
        host.write("f", "a\nb");
        let args = |block| json!({"path": "f", "block": block, "marker": "# {mark}", "insertafter": "^a", "append_newline": true});
        host.converge("blockinfile", args("x\ny"));
        assert_eq!(host.read("f"), "a\n# BEGIN\nx\ny\n# END\n\nb");
        host.converge("blockinfile", args("z\n"));
        assert_eq!(host.read("f"), "a\n# BEGIN\nz\n# END\n\nb");
        assert_eq!(host.converge("blockinfile", args(""))["msg"], "Block removed");
        assert_eq!(host.read("f"), "a\n\nb");
    }
}
