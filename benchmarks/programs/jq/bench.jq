# Turns a stream of log records into a table.
select(.millis > 40 or .level == "error")
| (.path | split("?")[0] | ltrimstr("/api/") | split("/")) as [$version, $kind, $id]
| [.time - 1600000000, $version, "\($kind) #\($id | tonumber + 1)", (if .millis > 500 then "slow" else .level end), .agent]
| @csv
