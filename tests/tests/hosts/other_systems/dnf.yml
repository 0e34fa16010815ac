- dnf5: {name: ['@Kitchen Things', salt, kettle], enablerepo: extra}
  register: it
  failed_when: "it.results | sort != ['Installed: kettle-2.0-1.noarch', 'Installed: mug-2.0-1.noarch', 'Installed: salt-1.0-1.noarch']"
- {dnf5: {name: milk, security: true}, register: it, failed_when: it is failed or it is changed}
- {dnf5: {list: salt}, register: it, failed_when: "it.results[0].nevra != 'salt-1.0-1.noarch'"}
- {dnf5: {name: milk, installroot: /srv/root}, register: it, failed_when: "it.msg != 'Installroot /srv/root must be a directory'"}
- raw: mkdir /srv/root
- dnf5: {name: milk, installroot: /srv/root, releasever: '1'}
- raw: test -e /srv/root/opt/milk
- {dnf5: {name: broken}, register: it, failed_when: "it.msg != 'Depsolve Error occurred' or 'unobtainium' not in it.failures[0]"}
- {dnf5: {name: kettle-0.5}, register: it, failed_when: "it.failures != ['No package kettle-0.5 available.']"}

- {dnf: {use_backend: dnf4, name: kettle-0.5}, register: it, failed_when: "it.failures != ['No package kettle-0.5 available.']"}
- {dnf: {use_backend: dnf4, name: tea, update_only: true}, register: it, failed_when: it is failed or it is changed}
- name: Have a live process hold the lock for longer than lock_timeout
  raw: sleep 4 >/dev/null 2>&1 & printf $! >/var/lib/dnf/rpmdb_lock.pid
- dnf: {use_backend: dnf4, name: '@pantry:1/default', lock_timeout: 0}
  register: it
  failed_when: "it.results != ['Module pantry:1/default installed.', 'Installed: jam-1.0-1.noarch']"
- dnf: {use_backend: dnf4, name: '@pantry:1/default', state: absent}
- raw: grep -x state= /etc/dnf/modules.d/pantry.module && test ! -e /opt/jam
