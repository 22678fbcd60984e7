// The shim's half of the protocol, which the shim reads from the broker's folder.

/** The variables that a request carries, since sending all of them would need a process of its own. */
export const FORWARDED = [
  'PWD',
  'PATH',
  'RUSTUP_TOOLCHAIN',
  'CARGO_CRATE_NAME',
  'HOST',
  'OUT_DIR',
  'LIB',
  'INCLUDE',
] as const;

/** More calls than this at once wait their turn. */
export const SLOTS = 256;

/**
 * A shim asks for a slot, claims one, writes its request to a file (long writes to a FIFO interleave), and rings. It
 * then follows orders until one ends it. Only the broker has the FIFOs that shims read open for writing, so if the
 * broker dies a shim reads end-of-file and does not block. Descriptors are opened for one function call at a time,
 * because the same numbers may belong to a job server.
 *
 * A line in `turns` says that some slot is free, but not which: of two shims that read at once, each would get a part.
 */
export const CLIENT_SCRIPT = `
pgokit_wait() {
  echo "- waits" >&7
  read -r pgokit_reply <&9
} 7<>"$pgokit_at/calls" 8<>"$pgokit_at/turns" 9<"$pgokit_at/turns" 8>&-
pgokit_wait || return
pgokit_slot=0 pgokit_tries=0 pgokit_news=new
set -C
until { true >"$pgokit_at/$pgokit_slot.claim"; } 2>/dev/null; do
  pgokit_tries=$((pgokit_tries + 1))
  pgokit_slot=$((pgokit_tries % ${SLOTS}))
  [ -p "$pgokit_at/calls" ] || { set +C; return; }
  # Only a full disk keeps a shim whose turn it is from every slot, again and again.
  [ $pgokit_tries -lt ${SLOTS * 100} ] || { echo "pgokit: cannot write to $pgokit_at" >&2; exit 1; }
done
set +C
pgokit_own=$pgokit_at/$pgokit_slot
# Bazel sets PWD to /proc/self/cwd, which to the broker is another folder.
case $PWD in /proc/*) pgokit_cwd=$(pwd -P) ;; *) pgokit_cwd=$PWD ;; esac
printf '%s\\0' "$pgokit_cwd" ${FORWARDED.map((name) => `"$${name}"`).join(' ')} "$@" >"$pgokit_own.request" || exit 1
pgokit_leave() { echo "$pgokit_slot left" >&7; } 7<>"$pgokit_at/calls"
pgokit_ask() {
  echo "$pgokit_slot $pgokit_news" >&7
  read -r pgokit_reply <&9
} 7<>"$pgokit_at/calls" 8<>"$pgokit_own.reply" 9<"$pgokit_own.reply" 8>&-
while pgokit_ask; do
  [ "$pgokit_reply" = go ] || exit 1
  . "$pgokit_own.order"
  pgokit_news=ran
done
[ $pgokit_news = new ] || exit 1
`;
