name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    # Chromium is a plain package on Debian, and a snap on Ubuntu.
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      # The discovery and path tests make network namespaces.
      options: --privileged --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install --profile minimal --component clippy,rustfmt "$RUSTUP_TOOLCHAIN"
      - run: .ci/run
      - run: scripts/cross check wine

  licences:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check licenses bans sources

  windows:
    runs-on: windows-2025
    timeout-minutes: 120
    env:
      # vcpkg fails on long paths.
      GNS_VCPKG_BUILDTREES_ROOT: D:\v
    steps:
      - uses: actions/checkout@v5
      # .cargo/config.toml picks Ninja, which needs the compiler on the path.
      - uses: ilammy/msvc-dev-cmd@v1
      - run: rustup toolchain install --profile minimal $env:RUSTUP_TOOLCHAIN
      - run: cargo test --locked --no-default-features --features websocket --no-fail-fast
      - run: cargo test --locked --features cli --no-fail-fast

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
      - run: cargo test --locked --no-default-features --features websocket --no-fail-fast
      - name: Install what GNS needs
        run: |
          brew install cmake pkg-config openssl@3 protobuf@21
          echo "$(brew --prefix protobuf@21)/bin" >>"$GITHUB_PATH"
          echo "PKG_CONFIG_PATH=$(brew --prefix protobuf@21)/lib/pkgconfig:$(brew --prefix openssl@3)/lib/pkgconfig" >>"$GITHUB_ENV"
          echo "CMAKE_PREFIX_PATH=$(brew --prefix protobuf@21):$(brew --prefix openssl@3)" >>"$GITHUB_ENV"
      - run: cargo test --locked --features cli --no-fail-fast
