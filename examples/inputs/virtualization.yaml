# The community operator supports only all namespaces, and lives in a namespace of its own.
package: community-kubevirt-hyperconverged
catalogSource: community-operators
operatorNamespace: kubevirt-hyperconverged
targetNamespaces: []
