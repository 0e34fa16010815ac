# Runs "$@" in a process group of its own, and ends that group if stdin gets a line. A lost link ends nothing.
# It is the end of the function that carry.sh runs. The controller sets _input too.
# The command is not run with &, which would make it deaf to SIGINT.
exec 3<&0 4>&1 5>&2 2>&-
trap : HUP
{
  trap : HUP
  printf %b "$_input" 2>&- | "$_shell" -c 'echo $$; exec "$@" >&4 2>&5 3<&- 4>&- 5>&-' sh $_detach "$@" 2>&-
  echo $?
} 2>&1 | {
  trap '' HUP
  read -r _pid
  { read -r _line <&3 || exit; trap '' TERM; _signal TERM $_pid && sleep 1 && _signal KILL $_pid; } >&- 4>&- 5>&- &
  # The status is the same after a signal as after `exit 143`, but only then does the shell say something before it.
  _said=
  while read -r _status; do case $_status in ''|*[!0-9]*) _said=yes;; *) break;; esac; done
  kill $!
  wait
  [ "$_said" ] && [ "$_status" -gt 128 ] && printf %s- $_marker >&4
  exit $_status
}
