# Follows folder.sh: receives the runner into that folder, and becomes it.
# The sender sets _relay and _caches, with which it sends cache.sh too.
[ -z "$_caches" ] || _try_cache
read -r _unpack _length _size || exit
[ "$_size" ] || exit
# Appended, since ext4 writes a truncated file to the disk as soon as it is closed.
if [ "$_unpack" = gzip ]; then
  _out=$({ head -c "$_length" | gzip -dc >>"$_runner"; } 2>&1)
else
  _out=$({ head -c "$_length" >>"$_runner"; } 2>&1)
fi && [ $(wc -c <"$_runner") -eq "$_size" ] || { echo "$_name unwritten" $_out; exit; }
# A failed exec would skip the trap.
_out=$("$_runner" --version 2>&1) || { echo "$_name unrunnable" $_out; exit; }
[ -z "$_caches" ] || _keep && _why=
echo "$_name started" $_why
exec "$_runner" --serve-uploaded $_relay
