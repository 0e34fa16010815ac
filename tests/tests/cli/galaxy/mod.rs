//! `errand galaxy` against a stand-in for Galaxy, beside the real ansible-galaxy, and with bad archives.

mod archives;
mod lock;
mod publishing;
mod servers;
mod stand_in;

use errand_tests::api::{Api, reply};
use errand_tests::hosts::{Controller, Invocation};
use serde_json::json;
use stand_in::{publish, publish_role, serve};

fn galaxy(project: &Controller, words: &str) -> Invocation {
    project.errand(&["galaxy"]).args(&Vec::from_iter(words.split(' ')))
}

fn configure(project: &Controller, galaxy_section: &str) {
    let defaults = "[defaults]\nroles_path = roles\ncollections_path = found\ncollections_scan_sys_path = no";
    project.write("ansible.cfg", format!("{defaults}\n[galaxy]\n{galaxy_section}\n"));
}

/// The newest `app` needs a `net` that the newest `db` cannot have.
fn stocked() -> (Controller, Api) {
    let project = crate::project();
    for version in ["1.9.0", "1.10.0", "2.0.0", "3.0.0-rc.1"] {
        publish(&project, "net", version, json!({}));
    }
    publish(&project, "app", "1.0.0", json!({"acme.net": "*"}));
    publish(&project, "app", "2.0.0", json!({"acme.net": ">=2.0.0"}));
    publish(&project, "db", "1.0.0", json!({"acme.net": ">=1.0.0,<2.0.0"}));
    let server = serve(&project, None);
    configure(&project, &format!("server = {}", server.url));
    (project, server)
}

/// Such as `app 1.0.0, net 2.0.0`.
fn installed(project: &Controller) -> String {
    let listed = galaxy(project, "collection list").run().succeeds().output;
    let rows = listed.lines().filter_map(|line| line.strip_prefix("acme."));
    Vec::from_iter(rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" "))).join(", ")
}

#[test]
fn ansible_galaxy_installs_the_same_and_each_lists_the_other_s() {
    let Some(python) = errand_tests::ansible_python() else { return };
    let (project, _server) = stocked();
    publish_role(&project, "groundwork", "1.0", json!([]));
    for version in ["1.9", "1.10"] {
        publish_role(&project, "site", version, json!(["acme.groundwork"]));
    }
    project.write(
        "requirements.yml",
        "roles: [acme.site]\ncollections: [acme.app, {name: acme.db, version: '>=1.0.0'}]\n",
    );
    let ours = format!("{} galaxy", errand_tests::errand_binary().display());
    let theirs = format!("LANG=C.UTF-8 {}", python.with_file_name("ansible-galaxy").display());
    let outcome = |installer: &str, lister: &str| {
        project.shell(&format!(
            "rm -rf roles found; {installer} install -r requirements.yml | grep -v -e ^Downloading -e 'take a while' | sort
             {lister} list | sort; {lister} collection list; find roles found -printf '%p %m\n' | sort
             find roles found -type f | sort | xargs grep -v install_date"
        ))
    };
    assert_eq!(outcome(&ours, &theirs), outcome(&theirs, &ours));
    assert_eq!(installed(&project), "app 1.0.0, db 1.0.0, net 1.10.0");
    galaxy(&project, "role list").run().says("- acme.groundwork, 1.0\n- acme.site, 1.10\n");
    galaxy(&project, "role install --force acme.site,7").run().exits(1).says("It has 1.10, 1.9.");
    assert_eq!(project.shell("cat roles/acme.site/files/version"), "1.10");
}

#[test]
fn what_is_installed_stays_until_a_flag_or_a_range_says_otherwise() {
    let (project, server) = stocked();
    for (words, expected) in [
        ("acme.app:1.0.0 --no-deps", "app 1.0.0"),
        ("acme.net<1.10", "app 1.0.0, net 1.9.0"),
        ("acme.db", "app 1.0.0, db 1.0.0, net 1.9.0"),
        ("acme.db --force", "app 1.0.0, db 1.0.0, net 1.9.0"),
        ("acme.db --force-with-deps", "app 1.0.0, db 1.0.0, net 1.10.0"),
        ("acme.app --upgrade", "app 2.0.0, db 1.0.0, net 2.0.0"),
        ("acme.net --upgrade --pre", "app 2.0.0, db 1.0.0, net 3.0.0-rc.1"),
    ] {
        galaxy(&project, &format!("collection install {words}")).run().succeeds();
        assert_eq!(installed(&project), expected, "after {words}");
    }
    assert_eq!(project.shell("ls -A found/* | grep -c .").trim(), "4");
    server.requests();
    galaxy(&project, "collection install acme.app").run().succeeds().says("Nothing to do");
    galaxy(&project, "collection install --offline acme.net:1.9.0").run().exits(1).says("acme.net");
    assert_eq!(server.lines(), [""; 0]);
}

