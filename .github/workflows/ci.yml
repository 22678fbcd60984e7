name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Every test, with Windows programs under Wine and aarch64 ones under QEMU.
  debian:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # The tests make mount namespaces.
      options: --privileged
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      # Wine refuses to make its prefix in a folder of another user's, as the runner's home folder is.
      - run: HOME=/root .ci/run

  # A C project and a Cargo project, through `init` and `run`.
  native:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, node: 20 }
          - { os: windows-latest, node: 20 }
          - { os: ubuntu-latest, node: latest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
      - if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@v1
      - run: rustup component add llvm-tools
      - run: npm ci
      - run: node scripts/smoke.js
