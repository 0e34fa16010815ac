# Makes a private folder in which a runner can be executed, and reports it. The arguments are the folders to try.
# The sender sets _name, _skip and _remote_tmp. Every line of the answer starts with $_name.
set -f
_dir= _part=
trap '[ -z "$_dir" ] || rm -rf "$_dir" ${_part:+"$_part"}' EXIT
trap 'exit 1' HUP INT TERM PIPE
[ -z "$_remote_tmp" ] || _out=$(umask 077; mkdir -p "$_remote_tmp" 2>&1)
_tried=0
for _base do
  _tried=$((_tried + 1))
  [ $_tried -gt $_skip ] && [ -d "$_base" ] || continue
  case $_base in /*) ;; *) _base=$PWD/$_base ;; esac
  _dir=$_base/$_name
  _runner=$_dir/errand-runner
  # Only running something shows whether the mount allows it. A refusal is 126; without /proc, busybox says 127.
  _out=$({ mkdir -m 700 "$_dir" && true >"$_runner" && chmod 700 "$_runner" && { "$_runner"; [ $? != 126 ]; }; } 2>&1) &&
    break
  _out=$(rm -rf "$_dir" 2>&1)
  _dir=
done
[ -n "$_dir" ] || { echo "$_name nowhere"; exit; }
echo "$_name ready $_tried $_dir"
