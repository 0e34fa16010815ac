# Sets up a small service's files under one folder. It needs nothing on the host but a POSIX shell.
- name: Set up the greeter
  hosts: all
  vars:
    root: "{{ ansible_facts.user_dir }}/errand-example"
    port: 8080
    greetings:
      en: Hello
      fr: Bonjour
  tasks:
    - name: Create the folders
      ansible.builtin.file:
        path: "{{ root }}/{{ item }}"
        state: directory
        mode: "0755"
      loop: [etc, www]

    - name: Write the settings
      ansible.builtin.template:
        src: greeter.conf.j2
        dest: "{{ root }}/etc/greeter.conf"
        mode: "0640"
      notify: Reload the greeter

    - name: Install the front page
      ansible.builtin.copy:
        src: index.html
        dest: "{{ root }}/www/index.html"
        mode: "0644"

    - name: Set the port
      ansible.builtin.lineinfile:
        path: "{{ root }}/etc/environment"
        regexp: ^PORT=
        line: PORT={{ port }}
        create: true
        mode: "0644"
      notify: Reload the greeter

    - name: Prepare the data once
      ansible.builtin.command:
        cmd: touch "{{ root }}/www/.ready"
        creates: "{{ root }}/www/.ready"

  handlers:
    - name: Reload the greeter
      ansible.builtin.debug:
        msg: The greeter on {{ inventory_hostname }} would reload here.
