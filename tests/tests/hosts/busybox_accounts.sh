# Stands in for BusyBox's adduser, deluser, addgroup and delgroup, which Debian's build leaves out.
set -e
id=1000 group= gecos='Linux User,,,' home= shell=/bin/sh
while getopts DHSu:G:g:h:s: flag; do
    case $flag in
    u) id=$OPTARG ;; G) group=$OPTARG ;; g) gecos=$OPTARG ;; h) home=$OPTARG ;; s) shell=$OPTARG ;; '?') exit 1 ;;
    esac
done
shift $((OPTIND - 1))
join() { sed -i "/^$2:/s/\$/,$1/; s/:,/:/" /etc/group; }
case ${0##*/}:$# in
addgroup:1) echo "$1:x:$gecos:" >>/etc/group ;;
delgroup:1) sed -i "/^$1:/d" /etc/group ;;
adduser:2) join "$1" "$2" ;;
delgroup:2) sed -i -E "/^$2:/s/,$1\$|$1,|$1\$//" /etc/group ;;
deluser:1) sed -i "/^$1:/d" /etc/passwd /etc/shadow && sed -i -E "s/,$1\$|$1,|$1\$//" /etc/group ;;
adduser:1)
    join "$1" "$group"
    echo "$1:x:$id:$(grep "^$group:" /etc/group | cut -d: -f3):$gecos:${home:-/home/$1}:$shell" >>/etc/passwd
    echo "$1:!:20000:0:99999:7:::" >>/etc/shadow
    ;;
*) exit 1 ;;
esac
