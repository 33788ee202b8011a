#!/bin/sh
# Packs a built binary with the plugins and checksums into dist/.
set -eu
cd "$(dirname "$0")/.."
sum=$(command -v sha256sum || echo "shasum -a 256")
name=kubehost-$("$1" --version | cut -d' ' -f2)-$(rustc --print host-tuple)

rm -rf "dist/$name"
mkdir -p "dist/$name/guests"
cp "$1" LICENSE README.md "dist/$name"
cp guests/*.wasm "dist/$name/guests"
ln -s host "dist/$name/kubectl-host"
(cd "dist/$name" && $sum host guests/*.wasm >SHA256SUMS)
(cd dist && tar -czf "$name.tar.gz" "$name" && $sum "$name.tar.gz" | tee "$name.tar.gz.sha256")
rm -r "dist/$name"
