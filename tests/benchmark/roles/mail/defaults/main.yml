---
mail_name: "{{ ansible_facts['hostname'] }}.example.test"
mail_relay: ""
mail_aliases:
  root: ana
  postmaster: root
mail_settings:
  inet_interfaces: loopback-only
  inet_protocols: ipv4
  smtp_tls_security_level: may
  disable_vrfy_command: "yes"
mail_harden_ssh: true
mail_ssh_settings:
  PasswordAuthentication: "no"
  PermitRootLogin: "no"
  X11Forwarding: "no"
  MaxAuthTries: "4"
