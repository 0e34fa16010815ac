//! `oci_compute_instance` against a stand-in for the Compute service, and beside Oracle's SDK.

use std::collections::BTreeSet;

use errand_tests::api::{Api, Request, reply};
use errand_tests::hosts::{Controller, Invocation, skip};
use errand_tests::{cache_folder, workspace_root};
use serde_json::{Value, json};

use crate::rest::play;

/// Lists one instance a page, the first of them a terminated twin of the one that the tests launch. An instance
/// moves on to its next state when it is looked at.
fn compute() -> Api {
    let mut instances = Vec::<Value>::new();
    Api::start(move |request| {
        let resource = request.resource.strip_prefix("/20160918/").unwrap();
        let (path, query) = resource.split_once('?').unwrap_or((resource, ""));
        let (collection, id) = path.split_once('/').unwrap_or((path, ""));
        let index = instances.iter().position(|instance| instance["id"] == id);
        let body = match (request.method.as_str(), collection, index) {
            ("GET", "instances", None) if id.is_empty() => {
                let page: usize = query.split_once("page=").map_or(0, |(_, page)| page.parse().unwrap());
                let mut twin = instances.first().cloned().unwrap_or(json!({}));
                (twin["id"], twin["lifecycleState"]) = ("old".into(), "TERMINATED".into());
                let next = format!("opc-next-page: {}", page + 1);
                return match page {
                    0 => reply(200, &[&next], json!([twin])),
                    _ if page < instances.len() => reply(200, &[&next], json!([instances[page - 1]])),
                    _ => reply(200, &[], instances.last().into_iter().cloned().collect()),
                };
            }
            ("GET", "vnicAttachments", _) => json!([{"lifecycleState": "ATTACHED", "vnicId": "v"}]),
            ("GET", "vnics", _) => {
                json!({"id": "v", "isPrimary": true, "subnetId": "net", "publicIp": "192.0.2.1", "privateIp": "10.0.0.2"})
            }
            ("POST", "instances", _) => {
                let mut instance = request.json();
                instance.as_object_mut().unwrap().remove("createVnicDetails");
                instance["sourceDetails"]["bootVolumeSizeInGBs"] = Value::Null;
                instance["id"] = format!("ocid1.instance.{}", instances.len()).into();
                instance["lifecycleState"] = "PROVISIONING".into();
                instances.push(instance.clone());
                instance
            }
            (method, "instances", Some(index)) => {
                let instance = &mut instances[index];
                instance.as_object_mut().unwrap().extend(request.json().as_object().cloned().unwrap_or_default());
                instance["lifecycleState"] = match (method, instance["lifecycleState"].as_str().unwrap()) {
                    ("DELETE", _) => "TERMINATING",
                    (_, "TERMINATING" | "TERMINATED") => "TERMINATED",
                    _ => "RUNNING",
                }
                .into();
                instance.clone()
            }
            _ => return reply(404, &[], json!({"code": "NotAuthorizedOrNotFound"})),
        };
        reply(200, &[], body)
    })
}

fn project() -> Controller {
    let project = crate::project();
    project.write(
        ".oci/config",
        "[DEFAULT]\ntenancy=ocid1.tenancy.oc1..t\nregion=us-ashburn-1\nuser=ocid1.user.oc1..other\n\n[work]\n\
         user=ocid1.user.oc1..u\nfingerprint=00:11:22:33:44:55:66:77:88:99:aa:bb:cc:dd:ee:ff\nkey_file=~/key.pem\n",
    );
    project.shell("openssl genrsa -out key.pem 2048 2>/dev/null; echo OCI_API_KEY >> key.pem");
    project
}

fn sdk_python() -> Option<std::path::PathBuf> {
    let folder = cache_folder().join("oci");
    if !folder.join("complete").exists() {
        skip("Oracle's SDK is not installed; run tests/install-oci-sdk");
        return None;
    }
    Some(folder.join("bin/python"))
}

fn task(project: &Controller, api: &Api, args: Value) -> Invocation {
    let defaults = json!({"service_endpoint": api.url, "config_profile_name": "work"});
    play(project, "oracle.oci.oci_compute_instance", defaults, args)
}

