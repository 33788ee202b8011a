#!/bin/sh
# The tour behind `make demo-tenants`. The testbed runs it with KUBECONFIG set to its throw-away control plane.
set -eu
scratch=$(dirname "$KUBECONFIG")
export KUBECACHEDIR="$scratch/kubectl"

"$1" manifests | kubectl apply --server-side -f -
kubectl wait --for=condition=Established crd --all >/dev/null
for tenant in blue red; do
    kubectl create namespace $tenant
    kubectl label namespace $tenant example.com/tenant=true
done
"$1" inspect fulfillment -n blue --set id=web-1 -o rbac | kubectl apply -f -
kubectl -n blue create rolebinding automation --role kubehost:blue:web-1 --serviceaccount blue:automation
kubectl apply -f examples/tenants

# No container really runs here, so the server runs beside the control plane, as the Deployment's service account.
cp "$KUBECONFIG" "$scratch/server"
kubectl --kubeconfig "$scratch/server" config set-credentials test --token "$(kubectl -n kubehost-system create token kubehost)"
kubectl --kubeconfig "$scratch/server" config set-context --current --namespace kubehost-system
"$1" serve --kubeconfig "$scratch/server" --listen 127.0.0.1:0 &
server=$!
trap 'kill $server; wait' EXIT

kubectl -n blue wait --for=condition=Ready automation/web-1 --timeout=2m
kubectl -n red wait --for=condition=Stalled automation/mesh --timeout=2m
printf '\n$ kubectl get automations --all-namespaces -o wide\n'
kubectl get automations --all-namespaces -o wide
