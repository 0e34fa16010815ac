# The run in `journals` was killed while a waited in its step x2. It must resume with every later release.
- hosts: all
  gather_facts: false
  vars_prompt: [{name: word, default: wren}]
  tasks:
    - {name: first, command: "step {{ inventory_hostname }} first", register: first, notify: restart}
    - set_fact:
        dice: "{{ 999999 | random }}"
        kinds: [null, true, -1, 0.5, 2020-02-29, 2020-02-29 10:00:00+01:00, {1: one}]
    - add_host: {name: c, groups: added}
    - set_stats: {data: {seen: 1}}
    - meta: noop
    - block: [command: "false"]
      rescue: [debug: ]
    - {include_tasks: inner.yml, loop: [x]}
    - debug:
        msg: "<{{ first.stdout }}|{{ steps.results | map(attribute='stdout') | join(',') }}|{{ dice }}|{{ kinds | join(',') }}|{{ groups.added }}|{{ word }}>"
  handlers:
    - {name: restart, command: "step {{ inventory_hostname }} restart"}
