---
- name: Load the variables of this system
  ansible.builtin.include_vars: "{{ item }}"
  with_first_found:
    - "{{ ansible_facts['distribution'] }}-{{ ansible_facts['distribution_major_version'] }}.yml"
    - "{{ ansible_facts['os_family'] }}.yml"
    - default.yml

- name: List the installed packages
  ansible.builtin.package_facts:
    manager: auto

- name: Stop Exim
  ansible.builtin.service:
    name: exim4
    state: stopped
  when: "'exim4' in ansible_facts.packages"

- name: Install Postfix
  when: ansible_facts['os_family'] == 'Debian'
  block:
    - name: Answer the installer's question
      ansible.builtin.debconf:
        name: postfix
        question: postfix/main_mailer_type
        value: No configuration
        vtype: select

    - name: Install the packages
      ansible.builtin.apt:
        name: "{{ mail_packages }}"
        state: present
        install_recommends: false
        cache_valid_time: 86400

- name: Set the mail name
  ansible.builtin.copy:
    content: "{{ mail_name }}\n"
    dest: /etc/mailname
    mode: "0644"
  notify: Restart Postfix

- name: Configure Postfix
  ansible.builtin.template:
    src: main.cf.j2
    dest: /etc/postfix/main.cf
    owner: root
    group: root
    mode: "0644"
  notify: Restart Postfix

- name: Set the aliases
  ansible.builtin.lineinfile:
    path: /etc/aliases
    regexp: "^{{ item.key | regex_escape }}:"
    line: "{{ item.key }}: {{ item.value }}"
    create: true
    mode: "0644"
  loop: "{{ mail_aliases | dict2items }}"
  notify: Rebuild the aliases

- name: Build the table of aliases
  ansible.builtin.command:
    cmd: newaliases
    creates: /etc/aliases.db

- name: Ask for the version of Postfix
  ansible.builtin.command: postconf -h mail_version
  register: mail_version
  changed_when: false

- name: Check that it is recent enough
  ansible.builtin.assert:
    that: mail_version.stdout is version('3.4', '>=')
    quiet: true

- name: Run Postfix
  ansible.builtin.systemd:
    name: postfix
    state: started
    enabled: true

- name: Harden the SSH server
  ansible.builtin.include_tasks: ssh.yml
  when: mail_harden_ssh | bool
