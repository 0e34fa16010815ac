//! How Galaxy servers are reached and logged in to, beside the real ansible-galaxy.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use errand_tests::api::{Api, reply};
use errand_tests::hosts::{Controller, Invocation};
use serde_json::json;

use super::stand_in::{answer, publish};
use super::{configure, galaxy};

const INSTALL: &str = "collection install --force --no-cache acme.net";

/// errand, and ansible-galaxy if it is installed.
fn both(project: &Controller) -> Vec<Invocation> {
    let theirs = errand_tests::ansible_python().map(|python| {
        let words = Vec::from_iter(INSTALL.split(' '));
        project.program(&python.with_file_name("ansible-galaxy")).args(&words).env("LANG", "C.UTF-8")
    });
    [galaxy(project, INSTALL)].into_iter().chain(theirs).collect()
}

/// A server that wants a token, and sends downloads on to an address of its own that refuses one. It also serves as a
/// proxy, and then leaves the default port out of its links.
fn hub(project: &Controller) -> Api {
    publish(project, "net", "1.0.0", json!({}));
    let folder = project.path("dl");
    Api::start(move |request| {
        let mut request = request.clone();
        request.resource = request.resource.replace("http://hub.test:80", "").replace("http://hub.test", "");
        request.headers.entry("host".into()).and_modify(|host| *host = host.replace("hub.test:80", "hub.test"));
        match (request.resource.as_str(), request.headers.contains_key("authorization")) {
            ("/signed/net.tar.gz", false) => {
                [b"HTTP/1.0 200 OK\r\n\r\n".into(), std::fs::read(folder.join("net/1.0.0.tar.gz")).unwrap()].concat()
            }
            ("/signed/net.tar.gz", true) | (_, false) => reply(401, &[], json!({})).into(),
            ("/dl/net/1.0.0.tar.gz", _) => reply(302, &["Location: /signed/net.tar.gz"], json!({})).into(),
            _ => answer(&request, &folder).map_or(reply(404, &[], json!({})), |body| reply(200, &[], body)).into(),
        }
    })
}

#[test]
fn the_token_reaches_a_default_port_however_it_is_written_and_no_redirected_download() {
    let project = crate::project();
    let hub = hub(&project);
    configure(&project, "server_list = hub\n[galaxy_server.hub]\nurl = http://hub.test:80/api/\ntoken = t");
    for install in both(&project) {
        install.env("http_proxy", &hub.url).run().succeeds().says("acme.net:1.0.0 was installed");
    }
}

#[test]
fn a_service_account_asks_for_its_scope() {
    let project = crate::project();
    let (hub, login) =
        (hub(&project), Api::start(|_| reply(200, &[], json!({"access_token": "a", "expires_in": 900}))));
    let account = format!("auth_url = {}\nclient_id = robot\nclient_secret = s&t\ntoken = unused", login.url);
    configure(&project, &format!("server_list = hub\n[galaxy_server.hub]\nurl = {}/api/\n{account}", hub.url));
    for install in both(&project) {
        install.run().succeeds();
        let asked = login.requests();
        let mut form = Vec::from_iter(asked.iter().flat_map(|request| request.body.split('&')));
        form.sort();
        assert_eq!(
            form,
            ["client_id=robot", "client_secret=s%26t", "grant_type=client_credentials", "scope=api.console"]
        );
    }
}

/// It prints its port, and a line whenever a client connects, and ends when its stdin does.
const OLD_SERVER: &str = r#"
import http.server, ssl, sys, threading
class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def handle(self) -> None:
        print("connected", flush=True)
        super().handle()
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
context.maximum_version = ssl.TLSVersion.TLSv1_2
context.set_ciphers("DHE-RSA-AES256-SHA256")
context.load_dh_params("dh.pem")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
"#;

#[test]
fn a_self_signed_server_with_only_dhe_is_asked_over_one_connection() {
    // Debian's own Python no longer has DHE.
    let Some(python) = errand_tests::ansible_python() else { return };
    let project = crate::project();
    publish(&project, "net", "1.0.0", json!({}));
    project.shell(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem \
             -subj /CN=localhost 2>/dev/null
         openssl genpkey -genparam -algorithm DH -pkeyopt group:modp_2048 -out dh.pem
         mkdir trusted; cp cert.pem trusted; openssl rehash trusted",
    );
    let mut release: serde_json::Value = project.shell("cat dl/net/1.0.0.json").parse().unwrap();
    release["download_url"] = "/dl/net/1.0.0.tar.gz".into();
    project.write("api/v3/collections/acme/net/versions/1.0.0/index.html", release.to_string());
    project.write("api/index.html", json!({"available_versions": {"v3": "v3/"}}).to_string());
    project
        .write("api/v3/collections/acme/net/versions/index.html", json!({"data": [{"version": "1.0.0"}]}).to_string());
    let mut python = Command::new(python);
    python.args(["-c", OLD_SERVER]).current_dir(project.path("")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = python.stderr(Stdio::null()).spawn().unwrap();
    let mut said = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    configure(&project, &format!("server = https://localhost:{}/api/", said.next().unwrap()));

    galaxy(&project, INSTALL).run().exits(1).says("CERTIFICATE_VERIFY_FAILED").says("SSL_CERT_FILE");
    galaxy(&project, INSTALL).env("SSL_CERT_DIR", "trusted").run().succeeds().says("acme.net:1.0.0 was installed");
    server.wait().unwrap();
    assert_eq!(said.count(), 1);
}
