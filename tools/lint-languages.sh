#!/bin/sh
# Lints and type-checks the Go, Python and JavaScript SDKs with each template and example, laid out as `host new` does,
# and the benchmarks' Python.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for app in host/action/authoring/templates/*/app.py examples/python/*/app.py; do
    cp -R guests/sdk/python "$scratch"
    cp "$app" "$scratch/python"
    (cd "$scratch/python" && ruff check . && mypy .)
done

for app in host/action/authoring/templates/*/app.js examples/js/*/app.js; do
    cp -R guests/sdk/js "$scratch"
    cp "$app" "$scratch/js"
    ln -sfn "$(dirname "$(dirname "$(command -v eslint)")")" "$scratch/js/node_modules"
    (cd "$scratch/js" && eslint . && tsc --checkJs)
done

ruff check --no-cache --config guests/sdk/python/ruff.toml benches
mypy --strict --cache-dir "$scratch/mypy" --python-executable "$(dirname "$(command -v kopf)")/python" benches/peers/*.py
ruff check --no-cache --config guests/sdk/python/ruff.toml tests/sdk/python
MYPYPATH=guests/sdk/python mypy --config-file guests/sdk/python/mypy.ini --cache-dir "$scratch/mypy" \
    tests/sdk/python

go_folders="host/action/authoring/templates/go host/action/authoring/templates/controller examples/go/* tests/sdk/go"
unformatted=$(gofmt -l guests/sdk/go $go_folders)
[ -z "$unformatted" ] || { echo "run gofmt -w on: $unformatted" >&2; exit 1; }
(cd guests/sdk/go && go vet ./... && GOOS=wasip1 GOARCH=wasm go vet ./...)
for folder in $go_folders; do
    rm -rf "$scratch/go"
    mkdir "$scratch/go"
    cp -R guests/sdk/go "$scratch/go/sdk"
    cp "$folder"/*.go "$scratch/go"
    cp host/action/authoring/templates/go/plugin.mod "$scratch/go/go.mod"
    (cd "$scratch/go" && go vet -trimpath . && go test -trimpath .)
done
