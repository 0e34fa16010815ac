//! `rest_resource` against stand-in servers.

use std::time::{Duration, Instant};

use errand_tests::api::{Api, reply};
use errand_tests::hosts::{Invocation, Report};
use serde_json::{Value, json};

/// A play of one task, whose arguments are `args` over `defaults`. It shows the result.
pub fn play(project: &errand_tests::hosts::Controller, module: &str, mut defaults: Value, args: Value) -> Invocation {
    defaults.as_object_mut().unwrap().extend(args.as_object().unwrap().clone());
    project.tasks(&format!("- {}", json!({ module: defaults }))).args(&["-v"])
}

fn run_with(api: &Api, args: Value, flags: &[&str]) -> Report {
    let defaults = json!({"url": format!("{}/things", api.url), "retry_delay": 0.01});
    play(&crate::project(), "rest_resource", defaults, args).args(flags).run()
}

fn run(api: &Api, args: Value) -> Report {
    run_with(api, args, &[])
}

fn ok(body: Value) -> String {
    reply(200, &[], body)
}

fn web() -> Value {
    json!({"id": 7, "name": "web", "size": {"cpus": 2, "disk": 10}, "tags": ["a", "b"]})
}

#[test]
fn a_resource_is_created_only_if_none_matches() {
    let mut things = Vec::new();
    let api = Api::start(move |request| match request.method.as_str() {
        "POST" => {
            things.push(request.json());
            reply(201, &[], request.json())
        }
        _ => ok(things.clone().into()),
    });
    run_with(&api, json!({"attributes": web()}), &["--check", "--diff"])
        .counts("here", "changed=1")
        .says("+    \"name\"");
    assert_eq!(api.lines(), ["GET /things"]);
    run(&api, json!({"attributes": web()})).counts("here", "changed=1");
    assert_eq!(api.requests()[1].json(), web());
    run(&api, json!({"attributes": {"size": {"cpus": 2.0}, "tags": ["b", "a"]}})).counts("here", "ok=1 changed=0");

    let larger = json!({"name": "web", "size": {"cpus": 4}});
    let keyed = run(&api, json!({"attributes": larger, "key_by": ["name", "size.cpus", "cpus"]}));
    keyed.counts("here", "ok=1 changed=0").says("'size.cpus' is ignored").says("'cpus' is ignored");
    run(&api, json!({"attributes": larger, "key_by": ["size.cpus"]})).counts("here", "changed=1");
    api.requests();
    run(&api, json!({"attributes": larger, "force_create": true})).counts("here", "changed=1");
    assert_eq!(api.lines(), ["POST /things"]);

    for (args, message) in [
        (json!({"attributes": larger, "force_create": true, "key_by": ["name"]}), "mutually exclusive"),
        (json!({"attributes": larger, "key_by": ["nmae"]}), "key_by names 'nmae'"),
        (json!({"attributes": {"name": "new", "ext": null}, "key_by": ["ext"]}), "have no value to compare"),
        (json!({"id": "a********", "state": "absent"}), "has been masked"),
        (json!({}), "no attribute by which to recognise"),
        (json!({"id": "", "state": "absent"}), "cannot be used in id"),
    ] {
        run(&api, args).fails().says(message);
    }
    assert!(api.lines().is_empty());
}

