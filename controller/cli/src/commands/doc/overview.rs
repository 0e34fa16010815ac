//! The manual's page of all native modules, in Markdown.

use sdk::params::{Opt, Params};
use sdk::target::FileAttributes;
use sdk::{Feature, Module};

use super::json::options;
use super::{listed, summary};

const INTRODUCTION: &str = "\
# Modules

<!-- Written by `errand generate modules` from the modules' declarations. Do not edit it. -->

These modules are native, and need no collection installed. `errand doc MODULE` explains each option and return value,
`-s` gives a task to start from, and `-j` prints JSON in `ansible-doc`'s shape. [A page of its own](module-differences.md)
lists where they differ from Ansible's, and [Your own content](own-content.md) says how other modules run.

A **bold** option is required, and aliases follow a slash. `free_form` is text after the module's name, as in
`command: uptime`. Under Modes, `check` says that a module predicts its changes under `--check`, where the others are
skipped, and `diff` that it shows them under `--diff`. `runner` marks those that cannot run in the
[shell mode](runner.md#choose-how-modules-run).
";

const REFUSALS: &str = "
## Refused options

A task that gives one of these a value other than its default, or than those that `errand doc` lists, fails, naming the
option. If Ansible's own module is [installed on the controller](own-content.md#which-module-a-name-means), that one
takes over instead.

| Module | Option | Why it is refused |
|---|---|---|
";

pub fn overview() -> String {
    let modules = listed(&[]);
    let file_options = Vec::from_iter(options(FileAttributes::SPEC).into_iter().map(option_names));
    let mut page = format!("{INTRODUCTION}\n*File options* stands for {}.\n", file_options.join(", "));
    for collection in modules.chunk_by(|left, right| left.collection == right.collection) {
        page +=
            &format!("\n## {}\n\n| Module | Does | Modes | Options |\n|---|---|---|---|\n", collection[0].collection);
        page.extend(collection.iter().map(|module| row(module, &file_options)));
    }
    page += REFUSALS;
    for module in modules {
        let refusal = |option: &Opt| Some(format!("| `{}` | `{}` | {} |\n", module.name, option.name, option.refusal?));
        page.extend(module.spec.options().into_iter().filter_map(refusal));
    }
    page
}

fn row(module: &Module, file_options: &[String]) -> String {
    let names: String = module.aliases.iter().map(|alias| format!("/`{alias}`")).collect();
    let modes = [
        ("check", module.has(Feature::Check)),
        ("check in part", module.has(Feature::PartialCheck)),
        ("diff", module.has(Feature::Diff)),
        ("runner", module.run.is_some() && !module.has(Feature::OverShell)),
    ];
    let modes = Vec::from_iter(modes.into_iter().filter_map(|(mode, holds)| holds.then_some(mode)));
    let mut usable = options(module.spec);
    usable.retain(|(_, option)| !option.is_refused());
    usable.sort_by_key(|(_, option)| !option.is_required());
    let mut usable = Vec::from_iter(usable.into_iter().map(option_names));
    if file_options.iter().all(|option| usable.contains(option)) {
        usable.retain(|option| !file_options.contains(option));
        usable.push("*file options*".into());
    }
    format!("| `{}`{names} | {} | {} | {} |\n", module.name, summary(module), modes.join(", "), usable.join(", "))
}

fn option_names((name, option): (&str, &Opt)) -> String {
    let emphasis = if option.is_required() { "**" } else { "" };
    let aliases: String = option.aliases.iter().map(|alias| format!("/`{alias}`")).collect();
    format!("{emphasis}`{name}`{emphasis}{aliases}")
}
