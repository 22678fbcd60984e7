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
 * A shim claims a slot, writes its request to a file (long writes to a FIFO interleave), and rings. It then
 * follows orders until one ends it. Only the broker has the reply FIFO open for writing, so if the broker dies the
 * shim reads end-of-file and does not block. Descriptors are opened for one function call at a time, because the
 * same numbers may belong to a job server.
 */
export const clientScript = (brokerPid: number): string => `
pgokit_slot=$(($$ % ${SLOTS})) pgokit_tries=0 pgokit_news=new
set -C
until { true >"$pgokit_at/$pgokit_slot.claim"; } 2>/dev/null; do
  pgokit_slot=$(((pgokit_slot + 1) % ${SLOTS})) pgokit_tries=$((pgokit_tries + 1))
  [ $((pgokit_tries % ${SLOTS})) = 0 ] || continue
  kill -0 ${brokerPid} 2>/dev/null && [ -p "$pgokit_at/calls" ] || { set +C; return; }
  sleep 1
done
set +C
pgokit_own=$pgokit_at/$pgokit_slot
printf '%s\\0' ${FORWARDED.map((name) => `"$${name}"`).join(' ')} "$@" >"$pgokit_own.request" || exit 1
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
