module PLUGIN_NAME

go 1.26

require kubehost.dev/sdk v0.0.0

replace kubehost.dev/sdk => ./sdk
