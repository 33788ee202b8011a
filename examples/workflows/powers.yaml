# Posts on a pull request the powers that its upgrade would add to the live release.
# It is checked with actionlint, and has not been run on GitHub.
#
# It needs the secret KUBECONFIG, of an account that may only read, and the variables KUBEHOST_URL and
# KUBEHOST_SHA256, of a kubehost tarball for Linux.
name: New powers

on:
  pull_request:
    paths: ["deploy/shop/**"]

permissions:
  contents: read
  pull-requests: write

jobs:
  preview:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install host
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.KUBEHOST_URL }}
          SHA256: ${{ vars.KUBEHOST_SHA256 }}
        run: |
          curl --fail --silent --show-error --location --output kubehost.tar.gz "$URL"
          echo "$SHA256  kubehost.tar.gz" | sha256sum --check
          tar --extract --strip-components 1 --file kubehost.tar.gz
      - name: Preview
        env:
          CONFIG: ${{ secrets.KUBECONFIG }}
        run: |
          printf '%s' "$CONFIG" >"$RUNNER_TEMP/kubeconfig"
          # 1 means that there are differences, and 2 or more that the preview failed.
          "$RUNNER_TEMP/host" install shop deploy/shop -n shop --kubeconfig "$RUNNER_TEMP/kubeconfig" \
            --diff -o json >"$RUNNER_TEMP/plan.json" || [ $? = 1 ]
      - name: Comment
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          # The words come from the chart. Indented, and on one line each, they stay text.
          jq -r '
            if .newPowers == [] then "This upgrade adds no power." else
              "This upgrade adds these powers:\n",
              (.newPowers[] | "    \(.power): \(.object.kind) \(.object.name): \(.detail)" | gsub("[\r\n]"; " "))
            end,
            "\nTo run exactly this plan: `--expect \(.digest)`"' plan.json >comment.md
          gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file comment.md
