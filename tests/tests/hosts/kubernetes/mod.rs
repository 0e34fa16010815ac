//! The kubectl connection, with the real kubectl and API server. Only the kubelet is a stand-in.

use errand_tests::hosts::{Controller, build_root, skip};
use errand_tests::{cache_folder, errand_binary, require};
use serde_json::json;

const PLAY: &str = "\
- hosts: all
  gather_facts: false
  tasks:
    - {copy: {src: bytes, dest: '/tmp/{{ inventory_hostname }}'}, register: copied}
    - {raw: 'echo $PLACE; exit 7', register: raw, failed_when: \"raw.rc != 7 or '/shop/shop-0/app' not in raw.stdout\"}
    - assert: {that: copied.size == 200000}
    - shell: cat /proc/[0-9]*/cmdline | grep -c CANAR[Y]
      delegate_to: localhost
      register: seen
      failed_when: seen.stdout != '0'";

#[test]
fn a_pod_is_reached_with_each_kind_of_login() {
    require!("chroot", "openssl", "python3", "ip");
    let programs = cache_folder().join("kubernetes/bin");
    if !programs.join("kube-apiserver").exists() {
        skip("Kubernetes is not installed; run tests/install-kubernetes");
        return;
    }
    let controller = Controller::default();
    build_root(&controller.path("pod"));
    controller.shell(&format!(
        "mkdir bin temp; for name in etcd kubectl kube-apiserver; do ln -s {}/$name bin; done",
        programs.display()
    ));
    let (server, authority) = ("https://127.0.0.1:6443", controller.path("cert.pem"));
    let kubeconfig = |token: &str| {
        json!({
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me", "namespace": "shop"}}],
            "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority": authority}}],
            "users": [{"name": "me", "user": {"token": token}}],
        })
    };
    controller.write("admin.json", kubeconfig("CANARY").to_string());
    controller.write("guest.json", kubeconfig("guest").to_string());
    let hosts = json!({
        "file": {"ansible_kubectl_kubeconfig": "admin.json"},
        "mapping": {"ansible_kubectl_kubeconfig": kubeconfig("CANARY")},
        "token_over_file": {"ansible_kubectl_kubeconfig": "guest.json", "ansible_kubectl_token": "CANARY"},
        "token_alone": {
            "ansible_kubectl_server": server, "ansible_kubectl_ca_cert": authority,
            "ansible_kubectl_namespace": "shop", "ansible_kubectl_token": "CANARY",
        },
        "guest": {"ansible_kubectl_kubeconfig": kubeconfig("guest")},
        "no_pod": {"ansible_kubectl_kubeconfig": "admin.json", "ansible_kubectl_pod": "shop-1"},
    });
    let vars =
        json!({"ansible_connection": "kubectl", "ansible_kubectl_pod": "shop-0", "ansible_kubectl_container": "app"});
    controller.write("hosts.json", json!({"pods": {"hosts": hosts, "vars": vars}}).to_string());
    controller.write("site.yml", PLAY);
    controller.write("bytes", (0..=255).cycle().take(200_000).collect::<Vec<u8>>());
    controller.write("cluster.sh", include_str!("cluster.sh"));

    // The cluster ends with the first process of its namespace.
    let apart = ["--net", "--pid", "--mount-proc", "--fork", "--kill-child", "sh", "cluster.sh"];
    let cluster = controller.program("unshare".as_ref()).args(&apart).env("KUBELET", include_str!("kubelet.py"));
    let play = cluster.args(&[errand_binary()]).args(&["playbook", "-vvv", "-i", "hosts.json", "site.yml"]);
    let mut report = play.env("TMPDIR", controller.path("temp")).start().wait().is_unreachable().never_says("CANARY");
    for host in ["file", "mapping", "token_over_file", "token_alone"] {
        report = report.counts(host, "ok=4 failed=0");
    }
    report.counts("guest", "unreachable=1").says("Forbidden").counts("no_pod", "unreachable=1").says("NotFound");
    assert_eq!(controller.shell("grep -rl CANARY temp || true"), "");
}
