#!/bin/sh
# Spreads the search of `tune` over several machines with GNU parallel, and races their winners on this one.
#
#   tune-over-ssh.sh BUDGET HOST...
#
# Run it at the top of a clean git checkout that has a pgokit.toml. Each host runs one shard, and needs pgokit, rsync and
# the same compilers as this machine. A host is anything that `parallel --sshlogin` takes.
set -eu
budget=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
printf '%s\n' "$@" >"$work/hosts"
git archive --prefix=project/ -o "$work/project.tar" HEAD

shard="tar -xf project.tar && cd project &&
  pgokit tune --budget $budget --shard {}/$# --save-profile ../winner-{} && pgokit clean"
seq $# | (cd "$work" && parallel --sshloginfile ./hosts --jobs 1 --tag \
  --workdir ... --transferfile project.tar --return winner-{} --cleanup "$shard")

set --
for winner in "$work"/winner-*; do set -- "$@" --from "$winner"; done
pgokit tune "$@"
