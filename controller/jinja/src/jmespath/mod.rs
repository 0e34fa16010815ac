//! JMESPath, for `json_query`.
//!
//! The `jmespath` crate sorts the keys of objects and needs a copy of all data, so it would change the order of
//! results and render every variable in `hostvars`.

mod functions;
mod lexer;
mod parser;
mod search;

use base::diagnostic::Result;
use base::value::Value;

pub fn search(expression: &str, data: &Value) -> Result<Value> {
    let query = lexer::tokens(expression).and_then(parser::parse);
    search::evaluate(
        &query.map_err(|error| error.context(format!("Invalid JMESPath expression '{expression}'")))?,
        data,
    )
}
