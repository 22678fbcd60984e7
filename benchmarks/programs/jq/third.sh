# Walks and rewrites one nested document, and prints it with indentation.
./jq -S '
def depth($all): if . == "package-1" then 0 else 1 + ($all[.].needs | keys | min_by(length) | if . == "package-2" then 0 else depth($all) end) end;
. as $all
| ([paths(type == "number")] | length),
  ([keys_unsorted[] | depth($all)] | unique),
  with_entries(.value.version |= (split(".") | map(tonumber)) | .value.files -= [null]),
  walk(if type == "array" then reverse else . end),
  ([.. | strings | try (explode | .[1:] | implode) catch empty] | length)' packages.json | cksum