fn launch() -> Value {
    json!({
        "compartment_id": "ocid1.compartment.oc1..c",
        "availability_domain": "Uocm:PHX-AD-1",
        "display_name": "web é/1",
        "shape": "VM.Standard.E4.Flex",
        "shape_config": {"ocpus": 1.0, "memory_in_gbs": 8.0},
        "source_details": {
            "source_type": "image", "image_id": "img", "boot_volume_size_in_gbs": 60,
            "instance_source_image_filter_details": {"compartment_id": "c", "defined_tags_filter": {"a_b": {"c_d": 1}}},
        },
        "create_vnic_details": {"subnet_id": "net", "assign_public_ip": false},
        "freeform_tags": {"cost_Centre": "7", "tier": "front"},
        "is_ai_enterprise_enabled": false,
        "platform_config": {"type": "GENERIC_BM", "numa_nodes_per_socket": "NPS2", "config_map": {"a_Key": "1"}},
    })
}

fn launch_with(changes: Value) -> Value {
    let mut args = launch();
    args.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    args
}

#[test]
fn an_instance_lives_through_its_states() {
    let (project, api, id) = (project(), compute(), "ocid1.instance.0");
    let run = |args| task(&project, &api, args).run();
    task(&project, &api, launch()).args(&["--check"]).run().counts("here", "changed=1");
    assert!(api.requests().iter().all(|request| request.method == "GET"));
    run(launch()).counts("here", "changed=1").says(r#""lifecycle_state": "RUNNING""#).says("memory_in_gbs");
    let again = run(launch()).counts("here", "ok=1 changed=0").says(id);
    again.says(r#""primary_public_ip": "192.0.2.1""#).says(r#""primary_private_ip": "10.0.0.2""#);
    run(launch_with(json!({"shape": "other", "key_by": ["display_name"]}))).counts("here", "ok=1 changed=0");
    let vnic =
        json!({"subnet_id": "other", "hostname_label": "other", "assign_public_ip": false, "private_ip": "10.0.0.2"});
    run(launch_with(json!({"create_vnic_details": vnic, "subnet_id": "other", "hostname_label": "other"})))
        .counts("here", "ok=1 changed=0");
    run(launch_with(json!({"subnet_id": "net", "key_by": ["subnet_id"]}))).fails().says("no value to compare");
    let elsewhere = launch_with(json!({"create_vnic_details": {"private_ip": "10.0.0.3"}}));
    task(&project, &api, elsewhere).args(&["--check"]).run().counts("here", "changed=1");

    let untag = json!({"id": id, "freeform_tags": {"cost_Centre": 7}});
    run(untag.clone()).counts("here", "changed=1");
    run(untag).counts("here", "ok=1 changed=0");
    run(json!({"id": id, "availability_domain": "other"})).fails().says("only at a launch");
    let by_name = task(&project, &api, launch_with(json!({"shape": "other"})));
    by_name.env("OCI_USE_NAME_AS_IDENTIFIER", "1").run().counts("here", "changed=1").says(id);

    run(json!({"id": id, "state": "absent"})).counts("here", "changed=1").says(r#""lifecycle_state": "TERMINATED""#);
    run(json!({"id": id, "state": "absent"})).counts("here", "ok=1 changed=0");
    run(launch_with(json!({"key_by": ["display_name"], "wait": false})))
        .counts("here", "changed=1")
        .says("PROVISIONING");
    run(launch_with(json!({"force_create": true, "wait_timeout": 0}))).fails().says("at the end of wait_timeout");
}

#[test]
fn a_launch_is_repeated_under_one_token_and_may_still_fail() {
    let state = |state| reply(200, &[], json!({"id": "i", "lifecycleState": state}));
    let api = Api::scripted(vec![reply(500, &[], json!({})), state("PROVISIONING"), state("TERMINATING")]);
    let report = task(&project(), &api, launch_with(json!({"force_create": true}))).run();
    report.fails().says("is TERMINATING").says(r#""changed": true"#);
    let sent = api.requests();
    assert_eq!(sent[0].headers["opc-retry-token"], sent[1].headers["opc-retry-token"]);
}

#[test]
fn a_conflict_is_retried_only_if_it_passes() {
    let conflict = |code| reply(409, &[], json!({"code": code, "message": "not now"}));
    let running = || reply(200, &[], json!({"id": "i", "lifecycleState": "RUNNING"}));
    let (project, args) = (project(), json!({"id": "i", "state": "absent", "wait": false}));
    let api = Api::scripted(vec![running(), conflict("IncorrectState"), running()]);
    task(&project, &api, args.clone()).run().counts("here", "changed=1");
    let api = Api::scripted(vec![running(), conflict("NotAuthorizedOrResourceAlreadyExists"), running()]);
    task(&project, &api, args).run().fails().says("409").says("not now");
}

#[test]
fn an_update_replaces_the_boot_volume_only_when_told_what_becomes_of_the_old_one() {
    let (project, api, id) = (project(), compute(), "ocid1.instance.0");
    let run = |args| task(&project, &api, args).run();
    run(launch()).succeeds();
    let mut source = json!({"source_type": "image", "image_id": "newer"});
    run(json!({"id": id, "source_details": source})).fails().says("is_preserve_boot_volume_enabled");
    let platform = json!({"type": "GENERIC_BM", "numa_nodes_per_socket": "NPS4"});
    run(json!({"id": id, "platform_config": platform})).fails().says("only at a launch");
    assert!(api.requests().iter().all(|request| request.method != "PUT"));
    source["is_preserve_boot_volume_enabled"] = true.into();
    run(json!({"id": id, "source_details": source})).counts("here", "changed=1");
    let sent = api.requests().into_iter().find(|request| request.method == "PUT").unwrap().json();
    assert_eq!(
        sent["sourceDetails"],
        json!({"sourceType": "image", "imageId": "newer", "isPreserveBootVolumeEnabled": true})
    );
    run(json!({"id": id, "source_details": source})).counts("here", "ok=1 changed=0");
}

#[test]
fn a_key_may_have_a_pass_phrase() {
    let (project, api) = (project(), compute());
    project.shell("openssl pkey -in key.pem -aes128 -passout pass:CANARY -out locked.pem");
    let args = json!({"id": "gone", "state": "absent", "api_user_key_file": "locked.pem"});
    task(&project, &api, args.clone()).run().fails().says("is missing or wrong");
    task(&project, &api, args).env("OCI_USER_KEY_PASS_PHRASE", "CANARY").run().succeeds().never_says("CANARY");
}

/// A proxy that opens no tunnel sees which hosts would have been asked.
#[test]
fn each_region_has_the_endpoint_that_oracles_sdk_gives_it() {
    let Some(python) = sdk_python() else { return };
    let (project, proxy) = (project(), Api::start(|_| reply(403, &[], json!({}))));
    let described = |key, name| json!({"realmKey": "oc99", "realmDomainComponent": "own.test", "regionKey": key, "regionIdentifier": name});
    project.write(".oci/regions-config.json", json!([described("ABC", "xx-file-1")]).to_string());
    let with_regions = |invocation: Invocation| {
        invocation
            .env("OCI_REGION_METADATA", described("DEF", "xx-variable-1").to_string())
            .env("OCI_DEFAULT_REALM", "other.test")
    };
    let script = "import json; from oci import regions as r
r.skip_instance_metadata_service()
names = [*r.REGIONS, *r.REGIONS_SHORT_NAMES, 'xx-file-1', 'xx-variable-1', 'xx-unknown-1', 'xx-dotted-1.far.test']
template = 'https://iaas.{region}.{secondLevelDomain}'
print(json.dumps({name: r.endpoint_for('compute', name, service_endpoint_template=template) for name in names}))";
    let listed = with_regions(project.program(&python).args(&["-c", script])).run().succeeds().output;
    let expected: serde_json::Map<String, Value> = serde_json::from_str(listed.lines().last().unwrap()).unwrap();
    let module = json!({"id": "i", "config_profile_name": "work", "region": "{{ item }}"});
    let tasks = json!([{"oci_compute_instance": module, "loop": Vec::from_iter(expected.keys())}]);
    with_regions(project.tasks(&tasks.to_string())).env("https_proxy", &proxy.url).run().fails();
    let asked = proxy.requests().into_iter().map(|request| format!("https://{}", request.resource.replace(":443", "")));
    assert_eq!(Value::from_iter(asked), Value::from_iter(expected.into_values()));
    let elsewhere = play(&project, "oci_compute_instance", module, json!({"region": "a-b.example/"}));
    elsewhere.env("https_proxy", &proxy.url).run().fails().says("is not the name of a region");
}

#[test]
fn settings_come_from_the_task_then_the_environment_then_the_profile() {
    let (project, api, args) = (project(), compute(), json!({"id": "gone", "state": "absent", "tenancy": "mine"}));
    task(&project, &api, args.clone()).env("OCI_TENANCY", "unused").env("OCI_USER_ID", "me").run().succeeds();
    assert!(api.requests()[0].headers["authorization"].contains("keyId=\"mine/me/00:11:"));

    let defaults = json!({"group/oracle.oci.oci": {"config_profile_name": "work", "api_user": "us"}});
    let module = json!({"id": "gone", "state": "absent", "service_endpoint": api.url});
    project.tasks(&json!([{"oci_compute_instance": module, "module_defaults": defaults}]).to_string()).run().succeeds();
    assert!(api.requests()[0].headers["authorization"].contains("/us/00:11:"));

    task(&project, &api, args).env("OCI_ANSIBLE_AUTH_TYPE", "instance_principal").run().fails().says("only an API key");
    task(&project, &api, json!({"auth_type": "instance_principal"})).run().says("the option 'auth_type'");
    task(&project, &api, json!({"config_profile_name": "play"})).run().fails().says("has no profile 'play'");
    task(&project, &api, json!({"api_user_key_file": "hosts.ini"})).run().fails().says("no private RSA key");
    assert!(api.lines().is_empty());
}

#[test]
fn the_installed_collection_takes_over() {
    let project = crate::project();
    project.write(
        ".ansible/collections/ansible_collections/oracle/oci/plugins/modules/oci_compute_instance",
        "#!/bin/sh\nprintf '{\"msg\": \"from the collection %s\"}' \"$(grep -o region=r-1 \"$1\")\"\n",
    );
    for name in ["oracle.oci.oci_compute_instance", "oci_compute_instance"] {
        let report = play(&project, name, json!({}), json!({"an_option_of_its_own": 1})).run();
        report.succeeds().says("from the collection").never_says("WARNING");
    }
    project.write(
        ".ansible/collections/ansible_collections/oracle/oci/meta/runtime.yml",
        "action_groups: {oci: [oci_compute_instance]}",
    );
    for name in ["oracle.oci.oci_compute_instance", "group/oracle.oci.oci"] {
        let task = json!([{"oci_compute_instance": {}, "module_defaults": {name: {"region": "r-1"}}}]);
        project.tasks(&task.to_string()).args(&["-v"]).run().succeeds().says("region=r-1");
    }
}

/// All of a request that does not depend on the time, the key or the client's own name.
fn essence(request: &Request) -> String {
    let signed = request.headers["authorization"].split("headers=\"").nth(1).unwrap().split('"').next().unwrap();
    let (path, query) = request.resource.split_once('?').unwrap_or((&request.resource, ""));
    let query: BTreeSet<_> = query.split('&').collect();
    let mut body = request.json();
    body.sort_all_objects();
    let has_token = request.headers.contains_key("opc-retry-token");
    format!("{} {path} {query:?} [{signed}] token={has_token} {body}", request.method)
}

#[test]
fn its_requests_are_those_of_oracles_sdk() {
    let Some(python) = sdk_python() else { return };
    let (project, ours, theirs) = (project(), compute(), compute());
    let (id, update) = ("ocid1.instance.0", json!({"display_name": "www", "shape_config": {"memory_in_gbs": 16.0}}));
    let mut by_id = update.clone();
    by_id["instance_id"] = id.into();
    for args in [launch(), by_id, json!({"instance_id": id, "state": "absent", "preserve_boot_volume": true})] {
        task(&project, &ours, args).run().counts("here", "changed=1");
    }
    let sent = ours.requests();
    let describe = |request: &Request| {
        let url = format!("{}{}", ours.url, request.resource);
        json!({"method": request.method, "url": url, "date": request.headers["date"], "body": request.body})
    };
    let job = json!({"launch": launch(), "update": update, "requests": sent.iter().map(describe).collect::<Value>()});
    project.write("job.json", job.to_string());
    let script = workspace_root().join("tests/tests/cli/oci_sdk.py");
    let sdk = project.program(&python).args(&[script]).args(&[&theirs.url, "job.json"]).run().succeeds();

    let essences = |requests: &[Request]| requests.iter().map(essence).collect::<BTreeSet<_>>();
    assert_eq!(essences(&sent), essences(&theirs.requests()));
    // RSA with this padding is deterministic, so equal signatures mean that the same text was signed.
    let signatures: Vec<String> = serde_json::from_str(sdk.output.lines().last().unwrap()).unwrap();
    assert_eq!(signatures, sent.iter().map(|request| request.headers["authorization"].clone()).collect::<Vec<_>>());
}
