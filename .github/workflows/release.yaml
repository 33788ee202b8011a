# Checked with actionlint, and not yet tried on GitHub.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile default && rustup default 1.95.0
      - run: make advisories
      - run: .ci/run

  build:
    strategy:
      matrix:
        # The oldest Linux at hand, since a binary needs a C library as new as its builder's.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: make dist
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes buildah
          make image
          tar -C dist/image -cf "dist/kubehost-image-$(uname -m).tar" .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: |
            dist/*.tar.gz
            dist/*.tar

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum kubehost-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes kubehost-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
