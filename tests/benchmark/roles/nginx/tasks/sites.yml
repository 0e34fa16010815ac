---
- name: Remove the default site
  ansible.builtin.file:
    path: /etc/nginx/sites-enabled/default
    state: absent
  when: nginx_remove_default_site | bool
  notify: Reload nginx

- name: Create the document roots
  ansible.builtin.file:
    path: "{{ nginx_root }}/{{ item.name }}"
    state: directory
    owner: "{{ nginx_user }}"
    group: "{{ nginx_user }}"
    mode: "0755"
  loop: "{{ nginx_sites }}"

- name: Install the security headers
  ansible.builtin.copy:
    src: headers.conf
    dest: /etc/nginx/snippets/headers.conf
    mode: "0644"
  notify: Reload nginx

- name: Configure the sites
  ansible.builtin.template:
    src: site.conf.j2
    dest: "{{ nginx_sites_folder }}/{{ item.name }}.conf"
    mode: "0644"
  loop: "{{ nginx_sites }}"
  notify: Reload nginx

- name: Enable the sites
  ansible.builtin.file:
    src: "{{ nginx_sites_folder }}/{{ item.name }}.conf"
    dest: /etc/nginx/sites-enabled/{{ item.name }}.conf
    state: link
  loop: "{{ nginx_sites }}"
  when: ansible_facts['os_family'] == 'Debian'
  notify: Reload nginx
