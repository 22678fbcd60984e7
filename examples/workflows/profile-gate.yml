# Fails once the profile that is committed in pgo/ has gone stale. This repository is a submodule at tools/pgokit.
name: Profile gate
on: pull_request

jobs:
  match:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { submodules: true }
      - uses: ./tools/pgokit
        with:
          arguments: optimize --profile pgo --min-match 0.9
