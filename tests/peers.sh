#!/usr/bin/env bash
# Runs the tests that compare potsherd with a live Redis and drive it with real clients.
# The kernel must allow io_uring. Arguments go to the test binary:
#
#   tests/peers.sh                                   everything
#   POTSHERD_SEEDS=100..200 tests/peers.sh random    other random sequences
#   POTSHERD_RECORD=1 tests/peers.sh transcripts     record Redis's replies in the transcripts
set -euo pipefail
cd "$(dirname "$0")/.."

source tests/tools.sh
# Many of them mostly wait for other programs.
RUST_TEST_THREADS=$(($(nproc) * 2)) cargo test --locked --workspace --test peers -- "$@"
