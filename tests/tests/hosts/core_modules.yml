# Every core module, on a host with nothing but busybox. A second run changes nothing.
- hosts: all
  vars:
    odd: "/srv/app/-it's \"a\" $(name)\n`é`"
  tasks:
    - ping: {data: hello}
      register: pinged
    - file: {path: /srv/app/conf, state: directory, mode: "2750", owner: clerk, group: clerk}
    - file: {path: /srv/app/current, src: conf, state: link}
    - file: {path: /srv/stale, state: absent}
    - copy: {src: blob, dest: /srv/app/blob, mode: u=rwx}
    - copy: {src: tree/, dest: /srv/app/tree}
    - copy: {content: "odd\n", dest: "{{ odd }}"}
    - copy: {src: /srv/app/blob, dest: /srv/app/blob.copy, remote_src: true}
    - file: {path: /srv/app/hard, src: /srv/app/blob, state: hard}
    - file: {path: /srv/app/dated, state: touch, modification_time: "202001020304.05", access_time: preserve}
    - template: {src: page.j2, dest: /srv/app/current/page, validate: grep -q Linux %s}
    - lineinfile: {path: /srv/settings, regexp: ^port=, line: port=8080}
    - blockinfile: {path: /srv/settings, block: "a=1\nb=2"}
    - replace: {path: /srv/settings, regexp: ^debug=on$, replace: debug=off}
    - command: {argv: [touch, made by command], chdir: /srv/app, creates: made by command}
    - shell: cat >piped; echo "$ADDED" >>piped
      args: {chdir: /srv/app, creates: piped, stdin: from stdin}
      environment: {ADDED: "it's $HOME"}
    - script: enrol 'north side'
      args: {creates: /srv/app/enrolled}
    - raw: cat /srv/app/enrolled
      register: enrolled
      changed_when: false
    - command: no-such-program
      register: missing
      failed_when: missing.rc != 2
      tags: answers
    - stat: {path: "{{ odd }}"}
      register: found
    - stat: {path: "{{ playbook_dir }}"}
      register: controller
    - slurp: {src: "{{ odd }}"}
      register: slurped
    - tags: answers
      assert:
        quiet: true
        that:
          - pinged.ping == 'hello'
          - enrolled.stdout | trim == 'north side'
          - found.stat.size == 4 and found.stat.checksum == slurped.content | b64decode | hash('sha1') and found.stat.pw_name == 'root'
          - not controller.stat.exists
          - slurped.content | b64decode | trim == 'odd'
