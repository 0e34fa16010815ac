---
- name: Rebuild the aliases
  ansible.builtin.command: newaliases

- name: Restart Postfix
  ansible.builtin.service:
    name: postfix
    state: restarted

- name: Reload sshd
  ansible.builtin.service:
    name: "{{ mail_ssh_service }}"
    state: reloaded
