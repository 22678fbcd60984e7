# Spreads a long training over four machines. This repository is a submodule at tools/pgokit.
name: Sharded training
on: workflow_dispatch

jobs:
  train:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with: { submodules: true }
      - uses: ./tools/pgokit
        with:
          arguments: instrument
      - uses: ./tools/pgokit
        with:
          arguments: train --shard ${{ matrix.shard }}/4 --profile shard
      - uses: actions/upload-artifact@v4
        with: { name: 'shard-${{ matrix.shard }}', path: shard }

  build:
    needs: train
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { submodules: true }
      - uses: actions/download-artifact@v4
      - uses: ./tools/pgokit
        with:
          arguments: merge shard-1 shard-2 shard-3 shard-4 --out pgo
      - uses: ./tools/pgokit
        with:
          arguments: run --profile pgo --min-match 0.99
      # upload-artifact would drop the programs' permission to run, which an archive keeps.
      - run: tar -czf release.tar.gz -C .pgokit/out .
      - uses: actions/upload-artifact@v4
        with: { name: release, path: release.tar.gz }
