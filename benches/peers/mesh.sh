# What the service mesh plugin does, with kubectl.
set -eu
kubectl apply --server-side -f - <<END
---
{apiVersion: v1, kind: Namespace, metadata: {name: istio-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: istio-cni}}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: servicemeshoperator3, namespace: openshift-operators}
spec: {name: servicemeshoperator3, channel: stable, source: redhat-operators, sourceNamespace: openshift-marketplace, installPlanApproval: Automatic}
END
kubectl -n openshift-operators wait subscription/servicemeshoperator3 --for=jsonpath='{.status.installedCSV}'
csv=$(kubectl -n openshift-operators get subscription/servicemeshoperator3 -o jsonpath='{.status.installedCSV}')
kubectl -n openshift-operators wait "clusterserviceversion/$csv" --for=jsonpath='{.status.phase}'=Succeeded
printf '%s\n' --- '{apiVersion: sailoperator.io/v1, kind: IstioCNI, metadata: {name: default}, spec: {namespace: istio-cni, profile: openshift}}' | kubectl apply --server-side -f -
kubectl wait istiocni/default --for=condition=Ready
printf '%s\n' --- '{apiVersion: sailoperator.io/v1, kind: Istio, metadata: {name: default}, spec: {namespace: istio-system}}' | kubectl apply --server-side -f -
kubectl wait istio/default --for=condition=Ready
