# Adds a module stream, a repository that is turned off, and a package whose script fails, to what rpms.sh has built.
cd /var/build
mkdir /srv/stream /srv/extra
# The plugin would offer every package that was ever installed again, and zypper would insist on glibc.
rm -rf /etc/dnf/libdnf5-plugins/local.conf /etc/zypp/systemCheck*

# usage: variant FOLDER NAME [SECTION]
variant() {
    sed "s/milk/$2/; s/^%files/${3-}\n&/" milk-1.0.spec >"$2.spec"
    rpmbuild --quiet -bb --define "_rpmdir $1" --define '_topdir /var/build' "$PWD/$2.spec"
    createrepo_c --quiet "$1"
}
variant /srv/stream jam
variant /srv/extra sour '%post -p <lua>\nerror("no")'
variant /srv/extra salt

cat >modules.yaml <<'END'
---
document: modulemd
version: 2
data:
  name: pantry
  stream: "1"
  version: 1
  context: abc
  arch: noarch
  summary: Jam
  description: Jam
  license: {module: [MIT]}
  profiles: {default: {rpms: [jam]}}
  artifacts: {rpms: ["jam-0:1.0-1.noarch"]}
...
END
modifyrepo_c --mdtype=modules modules.yaml /srv/stream/repodata
printf '[stream]\nbaseurl=file:///srv/stream\ngpgcheck=0\n' >/etc/yum.repos.d/stream.repo
printf '[Extra]\nbaseurl=file:///srv/extra\ngpgcheck=0\nenabled=0\n' >/etc/yum.repos.d/extra.repo
printf '[extra]\nbaseurl=file:///srv/extra\ngpgcheck=0\n' >/etc/zypp/repos.d/extra.repo
