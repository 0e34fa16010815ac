//! `collection build`, `download` and `verify`, and signatures.

use errand_tests::hosts::Controller;
use errand_tests::require;
use serde_json::{Value, json};

use super::{configure, galaxy, installed, stocked};

const NET: &str = "found/ansible_collections/acme/net";

#[test]
fn ansible_galaxy_builds_the_same_files_and_each_installs_and_verifies_the_others() {
    let Some(python) = errand_tests::ansible_python() else { return };
    let project = crate::project();
    configure(&project, "server = http://127.0.0.1:1");
    project.write(
        "src/galaxy.yml",
        "{namespace: acme, name: net, version: 1.0.0, readme: README.md, authors: [a], build_ignore: ['*.tmp']}",
    );
    project.write_script("src/plugins/modules/probe", "true");
    project.shell("cd src; echo hi > README.md; ln -s README.md link; touch left.tmp; mkdir empty");
    let ours = format!("{} galaxy collection", errand_tests::errand_binary().display());
    let theirs = format!("LANG=C.UTF-8 {} collection", python.with_file_name("ansible-galaxy").display());
    let outcome = |builder: &str, user: &str| {
        project.shell(&format!(
            "rm -rf found out; {builder} build src --output-path out; tar tzf out/* | tr -d / | sort; {user} install out/* >&2
             {user} verify acme.net --offline | grep -v hash; find found -printf '%p %m\n' | sort"
        ))
    };
    assert_eq!(outcome(&theirs, &ours), outcome(&ours, &theirs));
    galaxy(&project, "collection build src --output-path out").run().exits(1).says("already exists");
    let sum = project.shell("sha256sum out/*; touch -d yesterday src/README.md");
    galaxy(&project, "collection build src --output-path out --force").run().succeeds();
    assert_eq!(project.shell("sha256sum out/*"), sum);
}

#[test]
fn a_download_installs_without_a_server_and_spares_the_users_requirements() {
    let (project, server) = stocked();
    project.write("requirements.yml", "collections: [acme.db]");
    galaxy(&project, "collection download -r requirements.yml -p .").run().exits(1).says("Name another folder");
    for _ in 0..2 {
        galaxy(&project, "collection download -r requirements.yml").run().succeeds();
    }
    project.shell("cmp collections/acme-net-1.10.0.tar.gz dl/net/1.10.0.tar.gz");
    server.requests();
    let errand = errand_tests::errand_binary().display().to_string();
    project
        .shell(&format!("cd collections; ANSIBLE_CONFIG=../ansible.cfg {errand} galaxy install -r requirements.yml"));
    assert_eq!((installed(&project).as_str(), server.lines().len()), ("db 1.0.0, net 1.10.0", 0));
}

#[test]
fn verify_names_what_was_changed_added_or_removed() {
    let (project, _server) = stocked();
    galaxy(&project, "collection install acme.net").run().succeeds();
    project.write(&format!("{NET}/plugins/__pycache__/probe.pyc"), "");
    galaxy(&project, "collection verify acme.net").run().succeeds().says("match the remote collection");
    galaxy(&project, "collection verify acme.net:1.9.0").run().exits(1).says("was asked for");
    galaxy(&project, "collection verify acme.db acme.net -i").run().exits(1).says("not installed").says("Successfully");
    project.append(&format!("{NET}/MANIFEST.json"), "\n");
    galaxy(&project, "collection verify acme.net --offline").run().succeeds();
    galaxy(&project, "collection verify acme.net").run().exits(1).says("    MANIFEST.json");
    project.shell(&format!("cd {NET}; mv plugins/modules/probe plugins/other"));
    galaxy(&project, "collection verify acme.net --offline")
        .run()
        .exits(1)
        .says("    plugins/other\n    plugins/modules/probe");
}

/// Makes a key, puts it into `NAME.gpg`, and signs net 2.0.0 as `NAME.asc`.
fn sign(project: &Controller, name: &str) -> Value {
    let signature = project.shell(&format!(
        "export GNUPGHOME=$PWD/{name}; mkdir -m 700 {name}; trap 'gpgconf --kill all' EXIT
         gpg -q --batch --passphrase '' --quick-gen-key {name}@example.org ed25519; gpg --export > {name}.gpg
         tar xzOf dl/net/2.0.0.tar.gz MANIFEST.json | gpg --armor --detach-sign | tee {name}.asc"
    ));
    json!({"signature": signature, "pubkey_fingerprint": "", "signing_service": "", "pulp_created": ""})
}

#[test]
fn only_signatures_by_keys_of_the_keyring_count() {
    require!("gpg");
    let (project, _server) = stocked();
    let (ours, _) = (sign(&project, "ours"), sign(&project, "stranger"));
    for version in ["2.0.0", "1.10.0"] {
        let listed = format!("\"signatures\":{}", json!([ours, ours]));
        let details = project.shell(&format!("cat dl/net/{version}.json")).replace("\"signatures\":[]", &listed);
        project.write(&format!("dl/net/{version}.json"), details);
    }
    let count = "--required-valid-signature-count";
    for (words, is_installed, message) in [
        ("acme.net".into(), true, "that is not checked"),
        ("acme.net --keyring stranger.gpg".into(), false, "NO_PUBKEY"),
        ("acme.net --keyring stranger.gpg --disable-gpg-verify".into(), true, "successfully"),
        ("acme.net --keyring stranger.gpg --signature stranger.asc".into(), true, "successfully"),
        ("acme.net --keyring absent.gpg".into(), false, "Unable to read the keyring"),
        ("acme.net:1.10.0 --keyring ours.gpg".into(), false, "BADSIG"),
        ("acme.net:1.9.0 --keyring ours.gpg".into(), true, "has no signature"),
        (format!("acme.net:1.9.0 --keyring ours.gpg {count} +1"), false, "0 of its 0"),
        (format!("acme.net --keyring ours.gpg {count} 2"), false, "1 of its 2"),
        (format!("acme.net --keyring ours.gpg {count} all --signature stranger.asc"), false, "NO_PUBKEY"),
        (
            format!(
                "acme.net --keyring ours.gpg {count} +all --signature stranger.asc --ignore-signature-status-codes NO_PUBKEY ERRSIG"
            ),
            true,
            "successfully",
        ),
        ("dl/net/1.9.0.tar.gz --keyring ours.gpg --signature ours.asc".into(), false, "BADSIG"),
        ("acme.net --keyring ours.gpg".to_owned(), true, "successfully"),
    ] {
        project.shell("rm -rf found");
        galaxy(&project, &format!("collection install {words}")).run().exits((!is_installed).into()).says(message);
        assert_eq!(project.path(NET).exists(), is_installed, "{words}");
    }
    galaxy(&project, "collection verify acme.net --offline --keyring ours.gpg").run().succeeds();
    project.append(&format!("{NET}/MANIFEST.json"), "\n");
    galaxy(&project, "collection verify acme.net --offline --keyring ours.gpg").run().exits(1).says("BADSIG");
}
