# Debian 12's usual rustc and BOLT, which pgokit has to turn down with the reason.
debian_unpacked rust-1.63 rustc
debian_unpacked bolt-16 bolt-16 libbolt-16-dev
