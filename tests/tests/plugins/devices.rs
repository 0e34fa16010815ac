//! Tasks that ansible-core's own executor runs: on a simulated switch, and under PowerShell on this machine.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use errand_tests::hosts::{Invocation, eventually, skip};
use errand_tests::{cache_folder, supported_cores};

use crate::Project;

/// What tests/install-devices has put at this path in the cache.
fn installed(path: &str) -> Option<PathBuf> {
    Some(cache_folder().join(path)).filter(|path| path.exists() || skip("tests/install-devices has not been run"))
}

/// Lets any of the releases import paramiko, requests and pywinrm.
pub fn with_libraries(run: Invocation) -> Option<Invocation> {
    let python = std::fs::read_dir(installed("devices/lib")?).unwrap().next()?.unwrap().path();
    Some(run.env("PYTHONPATH", python.join("site-packages")))
}

const SWITCH: &str = r##"import sys
from fakenos import FakeNOS
host = {"username": "admin", "password": "cable-pass", "port": int(sys.argv[1]), "platform": "cisco_ios"}
with FakeNOS({"hosts": {"core7": host}}) as network:
    privilege = {"output": "Current privilege level is 15", "help": "", "prompt": "{base_prompt}#"}
    network.hosts["core7"].nos.commands["show privilege"] = privilege
    print("up", flush=True)
    sys.stdin.read()
"##;

/// It lives for as long as this holds its input.
struct Switch(Child);

impl Switch {
    /// It becomes the project's host `sw`.
    fn start(project: &Project) -> Option<Self> {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(installed("devices/bin/python")?);
        command.args(["-c", SWITCH, &port.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut switch = Self(command.stderr(Stdio::null()).spawn().unwrap());
        assert!(BufReader::new(switch.0.stdout.take().unwrap()).lines().next().is_some(), "the switch did not start");
        let login = "ansible_user=admin ansible_password=cable-pass ansible_host_key_checking=false";
        let kind = "ansible_connection=ansible.netcommon.network_cli ansible_network_os=cisco.ios.ios";
        project.files.write("hosts.ini", format!("sw ansible_host=127.0.0.1 ansible_port={port} {login} {kind}"));
        Some(switch)
    }
}

impl Drop for Switch {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A task that adds the id of each daemon of the run to the file `daemons`.
const LIST_DAEMONS: &str = "- {shell: \"cut -d' ' -f1 ~/.ansible/tmp/*/persistent/*.daemon >>daemons\", delegate_to: localhost, become: false}";

fn has_daemons(project: &Project) -> bool {
    let is_running = |process: &str| PathBuf::from("/proc").join(process).join("exe").exists();
    project.files.shell("cat daemons").lines().any(is_running)
}

#[test]
fn a_switch_keeps_one_connection_until_it_is_reset() {
    let Some(project) = Project::new() else { return };
    let Some(_switch) = Switch::start(&project) else { return };
    let tasks = format!(
        "- gather_facts: {{gather_subset: min}}\n{LIST_DAEMONS}\n\
         - {{cisco.ios.ios_command: {{commands: ['{{{{ item }}}}']}}, loop: [show clock, show running-config], register: shown}}\n\
         {LIST_DAEMONS}\n- meta: reset_connection\n\
         - {{ansible.netcommon.cli_command: {{command: show nothing}}, ignore_errors: true, register: refused}}\n{LIST_DAEMONS}\n\
         - assert: {{that: [ansible_net_hostname == 'core7', \"'hostname core7' in shown.results[1].stdout[0]\", \
           \"'Invalid input' in refused.msg\"]}}"
    );
    let run = with_libraries(project.tasks(&tasks)).unwrap().args(&["--become", "--become-method=enable"]);
    run.run().succeeds().never_says("cable-pass");
    let daemons = project.files.shell("cat daemons");
    let daemons: Vec<_> = daemons.lines().collect();
    assert!(matches!(daemons[..], [first, second, third] if first == second && second != third), "{daemons:?}");
    assert!(!has_daemons(&project));
    assert_eq!(project.files.shell("ls .ansible/pc"), "");
}

#[test]
fn a_persistent_connection_ends_when_errand_is_killed() {
    let Some(project) = Project::new() else { return };
    let Some(_switch) = Switch::start(&project) else { return };
    let tasks = format!(
        "- ansible.netcommon.cli_command: {{command: show clock}}\n{LIST_DAEMONS}\n- {{name: rest, pause: {{seconds: 600}}}}"
    );
    let (_, oldest) = supported_cores().remove(0);
    let run = with_libraries(project.tasks(&tasks)).unwrap().env("ERRAND_ANSIBLE_CORE_PYTHON", oldest);
    let running = run.var("ansible_connect_timeout", "600").start();
    running.await_output("TASK [rest]");
    assert!(has_daemons(&project));
    running.signal(libc::SIGKILL);
    assert!(eventually(|| !has_daemons(&project)));
}

const GREET: &str = r#"#!powershell
#AnsibleRequires -CSharpUtil Ansible.Basic
$spec = @{ options = @{ name = @{ type = 'str'; required = $true } }; supports_check_mode = $true }
$module = [Ansible.Basic.AnsibleModule]::Create($args, $spec)
$module.Result.said = "Hello $($module.Params.name) $($module.CheckMode) $env:MARK"
$module.ExitJson()
"#;

#[test]
fn powershell_modules_run_under_pwsh() {
    let (Some(project), Some(pwsh)) = (Project::new(), installed("powershell/bin/pwsh")) else { return };
    project.files.write("library/greet.ps1", GREET);
    let tasks = "- {greet: {name: !unsafe '{{ 1 }}'}, environment: {MARK: m}, check_mode: true, register: own}\n\
        - {ansible.windows.win_ping: {data: pang}, register: theirs}\n\
        - {ansible.windows.win_copy: {content: hi, dest: '{{ playbook_dir }}/copied'}}\n\
        - assert: {that: [\"own.said == 'Hello {' + '{ 1 }' + '} True m'\", theirs.ping == 'pang']}";
    let run = project.tasks(tasks).args(&["--limit=one"]).env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    run.var("ansible_pwsh_interpreter", pwsh.to_str().unwrap()).run().succeeds();
    assert_eq!(project.files.shell("cat copied"), "hi");
}

#[test]
fn a_windows_host_that_is_down_is_unreachable() {
    let Some(project) = Project::new() else { return };
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let login = format!("ansible_host=127.0.0.1 ansible_port={port} ansible_user=admin ansible_password=cable-pass");
    let hosts = format!(
        "one ansible_connection=winrm ansible_winrm_scheme=http {login}\n\
         two ansible_shell_type=powershell ansible_host=127.0.0.1 ansible_port={port}\nthree ansible_connection=local"
    );
    project.files.write("hosts.ini", hosts);
    let Some(run) = with_libraries(project.tasks("- raw: echo")) else { return };
    let report = run.run().counts("one", "unreachable=1").counts("two", "unreachable=1").counts("three", "ok=1");
    report.says("Connection refused").never_says("cable-pass");
}
