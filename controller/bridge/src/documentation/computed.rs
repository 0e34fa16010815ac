//! Documentation that is no plain string in its file, so that only running the file gives it.

use std::path::Path;

use base::collections::{PluginType, without_legacy};
use base::diagnostic::Result;
use serde::Serialize;

use crate::message::Request;
use crate::worker::Caller;
use crate::workers::Workers;

#[derive(Serialize)]
struct OfFragment<'a> {
    name: &'a str,
    constant: &'a str,
}

impl Request for OfFragment<'_> {
    const FUNCTION: &'static str = "documentation.of_fragment";
    type Reply = Option<String>;
}

#[derive(Serialize)]
struct OfPlugin<'a> {
    kind: &'a str,
    name: &'a str,
}

impl Request for OfPlugin<'_> {
    const FUNCTION: &'static str = "documentation.of_plugin";
    type Reply = Option<String>;
}

pub fn of_fragment(workers: &Workers, full_name: &str, file: &Path, constant: &str) -> Result<Option<String>> {
    call(workers, file, &OfFragment { name: without_legacy(full_name), constant })
}

pub fn of_plugin(workers: &Workers, kind: PluginType, full_name: &str, file: &Path) -> Result<Option<String>> {
    call(workers, file, &OfPlugin { kind: kind.noun(), name: without_legacy(full_name) })
}

fn call<R: Request>(workers: &Workers, file: &Path, request: &R) -> Result<R::Reply> {
    workers.require_core(&format!("The documentation in {} is computed, which", file.display()))?;
    workers.fork()?.call(request, Caller { plugin: Some(file), ..Caller::default() })
}
