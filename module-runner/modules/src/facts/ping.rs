use sdk::prelude::*;

module! {
    /// Check that a host can be reached and can run modules
    ///
    /// This logs in and runs a module, so it proves more than a network ping does.
    name: "ping",
    params: Params,
    run: run,
    features: [Check, OverShell, OnlyReads],
    returns: {
        /// The value of `data`.
        ping: str,
    },
    examples: "
- name: Make sure that the host answers
  ping:
",
}

params! {
    Params {
        /// What to answer. `crash` makes the task fail.
        data: String = "pong",
    }
}

fn run(params: Params, _: &mut Target) -> Result {
    if params.data == "crash" {
        bail!("Task failed: Module failed: boom");
    }
    // Lets the tests see what a bug in a module does.
    assert!(!cfg!(debug_assertions) || !params.data.starts_with("panic:"), "{}", params.data);
    Ok(fields! { ping: params.data })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn it_answers_with_its_data() {
        assert_eq!(crate::test_host().run("ping", json!({})), json!({"ping": "pong", "changed": false}));
        crate::test_host().refuses("ping", json!({"data": "crash"})).saying("boom");
    }
}
