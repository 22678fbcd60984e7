# usage: compile.sh SOURCE...
# tcc removes its output before it writes it, so that must never be a device.
object=$(mktemp)
for source; do
  ./tcc -w -B. -I. -Iinclude -c "$source" -o "$object" || exit
  cksum <"$object"
done
rm "$object"
