# Compilers, build systems and caches for programs that run on this machine.
debian_packages gcc g++ gcc-11 gfortran libc6-dev binutils git procps python3 fakeroot zip unzip xz-utils \
  clang-14 clang-22 libclang-rt-14-dev libclang-rt-22-dev llvm-14 llvm-22 clang-tools-22 lld-22 mold ldc dub \
  make cmake ninja-build meson autoconf automake libtool ccache sccache distcc bolt-22 libbolt-22-dev libbenchmark-dev \
  libjemalloc-dev zlib1g-dev libc++-22-dev libc++abi-22-dev locales
debian_source mimalloc
conda_packages ldc ldc dub
conda_packages gcc gcc_impl_linux-64=16 gxx_impl_linux-64=16

# The tests pair Rust with the llvm-profdata of LLVM 22.
if ! rustc -vV 2>/dev/null | grep -q '^LLVM version: 22'; then
  if command -v micromamba >/dev/null; then
    conda_packages rust 'rust=1.95'
    rust=$PGOKIT_TOOLS/rust
  else
    debian_unpacked rust-web rustc-web cargo-web
    rust=$PGOKIT_TOOLS/rust-web/usr
  fi
  mkdir -p "$PGOKIT_TOOLS/rust-only"
  ln -sf "$rust"/bin/{cargo,rustc} "$PGOKIT_TOOLS/rust-only"
  export PATH=$PGOKIT_TOOLS/rust-only:$PATH CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
fi
