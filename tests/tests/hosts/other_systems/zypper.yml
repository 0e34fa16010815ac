- {community.general.zypper: {name: milk=9, state: absent}, register: it, failed_when: it is failed or it is changed}
- community.general.zypper: {name: nothing}
  register: it
  failed_when: it is not failed or it.rc != 104 or 'No provider' not in it.msg
- raw: printf '[down]\nbaseurl=http://127.0.0.1:1/\n' >/etc/zypp/repos.d/down.repo
- community.general.zypper: {name: milk}
  register: it
  failed_when: it is not failed or it.rc != 106 or it.msg != 'Zypper run failed.'
- raw: rm /etc/zypp/repos.d/down.repo
- community.general.zypper: {name: sour}
  register: it
  failed_when: it is not failed or it.rc != 107 or it.msg != 'Zypper run failed.'
