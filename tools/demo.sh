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
