#!/bin/sh
# Runs `host serve` from dist/image as its Deployment would: as the image's user, with a read-only root, no
# capabilities, and a service account's token. The testbed runs it with KUBECONFIG set to its throw-away control plane.
set -eu
for program in umoci crun jq; do
    command -v $program >/dev/null || { echo "error: install $program" >&2; exit 1; }
done
[ "$(id -u)" = 0 ] || { echo "error: only root can start a container as another user" >&2; exit 1; }
scratch=$(dirname "$KUBECONFIG")
export KUBECACHEDIR="$scratch/kubectl"
bundle=$(mktemp -d)
chmod 755 "$bundle"
# No cgroup is used, yet crun refuses a machine that has both versions of them. So it is shown none.
container() {
    unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup && exec crun "$@"' crun \
        --root "$scratch/crun" --cgroup-manager disabled "$@"
}
trap 'container delete --force kubehost; rm -rf "$bundle"' EXIT

umoci unpack --image dist/image:latest "$bundle/image"
chmod 755 "$bundle/image"
"$1" manifests | kubectl apply --server-side -f - >/dev/null
kubectl wait --for=condition=Established crd --all >/dev/null

account=$bundle/account
mkdir "$account"
cluster=$(kubectl config view --flatten --minify -o json | jq '.clusters[0].cluster')
echo "$cluster" | jq -r '."certificate-authority-data"' | base64 -d >"$account/ca.crt"
kubectl -n kubehost-system create token kubehost >"$account/token"
printf kubehost-system >"$account/namespace"

# The container shares the machine's network, as that is where the control plane listens.
jq --arg account "$account" --arg port "$(echo "$cluster" | jq -r '.server | split(":") | last')" '
    .root.readonly = true
    | .process.terminal = false
    | .process.capabilities = {}
    | .process.noNewPrivileges = true
    | .process.args += ["serve", "--listen=127.0.0.1:0"]
    | .process.env += ["KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=" + $port, "KUBEHOST_CACHE_DIR=/cache"]
    | .linux.namespaces |= map(select(.type != "network" and .type != "cgroup"))
    | del(.linux.resources)
    | .mounts |= map(select(.destination == "/proc" or .destination == "/dev"))
    | .mounts += [
        {destination: "/cache", type: "tmpfs", source: "tmpfs", options: ["mode=1777"]},
        {destination: "/var/run/secrets/kubernetes.io/serviceaccount", type: "bind", source: $account, options: ["bind", "ro"]}
    ]' "$bundle/image/config.json" >"$bundle/config.json"
mv "$bundle/config.json" "$bundle/image/config.json"
container run --detach --pid-file "$scratch/pid" --bundle "$bundle/image" kubehost

kubectl apply -f examples/served/platform.yaml >/dev/null
# Without the example's chart, which would be looked for on the network.
kubectl create --dry-run=client -o json -f examples/served/stack.yaml | jq 'select(.spec.files == null)' |
    kubectl apply -f - >/dev/null
kubectl -n platform wait --for=condition=Ready automation/mesh automation/kiali --timeout=5m

process=/proc/$(cat "$scratch/pid")
grep -Eq '^Uid:\s+65532\s' "$process/status"
grep -Eq '^CapEff:\s+0+$' "$process/status"
awk '$5 == "/" && $6 ~ /^ro/ { found = 1 } END { exit !found }' "$process/mountinfo"
echo "the image serves as user 65532, with no capabilities and a read-only root"
