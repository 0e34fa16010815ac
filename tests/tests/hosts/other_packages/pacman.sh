# Builds small packages, and publishes them in /srv/arch for pacman.
mkdir -p /srv/arch /srv/loose /var/lib/pacman /var/arch/db
cd /var/arch

# usage: build FOLDER NAME VERSION [DEPENDENCY [GROUP [PROVIDED]]]
build() {
    file=$1/$2-$3-any.pkg.tar.gz
    rm -rf root && mkdir -p root/opt && echo "$3" >"root/opt/$2"
    printf 'pkgname = %s\npkgver = %s\narch = any\n' "$2" "$3" >root/.PKGINFO
    printf '%s\n' ${4:+"depend = $4"} ${5:+"group = $5"} ${6:+"provides = $6"} >>root/.PKGINFO
    tar -C root -czf "$file" .PKGINFO opt
    [ "$1" = /srv/arch ] || return 0
    mkdir "db/$2-$3"
    printf '%%%s%%\n%s\n\n' FILENAME "${file##*/}" NAME "$2" VERSION "$3" ARCH any CSIZE "$(stat -c %s "$file")" \
        ${4:+DEPENDS "$4"} ${5:+GROUPS "$5"} ${6:+PROVIDES "$6"} >"db/$2-$3/desc"
}
build /srv/loose kettle 1.0-1
build /srv/arch kettle 2.0-1
build /srv/arch water 1.0-1 '' '' liquid
build /srv/arch tea 1.0-1 water
build /srv/arch mug 1.0-1 '' kitchen
build /srv/arch plate 1.0-1 '' kitchen
(cd db && tar -czf /srv/arch/shop.db -- *)
printf '[options]\nArchitecture = auto\nSigLevel = Never\n[shop]\nServer = file:///srv/arch\n' >/etc/pacman.conf
