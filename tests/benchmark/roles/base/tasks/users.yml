---
- name: Create the groups
  ansible.builtin.group:
    name: "{{ item }}"
    state: present
  loop: "{{ base_groups }}"

- name: Create the users
  ansible.builtin.user:
    name: "{{ item.name }}"
    comment: "{{ item.comment | default(omit) }}"
    groups: "{{ item.groups | default([]) | join(',') }}"
    append: true
    shell: "{{ item.shell | default(base_shell) }}"
  loop: "{{ base_users }}"
  loop_control:
    label: "{{ item.name }}"

- name: Create their SSH folders
  ansible.builtin.file:
    path: /home/{{ item.name }}/.ssh
    state: directory
    owner: "{{ item.name }}"
    group: "{{ item.name }}"
    mode: "0700"
  loop: "{{ base_users }}"
  loop_control:
    label: "{{ item.name }}"

- name: Let the administrators use sudo
  ansible.builtin.template:
    src: sudoers.j2
    dest: /etc/sudoers.d/administrators
    mode: "0440"
    validate: /usr/sbin/visudo -cf %s

- name: Remove former users
  ansible.builtin.user:
    name: "{{ item }}"
    state: absent
    remove: true
  loop: "{{ base_former_users }}"
