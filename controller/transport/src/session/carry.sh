# Runs _run, and passes its output on between markers, since a daemon that it starts may keep the stream open.
# The controller sets _shell, _detach, _marker, and _terminal where stdout and stderr are one stream.
trap : HUP
_signal() { kill -s $1 -- -$2 || kill -$1 -$2 || kill -$1 $2; }
# Once the link is gone it drops the output, which would otherwise kill the command. It has a session of its own,
# since sudo may kill its command's process group when it loses its terminal.
_carry() { $_detach "$_shell" -c 'trap "" HUP; echo $$ >&8; cat || wc -c >&-' 2>&- 6>&- 7>&-; }
_marked() {
  [ "$_terminal" ] || printf $_marker >&2
  _run 6>&- 7>&- 8>&-
  printf '%s%d\n' $_marker $?
  printf $_marker >&2
  echo >&8
}
exec 3<&0 7>&1
{
  if [ "$_terminal" ]; then
    _errors=$(_marked 2>&1 >&6 | _carry)
    printf %s "$_errors"
  else
    _marked 2>&1 >&6 | _carry >&2
  fi 6>&1 | _carry >&7
} 8>&1 | {
  # Two lines name the carriers, and an empty one says that the command has ended.
  read -r _a; read -r _b; read -r _c
  # A daemon would keep them for ever, so they go when the controller has heard enough.
  { trap '' HUP; read -r _line <&3; for _pid in $_a $_b $_c; do _signal TERM $_pid; done; } 7>&- &
  read -r _line
  kill $!
  wait
} >&- 2>&-
