# The runner's cache, for bootstrap.sh. A function that fails leaves the reason in _why.

# Whether $1 is a file or folder that only its owner can write, and that is this user or the one with the id $2.
_is_private() {
  set -- "$1" "$2" $(ls -ldn "$1" 2>&1)
  case $3 in [-d]????-??-*) ;; *) _why="$1 is a link, or others can write to it"; return 1 ;; esac
  [ -O "$1" ] || [ "$5" = "$2" ] || { _why="$1 belongs to someone else"; return 1; }
}

# Whoever can write to a folder above the cache could swap it after the checks.
_open_cache() {
  _out=$(command -v sha256sum) || { _why="the host has no sha256sum"; return 1; }
  _cache=$(cd -P "${HOME:-/dev/null}" 2>&1 && pwd -P) || { _why="the user has no home folder"; return 1; }
  _above=$_cache
  until [ -z "$_above" ]; do
    _is_private "$_above" 0 || return
    _above=${_above%/*}
  done
  _is_private / 0 && _enter .cache 0 && _enter errand none
}

_enter() {
  _cache=${_cache%/}/$1
  _why=$(mkdir -m 700 "$_cache" 2>&1)
  [ -d "$_cache" ] && _is_private "$_cache" "$2"
}

_is_intact() {
  case $(sha256sum 2>&1 <"$1") in "$_hash "*) ;; *) _why="$1 is damaged"; return 1 ;; esac
}

_may_use_cache() {
  _open_cache || return
  _kept=$_cache/runner-$_hash
  [ -e "$_kept" ] || [ -L "$_kept" ] || return 0
  _why="$_kept is not a regular file"
  [ -f "$_kept" ] && _is_private "$_kept" none
}

# Becomes the cached runner if it can. Otherwise the upload follows.
_try_cache() {
  read -r _hash && [ "$_hash" ] || exit
  if ! _may_use_cache; then
    _kept=
  elif ! { [ -x "$_kept" ] && [ -r "$_kept" ] && _is_intact "$_kept"; }; then
    echo "$_name absent"
    return
  elif _why=$("$_kept" --version 2>&1); then
    rm -rf "$_dir"
    echo "$_name started"
    exec "$_kept" --serve
  fi
  _kept=
  echo "$_name refused" $_why
}

# The copy gets its name only once it is whole and has run.
_keep() {
  [ "$_kept" ] || return 0
  _part=$_cache/$_name
  _why=$({ umask 077; cat "$_runner" >"$_part" && chmod 700 "$_part"; } 2>&1) && _is_intact "$_part" &&
    _why=$({ "$_part" --version && mv -f "$_part" "$_kept"; } 2>&1) && return
  rm -f "$_part"
  return 1
}
