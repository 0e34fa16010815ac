//! Follows a page of the manual as its reader would.

use std::path::Path;

use crate::hosts::Controller;
use crate::{errand_binary, workspace_root};

/// The text under a `##` heading of docs/getting-started.md.
pub fn getting_started(heading: &str) -> String {
    let page = std::fs::read_to_string(workspace_root().join("docs/getting-started.md")).unwrap();
    let (_, rest) = page.split_once(&format!("\n## {heading}\n")).unwrap_or_else(|| panic!("no section '{heading}'"));
    rest.split("\n## ").next().unwrap().into()
}

/// The language and the content of each fenced block.
pub fn blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// Saves each block that starts with `# FILE`, and runs each `$ COMMAND` of a `console` block. The lines below a
/// command must be in its output, in order; `...` stands for the others. Returns the number of commands.
pub fn follow(text: &str, controller: &Controller) -> usize {
    controller.write_script("bin/errand", &format!("exec '{}' \"$@\"", errand_binary().display()));
    let mut count = 0;
    for (language, block) in blocks(text) {
        if language != "console" {
            let name = block.lines().next().and_then(|line| line.strip_prefix("# "));
            controller.write(name.unwrap_or_else(|| panic!("this block names no file:\n{block}")), block);
            continue;
        }
        for step in format!("\n{block}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let output = controller.program(Path::new("sh")).args(&["-c", command]).run().succeeds().output;
            let mut printed = output.lines().map(str::trim_end);
            for line in shown.lines().filter(|line| !["", "..."].contains(line)) {
                assert!(
                    printed.any(|other| other == line),
                    "`{command}` did not print {line:?} in its place:\n{output}"
                );
            }
            count += 1;
        }
    }
    count
}
