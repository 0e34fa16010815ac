use protocol::ActionData;
use sdk::prelude::*;

module! {
    /// Look up a task that was started with `async`
    ///
    /// Once the job has finished, the result is that of its module. Use the same `become` user that started it:
    /// the job's state is a file in that user's `async_dir`.
    name: "async_status",
    params: Params,
    run: run,
    features: [Check, OverShell, NoAsync, Irreplaceable, ReplaceableInAnsible, KeepsOwnFiles],
    returns: {
        /// The job's id.
        ansible_job_id: str,
        /// Whether the job has started.
        started: bool,
        /// Whether the job has finished.
        finished: bool,
        /// The file that holds the job's state.
        results_file: str,
        /// The file that `mode: cleanup` removed.
        erased: str,
    },
    examples: "
- name: Start a long job and go on
  command: /usr/local/bin/reindex
  async: 3600
  poll: 0
  register: reindex

- name: Wait for it
  async_status:
    jid: '{{ reindex.ansible_job_id }}'
  register: job
  until: job is finished
  retries: 120
  delay: 30
",
}

choices! { Mode { Status = "status", Cleanup = "cleanup" } }

params! {
    Params {
        /// The `ansible_job_id` that starting the job returned.
        jid: String,
        /// `cleanup` forgets the job, without stopping it or waiting for it.
        mode: Mode = "status",
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let folder = if let ActionData::JobFolder(folder) = target.action_data() { folder } else { "~/.ansible_async" };
    let path = target.job_file(folder, &params.jid);
    let mut result = fields! { ansible_job_id: params.jid, stdout: "", stderr: "" };
    result.insert(if params.mode == Mode::Cleanup { "erased" } else { "results_file" }.into(), path.as_str().into());
    // An id comes from a host's answer, and must not name any other file.
    if params.jid.contains('/') || !target.is_file(&path) {
        result.extend(fields! { started: true, finished: true });
        return Err(Failure::new("could not find job").with(result).parameter("jid"));
    }
    if params.mode == Mode::Cleanup {
        target.without_reporting(|target| target.apply(step::Remove(&path)))?;
        result.extend(fields! { started: false, finished: false });
        return Ok(result);
    }
    let state: JsonMap = serde_json::from_slice(&target.read(&path)?)
        .map_err(|_| failure!("Could not parse the job's state in {path}").with(fields! { finished: true }))?;
    result.extend(fields! { started: true, finished: true });
    result.extend(state);
    Ok(result)
}

#[cfg(test)]
mod tests {
    use protocol::ModuleRequest;
    use sdk::prelude::*;
    use sdk::system::{Native, NoPeer};
    use serde_json::json;

    #[test]
    fn an_id_cannot_reach_outside_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let (jobs, other) = (folder.path().join("jobs"), folder.path().join("other"));
        std::fs::create_dir(&jobs).unwrap();
        std::fs::write(&other, "{}").unwrap();
        let request = ModuleRequest {
            module: "async_status".into(),
            args: fields! { jid: "../other", mode: "cleanup" },
            action_data: protocol::ActionData::JobFolder(jobs.display().to_string()),
            ..ModuleRequest::default()
        };
        assert_eq!(
            sdk::execute_module(&super::MODULE, &request, &Native, &NoPeer).result["msg"],
            json!("could not find job")
        );
        assert!(other.exists());
    }
}
