---
- name: Refresh the package lists
  ansible.builtin.apt:
    update_cache: true
    cache_valid_time: 86400
  changed_when: false

- name: Install the package
  ansible.builtin.apt:
    name: "{{ nginx_package }}"
    state: present

- name: Keep the certificate tools up to date
  ansible.builtin.apt:
    name: [openssl, ssl-cert]
    state: latest
