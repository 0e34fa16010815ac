//! The README and the pages under docs/ say what is so.

use std::fs;
use std::path::{Path, PathBuf};

use errand_tests::hosts::Controller;
use errand_tests::manual::{blocks, follow, getting_started};
use errand_tests::{errand_binary, workspace_root};
use regex_lite::Regex;

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(workspace_root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    docs.chain(["README.md", "tests/cases/README.md"].map(|name| workspace_root().join(name))).collect()
}

/// A page without its fenced blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|character: char| !character.is_alphanumeric() && !"-_".contains(character), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let (mut count, mut broken) = (0, Vec::new());
    for page in pages() {
        for found in link.captures_iter(&prose(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name("").join(&found[1]) };
            let has = |anchor: regex_lite::Match| anchors(&target).iter().any(|known| known == anchor.as_str());
            if !target.exists() || !found.get(2).is_none_or(has) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
            count += 1;
        }
    }
    assert!(count > 50 && broken.is_empty(), "of {count} links, these lead nowhere: {broken:#?}");
}

#[test]
fn the_readme_lists_every_page_and_the_commands_page_every_command() {
    let readme = prose(&workspace_root().join("README.md"));
    for page in pages().iter().filter_map(|page| page.strip_prefix(workspace_root().join("docs")).ok()) {
        assert!(readme.contains(&format!("](docs/{}) |", page.display())), "the README lacks {page:?}");
    }
    let (help, page) = (Controller::default().errand(&["--help"]).run(), workspace_root().join("docs/commands.md"));
    let names = |pattern: &str, text: &str| {
        let mut names = Vec::from_iter(Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()));
        names.sort();
        names
    };
    let mut commands = names(r"(?m)^  (\w+) ", &help.output);
    commands.retain(|name| name != "help");
    assert_eq!(names(r"(?m)^\| `errand (\w+)", &prose(&page)), commands);
}

#[test]
fn the_modules_page_is_current() {
    let generated = Controller::default().errand(&["generate", "modules"]).run().succeeds();
    let generated = generated.says("| `lineinfile` |").says("| `uri` | `use_gssapi` |").output;
    let committed = fs::read_to_string(workspace_root().join("docs/modules.md")).unwrap();
    assert!(generated == committed, "run `errand generate modules > docs/modules.md`");
}

#[test]
fn getting_started_goes_as_it_says() {
    let controller = Controller::default();
    for section in ["An inventory", "A playbook", "Look, then run", "Run it again"] {
        assert!(follow(&getting_started(section), &controller) > 0, "{section}");
    }
}

#[test]
fn every_other_page_goes_as_it_says() {
    // The first needs a real host, and the second a collection.
    let is_local = |page: &PathBuf| !page.ends_with("getting-started.md") && !page.ends_with("python-modules.md");
    let mut count = 0;
    for page in pages().into_iter().filter(is_local) {
        let controller = Controller::default();
        let start = getting_started("An inventory") + &getting_started("A playbook");
        follow(&start.replace("```console", "```text"), &controller);
        count += follow(&fs::read_to_string(page).unwrap(), &controller);
    }
    assert!(count > 40, "{count}");
}

#[test]
fn every_command_that_needs_other_hosts_has_only_flags_that_exist() {
    let (controller, mut count) = (Controller::default(), 0);
    let command = Regex::new(r"(?m)^(?:\w+=\S+ )*(errand (?:'[^']*'|[^|#<&\n])*)").unwrap();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap().replace("\\\n", "");
        for (_, block) in blocks(&text).filter(|(language, _)| *language == "sh") {
            for found in command.captures_iter(block) {
                controller.shell(&format!("'{}'{} --help", errand_binary().display(), &found[1]["errand".len()..]));
                count += 1;
            }
        }
    }
    assert!(count > 40, "{count}");
}
