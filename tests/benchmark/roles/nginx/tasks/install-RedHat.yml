---
- name: Install the package
  ansible.builtin.dnf:
    name: "{{ nginx_package }}"
    state: present
