//! The static program, and its wheel, tarball and .deb on a Debian without Rust.

use std::path::PathBuf;

use errand_tests::hosts::{Controller, Debian, build_root};
use errand_tests::manual::{blocks, getting_started};
use errand_tests::{errand_binary, require, workspace_root};

/// `make static-program` builds it.
fn static_errand() -> PathBuf {
    errand_binary().with_file_name("test-programs/errand-static")
}

#[test]
fn it_runs_in_a_root_that_has_only_busybox() {
    require!();
    let here = Controller::default();
    build_root(&here.path("root"));
    let (errand, examples) = (static_errand(), workspace_root().join("examples"));
    here.shell(&format!("cp {} root/bin/errand; cp -r {} root", errand.display(), examples.display()));
    let run = "chroot root /bin/errand playbook -i localhost, -c local -e root=/srv/example /examples/site.yml";
    let output = here.shell(&format!("unshare --mount --pid --fork --mount-proc=root/proc {run}"));
    assert!(output.contains("changed: [localhost]") && output.contains("failed=0"), "{output}");
}

#[test]
fn the_runner_has_no_resolver_which_would_be_large_and_could_crash() {
    let runner =
        std::fs::read(errand_binary().with_file_name(format!("errand-runner-{}", std::env::consts::ARCH))).unwrap();
    assert!(!runner.windows(8).any(|bytes| bytes == b"gai.conf"));
}

#[test]
fn it_knows_the_users_and_host_names_of_other_name_services() {
    require!("getent");
    let here = Controller::default();
    here.write("nsswitch.conf", "passwd: files extrausers\ngroup: files extrausers\nhosts: myhostname\n");
    here.write("extra/passwd", "visitor:x:4711:4711::/home/away:/bin/sh\n");
    here.write("owner.j2", "{{ template_uid }} {{ '~visitor' | expanduser }}");
    let server = errand_tests::api::Api::scripted(vec![errand_tests::api::reply(404, &[], serde_json::json!({}))]);
    let (errand, url) = (static_errand().display().to_string(), server.url.replace("127.0.0.1", "web.localhost"));
    here.write(
        "inside.sh",
        format!(
            "mount --bind nsswitch.conf /etc/nsswitch.conf; mount --bind extra /var/lib/extrausers; chown 4711 owner.j2
             {errand} adhoc localhost -m debug -a \"msg={{{{ lookup('template', 'owner.j2') }}}}\"
             {errand} adhoc all -i web.localhost:1, -m ping; {errand} galaxy role install {url}/role.tar.gz; true"
        ),
    );
    let output = here.shell("unshare --mount sh inside.sh 2>&1");
    for expected in ["visitor /home/away", "port 1: Connection refused", "The server answered 404"] {
        assert!(output.contains(expected), "{output}");
    }
}

#[test]
fn in_a_virtual_environment_it_finds_the_ansible_core_beside_it() {
    let Some(python) = errand_tests::ansible_python() else { return };
    let here = Controller::default();
    here.write(
        "filter_plugins/mine.py",
        "class FilterModule:\n    def filters(self):\n        return {'twice': lambda x: x * 2}\n",
    );
    here.write("site.yml", "- {hosts: localhost, gather_facts: false, tasks: [debug: {msg: '{{ 21 | twice }}'}]}");
    here.write("own/pyvenv.cfg", "");
    here.write("own/bin/ansible-console", format!("#!{}\n", python.display()));
    let errand = static_errand().display().to_string();
    let output = here.shell(&format!(
        "cp {errand} own/bin/errand; ln -s own/bin/errand; env -i HOME=$PWD ./errand playbook site.yml"
    ));
    assert!(output.contains("\"msg\": 42"), "{output}");
}

#[test]
fn each_package_installs_and_runs_the_example() {
    require!("docker", "debootstrap", "dpkg-deb", "man");
    let (here, debian) = (Controller::default(), Debian::base());
    let pack = workspace_root().join("scripts/pack");
    let mut command = std::process::Command::new(pack);
    errand_tests::hosts::output_of(command.env("GZIP_LEVEL", "1").arg(static_errand()).arg(here.path("out")));
    here.shell(&format!("docker cp out {}:/opt/out", debian.name));
    let manual = getting_started("Install");
    let as_the_manual_says = |start: &str| {
        let command = blocks(&manual).flat_map(|(_, block)| block.lines()).find(|line| line.starts_with(start));
        debian.run(&format!("cd /opt/out; {}", command.unwrap()))
    };
    as_the_manual_says("sha256sum");
    debian.run("! command -v python3");
    let runs_the_example = |prefix: &str| {
        let flags = format!("-i localhost, -c local -e root=/srv{prefix} {prefix}/share/errand/examples/site.yml");
        assert!(debian.run(&format!("errand playbook {flags}")).contains("changed: [localhost]"));
        assert!(debian.run(&format!("{prefix}/lib/errand/bin/ansible-playbook {flags}")).contains("changed=0"));
        let completion = format!(
            ". {prefix}/share/bash-completion/completions/errand; COMP_WORDS=(errand lint --sk); COMP_CWORD=2; \
             _errand errand --sk lint; echo $COMPREPLY"
        );
        assert_eq!(debian.run(&format!("bash -c '{completion}'")), "--skip-list");
    };
    as_the_manual_says("sudo apt");
    debian.run("! command -v ansible-playbook");
    runs_the_example("/usr");
    debian.run("dpkg -r errand; test ! -e /usr/lib/errand");
    as_the_manual_says("sudo tar");
    runs_the_example("/usr/local");
    here.shell("tar -xf out/*.tar.gz --strip-components=1 --exclude=bin; grep -q libssh2 share/doc/errand/THIRD*");
    assert!(here.shell("man -M share/man errand-test").contains("--image"));

    let with_python = Debian::tools();
    here.shell(&format!("cp /usr/share/python-wheels/pip-*.whl pip.whl; docker cp . {}:/opt/out", with_python.name));
    let installed = with_python.run(
        "! command -v cargo; cd /opt; python3 -m venv --without-pip own
         own/bin/python out/pip.whl/pip install --quiet --no-index out/out/errand-*.whl
         own/bin/errand playbook -i localhost, -c local -e root=/srv/example own/share/errand/examples/site.yml; ls own/bin",
    );
    assert!(installed.contains("changed: [localhost]") && !installed.contains("ansible-playbook"), "{installed}");
}
