use std::ops::Range;

use pycompat::regex::{self, Flags};
use sdk::prelude::*;

use crate::shared::text_file::{EditOptions, TextFile, join_lines, placed_lines};

module! {
    /// Keep a block of lines between two marker lines in a file
    ///
    /// The markers are how the block is found again, so each block in a file needs markers of its own.
    /// A marker may have several lines. With a blank one, only the very same block is found again.
    name: "blockinfile",
    params: Params,
    run: run,
    features: [Check, Diff, OverShell, LookAhead, EditsOnePath, Recodes],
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
    let folder = parent(&params.path);
    if params.create
        && let Err(error) = target.try_stat(folder, true)
        && let Some(number) = error.raw_os_error().filter(|_| error.kind() != std::io::ErrorKind::NotFound)
    {
        bail!("Error creating {folder} Error code: {number} Error description: {}", sdk::describe_io_error(&error));
    }
    let file = TextFile::open(target, &params.path, &params.edit)?.verbatim().past_mark();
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

/// The places where the whole lines of `wanted` stand in `text`, whatever their line endings.
fn places_of(wanted: &str, text: &str) -> Vec<Range<usize>> {
    let bare = |line| str::trim_end_matches(line, ['\r', '\n']);
    let wanted: Vec<_> = wanted.split_inclusive('\n').map(bare).collect();
    let lines: Vec<_> = placed_lines(text).collect();
    let windows = lines.windows(wanted.len().max(1));
    let found = windows.filter(|window| window.iter().map(|(_, line)| bare(line)).eq(wanted.iter().copied()));
    found.map(|window| window[0].0.start..window[window.len() - 1].0.end).collect()
}

/// The place of the block that an earlier run left, with its markers.
fn find_block(text: &str, [begin, end]: &[String; 2], block: &str) -> Result<Option<Range<usize>>> {
    let unchanged = || places_of(&join_lines(&[begin.as_str(), block, end.as_str()]), text).pop();
    // Blank lines are everywhere, so they tell nothing about where a block starts or ends.
    if begin.trim().is_empty() || end.trim().is_empty() {
        let bare_block = || places_of(block, text).pop();
        return Ok(if block.trim().is_empty() { None } else { unchanged().or_else(bare_block) });
    }
    if [begin, end].iter().any(|marker| !places_of(marker, block).is_empty()) {
        return Err(failure!("The block holds one of its own markers, so it could never be found again.")
            .hint("Give the task another `marker`.")
            .parameter("block"));
    }
    let (begins, ends) = (places_of(begin, text), places_of(end, text));
    if begin == end && !matches!(begins.len(), 0 | 2) {
        let unclear = || {
            failure!("The marker is in the file {} times, and does not tell where the block is.", begins.len())
                .hint("Put `{mark}` in `marker`, so that the opening and the closing line differ.")
                .parameter("marker")
        };
        return unchanged().map(Some).ok_or_else(unclear);
    }
    // A marker without its partner encloses nothing: the lines around it are the user's.
    Ok(begins.iter().rev().find_map(|begin| Some(begin.start..ends.iter().find(|end| end.start >= begin.end)?.end)))
}

fn edit(text: &str, params: &Params) -> Result<String> {
    let markers = [&params.marker_begin, &params.marker_end]
        .map(|mark| format!("{}\n", params.marker.replace("{mark}", mark).trim_end_matches('\n')));
    let [begin, end] = &markers;
    let place = match find_block(text, &markers, &params.block)? {
        Some(place) => place,
        None => new_position(text, params).map(|position| position..position)?,
    };
    let (before, after) = (&text[..place.start], &text[place.end..]);
    // A block that was saved with CRLF stays so. A new one is written as it is given, as in Ansible.
    let has_crlf = |text: &str| text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
    let ending = if has_crlf(&text[place]) && !has_crlf(begin) { "\r\n" } else { "\n" };
    let mut block = join_lines(&[begin, &params.block, end]);
    if ending != "\n" {
        block = block.lines().flat_map(|line| [line, ending]).collect();
    }

    // Even with nothing to insert, the line before the block's place ends up terminated, as in Ansible.
    let mut parts = vec![before];
    if params.state == State::Present {
        let is_text = |line: Option<&str>| line.is_some_and(|line| !matches!(line, "\n" | "\r\n"));
        if params.prepend_newline && is_text(before.split_inclusive('\n').next_back()) {
            parts.push(ending);
        }
        if !params.block.is_empty() {
            parts.push(&block);
        }
        if params.append_newline && is_text(after.split_inclusive('\n').next()) {
            parts.push(ending);
        }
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

    #[test]
    fn a_block_is_added_changed_in_place_and_removed() {
        let host = crate::test_host();
        host.write("f", "a\nb");
        let args = |block| json!({"path": "f", "block": block, "marker": "# {mark}", "insertafter": "^a", "append_newline": true});
        host.converge("blockinfile", args("x\ny"));
        assert_eq!(host.read("f"), "a\n# BEGIN\nx\ny\n# END\n\nb");
        host.converge("blockinfile", args("z\n"));
        assert_eq!(host.read("f"), "a\n# BEGIN\nz\n# END\n\nb");
        assert_eq!(host.converge("blockinfile", args(""))["msg"], "Block removed");
        assert_eq!(host.read("f"), "a\n\nb");
    }

    #[test]
    fn a_block_is_found_again_under_any_marker() {
        for (marker, expected) in [
            ("# {mark}\n", "a\n# BEGIN\ny\n# END\n"),
            ("#\n# {mark}", "a\n#\n# BEGIN\ny\n#\n# END\n"),
            ("# ours", "a\n# ours\ny\n# ours\n"),
        ] {
            let host = crate::test_host();
            host.write("f", "a\n").converge("blockinfile", json!({"path": "f", "block": "x", "marker": marker}));
            host.converge("blockinfile", json!({"path": "f", "block": "y", "marker": marker}));
            assert_eq!(host.read("f"), expected);
            host.converge("blockinfile", json!({"path": "f", "state": "absent", "marker": marker}));
            assert_eq!(host.read("f"), "a\n");
        }
        let host = crate::test_host();
        host.write("f", "\na\n\n").converge("blockinfile", json!({"path": "f", "block": "x", "marker": ""}));
        assert_eq!(host.read("f"), "\na\n\n\nx\n\n");
    }

    #[test]
    fn a_block_is_found_and_kept_as_an_editor_saved_it() {
        for (mark, ending) in [("\u{feff}", "\n"), ("", "\r\n"), ("\u{feff}", "\r\n")] {
            let host = crate::test_host();
            let saved = |block: &str| format!("{mark}# BEGIN\n{block}\n# END\n\nb\n").replace('\n', ending);
            let args = |block| json!({"path": "f", "block": block, "marker": "# {mark}", "append_newline": true});
            host.write("f", saved("x\ny")).converge("blockinfile", args("z"));
            assert_eq!(host.read("f"), saved("z"));
            host.converge("blockinfile", args("x\ny"));
            assert_eq!(host.read("f"), saved("x\ny"));
            host.converge("blockinfile", args(""));
            assert_eq!(host.read("f"), format!("{mark}{ending}b{ending}"));
        }
    }

    #[test]
    fn a_stray_marker_costs_no_line() {
        let (host, block) = (crate::test_host(), "# BEGIN\nx\n# END\n");
        for text in ["# END\nmine\n# BEGIN\n", "# BEGIN\nmine\n", "mine\n# END\n"] {
            let args = json!({"path": "f", "block": "x", "marker": "# {mark}", "insertbefore": "BOF"});
            host.write("f", text).converge("blockinfile", args);
            assert_eq!(host.read("f"), format!("{block}{text}"));
        }
        host.refuses("blockinfile", json!({"path": "f", "block": "x", "marker": "mine"}))
            .saying("does not tell where the block is");
        host.refuses("blockinfile", json!({"path": "f", "block": block, "marker": "# {mark}"}))
            .saying("holds one of its own markers");
    }
}
