#!/usr/bin/env bash
# Fuzzes one target: fuzz/run.sh NAME [libFuzzer's flags or files]. Needs cargo-fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

export POTSHERD_FUZZ=$1 CARGO_PROFILE_RELEASE_LTO=off
mkdir -p "fuzz/corpus/$1"
exec cargo fuzz run --sanitizer none --codegen-units 16 --features fuzzer,libfuzzer-sys/link_libfuzzer \
    fuzzer "fuzz/corpus/$1" -- -max_total_time=600 -max_len=4096 -timeout=20 "${@:2}"
