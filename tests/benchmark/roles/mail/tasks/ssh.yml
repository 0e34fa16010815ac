---
- name: Set the options of sshd
  ansible.builtin.lineinfile:
    path: /etc/ssh/sshd_config
    regexp: "^#?{{ item.key }} "
    line: "{{ item.key }} {{ item.value }}"
    validate: /usr/sbin/sshd -T -f %s
  loop: "{{ mail_ssh_settings | dict2items }}"
  notify: Reload sshd

- name: Keep its configuration private
  ansible.builtin.file:
    path: /etc/ssh/sshd_config
    owner: root
    group: root
    mode: "0600"

- name: Look for a DSA host key
  ansible.builtin.stat:
    path: /etc/ssh/ssh_host_dsa_key
  register: mail_dsa_key

- name: Remove the DSA host key
  ansible.builtin.file:
    path: "{{ mail_dsa_key.stat.path }}"
    state: absent
  when: mail_dsa_key.stat.exists
  notify: Reload sshd

- name: Look for weak moduli
  ansible.builtin.shell: awk '$1 !~ /^#/ && $5 < 2047' /etc/ssh/moduli | wc -l
  register: mail_weak_moduli
  changed_when: false
  check_mode: false

- name: Remove weak moduli
  ansible.builtin.shell: awk '$5 >= 2047' /etc/ssh/moduli >/etc/ssh/moduli.new && mv /etc/ssh/moduli.new /etc/ssh/moduli
  when: mail_weak_moduli.stdout | int > 0
  notify: Reload sshd

- name: Run sshd
  ansible.builtin.service:
    name: "{{ mail_ssh_service }}"
    state: started
    enabled: true
