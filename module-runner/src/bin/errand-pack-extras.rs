//! The program with the modules that declare `pack: Extras`.

use protocol::Pack;

static MODULES: modules::Table = modules::table(Some(Pack::Extras));

fn main() -> std::process::ExitCode {
    module_runner::serve::packs::main(Pack::Extras, &MODULES)
}
