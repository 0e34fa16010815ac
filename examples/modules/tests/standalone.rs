//! Each program on its own, with a JSON file of arguments.

use std::net::TcpListener;
use std::process::Command;

use module_runner::testing::Host;
use serde_json::{Value, json};

/// The exit code and the result.
fn run(host: &Host, program: &str, args: Value) -> (i32, Value) {
    host.write("args.json", args.to_string());
    let output = Command::new(program).arg("args.json").current_dir(host.path("")).output().unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap_or_default())
}

#[test]
fn filehash() {
    let (host, program) = (Host::new(), env!("CARGO_BIN_EXE_filehash"));
    host.write("note", "abc");
    let expected = json!({"changed": false, "digest": "a9993e364706816aba3e25717850c26c9cd0d89d", "size": 3});
    let args = json!({"path": "note", "algorithm": "sha1", "_ansible_verbosity": 2, "_ansible_check_mode": true});
    assert_eq!(run(&host, program, args), (0, expected));
    for args in [json!({"path": "missing"}), json!({"path": "."}), json!({"path": "note", "colour": 1})] {
        let (code, result) = run(&host, program, args);
        assert_eq!((code, &result["failed"]), (1, &json!(true)));
    }
    assert_eq!(run(&host, program, json!(["note"])).0, 2);
    assert_eq!(run(&host, program, json!({"path": "note", "_ansible_check_mode": "yes"})).0, 2);
}

#[test]
fn kvfile() {
    let (host, program) = (Host::new(), env!("CARGO_BIN_EXE_kvfile"));
    host.write("conf", "a=1\n");
    let args = json!({"path": "conf", "key": "a", "value": "2", "_ansible_check_mode": true, "_ansible_diff": true});
    let (_, predicted) = run(&host, program, args);
    assert_eq!((&predicted["changed"], &predicted["diff"][0]["after"]), (&json!(true), &json!("a=2\n")));
    assert_eq!(run(&host, program, json!({"path": "conf", "key": "a", "value": "2\nb=3"})).0, 1);
    assert_eq!(host.read("conf"), "a=1\n");

    let (_, result) = run(&host, program, json!({"path": "conf", "key": "a", "value": "2", "backup": true}));
    assert_eq!([host.read("conf"), host.read(result["backup_file"].as_str().unwrap())], ["a=2\n", "a=1\n"]);
}

#[test]
fn portcheck() {
    let (host, program) = (Host::new(), env!("CARGO_BIN_EXE_portcheck"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    assert_eq!(run(&host, program, json!({"port": port})), (0, json!({"changed": false, "open": true})));
    assert_eq!(run(&host, program, json!({"port": port, "expect": "closed"})).0, 1);
    assert_eq!(run(&host, program, json!({"port": 65536})).1["msg"], "port must be from 1 to 65535.");

    // The near end of a connection holds a port on which nothing listens.
    let connection = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert_eq!(run(&host, program, json!({"port": connection.local_addr().unwrap().port()})).1["open"], false);
}
