---
- name: Check the configuration of nginx
  ansible.builtin.command: nginx -t
  changed_when: false
  listen: Reload nginx

- name: Tell nginx to reload
  ansible.builtin.service:
    name: nginx
    state: reloaded
  listen: Reload nginx
