# Tools that reach a compiler past the shims, and a compiler that only looks like GCC.
debian_packages scons bazel-bootstrap fakeroot strace
conda_packages zig zig
