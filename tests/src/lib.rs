//! What the end-to-end tests and the benchmarks share.

pub mod api;
mod binary;
pub mod cases;
pub mod hosts;
pub mod manual;

pub use binary::{
    ansible_python, build_binary, cache_folder, errand_binary, errand_links, static_example_modules, workspace_root,
};
