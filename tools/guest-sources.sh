#!/bin/sh
# Prints the hash of everything that a bundled plugin is built from. Each guests/NAME.wasm ends in it.
set -eu
cd "$(dirname "$0")/.."
sum=$(command -v sha256sum || echo "shasum -a 256")
find wit guests/sdk/rust guests/sdk/crates "guests/$1" -type f \
    \( -name '*.rs' -o -name '*.wit' -o -name Cargo.toml \) ! -name tests.rs ! -path '*/tests/*' |
    LC_ALL=C sort | xargs cat | $sum | cut -c1-64 | tr -d '\n'
