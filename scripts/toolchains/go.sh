# Go 1.23 or later. Debian 12's own is too old.
if ! go version 2>/dev/null | grep -qE ' go1\.(2[3-9]|[3-9][0-9])'; then
  conda_packages go 'go-nocgo>=1.23'
  if has go; then
    # That build has cgo off, and the one that has it on would bring a C compiler of its own.
    printf 'CGO_ENABLED=1\nCC=gcc\nCXX=g++\n' >"$PGOKIT_TOOLS/go/settings"
    export PATH=$PGOKIT_TOOLS/go/bin:$PATH GOENV=$PGOKIT_TOOLS/go/settings
  fi
fi
