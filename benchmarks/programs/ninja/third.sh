# A dry run of a build, which the other two never start.
build/ninja -f third.ninja -n | wc -l
