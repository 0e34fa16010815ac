//! What the end-to-end tests and the benchmarks share.

pub mod api;
mod binary;
pub mod cases;
pub mod hosts;
pub mod manual;
pub mod soak;

pub use binary::{
    ansible_python, ansible_tools, build_folder, cache_folder, errand_binary, errand_links, supported_cores,
    test_program, workspace_root,
};
