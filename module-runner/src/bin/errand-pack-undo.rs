//! The program with the modules that declare `pack: Undo`.

use protocol::Pack;

static MODULES: modules::Table = modules::table(Some(Pack::Undo));

fn main() -> std::process::ExitCode {
    modules::undo::run_if_asked();
    module_runner::serve::packs::main(Pack::Undo, &MODULES)
}
