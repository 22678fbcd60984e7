# Builds the npm package and the wheel, tries each as a user would, and attaches both to a draft release of the tag.
name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-python@v5
        with:
          python-version: '3.x'
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npm ci
      - run: mkdir packages && npm pack --pack-destination packages
      - run: pip wheel --no-deps --wheel-dir packages .
      - name: Try the npm package
        run: |
          npm install --global ./packages/*.tgz
          cd examples/tidy-json && pgokit run --no-measure --min-match 0.99 --require-verified
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: packages

  # An image that wheels are built in. It has no Node.
  manylinux:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: packages
      - run: |
          docker run --volume "$PWD:/project" --workdir /project/examples/tidy-json quay.io/pypa/manylinux_2_28_x86_64 \
            sh -ec 'pipx run --spec /project/packages/*.whl pgokit run --no-measure --min-match 0.99'

  publish:
    needs: manylinux
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: packages
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes packages/*
        env:
          GH_TOKEN: ${{ github.token }}
