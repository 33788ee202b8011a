#!/bin/sh
# Usage: fuzz.sh SECONDS [TARGET]...
# Runs libFuzzer on each target in turn. What it finds lies in fuzz/artifacts/TARGET.
set -eu

# Cargo calls this script in place of rustc for the project's own crates, and only those are instrumented.
if [ -n "${FUZZ_WRAPS_RUSTC:-}" ]; then
    exec "$@" -Copt-level=1 -Cdebug-assertions -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
        -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
        -Cllvm-args=-sanitizer-coverage-trace-compares
fi

cd "$(dirname "$0")/.."
seconds=$1
shift
FUZZ_WRAPS_RUSTC=1 RUSTC_WORKSPACE_WRAPPER=$PWD/tools/fuzz.sh CARGO_INCREMENTAL=0 \
    cargo build --locked --workspace --example fuzzer --features fuzz/libfuzzer
fuzzer=${CARGO_TARGET_DIR:-$PWD/target}/debug/examples/fuzzer

failed=
for target in ${*:-$(ls fuzz/inputs)}; do
    mkdir -p "fuzz/corpus/$target" "fuzz/artifacts/$target"
    FUZZ_TARGET=$target "$fuzzer" "fuzz/corpus/$target" "fuzz/inputs/$target" -max_total_time="$seconds" -timeout=30 \
        -max_len=4096 -verbosity=0 -print_final_stats=1 -artifact_prefix="fuzz/artifacts/$target/" || failed="$failed $target"
done
[ -z "$failed" ] || { echo "error: there are finds for:$failed" >&2; exit 1; }
