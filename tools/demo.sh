#!/bin/sh
# The tour behind `make demo`. The testbed runs it with KUBECONFIG set to its throw-away control plane.
set -eu
binary=$1
scratch=$(dirname "$KUBECONFIG")
export KUBECACHEDIR="$scratch/kubectl"

host() { "$binary" "$@"; }
show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

fails_with() {
    expected=$1
    shift
    code=0
    show "$@" || code=$?
    [ "$code" = "$expected" ] || { echo "error: it exited with $code, not $expected" >&2; exit 1; }
}

show host run guests/powervs-machines.wasm -f examples/inputs/install-config.yaml --set clusterID=demo --out-dir "$scratch/out"
show kubectl apply -f examples/inputs/node.yaml
show host run guests/hypervisor-sync.wasm -f examples/inputs/hypervisor-sync.yaml --once
show host run guests/fulfillment.wasm -f examples/inputs/compute-instance.json -n hub --create-namespace
show host run guests/virtualization.wasm
show host run guests/servicemesh.wasm
show kubectl get --all-namespaces -o name subscriptions,istiocnis,istios,hyperconvergeds,hypervisors,computeinstances
show host status servicemesh
printf '\nA second run changes nothing:\n'
show host run guests/servicemesh.wasm

printf '\nWhat a chart could do to the cluster, before anything is installed:\n'
show host inspect examples/shop --name shop --set logAgent=true
show host install shop examples/shop -n shop --create-namespace --trust
printf '\nAn upgrade that wants more is stopped:\n'
fails_with 3 host install shop examples/shop -n shop --set logAgent=true </dev/null
printf '\nA bad upgrade says why it fails:\n'
fails_with 4 host install shop examples/shop -n shop --set image.tag=unpullable --timeout 8s
show host rollback shop -n shop
show host history shop -n shop
show host status shop -n shop --check
