# The first process of a test machine. $1 is its root, and $2 starts its SSH server. It lives until stdin closes.
set -eu
cd "$1"
hostname test-machine

mount --bind -o ro /usr usr
mount -t tmpfs -o mode=755 tmpfs usr/local
mkdir usr/local/bin usr/local/sbin
for folder in bin lib lib64 sbin; do
  if [ -h /$folder ]; then
    ln -sfn "$(readlink /$folder)" $folder
  elif [ -d /$folder ]; then
    mkdir -p $folder
    mount --bind -o ro /$folder $folder
  fi
done

for root in . jail; do
  [ -d $root ] || continue
  mount -t proc proc $root/proc
  mount -t tmpfs -o mode=755 tmpfs $root/dev
  for device in null zero full random urandom tty; do
    touch $root/dev/$device
    mount --bind /dev/$device $root/dev/$device
  done
  mkdir -m 1777 $root/dev/shm
  ln -s /proc/self/fd $root/dev/fd
  cat /proc/sys/kernel/random/uuid >$root/dev/boot_id
  mount --bind $root/dev/boot_id $root/proc/sys/kernel/random/boot_id
done
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

# Logins inherit this, as on a hardened host.
umask 077

# A shell that waits for a command also reaps the orphans.
exec chroot . /bin/sh -c "$2 </dev/null >/dev/null && echo up && cat >/dev/null; exit"
