#!/bin/sh
# Installs the last commit from git and from its packaged crate, and uses each binary outside the checkout.
# The testbed runs it with KUBECONFIG set to its throw-away control plane.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(dirname "$KUBECONFIG")
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$checkout/target}"

try() {
    "$1/bin/host" run servicemesh | grep -x 'istioReady: ready'
    "$1/bin/host" install shop "$checkout/examples/shop" -n "$1" --create-namespace --trust | grep 'shop is open'
    for language in rust python js; do
        "$1/bin/host" new "$1/$language" --lang $language
        test -s "$1/$language/wit/worlds.wit"
    done
}

cargo package --locked --no-verify --package kubehost
cd "$scratch"
tar -xzf "$CARGO_TARGET_DIR"/package/kubehost-*.crate

# Set INSTALL_FLAGS=--debug for a quicker build.
cargo install ${INSTALL_FLAGS:-} --locked --root from-git --git "file://$checkout" kubehost
try from-git
cargo install ${INSTALL_FLAGS:-} --locked --root from-crate --path kubehost-*/
try from-crate
echo "both installations work"
