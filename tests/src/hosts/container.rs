//! A container imported from the busybox root.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Host, build_root, eventually, output_of};

pub struct Container {
    host: Host,
    pub name: String,
    /// The program, and the flags that go before its subcommand.
    engine: Vec<String>,
    /// The container lives for as long as this holds its stdin, so it cannot outlive the tests.
    client: Child,
    _folder: TempDir,
}

impl Container {
    pub fn docker() -> Self {
        Self::start(tempfile::tempdir().unwrap(), vec!["docker".into()], &[], "ansible_connection=docker")
    }

    /// With storage of its own.
    pub fn podman() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let flags = format!(
            "--root={0}/storage --runroot={0}/run --tmpdir={0}/tmp --storage-driver=vfs --cgroup-manager=cgroupfs \
             --events-backend=none --runtime=runc",
            folder.path().display()
        );
        let variables = format!("ansible_connection=containers.podman.podman ansible_podman_extra_args='{flags}'");
        let engine = ["podman"].into_iter().chain(flags.split(' ')).map(str::to_owned).collect();
        Self::start(folder, engine, &["--ulimit=nofile=1024", "--ulimit=nproc=1024"], &variables)
    }

    fn start(folder: TempDir, engine: Vec<String>, flags: &[&str], variables: &str) -> Self {
        let name = format!("errand-test-{:x}", fastrand::u64(..));
        let (root, archive) = (folder.path().join("root"), folder.path().join("root.tar"));
        build_root(&root);
        output_of(Command::new("tar").arg("-C").arg(root).arg("-cf").arg(&archive).arg("."));
        output_of(command(&engine).arg("import").arg(archive).arg(&name));

        let mut run = command(&engine);
        run.args(["run", "-i", "--network=none", "--tmpfs=/tmp:exec,mode=1777", "--name", &name]).args(flags);
        run.args([&name, "/bin/sh", "-c", "echo up; /bin/cat >/dev/null; exit"]);
        let mut client = run.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        assert!(BufReader::new(client.stdout.take().unwrap()).lines().next().is_some(), "{run:?} failed");
        let mut init = 0;
        assert!(eventually(|| {
            init = output_of(command(&engine).args(["container", "inspect", "--format={{.State.Pid}}", &name]))
                .parse()
                .unwrap();
            init != 0
        }));
        let host = Host::new(init, "", format!("{variables} ansible_host={name}"), String::new());
        Self { host, name, engine, client, _folder: folder }
    }

    /// `verb` is `pause` or `unpause`.
    pub fn order(&self, verb: &str) {
        output_of(command(&self.engine).args([verb, &self.name]));
    }

    /// The container stays, without a process.
    pub fn stop(&mut self) {
        self.client.wait().unwrap();
    }
}

fn command(engine: &[String]) -> Command {
    let mut command = Command::new(&engine[0]);
    command.args(&engine[1..]);
    command
}

impl Deref for Container {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        // A paused container would never see the end of its input.
        _ = command(&self.engine).args(["unpause", &self.name]).output();
        _ = self.client.wait();
        for removal in ["rm", "rmi"] {
            _ = command(&self.engine).args([removal, "--force", &self.name]).output();
        }
    }
}
