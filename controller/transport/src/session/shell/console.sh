# Greets with the login's particulars, then evaluates one line after another. The controller sets _marker.
# "$@" holds the temporary paths that must not outlive this shell.
set --
# A lost terminal brings several signals, and a later one must not cut the removal short.
_leave='trap "" HUP INT TERM PIPE; [ $# = 0 ] || rm -rf -- "$@"'
trap "$_leave" EXIT
trap "$_leave; exit 1" HUP INT TERM PIPE
[ -e /sys/fs/selinux/enforce ] && [ -e /etc/selinux/config ]
_selinux=$?
printf '%s\0' "$(id -u)" "$(id -g)" "$(umask)" $$ $_selinux "$PWD"
env -0 2>&- || env
printf %s "$_marker"
export LC_ALL=C
exec 3>&1
# A line without the marker is a file's content that a failed script left unread.
while read -r _key _line && [ "$_key" = "$_marker" ]; do eval "$_line"; done
