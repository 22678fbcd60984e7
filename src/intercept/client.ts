// The client side of the broker protocol: a shell script that each shim sources from the broker's folder.

/** The environment variables sent with a request. Sending all of them would cost an extra process per call. */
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

/** The most calls served at once. Further calls wait for a channel. */
export const CHANNELS = 256;

/**
 * A shim waits for a free channel, claims it, writes its request to a file (long writes to a FIFO interleave), and
 * notifies the broker through the FIFO `calls`. It then runs the broker's commands until one exits or execs.
 *
 * Only the broker keeps the reply FIFOs open for writing, so if it dies a shim reads EOF instead of blocking. File
 * descriptors are redirected per function call, because make's jobserver may use the same numbers. A line in `turns`
 * does not say which channel is free: two shims that read at once could each get a part of the number.
 */
export const CLIENT_SCRIPT = `
pgokit_wait() {
  echo "- waits" >&7
  read -r pgokit_reply <&9
} 7<>"$pgokit_at/calls" 8<>"$pgokit_at/turns" 9<"$pgokit_at/turns" 8>&-
pgokit_wait || return
pgokit_channel=0 pgokit_tries=0 pgokit_news=new
set -C
until { true >"$pgokit_at/$pgokit_channel.claim"; } 2>/dev/null; do
  pgokit_tries=$((pgokit_tries + 1))
  pgokit_channel=$((pgokit_channel + 1))
  [ -p "$pgokit_at/$pgokit_channel.reply" ] || pgokit_channel=0
  [ -p "$pgokit_at/calls" ] || { set +C; return; }
  # A channel is free, so only a full disk can make every claim fail repeatedly.
  [ $pgokit_tries -lt ${CHANNELS * 100} ] || { echo "pgokit: cannot write to $pgokit_at" >&2; exit 1; }
done
set +C
pgokit_own=$pgokit_at/$pgokit_channel
# Bazel sets PWD to /proc/self/cwd, which would resolve to another folder in the broker.
case $PWD in /proc/*) pgokit_cwd=$(pwd -P) ;; *) pgokit_cwd=$PWD ;; esac
printf '%s\\0' "$pgokit_cwd" ${FORWARDED.map((name) => `"$${name}"`).join(' ')} "$@" >"$pgokit_own.request" || exit 1
pgokit_leave() { echo "$pgokit_channel left" >&7; } 7<>"$pgokit_at/calls"
pgokit_ask() {
  echo "$pgokit_channel $pgokit_news" >&7
  read -r pgokit_reply <&9
} 7<>"$pgokit_at/calls" 8<>"$pgokit_own.reply" 9<"$pgokit_own.reply" 8>&-
while pgokit_ask; do
  [ "$pgokit_reply" = go ] || exit 1
  . "$pgokit_own.order"
  pgokit_news=ran
done
[ $pgokit_news = new ] || exit 1
`;
