//! The program with the modules that declare `pack: Http`.

use protocol::Pack;

static MODULES: modules::Table = modules::table(Some(Pack::Http));

fn main() -> std::process::ExitCode {
    module_runner::serve::packs::main(Pack::Http, &MODULES)
}
