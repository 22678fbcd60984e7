# What wheels and Debian packages are built with, and a debugger to read split debug info.
debian_packages debhelper build-essential python3-dev python3-venv python3-build python3-setuptools python3-wheel python3-wheel-whl gdb
