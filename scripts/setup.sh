# Functions that set up a Debian 12 machine. Sourced by the other scripts.

# What does not come from Debian goes here.
export PGOKIT_TOOLS=${PGOKIT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/pgokit-tools}
export PATH=$PATH:$HOME/.cargo/bin

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# leave_out NAME REMEDY: this machine cannot have NAME, so the tests that call needs('NAME') are skipped.
export PGOKIT_LEFT_OUT=''
remedies=''
leave_out() {
  if [[ -n ${PGOKIT_TEST_ALL:-} ]]; then
    echo "PGOKIT_TEST_ALL is set, and the tests cannot have $1. $2" >&2
    exit 1
  fi
  PGOKIT_LEFT_OUT+=" $1" remedies+="  $1: $2"$'\n'
}
has() { [[ "$PGOKIT_LEFT_OUT " != *" $1 "* ]]; }

refresh_apt() {
  [[ -n ${apt_is_fresh:-} ]] || as_root apt-get update -qq
  apt_is_fresh=1
}

debian_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing Debian packages: ${missing[*]}"
  refresh_apt
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io "${missing[@]}" >/dev/null
}

# debian_unpacked NAME PACKAGE...: for packages that would displace others. They go into $PGOKIT_TOOLS/NAME/usr.
debian_unpacked() {
  local prefix=$PGOKIT_TOOLS/$1 file
  shift
  [[ $(cat "$prefix/.installed" 2>/dev/null) != "$*" ]] || return 0
  debian_packages patchelf
  echo "Unpacking Debian packages into $prefix: $*"
  refresh_apt
  rm -rf "$prefix"
  mkdir -p "$prefix"
  apt-get install --simulate --reinstall --no-install-recommends "$@" | awk '/^Inst /{print $2}' |
    (cd "$prefix" && xargs apt-get download -qq -o APT::Sandbox::User="$(id -un)")
  for file in "$prefix"/*.deb; do dpkg -x "$file" "$prefix" && rm "$file"; done
  for file in "$prefix"/usr/bin/*; do
    [[ -L $file || $(head -c 4 "$file") != $'\177ELF' ]] ||
      patchelf --force-rpath --set-rpath "$prefix/usr/lib:$prefix/usr/lib/$(uname -m)-linux-gnu" "$file"
  done
  echo "$*" >"$prefix/.installed"
}

# debian_source PACKAGE: its upstream source goes into $PGOKIT_TOOLS/PACKAGE. The machine's apt settings stay as they are.
debian_source() {
  local prefix=$PGOKIT_TOOLS/$1
  [[ ! -e $prefix/.installed ]] || return 0
  echo "Unpacking the source of $1 into $prefix"
  rm -rf "$prefix"
  mkdir -p "$prefix"/.apt/lists/partial
  (
    cd "$prefix/.apt"
    { cat /etc/apt/sources.list.d/*.sources 2>/dev/null || true; } | sed 's/^Types: deb$/Types: deb-src/' >all.sources
    { cat /etc/apt/sources.list 2>/dev/null || true; } | sed 's/^deb /deb-src /' >main
    apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::sourceparts="$PWD" -o Dir::Etc::sourcelist="$PWD/main"
      -o Dir::State::lists="$PWD/lists" -o Dir::Cache="$PWD")
    "${apt[@]}" update && "${apt[@]}" source --download-only --tar-only "$1" >/dev/null &&
      tar -xf ./*.orig.tar.* -C .. --strip-components=1 --no-same-owner
  )
  rm -rf "$prefix/.apt"
  touch "$prefix/.installed"
}

# conda_packages NAME SPEC...: installs from conda-forge into $PGOKIT_TOOLS/NAME, or leaves NAME out.
conda_packages() {
  local name=$1 prefix=$PGOKIT_TOOLS/$1
  shift
  [[ $(cat "$prefix/.installed" 2>/dev/null) != "$*" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    leave_out "$name" "Put micromamba on PATH, and it is installed from conda-forge ($*)."
    return
  fi
  echo "Installing from conda-forge into $prefix: $*"
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "$@" >/dev/null
  echo "$*" >"$prefix/.installed"
}

# Debian 12's own Node is too old.
install_node() {
  node -e 'const [major, minor] = process.versions.node.split(".").map(Number); process.exit(major * 100 + minor < 2019 ? 1 : 0)' 2>/dev/null && return
  if command -v micromamba >/dev/null; then
    conda_packages node 'nodejs>=20.19,<23'
  else
    debian_packages npm
    echo "Installing Node 22 from npm into $PGOKIT_TOOLS/node"
    npm install --global --prefix "$PGOKIT_TOOLS/node" --ignore-scripts --loglevel=error "node-linux-$(node -p process.arch)@22"
  fi
  export PATH=$PGOKIT_TOOLS/node/bin:$PATH
}

install_pgokit() {
  install_node
  [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
  node scripts/build.js
}
