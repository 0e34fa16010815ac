---
- name: Restart
  ansible.builtin.command: service web restart
  when: r.changed
