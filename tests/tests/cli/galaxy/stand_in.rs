//! A Galaxy server on loopback, which serves the archives in a project's `dl` folder.

use std::path::Path;

use errand_tests::api::{Api, Request, reply};
use errand_tests::hosts::Controller;
use serde_json::{Value, json};

/// Builds a collection as `dl/NAME/VERSION.tar.gz`, with its details beside it.
pub fn publish(project: &Controller, name: &str, version: &str, dependencies: Value) {
    let source = json!({"namespace": "acme", "name": name, "version": version, "dependencies": dependencies, "readme": "", "authors": []});
    project.write("source/galaxy.yml", source.to_string());
    project.write_script("source/plugins/modules/probe", version);
    let build = project.errand(&["galaxy", "collection", "install", "--force", "--no-deps", "-p", "built", "./source"]);
    build.env("ERRAND_ANSIBLE_CORE_PYTHON", "none").env("ANSIBLE_COLLECTIONS_SCAN_SYS_PATH", "no").run().succeeds();
    let file = format!("dl/{name}/{version}.tar.gz");
    let sum =
        project.shell(&format!("mkdir -p dl/{name}; (cd built/*/acme/{name}; tar cz *) > {file}; sha256sum {file}"));
    let details = json!({
        "namespace": {"name": "acme"}, "collection": {"name": name}, "version": version, "href": "/somewhere/",
        "artifact": {"sha256": sum[..64]}, "metadata": {"dependencies": dependencies}, "signatures": [],
    });
    project.write(&format!("dl/{name}/{version}.json"), details.to_string());
}

/// Packs a role as `dl/NAME/VERSION.tar.gz`.
pub fn publish_role(project: &Controller, name: &str, version: &str, dependencies: Value) {
    project.write("role/meta/main.yml", json!({"dependencies": dependencies}).to_string());
    project.write("role/files/version", version);
    project.shell(&format!("mkdir -p dl/{name}; tar czf dl/{name}/{version}.tar.gz role"));
}

/// With an `authorization`, it refuses the requests that do not bear it.
pub fn serve(project: &Controller, authorization: Option<&'static str>) -> Api {
    let folder = project.path("dl");
    Api::start(move |request| {
        if authorization.is_some_and(|wanted| request.headers.get("authorization").is_none_or(|given| given != wanted))
        {
            return reply(401, &[], json!({})).into_bytes();
        }
        if let Some(body) = request.resource.strip_prefix("/dl/").and_then(|name| std::fs::read(folder.join(name)).ok())
        {
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            return [head.into_bytes(), body].concat();
        }
        answer(request, &folder).map_or_else(|| reply(404, &[], json!({})), |body| reply(200, &[], body)).into_bytes()
    })
}

pub fn answer(request: &Request, folder: &Path) -> Option<Value> {
    let (path, query) = request.resource.split_once('?').unwrap_or((&request.resource, ""));
    let parameter = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let download = |name: &str, version: &str| format!("http://{}/dl/{name}/{version}.tar.gz", request.headers["host"]);
    let versions = |name: &str| {
        let files = folder.join(name).read_dir().ok()?.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut versions = Vec::from_iter(files.filter_map(|file| file.strip_suffix(".tar.gz").map(String::from)));
        versions.sort();
        Some(versions)
    };
    Some(match Vec::from_iter(path.split('/').filter(|part| !part.is_empty()))[..] {
        ["api"] => json!({"available_versions": {"v1": "v1/", "v3": "v3/"}}),
        ["api", "v1", "roles"] => {
            // A role's id is the length of its name.
            let found = parameter("name").filter(|name| versions(name).is_some());
            let role = |name: &str| json!({"id": name.len(), "github_user": "acme", "github_repo": name, "summary_fields": {}});
            json!({"results": Vec::from_iter(found.map(role))})
        }
        ["api", "v1", "roles", id, "versions"] => {
            let name = if id == "4" { "site" } else { "groundwork" };
            let release = |version: &String| json!({"name": version, "download_url": download(name, version)});
            json!({"results": Vec::from_iter(versions(name)?.iter().map(release))})
        }
        ["api", "v3", "collections", "acme", name] => json!({"updated_at": versions(name)?.len().to_string()}),
        // One version a page.
        ["api", "v3", "collections", "acme", name, "versions"] => {
            let (all, offset) = (versions(name)?, parameter("offset").map_or(0, |offset| offset.parse().unwrap()));
            let next = (offset + 1 < all.len()).then(|| format!("{path}?offset={}", offset + 1));
            json!({"data": [{"version": all[offset]}], "links": {"next": next}})
        }
        ["api", "v3", "collections", "acme", name, "versions", version] => {
            let details = std::fs::read(folder.join(format!("{name}/{version}.json"))).ok()?;
            let mut details: Value = serde_json::from_slice(&details).unwrap();
            details["download_url"] = download(name, version).into();
            details
        }
        _ => return None,
    })
}
