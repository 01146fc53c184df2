# Builds and tests on each platform natively. A tag also gets the release files.
name: Platforms

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/test

  macos-and-windows:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      PYTHONUTF8: "1"
      TAILRACE_PYTHON: python
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install --requirement python/tests/requirements.txt
      - name: Install the GNU tools that the program's tests call
        if: runner.os == 'macOS'
        run: |
          brew install bash coreutils gnu-sed
          for tool in coreutils gnu-sed; do echo "$(brew --prefix "$tool")/libexec/gnubin"; done >>"$GITHUB_PATH"
      - run: >-
          cargo test --locked --package tailrace --package tailrace-cli --package tailrace-stream
          --no-fail-fast -- --skip corpus --skip on_linux --skip terminal::
      - run: maturin build --locked --release --out dist
      - run: python -m pip install dist/*.whl
      - run: python -m pytest python/tests/test_{asyncio,dataset,exchange,read,write}.py
      - run: cargo build --locked --release --package tailrace-cli && cp target/release/tailrace dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [linux, macos-and-windows]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install --yes qemu-user
      - run: scripts/release
      - uses: actions/upload-artifact@v4
        with:
          name: linux
          path: dist
