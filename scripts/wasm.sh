# shellcheck shell=bash
# Builds for the browser. scripts/web and scripts/cross source it, after lib.sh.

WASM=wasm32-unknown-unknown
WEB_TARGET=${CARGO_TARGET_DIR:-$PWD/target}/web

# Sets `wasm_cargo` to a command that builds for the browser. Where rustup can't add that target, a
# toolchain from conda-forge goes into the target folder.
need_wasm() {
    local prefix=$WEB_TARGET/toolchain
    wasm_cargo=(cargo)
    if [[ -d $(rustc --print target-libdir --target "$WASM") ]] ||
        { has_command rustup && rustup target add "$WASM" >&2; }; then
        return 0
    fi
    if [[ ! -x $prefix/bin/cargo ]]; then
        has_command micromamba || die "add the target $WASM to your Rust toolchain, then run this again"
        say "installing a toolchain with the target $WASM"
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
            rust=1.96.0 "rust-std-$WASM=1.96.0" >&2
    fi
    wasm_cargo=(env "PATH=$prefix/bin:$PATH" cargo)
}

# Builds examples/web into the folder $WEB_TARGET/site.
build_site() {
    local crate=(--locked --manifest-path examples/web/Cargo.toml --target-dir "$WEB_TARGET")
    "${wasm_cargo[@]}" build "${crate[@]}" --lib --profile web --target "$WASM" &&
        cargo run "${crate[@]}" --bin bind -- "$WEB_TARGET/$WASM/web/arena_web.wasm" "$WEB_TARGET/site" &&
        cp examples/web/index.html "$WEB_TARGET/site"
}