#[test]
fn a_conflict_or_a_bad_download_installs_nothing() {
    let (project, _server) = stocked();
    let report = galaxy(&project, "collection install acme.app:2.0.0 acme.db").run().exits(1);
    report.says("acme.net:>=2.0.0 (dependency of acme.app:2.0.0)").says("(dependency of acme.db:1.0.0)");
    galaxy(&project, "collection install acme.app acme.absent").run().exits(1).says("acme.absent:* (direct request)");
    project.shell("cp dl/net/1.9.0.tar.gz dl/net/2.0.0.tar.gz");
    galaxy(&project, "collection install acme.app").run().exits(1).says("checksum");
    assert_eq!(project.shell("ls -A found/*"), "");
    galaxy(&project, "collection install acme.app --ignore-errors").run().succeeds().says("checksum");
    assert_eq!(installed(&project), "app 2.0.0");
    project.shell("sed -i 's/^{/{\"requires_ansible\": \">=9\", /' dl/net/1.10.0.json");
    galaxy(&project, "collection install acme.db").run().succeeds().says("acme.net:1.9.0 was installed");
}

#[test]
fn each_server_gets_its_own_credentials_and_no_other_s() {
    let (project, open) = stocked();
    let empty = serve(&crate::project(), Some("Basic b3BzOnB3"));
    let (private, hub) = (serve(&project, Some("Token CANARY")), serve(&project, Some("Bearer brief")));
    let login = Api::scripted(vec![reply(200, &[], json!({"access_token": "brief"}))]);
    let (empty_url, private_url, hub_url) = (&empty.url, &private.url, &hub.url);
    configure(
        &project,
        &format!(
            "server_list = empty, private, hub\n[galaxy_server.empty]\nurl = {empty_url}\nusername = ops\npassword = pw\n\
             [galaxy_server.private]\nurl = {private_url}/api/\n[galaxy_server.hub]\nurl = {hub_url}\ntoken = lasting\nauth_url = {}",
            login.url
        ),
    );
    galaxy(&project, "collection install acme.net").run().exits(1).says("401").says("Check the token");
    galaxy(&project, "collection install acme.net")
        .env("ANSIBLE_GALAXY_SERVER_PRIVATE_TOKEN", "CANARY")
        .run()
        .succeeds();
    assert!(login.requests()[0].body.contains("refresh_token=lasting"));
    assert!(private.lines().contains(&"GET /dl/net/2.0.0.tar.gz".into()));

    project.write("requirements.yml", format!("collections: [{{name: acme.app, source: '{}'}}]", open.url));
    galaxy(&project, &format!("install -r requirements.yml -s {private_url} --token CANARY")).run().succeeds();
    project.write(".ansible/galaxy_token", "token: CANARY");
    galaxy(&project, &format!("collection install --force acme.net -s {private_url}")).run().succeeds();
    let elsewhere = format!("Location: {}/dl/db/1.0.0.tar.gz", open.url);
    let moved = Api::scripted(vec![reply(429, &["Retry-After: 0"], json!({})), reply(302, &[&elsewhere], json!({}))]);
    let address = moved.url.replace("//", "//ops:CANARY@");
    galaxy(&project, &format!("collection install -n {address}/db.tar.gz")).run().succeeds().never_says("CANARY");
    galaxy(&project, &format!("role install {address}/gone.tar.gz"))
        .run()
        .exits(1)
        .never_says("CANARY")
        .says("The server answered 418");
    assert!(open.requests().iter().all(|request| !request.headers.contains_key("authorization")));
    assert_eq!(installed(&project), "app 2.0.0, db 1.0.0, net 2.0.0");
}

