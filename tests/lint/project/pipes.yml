---
- name: Pipes
  hosts: all
  tasks:
    - ansible.builtin.shell: a | b
      changed_when: false
    - ansible.builtin.shell: a || b
      changed_when: false
    - ansible.builtin.shell: a |& b
      changed_when: false
    - ansible.builtin.shell: set -o pipefail && a | b
      changed_when: false
    - ansible.builtin.shell: set -eo pipefail; a | b
      changed_when: false
    - ansible.builtin.shell: set -e -o pipefail; a | b
      changed_when: false
    - ansible.builtin.shell: |
        set -euo pipefail
        a | b
      changed_when: false
    - ansible.builtin.shell: |
        date
        set -o pipefail
        a | b
      changed_when: false
    - ansible.builtin.shell: |
        if x; then
          set -o pipefail
        fi
        a | b
      changed_when: false
    - ansible.builtin.shell: date; set -o pipefail; a | b
      changed_when: false
    - ansible.builtin.shell: set +o pipefail; a | b
      changed_when: false
    - ansible.builtin.shell: echo {{ a | quote }}
      changed_when: false
    - ansible.builtin.shell: echo 'a|b'
      changed_when: false
    - ansible.builtin.shell: grep "a|b" c
      changed_when: false
    - ansible.builtin.shell: a | b
      ignore_errors: true
      changed_when: false
    - ansible.builtin.shell: a | b
      ignore_errors: false
      changed_when: false
    - ansible.builtin.shell: a | b
      ignore_errors: '{{ x }}'
      changed_when: false
    - ansible.builtin.shell: a | b
      failed_when: false
      changed_when: false
    - ansible.builtin.shell: a | b
      args:
        executable: /usr/bin/pwsh
      changed_when: false
    - ansible.builtin.shell:
        cmd: a | b
      changed_when: false
    - ansible.builtin.shell: echo {% if a | b %}x{% endif %}
      changed_when: false
    - ansible.builtin.shell: |
        # a | b
        date
      changed_when: false
    - ansible.builtin.shell: |
        set -o errexit -o pipefail
        a | b
      changed_when: false
    - ansible.builtin.shell: |
        set -o nounset -o pipefail -o errexit
        a | b
      changed_when: false
    - ansible.builtin.command: a | b
      changed_when: false
    - ansible.builtin.raw: a | b
      changed_when: false
