- hosts: all
  tasks: [apt: {name: acl}]
- import_playbook: debops.debops.service.resources
  vars:
    resources__paths:
      - /srv/data
      - {path: /srv/data/shared, mode: "2775", group: staff, acl: [{entity: adm, etype: group, permissions: rwx, default: true}]}
      - {path: /srv/latest, src: /srv/data, state: link}
    resources__files:
      - {dest: /srv/data/notes/a.txt, content: "one\ntwo\n", mode: "0640", owner: daemon}
      - {dest: /srv/data/hosts, src: /etc/hosts, remote_src: true}
    resources__replacements:
      - {name: umask, dest: /etc/login.defs, regexp: '^(UMASK\s+)022', replace: '\g<1>027'}
    resources__commands:
      - {name: mark, command: touch /srv/data/mark, creates: /srv/data/mark}
