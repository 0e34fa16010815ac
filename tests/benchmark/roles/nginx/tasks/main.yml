---
- name: Load the variables of the OS family
  ansible.builtin.include_vars: "{{ ansible_facts['os_family'] }}.yml"

- name: Choose the user
  ansible.builtin.set_fact:
    nginx_user: "{{ __nginx_user }}"
  when: nginx_user is not defined

- name: Install nginx
  ansible.builtin.include_tasks: install-{{ ansible_facts['os_family'] }}.yml

- name: Ask for the version of nginx
  ansible.builtin.command: nginx -v
  register: nginx_banner
  changed_when: false

- name: Remember the version
  ansible.builtin.set_fact:
    nginx_version: "{{ nginx_banner.stderr | regex_search('[0-9]+[.][0-9]+[.][0-9]+') }}"

- name: Make a certificate
  block:
    - name: Create its folder
      ansible.builtin.file:
        path: /etc/nginx/tls
        state: directory
        mode: "0750"

    - name: Sign it
      ansible.builtin.command:
        cmd: >-
          openssl req -x509 -nodes -newkey ed25519 -subj /CN={{ ansible_facts['hostname'] }}
          -keyout /etc/nginx/tls/site.key -out /etc/nginx/tls/site.crt
        creates: /etc/nginx/tls/site.crt
      notify: Reload nginx

- name: Configure nginx
  ansible.builtin.template:
    src: nginx.conf.j2
    dest: /etc/nginx/nginx.conf
    owner: root
    group: root
    mode: "0644"
  notify: Reload nginx

- name: Set up the sites
  ansible.builtin.import_tasks: sites.yml

- name: Apply the changes so far
  ansible.builtin.meta: flush_handlers

- name: Run nginx
  ansible.builtin.service:
    name: nginx
    state: started
    enabled: true
