//! What several modules have in common, above the framework.

pub mod archives;
pub mod file_facts;
pub mod http;
pub mod init;
pub mod operand;
pub mod text_file;
