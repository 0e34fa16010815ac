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

/// Saves each block that starts with `# FILE`, and runs each `$ COMMAND` of a `console` block. Returns the number of commands.
///
/// The lines below a command must be in its output, in order, with `...` for any text. A command without such lines must
/// succeed. `TOKEN` stands for the one that an earlier command has printed.
pub fn follow(text: &str, controller: &Controller) -> usize {
    controller.write_script("bin/errand", &format!("exec '{}' \"$@\"", errand_binary().display()));
    let (mut count, mut token) = (0, String::new());
    for (language, block) in blocks(text) {
        if let Some(name) = block.lines().next().and_then(|line| line.strip_prefix("# ")) {
            controller.write(name, block);
        }
        for step in format!("\n{block}").split("\n$ ").skip(1).filter(|_| language == "console") {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let report = controller.program(Path::new("sh")).args(&["-c", &command.replace("TOKEN", &token)]).run();
            let report = if shown.trim().is_empty() { report.succeeds() } else { report };
            let mut printed = report.output.lines().map(str::trim_end);
            for line in shown.lines().filter(|line| !["", "..."].contains(line)) {
                let is_there = printed.any(|other| is_like(other, line));
                assert!(is_there, "`{command}` did not print {line:?} in its place:\n{}", report.output);
            }
            if report.output.contains(" --resume ") {
                token = report.token();
            }
            count += 1;
        }
    }
    count
}

fn is_like(line: &str, pattern: &str) -> bool {
    let pattern = Vec::from_iter(pattern.split("...").map(regex_lite::escape)).join(".*");
    regex_lite::Regex::new(&format!("^{pattern}$")).unwrap().is_match(line)
}
