# Compilers for Windows programs, Wine to run them, and the Node and Rust that stand in for a Windows host.
# Without its preloader, Wine needs an address that Linux now and then gives to the heap.
debian_packages wine wine64 wine64-preloader g++-mingw-w64-x86-64-win32 clang-14 clang-22 lld-14 lld-22 llvm-14 llvm-22 \
  make cmake ninja-build meson
test/wine/make-prefix "$PGOKIT_TOOLS"

conda_packages windows-libraries --no-deps compiler-rt22_win-64 \
  "rust-std-x86_64-pc-windows-msvc=$(rustc --version | cut -d' ' -f2)"
if has windows-libraries; then
  # Rust 1.63 is built on LLVM 14, and is the one package with that version's profile runtime for Windows.
  conda_packages windows-llvm-14 --no-deps rust-std-x86_64-pc-windows-msvc=1.63
  conda_packages windows-host --no-deps --platform win-64 nodejs=20.20 rust=1.93 rust-std-x86_64-pc-windows-msvc=1.93
  test/wine/set-up "$PGOKIT_TOOLS"
fi
