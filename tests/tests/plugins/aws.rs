//! `amazon.aws.aws_ec2`, against moto on this machine.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use errand_tests::cache_folder;
use errand_tests::hosts::{Invocation, skip};

use crate::Project;

/// It makes two instances, prints its port, and serves until its input closes.
const SERVER: &str = r#"
import logging, sys, boto3
from moto.server import ThreadedMotoServer
logging.disable()
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
port = server.get_host_and_port()[1]
ec2 = boto3.client("ec2", region_name="us-east-1", endpoint_url=f"http://127.0.0.1:{port}")
for name, role in [("north", "web"), ("south", "db")]:
    tags = {"Name": name, "Role": role, "Note": "{{ lookup('pipe', 'touch rendered') }}"}
    tags = [{"ResourceType": "instance", "Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}]
    ec2.run_instances(ImageId="ami-12c6146b", MinCount=1, MaxCount=1, TagSpecifications=tags)
print(port, flush=True)
sys.stdin.read()
"#;

const DUMMY_LOGIN: [(&str, &str); 5] = [
    ("AWS_ACCESS_KEY_ID", "testing"),
    ("AWS_SECRET_ACCESS_KEY", "testing"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_MAX_ATTEMPTS", "1"),
    ("MOTO_EC2_LOAD_DEFAULT_AMIS", "false"),
];

fn write_source(project: &Project, port: u16) {
    let source = format!(
        "plugin: amazon.aws.aws_ec2\nendpoint_url: http://127.0.0.1:{port}\nregions: [us-east-1]\nhostnames: ['tag:Name']\n\
         compose: {{ansible_connection: \"'local'\", role: ec2_tags.Role}}\ngroups: {{front: ec2_tags.Role == 'web'}}\n\
         keyed_groups: [{{key: ec2_tags.Role, prefix: role}}]\ncache: true\ncache_plugin: jsonfile\ncache_connection: cache\n"
    );
    project.files.write("inventory/2-cloud.aws_ec2.yml", source);
}

#[test]
fn instances_join_the_static_hosts_and_their_tags_are_no_templates() {
    let python: PathBuf = cache_folder().join("moto/bin/python");
    if !cache_folder().join("moto/complete").exists() {
        skip("moto is not installed");
        return;
    }
    let Some(project) = Project::new().map(|project| Project { python: python.clone(), ..project }) else { return };
    let mut server = Command::new(&python);
    server.args(["-c", SERVER]).env_clear().envs(DUMMY_LOGIN).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let mut line = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(server.stdout.take().unwrap()), &mut line).unwrap();
    write_source(&project, line.trim().parse().expect("moto has started"));
    project.files.write("inventory/1-fixed.ini", "[front]\nfixed ansible_connection=local\n");
    project.files.write("inventory/group_vars/role_web.yml", "port: 80\n");
    let play = "- hosts: role_web\n  gather_facts: false\n  tasks:\n    \
                - debug: {msg: \"{{ groups.front | join('+') }} {{ port }} {{ hostvars.south.role }} {{ ec2_tags.Note }}\"}\n";
    project.files.write("site.yml", play);
    let run = || -> Invocation {
        let command = project.on_core(project.files.errand(&["playbook", "-i", "inventory", "site.yml"]));
        DUMMY_LOGIN.iter().fold(command, |command, (name, value)| command.env(name, value))
    };
    let expected = "fixed+north 80 db {{ lookup('pipe', 'touch rendered') }}";
    run().run().succeeds().says(expected).counts("north", "ok=1");

    drop(server.stdin.take());
    server.wait().unwrap();
    // The port stays this test's own, and hangs up on whoever comes.
    let closed = TcpListener::bind("127.0.0.1:0").unwrap();
    write_source(&project, closed.local_addr().unwrap().port());
    std::thread::spawn(move || closed.incoming().for_each(drop));
    run().run().succeeds().says(expected);
    run()
        .args(&["--flush-cache"])
        .run()
        .exits(1)
        .says("inventory plugin 'amazon.aws.aws_ec2' failed")
        .never_says("PLAY");
    assert!(!project.files.path("rendered").exists());
}
