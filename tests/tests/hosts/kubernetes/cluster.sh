# Starts a cluster in a network of its own, with the pod `shop-0` in the folder `pod`, and runs the arguments beside it.
# $KUBELET is the program of its one node.
set -eu
ip link set lo up
openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem \
  -subj /CN=cluster -addext subjectAltName=IP:127.0.0.1 2>/dev/null
printf 'CANARY,admin,1,system:masters\nguest,guest,2\n' >tokens.csv

etcd --data-dir etcd >etcd.log 2>&1 &
python3 -c "$KUBELET" >kubelet.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address 192.0.2.1 \
  --tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens.csv --authorization-mode RBAC \
  --service-account-issuer test --service-account-key-file key.pem --service-account-signing-key-file key.pem \
  --disable-admission-plugins ServiceAccount --endpoint-reconciler-type none >apiserver.log 2>&1 &

admin() { kubectl --server https://127.0.0.1:6443 --certificate-authority cert.pem --token CANARY "$@"; }
until admin get --raw /readyz >/dev/null 2>&1 || ! kill -0 $!; do sleep 1; done
admin create --validate=false --filename - <<EOF || { tail apiserver.log etcd.log; exit 9; }
{"apiVersion": "v1", "kind": "List", "items": [
  {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
  {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"},
   "status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}},
  {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shop-0", "namespace": "shop"},
   "spec": {"nodeName": "node", "containers": [{"name": "side", "image": "x"}, {"name": "app", "image": "x"}]}}
]}
EOF
"$@"
