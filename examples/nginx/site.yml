# Serves a page with nginx on a Debian or Ubuntu host, which needs no Python.
- name: Set up the web server
  hosts: all
  become: true
  roles:
    - website
