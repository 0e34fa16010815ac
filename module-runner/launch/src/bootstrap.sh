# Follows folder.sh: receives the runner into that folder, and becomes it.
# The sender sets _relay and _caches, with which it sends cache.sh too.
[ -z "$_caches" ] || _try_cache
# The runner comes as it is, or packed and after a program that unpacks it.
read -r _size _unpacker || exit
[ "$_size" ] || exit
# Appended, since ext4 writes a truncated file to the disk as soon as it is closed.
if [ "$_unpacker" ]; then
  _file=$_dir/unpacker
  _out=$({ printf "$_unpacker" >>"$_file" && chmod 700 "$_file" && "$_file" >>"$_runner" && rm "$_file"; } 2>&1)
else
  _out=$({ head -c "$_size" >>"$_runner"; } 2>&1) && [ $(wc -c <"$_runner") -eq "$_size" ]
fi
case $?:$_unpacker in
  0:*) ;;
  1:* | *:) echo "$_name unwritten" ${_out:-it did not arrive whole}; exit ;;
  *) echo "$_name not-unpacked" $_out; exit ;;
esac
# A failed exec would skip the trap.
_out=$("$_runner" --version 2>&1) || { echo "$_name unrunnable" $_out; exit; }
[ -z "$_caches" ] || _keep && _why=
echo "$_name started" $_why
exec "$_runner" --serve-uploaded $_relay
