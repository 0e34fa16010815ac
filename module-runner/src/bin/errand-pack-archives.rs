//! The program with the modules that declare `pack: Archives`.

use protocol::Pack;

static MODULES: modules::Table = modules::table(Some(Pack::Archives));

fn main() -> std::process::ExitCode {
    module_runner::serve::packs::main(Pack::Archives, &MODULES)
}
