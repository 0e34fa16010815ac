//! errand beside ansible-core, Mitogen, Volant, OpenSSH and rsync, on the same hosts in one run. It prints Markdown.
//!
//! Arguments choose sections. `--tasks=N` sets the length of the plays of `links`.

mod bounds;
mod content;
mod files;
mod journal;
mod links;
mod overhead;
mod plugins;
mod python;
mod roles;
mod scale;
mod stage;
mod tools;

use std::process::ExitCode;

use errand_tests::hosts::has_prerequisites;

const SECTIONS: &[(&str, fn())] = &[
    ("roles", roles::converged),
    ("overhead", overhead::per_task),
    ("become", overhead::under_become),
    ("facts", overhead::facts),
    ("start", overhead::start_up),
    ("journal", journal::beside_none),
    ("plugins", plugins::actions_and_ara),
    ("python", python::modules_and_lending),
    ("loopback", links::loopback),
    ("delayed", links::delayed),
    ("narrow", links::narrow),
    ("docker", links::docker),
    ("trips", links::round_trips),
    ("tree", files::tree),
    ("large", files::large_file),
    ("tools", tools::beside_plain_tools),
    ("hosts", scale::many_hosts),
    ("logins", scale::beside_bare_logins),
    ("inventory", scale::large_inventory),
    ("content", content::beside_ansible),
    ("linear", bounds::linear),
    ("refusals", bounds::refusals),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--tasks=")).collect();
    let names = Vec::from_iter(SECTIONS.iter().map(|(name, _)| *name));
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("There is no section '{unknown}'. Choose among: {}", names.join(" "));
        return ExitCode::FAILURE;
    }
    if !has_prerequisites(&["docker", "python3", "rsync", "time"]) {
        return ExitCode::FAILURE;
    }
    for (name, section) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        println!("\n## {name}\n");
        section();
    }
    ExitCode::SUCCESS
}
