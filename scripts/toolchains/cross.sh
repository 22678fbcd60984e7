# Compilers for aarch64 Linux, and the emulator that runs their programs.
debian_packages g++-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user clang-22 lld-22 llvm-22 make cmake ninja-build
# qemu also records the branches of x86-64 programs, in files that perf reads.
debian_packages linux-perf
# A test trains through a server of its own, on loopback. The package's service would open the machine to the network.
if [[ ! -e /usr/sbin/sshd ]]; then
  echo "Keeping the ssh service off. To turn it on, remove /etc/ssh/sshd_not_to_be_run."
  as_root mkdir -p /etc/ssh
  as_root touch /etc/ssh/sshd_not_to_be_run
fi
debian_packages openssh-client openssh-server parallel rsync
conda_packages aarch64 --no-deps compiler-rt22_linux-aarch64

# Debian's Clang has only its own machine's runtime, so the tests give it this folder as -resource-dir.
resources=$PGOKIT_TOOLS/aarch64/lib/clang/22
! has aarch64 || [[ -e $resources/include ]] || ln -s "$(clang-22 -print-resource-dir)/include" "$resources/include"
