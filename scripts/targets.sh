# shellcheck shell=bash
# Builds for other systems. scripts/web and scripts/cross source it, after lib.sh.

WASM=wasm32-unknown-unknown
MINGW=x86_64-pc-windows-gnu
TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
# For the page, the Wine prefix and any toolchain.
CROSS_DIR=$TARGET_DIR/cross

# need_target TARGET: sets `cross_cargo` to a command that builds for it. Where rustup can't add the target,
# a toolchain from conda-forge goes into the target folder.
need_target() {
    local prefix=$CROSS_DIR/toolchain package=rust-std-$1 action=install
    cross_cargo=(cargo)
    if [[ -d $(rustc --print target-libdir --target "$1") ]] ||
        { has_command rustup && rustup target add "$1" >/dev/null 2>&1; }; then
        return 0
    fi
    cross_cargo=(env "PATH=$prefix/bin:$PATH")
    if [[ $1 == "$MINGW" ]]; then
        # conda-forge has no standard library for it, so cargo builds one.
        package=rust-src
        cross_cargo+=(RUSTC_BOOTSTRAP=1 "CARGO_UNSTABLE_BUILD_STD=std,panic_unwind")
    fi
    cross_cargo+=(cargo)
    if ! compgen -G "$prefix/conda-meta/$package-[0-9]*" >/dev/null; then
        has_command micromamba || die "add the target $1 to your Rust toolchain, then run this again"
        say "installing a toolchain for $1"
        [[ -d $prefix/conda-meta ]] || action=create
        micromamba "$action" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
            rust=1.96.0 "$package=1.96.0" >&2
    fi
}

# Builds examples/web into the folder $CROSS_DIR/site.
build_site() {
    local crate=(--locked --manifest-path examples/web/Cargo.toml --target-dir "$TARGET_DIR")
    need_target "$WASM"
    "${cross_cargo[@]}" build "${crate[@]}" --lib --profile web --target "$WASM" &&
        "${cross_cargo[@]}" run "${crate[@]}" --bin bind -- \
            "$TARGET_DIR/$WASM/web/arena_web.wasm" "$CROSS_DIR/site" &&
        cp examples/web/index.html "$CROSS_DIR/site"
}

# Lets cargo run Windows programs, in a Wine prefix of their own in the target folder.
need_wine() {
    export WINEPREFIX=$CROSS_DIR/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe="
    export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
    local random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    mkdir -p "$WINEPREFIX"
    [[ -d $WINEPREFIX/drive_c ]] || wine wineboot --init >/dev/null 2>&1 || die "Wine did not start"
    # Rust's standard library needs this function, which Wine 8 lacks.
    [[ -f $random ]] || x86_64-w64-mingw32-gcc -Wall -Wextra -Werror -shared -o "$random" scripts/process_prng.c
}
