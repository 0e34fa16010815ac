#!/bin/sh
# usage: make-debs FOLDER 'NAME VERSION [FIELD: VALUE;...]'...
# Builds the packages into FOLDER and indexes them.
set -e
folder=$1; shift
mkdir -p "$folder"
for spec; do
  read -r name version fields <<END
$spec
END
  tree=$(mktemp -d)
  chmod 755 "$tree"
  mkdir -p "$tree/DEBIAN" "$tree/etc"
  echo "colour=blue" > "$tree/etc/$name.conf"
  echo "/etc/$name.conf" > "$tree/DEBIAN/conffiles"
  printf '#!/bin/sh\n[ ! -x /usr/sbin/policy-rc.d ] || /usr/sbin/policy-rc.d\necho $? > /run/%s.policy\n' "$name" > "$tree/DEBIAN/postinst"
  chmod 755 "$tree/DEBIAN/postinst"
  {
    printf 'Package: %s\nVersion: %s\nMaintainer: Dev <dev@example.org>\nDescription: example\n' "$name" "$version"
    case $fields in *Architecture*) ;; *) echo 'Architecture: all' ;; esac
    [ -z "$fields" ] || echo "$fields" | tr ';' '\n'
  } > "$tree/DEBIAN/control"
  deb=${name}_${version#*:}_$(sed -n 's/^Architecture: //p' "$tree/DEBIAN/control").deb
  dpkg-deb -Znone --build "$tree" "$folder/$deb" > /dev/null
  {
    cat "$tree/DEBIAN/control"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$deb" "$(stat -c %s "$folder/$deb")" "$(sha256sum < "$folder/$deb")"
  } >> "$folder/Packages"
done
