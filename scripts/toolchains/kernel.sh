# Mount namespaces, for root and for an ordinary user.
ordinary=()
((EUID != 0)) || ordinary=(setpriv --reuid=65534 --regid=65534 --clear-groups)
"${ordinary[@]}" unshare -rm true 2>/dev/null ||
  leave_out namespaces 'Let an ordinary user run `unshare -rm true`. A Docker container needs --privileged.'
