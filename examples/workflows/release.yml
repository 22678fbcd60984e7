# Trains, verifies and measures a release build. This repository is a submodule at tools/pgokit.
name: Release
on:
  push:
    tags: ['v*']

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { submodules: true }
      - uses: ./tools/pgokit
        with:
          arguments: run --min-match 0.99
      # upload-artifact would drop the programs' permission to run, which an archive keeps.
      - run: tar -czf release.tar.gz -C .pgokit/out .
      - uses: actions/upload-artifact@v4
        with: { name: release, path: release.tar.gz }
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: { name: report, path: .pgokit/report.html, include-hidden-files: true }
