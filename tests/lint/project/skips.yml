---
- name: Skips
  hosts: all
  tasks:
    - name: On the name # noqa: no-changed-when
      command: date
    - name: On the module
      command: date # noqa fqcn no-changed-when
    - name: Sub-id
      command: date # noqa: fqcn[action-core]
    - name: Other sub-id
      command: date # noqa: fqcn[action]
    - name: Inside
      # noqa: no-changed-when
      ansible.builtin.command: date
    - name: Bare # noqa
      ansible.builtin.command: date
    - name: Commas # noqa: fqcn, no-changed-when
      command: date
    # noqa: no-changed-when
    - name: Above
      ansible.builtin.command: date
    - name: Tagged
      command: date
      tags: [skip_ansible_lint]
    - name: Tagged block
      tags: skip_ansible_lint
      block:
        - name: Within
          command: date
    - name: Block # noqa: no-changed-when
      block:
        - name: Within
          ansible.builtin.command: date
    - name: Siblings
      block:
        - name: First # noqa: no-changed-when
          ansible.builtin.command: date
        - name: Second
          ansible.builtin.command: date
    - name: Old number # noqa 301
      ansible.builtin.command: date
    - name: In a script
      ansible.builtin.shell: |
        date # noqa: no-changed-when
    - name: Last
      ansible.builtin.command: date
- name: Tagged play
  hosts: all
  tags: [skip_ansible_lint]
  tasks:
    - name: Within
      command: date
- name: Play # noqa: no-changed-when
  hosts: all
  tasks:
    - name: Within
      ansible.builtin.command: date
