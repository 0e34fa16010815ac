# Builds small packages, and publishes them in /srv/rpms for dnf and zypper.
mkdir -p /srv/rpms /srv/loose /etc/yum.repos.d /etc/zypp/repos.d /var/build
cd /var/build

# usage: build FOLDER NAME VERSION [HEADER]
build() {
    printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: A test\nLicense: MIT\nBuildArch: noarch\n%b\n%%description
%%install\nmkdir -p %%{buildroot}/opt\necho %%{version} >%%{buildroot}/opt/%%{name}\n%%files\n/opt/%%{name}\n' \
        "$2" "$3" "${4-}" >"$2-$3.spec"
    rpmbuild --quiet -bb --define "_rpmdir $1" --define '_build_name_fmt %%{NAME}-%%{VERSION}.rpm' \
        --define '__os_install_post %{nil}' --define '_buildhost test' \
        --define '_topdir /var/build' "$2-$3.spec"
}
build /srv/rpms kettle 1.0 'Provides: coffee'
build /srv/rpms kettle 2.0
build /srv/rpms water 1.0 'Provides: liquid'
build /srv/rpms tea 1.0 'Requires: water\nRecommends: milk'
build /srv/rpms milk 1.0
build /srv/rpms mug 1.0
build /srv/rpms mug 2.0
build /srv/rpms coffee 1.0 'Conflicts: tea'
build /srv/rpms broken 1.0 'Requires: unobtainium'
build /srv/loose spoon 1.0
build /srv/loose spoon 2.0

cat >comps.xml <<'END'
<?xml version="1.0" encoding="UTF-8"?>
<comps><group><id>kitchen</id><name>Kitchen Things</name><description>Things</description>
<packagelist><packagereq type="mandatory">mug</packagereq></packagelist></group></comps>
END
cat >updateinfo.xml <<'END'
<?xml version="1.0" encoding="UTF-8"?>
<updates><update from="test" status="stable" type="security" version="1"><id>SEC-1</id><title>Leak</title>
<issued date="2020-01-01 00:00:00"/><description>Leak</description><pkglist><collection>
<package name="kettle" version="2.0" release="1" epoch="0" arch="noarch"><filename>kettle-2.0.rpm</filename></package>
</collection></pkglist></update></updates>
END
createrepo_c --quiet --groupfile /var/build/comps.xml /srv/rpms
modifyrepo_c updateinfo.xml /srv/rpms/repodata
printf '[shop]\nname=Shop\nbaseurl=file:///srv/rpms\ngpgcheck=0\n' |
    tee /etc/yum.repos.d/shop.repo >/etc/zypp/repos.d/shop.repo

# Debian keeps rpm's database in the user's home, where dnf and zypper would not agree on it.
mkdir -p /etc/rpm /etc/dnf/vars
echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
echo 1 >/etc/dnf/vars/releasever
rpm --initdb
