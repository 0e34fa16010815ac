//! errand beside ansible-core on other people's content. It prints Markdown, and fails if the two differ.
//!
//! Arguments choose sections.

mod examples;
mod loading;
mod modules;
mod roles;
mod tools;

use std::process::ExitCode;

/// Each returns its differences.
type Section = fn(&tools::Tools) -> Vec<String>;

const SECTIONS: [(&str, Section); 5] = [
    ("examples", examples::compare),
    ("loading", loading::compare),
    ("roles", roles::compare),
    ("bare", roles::without_python),
    ("modules", modules::start_on_lent_python),
];

fn main() -> ExitCode {
    let (wanted, names): (Vec<String>, _) = (std::env::args().skip(1).collect(), SECTIONS.map(|(name, _)| name));
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("There is no section '{unknown}'. Choose among: {}", names.join(" "));
        return ExitCode::FAILURE;
    }
    let (tools, mut count) = (tools::Tools::new(), 0);
    for (name, section) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        println!("\n## {name}\n");
        let differences = section(&tools);
        differences.iter().for_each(|difference| println!("\n{difference}"));
        count += differences.len();
    }
    println!("\n{count} differences");
    if count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
