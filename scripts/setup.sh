# Functions that set up a Debian 12 machine. Sourced by the other scripts.

# What does not come from Debian goes here.
export PGOKIT_TOOLS=${PGOKIT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/pgokit-tools}
export PATH=$PATH:$HOME/.cargo/bin

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

debian_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing Debian packages: ${missing[*]}"
  [[ -n ${apt_is_fresh:-} ]] || as_root apt-get update -qq
  apt_is_fresh=1
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io "${missing[@]}" >/dev/null
}

# conda_packages NAME SPEC...: installs from conda-forge into $PGOKIT_TOOLS/NAME.
conda_packages() {
  local prefix=$PGOKIT_TOOLS/$1
  shift
  [[ $(cat "$prefix/.installed" 2>/dev/null) != "$*" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "Debian 12 lacks $*. Install micromamba, which gets it from conda-forge, and run this again." >&2
    exit 1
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
    npm install --global --prefix "$PGOKIT_TOOLS/node" --loglevel=error node@22
  fi
  export PATH=$PGOKIT_TOOLS/node/bin:$PATH
}

install_pgokit() {
  install_node
  [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
  node scripts/build.js
}
