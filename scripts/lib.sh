# shellcheck shell=bash
# Shared by the scripts in this folder. Sourcing it moves to the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

# What building GameNetworkingSockets takes, by Debian's names. Abseil is not among them: where protobuf
# needs it, libprotobuf-dev brings it.
# shellcheck disable=SC2034 # The scripts that source this file use it.
GNS_PACKAGES=(g++ make cmake pkg-config libclang-dev protobuf-compiler libprotobuf-dev libssl-dev)

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# step COMMAND...: runs it, and ends the script if it fails.
step() {
    say "[${SECONDS} s] $*"
    "$@" || die "this failed: $*"
}

has_command() {
    command -v "$1" >/dev/null 2>&1
}

uses_apt() {
    has_command apt-get && has_command dpkg-query
}

has_libclang() {
    local folder
    for folder in "${LIBCLANG_PATH:-/usr/lib}" /usr/lib64 /usr/lib/llvm*/lib /usr/lib/llvm/*/lib* \
        /usr/local/lib /opt/homebrew/opt/llvm/lib /Library/Developer/CommandLineTools/usr/lib; do
        if [[ -e $folder/libclang.so || -e $folder/libclang.dylib ]]; then
            return 0
        fi
    done
    return 1
}

# has_package NAME: whether this machine has what the Debian package NAME gives, from any source.
has_package() {
    case $1 in
    g++) has_command c++ ;;
    libclang-dev) has_libclang ;;
    protobuf-compiler) has_command protoc ;;
    libprotobuf-dev) pkg-config --exists protobuf 2>/dev/null ;;
    libssl-dev) pkg-config --exists openssl 2>/dev/null ;;
    iproute2) PATH=$PATH:/usr/sbin:/sbin has_command ip ;;
    nftables) PATH=$PATH:/usr/sbin:/sbin has_command nft ;;
    nginx-light) PATH=$PATH:/usr/sbin has_command nginx ;;
    python3-websockets) /usr/bin/python3 -c 'import websockets' 2>/dev/null ;;
    util-linux) has_command unshare ;;
    *)
        has_command "$1" ||
            { uses_apt && [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }
        ;;
    esac
}

# need_packages NAME...: installs the missing ones on Debian and Ubuntu. Elsewhere, names them and exits.
need_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    for package in "$@"; do
        has_package "$package" || missing+=("$package")
    done
    if ((${#missing[@]} == 0)); then
        return 0
    fi
    uses_apt || die "install your system's equivalent of these Debian packages, then run this again: ${missing[*]}"
    if [[ $(id -u) != 0 ]]; then
        has_command sudo || die "as root, run this, then try again: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    say "installing the missing system packages: ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update >&2 || say "apt-get update failed; trying with the package lists at hand"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
        die "apt-get could not install: ${missing[*]}"
}

# need_promtool: puts Debian's promtool on the path. Installing its package would start a server too.
need_promtool() {
    local folder=${CARGO_TARGET_DIR:-$PWD/target}/prometheus
    PATH=$PATH:$folder/usr/bin
    if has_command promtool; then
        return 0
    fi
    uses_apt || die "install Prometheus' promtool, then run this again"
    say "fetching promtool"
    local apt=(apt-get -qq -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o APT::Sandbox::User=root)
    mkdir -p "$folder/lists/partial"
    "${apt[@]}" update >&2 || say "apt-get update failed; trying with the package lists that it got"
    # Since Debian 13 it has a package of its own.
    (cd "$folder" && { "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus; } &&
        dpkg-deb --extract ./*.deb .) || die "apt-get could not fetch promtool"
}

# need_rust [COMPONENT...]: checks for cargo, and has rustup add rustfmt or clippy if they are missing.
need_rust() {
    local component
    if ! has_command cargo && [[ -x ${CARGO_HOME:-$HOME/.cargo}/bin/cargo ]]; then
        PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    fi
    has_command cargo || die "cargo is missing: install Rust from https://rustup.rs, then run this again"
    for component in "$@"; do
        if ! cargo "${component#rust}" --version >/dev/null 2>&1; then
            has_command rustup || die "install $component for your Rust toolchain, then run this again"
            say "adding the missing Rust component: $component"
            rustup component add "$component"
        fi
    done
}
