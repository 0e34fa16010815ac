//! The program with the modules that declare `pack: Packages`.

use protocol::Pack;

static MODULES: modules::Table = modules::table(Some(Pack::Packages));

fn main() -> std::process::ExitCode {
    module_runner::serve::packs::main(Pack::Packages, &MODULES)
}
