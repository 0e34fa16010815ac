---
- name: Set up a web server
  hosts: all
  become: true
  vars:
    base_users:
      - {name: ana, comment: Ana, groups: [operators, adm], sudo: true}
      - {name: ben, comment: Ben, groups: [operators]}
      - {name: builder, comment: Build jobs, shell: /bin/sh}
    base_former_users: [carl]
    nginx_sites:
      - {name: shop.example.test, port: 80}
      - {name: docs.example.test, port: 8080, autoindex: true}
    mail_relay: "[smtp.example.test]:587"
  roles:
    - base
    - mail
    - nginx
