//! The program with the modules that declare `pack: Rare`.

use protocol::Pack;

static MODULES: modules::Table = modules::table(Some(Pack::Rare));

fn main() -> std::process::ExitCode {
    module_runner::serve::packs::main(Pack::Rare, &MODULES)
}
