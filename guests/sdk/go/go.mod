module kubehost.dev/sdk

go 1.26
