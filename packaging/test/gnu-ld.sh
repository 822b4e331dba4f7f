#!/bin/sh
# Runs the ABI tests on a library linked by GNU ld, which treats version scripts unlike rust-lld.
set -eu
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-target}/gnu-ld"
# Where Rust does not know this flag, GNU ld is its default.
if rustc -Clinker-features=-lld --print sysroot > /dev/null 2>&1; then
    export RUSTFLAGS="${RUSTFLAGS-} -Clinker-features=-lld"
fi
cargo test --locked --test suite abi::
comment=$(readelf -p .comment "$CARGO_TARGET_DIR/debug/deps/libOpenCL.so")
case $comment in
*LLD*) echo "$0: the library was linked by LLD after all" >&2 && exit 1 ;;
esac
