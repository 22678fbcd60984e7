# Spreads the search of `tune` over two machines, and races their winners on a third.
# This repository is a submodule at tools/pgokit.
name: Sharded search
on: workflow_dispatch

jobs:
  search:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
        with: { submodules: true }
      - uses: ./tools/pgokit
        with:
          arguments: tune --budget 1h --shard ${{ matrix.shard }}/2 --save-profile winner
      - uses: actions/upload-artifact@v4
        with: { name: 'winner-${{ matrix.shard }}', path: winner }

  race:
    needs: search
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { submodules: true }
      - uses: actions/download-artifact@v4
      - uses: ./tools/pgokit
        with:
          arguments: tune --from winner-1 --from winner-2 --save-profile pgo
      # upload-artifact would drop the programs' permission to run, which an archive keeps.
      - run: tar -czf release.tar.gz -C .pgokit/out .
      - uses: actions/upload-artifact@v4
        with: { name: release, path: release.tar.gz }
      - uses: actions/upload-artifact@v4
        with: { name: profile, path: pgo }