#[test]
fn a_repository_gives_a_role_with_its_history_or_several_collections() {
    let project = crate::project();
    configure(&project, "server = http://127.0.0.1:1");
    project.write("repo/meta/main.yml", "");
    project.write(
        "own/galaxy.yml.j2",
        "{namespace: acme, name: {{ collection_name }}, version: 1.0.0, readme: x, authors: []}",
    );
    galaxy(&project, "collection init acme.one --init-path repo").run().succeeds();
    galaxy(&project, "collection init acme.two --init-path repo --collection-skeleton own").run().succeeds();
    let commit = project.shell(
        "cd repo; git init -q; git add .; git -c user.name=Ops -c user.email=ops@example.org commit -qm first; git rev-parse HEAD",
    );
    galaxy(&project, &format!("role install --keep-scm-meta git+./repo,{},site", commit.trim())).run().succeeds();
    assert_eq!(project.shell("git -C roles/site rev-parse HEAD"), commit);
    galaxy(&project, "collection install git+./repo#/acme,absent").run().exits(1).says("Unable to check out 'absent'");
    galaxy(&project, "collection install git+./repo#/acme").run().succeeds();
    assert_eq!(installed(&project), "one 1.0.0, two 1.0.0");
}

#[test]
fn what_errand_lacks_is_refused_by_name() {
    let project = crate::project();
    configure(&project, "server = http://127.0.0.1:1");
    for (requirements, message) in [
        ("collections: [{name: acme.net, signatures: [a.asc]}]", "no keyring was configured"),
        ("collections: [{name: acme.net, version: '~1'}]", "no range of versions"),
        ("- {src: somewhere, scm: hg}", "not from hg"),
        ("- {src: a.tar.gz, name: ../up}", "leads out"),
        ("- include: requirements.yml", "includes itself"),
        ("colections: []", "Did you mean 'collections'?"),
    ] {
        project.write("requirements.yml", requirements);
        galaxy(&project, "install -r requirements.yml").run().exits(1).says(message);
    }
    galaxy(&project, "collection publish x").run().exits(2).says("'publish'");
    galaxy(&project, "search x").run().exits(2).says("'search'");
}

#[test]
fn ansible_galaxy_too_takes_a_pre_release_only_where_no_release_is_stable() {
    let (project, _server) = stocked();
    publish(&project, "young", "0.1.0-beta.1", json!({}));
    let ours = format!("{} galaxy", errand_tests::errand_binary().display());
    let theirs = errand_tests::ansible_python().map(|python| python.with_file_name("ansible-galaxy"));
    for program in theirs.map(|path| format!("LANG=C.UTF-8 {}", path.display())).into_iter().chain([ours]) {
        project.shell(&format!(
            "rm -rf found; {program} collection install acme.young; ! {program} collection install 'acme.net:>2.0.0'"
        ));
        assert_eq!(installed(&project), "young 0.1.0-beta.1", "{program}");
    }
}

#[test]
fn a_file_a_url_or_a_folder_must_hold_the_version_that_is_asked() {
    let (project, server) = stocked();
    for source in ["dl/db/1.0.0.tar.gz".into(), format!("{}/dl/db/1.0.0.tar.gz", server.url), "./source".into()] {
        let install = |version: &str| {
            project.write("wanted.yml", json!({"collections": [{"name": source, "version": version}]}).to_string());
            galaxy(&project, "collection install --force --no-deps -r wanted.yml").run()
        };
        install(">=2.0.0").exits(1).says("* acme.db:>=2.0.0").says("holds acme.db:1.0.0");
        install("<2.0.0").succeeds().says("acme.db:1.0.0 was installed");
    }
}

#[test]
fn a_skeleton_keeps_only_the_templates_that_plays_render() {
    let project = crate::project();
    for folder in ["templates", "files/templates", "playbooks/templates", "roles/x/templates"] {
        project.write(&format!("skeleton/{folder}/a.j2"), "{{ 1 }}");
    }
    galaxy(&project, "role init --role-skeleton skeleton r").run().succeeds();
    galaxy(&project, "collection init --collection-skeleton skeleton n.c").run().succeeds();
    let kept = "n/c/playbooks/templates/a.j2\nn/c/roles/x/templates/a.j2\nr/templates/a.j2";
    assert_eq!(project.shell("find n r -name '*.j2' | sort"), kept);
}
