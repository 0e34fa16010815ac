---
- name: Check that the system is supported
  ansible.builtin.assert:
    that:
      - ansible_facts['os_family'] in ['Debian', 'RedHat']
      - base_users is sequence
    quiet: true

- name: Load the variables of the OS family
  ansible.builtin.include_vars: "{{ ansible_facts['os_family'] }}.yml"

- name: Work out the packages
  ansible.builtin.set_fact:
    base_packages: "{{ (__base_packages + base_extra_packages) | unique }}"

- name: Refresh the package lists
  ansible.builtin.apt:
    update_cache: true
    cache_valid_time: 86400
  when: ansible_facts['os_family'] == 'Debian'

- name: Install the usual tools
  ansible.builtin.package:
    name: "{{ base_packages }}"
    state: present

- name: Remove insecure clients
  ansible.builtin.package:
    name: "{{ base_unwanted_packages }}"
    state: absent

- name: Manage the accounts
  ansible.builtin.import_tasks: users.yml

- name: Write the message of the day
  ansible.builtin.template:
    src: motd.j2
    dest: /etc/motd
    owner: root
    group: root
    mode: "0644"

- name: Choose the editor
  ansible.builtin.lineinfile:
    path: /etc/environment
    regexp: ^EDITOR=
    line: EDITOR={{ base_editor }}
    create: true
    mode: "0644"

- name: Install the script that prunes old logs
  ansible.builtin.copy:
    src: prune-logs
    dest: /usr/local/sbin/prune-logs
    mode: "0755"

- name: Prune old logs each night
  ansible.builtin.cron:
    name: prune logs
    minute: "17"
    hour: "3"
    job: /usr/local/sbin/prune-logs {{ base_log_days }}

- name: Run cron
  ansible.builtin.service:
    name: "{{ base_cron_service }}"
    state: started
    enabled: true

- name: See whether a reboot is due
  ansible.builtin.stat:
    path: /var/run/reboot-required
  register: base_reboot_flag

- name: Say that a reboot is due
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }} needs a reboot"
  when: base_reboot_flag.stat.exists
