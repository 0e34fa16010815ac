//! The `errand` program: it hands the modules and the runners to the controller's libraries, which link neither.

use transport::session::EmbeddedProgram;

/// Written by build.rs.
static RUNNERS: &[EmbeddedProgram] = include!(concat!(env!("OUT_DIR"), "/runners.rs"));

fn main() -> std::process::ExitCode {
    sdk::registry::install(modules::all().chain(cli::modules()));
    sdk::name_services::keep_to_built_in();
    module_runner::serve::serve_if_asked();
    modules::undo::run_if_asked();
    sdk::prepare_process();
    transport::session::embed_runners(RUNNERS);
    cli::main()
}