#[test]
fn a_creation_may_answer_with_a_redirect_and_a_short_secret_spoils_no_id() {
    let api = Api::scripted(vec![
        ok(json!([])),
        reply(303, &["Location: /things/15"], json!({})),
        ok(json!({"id": 15, "name": "web", "pin": 5})),
    ]);
    let args = json!({"attributes": {"name": "web"}, "secret_attributes": {"pin": 5}});
    run_with(&api, args, &["-v"]).counts("here", "changed=1").says(r#""id": 15"#).says(r#""pin": "VALUE_SPECIFIED"#);
}

#[test]
fn every_kind_of_paging_reaches_the_last_page() {
    let (one, two, last) = (json!([{"id": 1}]), json!([{"id": 2}]), json!([web()]));
    for (mut args, answers, queries) in [
        (json!({}), vec![reply(200, &["Link: </things?p=2>; rel=\"next\""], one.clone()), ok(last.clone())], "?p=2"),
        (
            json!({"next_header": "X-More", "token_parameter": "from"}),
            vec![reply(200, &["x-more: a/b"], json!([])), ok(last.clone())],
            "?from=a%2Fb",
        ),
        (
            json!({"items_field": "items", "next_field": "meta.next", "token_parameter": "from"}),
            vec![ok(json!({"items": one, "meta": {"next": 5}})), ok(json!({"items": last, "meta": {"next": null}}))],
            "?from=5",
        ),
        (
            json!({"page_parameter": "page"}),
            vec![ok(one.clone()), ok(one.clone()), ok(last.clone()), ok(json!([]))],
            "?page=1 ?page=2 ?page=3",
        ),
        (
            json!({"offset_parameter": "skip", "items_field": "items", "total_field": "total"}),
            [&one, &two, &last].map(|items| ok(json!({"items": items, "total": 3}))).into(),
            "?skip=1 ?skip=2",
        ),
    ] {
        let api = Api::scripted(answers);
        args["attributes"] = json!({"name": "web"});
        run(&api, args).counts("here", "ok=1 changed=0");
        assert_eq!(api.lines().join(" ").replace("GET /things", "").trim(), queries);
    }
}

#[test]
fn a_listing_that_is_not_whole_never_leads_to_a_creation() {
    let one = json!([{"id": 1}]);
    let linked = || reply(200, &["Link: <?p=2>; rel=next"], one.clone());
    for (mut args, answers, message) in [
        (json!({}), vec![linked(), reply(404, &[], json!({}))], "answered with 404"),
        (json!({}), vec![linked(), linked()], "in a circle"),
        (json!({"retries": 0}), vec![ok(one.clone()).replace("}]", "")], "IncompleteRead"),
        (json!({}), vec![ok(json!({"error": "busy"}))], "has no list"),
        (json!({}), vec![reply(200, &["X-Total-Count: 2"], one.clone())], "1 of 2"),
        (json!({}), vec![reply(200, &["X-Next-Page: 2"], one.clone())], "there is more"),
        (json!({"items_field": "data"}), vec![ok(json!({"data": one, "has_more": true}))], "there is more"),
        (json!({"page_parameter": "pgae"}), vec![ok(one.clone()); 3], "the same page again"),
    ] {
        let api = Api::scripted(answers);
        args["attributes"] = json!({"name": "web"});
        run(&api, args).fails().says(message);
        assert!(api.requests().iter().all(|request| request.method == "GET"));
    }
}

#[test]
fn credentials_stay_with_their_origin_and_out_of_results() {
    let other = Api::scripted(vec![ok(json!([])); 2]);
    let api = Api::scripted(vec![
        reply(200, &[&format!("Link: <{}/more>; rel=next", other.url)], json!([])),
        reply(400, &[], json!({"message": "bad: t0ken k3y pa55"})),
        reply(302, &[&format!("Location: {}/moved", other.url)], json!({})),
        ok(json!({"name": "web", "password": "pa55"})),
    ]);
    let args = json!({
        "attributes": {"name": "web"},
        "secret_attributes": {"password": "pa55"},
        "token": "t0ken",
        "headers": {"X-Api-Key": "k3y"},
    });
    // Read from a file, since an error quotes the playbook.
    let project = crate::project();
    project.write("args.json", json!({"given": args}).to_string());
    let values =
        ["attributes", "secret_attributes", "token", "headers"].map(|name| format!("{name}: '{{{{ given.{name} }}}}'"));
    let task = format!("- rest_resource: {{url: '{}', {}}}", api.url, values.join(", "));
    for code in [2, 0] {
        let report = project.tasks(&task).args(&["-v", "--diff", "-e", "@args.json"]).run().exits(code);
        report.never_says("t0ken").never_says("k3y").never_says("pa55");
    }
    let sent = api.requests();
    assert_eq!([&sent[1].headers["authorization"], &sent[1].headers["x-api-key"]], ["Bearer t0ken", "k3y"]);
    assert_eq!(sent[1].json(), json!({"name": "web", "password": "pa55"}));
    let abroad = format!("{:?}", other.requests());
    assert!(
        abroad.contains("/more") && abroad.contains("/moved") && !abroad.contains("t0ken") && !abroad.contains("k3y")
    );
}

#[test]
fn a_resource_is_updated_restarted_and_deleted_by_its_id() {
    let mut thing = Some(web());
    let api = Api::start(move |request| match (request.line().as_str(), &mut thing) {
        ("GET /things", _) => ok(json!([])),
        (_, None) => reply(404, &[], json!({})),
        ("DELETE /things/7", _) => ok(thing.take().unwrap()),
        (_, Some(thing)) => {
            thing.as_object_mut().unwrap().extend(request.json().as_object().cloned().unwrap_or_default());
            reply(200, &["ETag: \"v1\""], thing.clone())
        }
    });
    let resize = json!({"id": 7, "attributes": {"name": "web", "size": {"cpus": 4}}});
    let (restart, delete) = (json!({"id": 7, "action": "do/restart"}), json!({"id": 7, "state": "absent"}));
    for args in [&resize, &restart, &delete] {
        run_with(&api, args.clone(), &["--check"]).counts("here", "changed=1");
        assert_eq!(api.lines(), ["GET /things/7"]);
    }
    run_with(&api, resize.clone(), &["--diff"]).counts("here", "changed=1").says("-        \"cpus\": 2");
    let patch = api.requests().remove(1);
    assert_eq!((patch.method.as_str(), patch.json()), ("PATCH", json!({"size": {"cpus": 4, "disk": 10}})));
    assert_eq!(patch.headers["if-match"], "\"v1\"");
    run(&api, resize.clone()).counts("here", "ok=1 changed=0");
    run(&api, json!({"id": 7, "attributes": {"tags": ["b", "a"]}, "update_method": "PUT"})).counts("here", "changed=1");
    assert_eq!(api.requests()[2].json()["name"], "web");

    run(&api, restart).counts("here", "changed=1");
    assert_eq!(api.lines()[1], "POST /things/7/do/restart");
    run(&api, delete.clone()).counts("here", "changed=1");
    run(&api, delete).counts("here", "ok=1 changed=0");
    run(&api, resize).fails().says("answered with 404");
}

#[test]
fn only_what_is_safe_to_repeat_is_retried() {
    let busy = |status| reply(status, &[], json!({}));
    let api = Api::scripted(vec![reply(429, &["Retry-After: 1"], json!({})), busy(503), ok(json!([web()]))]);
    let started = Instant::now();
    run(&api, json!({"attributes": web()})).counts("here", "ok=1 changed=0");
    assert!(started.elapsed() >= Duration::from_secs(1));

    let api = Api::start(move |_| busy(500));
    run(&api, json!({"attributes": web(), "retries": 2})).fails().says("500");
    assert_eq!(api.lines(), ["GET /things"; 3]);

    for answer in [busy(429), busy(502), String::new()] {
        let api = Api::scripted(vec![answer]);
        run(&api, json!({"attributes": web(), "force_create": true})).fails().says("It was not repeated");
        assert_eq!(api.lines(), ["POST /things"]);
    }

    let api = Api::scripted(vec![busy(502), String::new(), ok(web())]);
    run(&api, json!({"attributes": web(), "force_create": true, "idempotency_header": "Once"})).succeeds();
    let tokens: Vec<_> = api.requests().iter().map(|request| request.headers["once"].clone()).collect();
    assert_eq!(tokens, [tokens[0].as_str(); 3]);

    let api = Api::scripted(vec![ok(web()), busy(429), busy(500)]);
    run(&api, json!({"id": 7, "action": "restart"})).fails().says("answered with 500");
}

#[test]
fn credentials_in_headers_do_not_follow_a_redirect_to_another_server() {
    let elsewhere = Api::start(|_| reply(200, &[], json!({})));
    let location = format!("Location: {}/", elsewhere.url);
    let home = Api::start(move |_| reply(302, &[&location], json!({})));
    let (url, headers) = (&home.url, "{'Authorization': 'Bearer t', 'Cookie': 'a=b', 'X-Kept': 'yes'}");
    let tasks = format!(
        "- uri: {{url: '{url}', use_proxy: false, headers: {headers}}}\n\
         - debug: {{msg: \"{{{{ lookup('url', '{url}', use_proxy=false, headers={headers}) }}}}\"}}"
    );
    crate::project().tasks(&tasks).run().succeeds();
    let sent = |api: &Api| -> Vec<_> {
        let has = |request: &errand_tests::api::Request| {
            ["authorization", "cookie", "x-kept"].map(|name| request.headers.contains_key(name))
        };
        api.requests().iter().map(has).collect()
    };
    assert_eq!(sent(&home), [[true, true, true]; 2]);
    assert_eq!(sent(&elsewhere), [[false, false, true]; 2]);
}

#[test]
fn the_url_lookup_hides_a_password_with_a_slash() {
    let tasks = "- debug: {msg: \"{{ lookup('url', address, use_proxy=false) }}\"}";
    let run = crate::project().tasks(tasks).var("address", "http://u:SEK/RET@127.0.0.1/").run();
    run.fails().says("Failed lookup url").never_says("SEK").never_says("RET@");
}
