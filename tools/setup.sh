#!/bin/sh
# Makes sure that the tools of the named groups are there. Tools on PATH or in KUBEBUILDER_ASSETS are used as they
# are; others are installed, pinned, under .tools/. The Makefile puts those folders on PATH.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools

have() {
    for program in "$@"; do command -v "$program" >/dev/null || return 1; done
}

fail() {
    echo "error: $*" >&2
    exit 1
}

from_conda() {
    folder=$tools/$1
    shift
    for installer in micromamba mamba conda; do
        if have $installer; then
            $installer create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
            return
        fi
    done
    fail "install micromamba, mamba or conda, or put the programs of these conda-forge packages on PATH: $*"
}

# Unpacks a package without installing it, so that it starts no service.
from_debian() {
    have apt-get || fail "put $2, of the Debian package $1, on PATH"
    mkdir -p "$tools/debian"
    (
        cd "$tools/debian"
        apt-get download "$1" || { apt-get update && apt-get download "$1"; }
        dpkg --extract "$1"_*.deb .
        rm "$1"_*.deb
    )
}

for group in "$@"; do
    case $group in
    rust)
        have cargo || fail "install Rust 1.95 or later, with rustup"
        [ -d "$(rustc --target wasm32-wasip2 --print target-libdir)" ] || rustup target add wasm32-wasip2
        ;;
    cluster)
        have etcd kube-apiserver kube-controller-manager kube-scheduler kubectl ||
            from_conda kube kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
        ;;
    registry)
        have cosign oras || from_conda oci 'cosign=3.*' 'oras=1.*'
        have docker-registry || from_debian docker-registry docker-registry
        ;;
    languages)
        have python3 npm || fail "install Python 3.11 or later, and Node.js 20 or later with npm"
        if ! have componentize-py ruff mypy kopf; then
            python3 -m venv "$tools/python"
            "$tools/python/bin/pip" install --quiet -r guests/sdk/python/requirements.txt ruff==0.17.8 mypy==2.5.0 kopf==1.45.2
        fi
        have go gofmt || from_conda go 'go-nocgo=1.26.*'
        if ! have jco eslint tsc; then
            mkdir -p "$tools/node"
            cp guests/sdk/js/package.json "$tools/node"
            npm install --prefix "$tools/node" --no-package-lock --no-audit --no-fund
        fi
        ;;
    metrics) have promtool || from_debian prometheus promtool ;;
    helm) helm version --short 2>/dev/null | grep -q '^v4\.2\.0' || from_conda helm kubernetes-helm=4.2.0 ;;
    helm3) [ -x "$tools/helm3/bin/helm" ] || from_conda helm3 kubernetes-helm=3.19.0 ;;
    workflows) have actionlint || from_conda actionlint actionlint ;;
    deny) have cargo-deny || from_conda deny cargo-deny ;;
    *) fail "no group of tools is called $group" ;;
    esac
done
