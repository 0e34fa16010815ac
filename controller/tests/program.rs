//! What `main` hands over arrives. Since this test exists, `cargo test` builds the `errand` that all the others run.

use std::process::Command;

#[test]
fn the_program_has_the_modules_and_their_pages() {
    let output = Command::new(env!("CARGO_BIN_EXE_errand")).args(["doc", "lineinfile"]).output().unwrap();
    let page = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && page.contains("insertafter") && page.contains("EXAMPLES"), "{page}");
}
