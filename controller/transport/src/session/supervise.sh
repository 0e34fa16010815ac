# Runs "$@" in a process group of its own, and ends that group if stdin gets a line. A lost link ends nothing.
# It is the end of the function that carry.sh runs. The controller sets _input too.
# The command is not run with &, which would make it deaf to SIGINT.
exec 3<&0 4>&1 5>&2 2>&-
trap : HUP
{
  trap : HUP
  printf %b "$_input" | "$_shell" -c 'echo $$; exec "$@" >&4 2>&5 3<&- 4>&- 5>&-' sh $_detach "$@"
  echo $?
} | {
  trap '' HUP
  read -r _pid
  { read -r _line <&3 || exit; trap '' TERM; _signal TERM $_pid && sleep 1 && _signal KILL $_pid; } >&- 4>&- 5>&- &
  read -r _status
  kill $!
  wait
  exit $_status
}
