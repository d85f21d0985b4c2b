name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run

  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --locked --no-fail-fast

  action:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: A job that passes
        uses: ./
        with:
          command: python3 --version
      - name: A job that crashed
        id: crashed
        continue-on-error: true
        uses: ./
        with:
          logs: fixtures/corpus/founding/brax-sac.log
          exit-code: 1
      - name: The crash was diagnosed, and stayed a failure
        shell: bash
        env:
          RESULT: ${{ steps.crashed.outcome }}
          CAUSE: ${{ steps.crashed.outputs.cause }}
        run: test "$RESULT $CAUSE" = "failure replay-buffer"
