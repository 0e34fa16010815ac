---
- name: Conditions
  hosts: all
  tasks:
    - ansible.builtin.debug: {}
      when: r.changed
    - ansible.builtin.debug: {}
      when: r is changed
    - ansible.builtin.debug: {}
      when: r is not changed
    - ansible.builtin.debug: {}
      when: not r.changed
    - ansible.builtin.debug: {}
      when: r | changed
    - ansible.builtin.debug: {}
      when: r|changed
    - ansible.builtin.debug: {}
      when: r['changed']
    - ansible.builtin.debug: {}
      when: r["changed"]
    - ansible.builtin.debug: {}
      when: r.changed and x
    - ansible.builtin.debug: {}
      when: r.changed or s.changed
    - ansible.builtin.debug: {}
      when: [r.changed]
    - ansible.builtin.debug: {}
      when: [r.changed, x]
    - ansible.builtin.debug: {}
      when: r.changed == false
    - ansible.builtin.debug: {}
      when: r.changed_files
    - ansible.builtin.debug: {}
      when: r is change
    - ansible.builtin.debug: {}
      when: true
    - ansible.builtin.debug: {}
      when: r.changed | bool
    - ansible.builtin.debug: {}
      when: (r is changed)
    - when: r.changed
      block:
        - ansible.builtin.debug: {}
    - name: Named
      ansible.builtin.debug: {}
      when:
        - r.changed
