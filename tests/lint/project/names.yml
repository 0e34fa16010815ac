---
- name: Names
  hosts: all
  collections: [community.general]
  pre_tasks:
    - name: Short
      ping:
    - name: Action
      action: ping data=x
    - name: Local
      local_action:
        module: ping
    - name: Full action
      action: ansible.builtin.ping
  tasks:
    - name: Of a collection
      ini_file: {path: /x, mode: "0644"}
    - name: Also
      sysctl: {name: a}
    - name: Redirected
      ansible.builtin.sysctl: {name: a}
    - name: Legacy
      ansible.legacy.ping:
    - name: Alias
      systemd: {name: a}
    - name: Yum
      yum: {name: a}
    - name: Meta
      meta: noop
    - name: Blocks
      block:
        - name: In block
          command: date
      rescue:
        - name: In rescue
          debug:
      always:
        - name: In always
          set_fact: a=1
    - name: Included
      include_tasks: tasks/included.yml
    - name: Imported
      ansible.builtin.import_tasks:
        file: tasks/imported.yml
    - name: Role
      ansible.builtin.include_role:
        name: web
  post_tasks:
    - name: Several
      shell: git log | head
  handlers:
    - name: Handler
      command: date
      when: r.changed
- name: Import
  import_playbook: skips.yml
