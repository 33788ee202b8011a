#!/bin/sh
# Builds the image of a Linux binary, as the OCI layout dist/image with the tag `latest`.
set -eu
binary=$(realpath "$1")
cd "$(dirname "$0")/.."
command -v buildah >/dev/null || { echo "error: install buildah" >&2; exit 1; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root

install -D -m 755 "$binary" "$root/usr/local/bin/host"
install -D -m 644 "${CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}" "$root/etc/ssl/certs/ca-certificates.crt"
install -D -m 644 LICENSE "$root/usr/share/doc/kubehost/LICENSE"
for library in $(ldd "$binary" | grep -o '/[^ ]*'); do
    install -D -m 755 "$library" "$root$library"
done

# A store of its own needs no mounts, and leaves the user's images alone.
build() { buildah --root "$scratch/store" --runroot "$scratch/run" --storage-driver vfs "$@"; }
build build --quiet --timestamp 0 --file Containerfile --tag kubehost "$root"
rm -rf dist/image
mkdir -p dist
build push --quiet kubehost oci:dist/image:latest
echo "built dist/image"
