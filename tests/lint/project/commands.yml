---
- name: Commands
  hosts: all
  tasks:
    - ansible.builtin.command: date
    - ansible.builtin.shell: date; date
    - ansible.builtin.raw: date
    - ansible.builtin.script: run.sh
    - ansible.legacy.command: date
    - ansible.builtin.command: date creates=/x
    - ansible.builtin.command: date
      args:
        removes: /x
    - ansible.builtin.command:
        argv: [date]
        creates: /x
    - ansible.builtin.command: date
      when: ready
    - ansible.builtin.command: date
      async: 5
      poll: 0
    - ansible.builtin.command: date
      async: 5
      poll: 1
    - ansible.builtin.command: date
      check_mode: false
    - ansible.builtin.command: apt-get update
      changed_when: false
    - ansible.builtin.command: apt-get install x
      changed_when: false
    - ansible.builtin.command: apt install x
      changed_when: false
    - ansible.builtin.command: chkconfig a on
      changed_when: false
    - ansible.builtin.command: curl -O u
      changed_when: false
    - ansible.builtin.command: git clone u
      changed_when: false
    - ansible.builtin.command: git branch
      changed_when: false
    - ansible.builtin.command: git log
      changed_when: false
    - ansible.builtin.command: git lfs pull
      changed_when: false
    - ansible.builtin.command: git rev-parse HEAD
      changed_when: false
    - ansible.builtin.command: git status
      changed_when: false
    - ansible.builtin.command: git -C x log
      changed_when: false
    - ansible.builtin.command: hg pull
      changed_when: false
    - ansible.builtin.command: letsencrypt x
      changed_when: false
    - ansible.builtin.command: mktemp
      changed_when: false
    - ansible.builtin.command: mount /x
      changed_when: false
    - ansible.builtin.command: patch -p1
      changed_when: false
    - ansible.builtin.command: rpm -i x
      changed_when: false
    - ansible.builtin.command: rpm --nodeps x
      changed_when: false
    - ansible.builtin.command: rpm -q x
      changed_when: false
    - ansible.builtin.command: rsync a b
      changed_when: false
    - ansible.builtin.command: sed -i x
      changed_when: false
    - ansible.builtin.command: service a start
      changed_when: false
    - ansible.builtin.command: supervisorctl x
      changed_when: false
    - ansible.builtin.command: svn up
      changed_when: false
    - ansible.builtin.command: systemctl restart a
      changed_when: false
    - ansible.builtin.command: systemctl --version
      changed_when: false
    - ansible.builtin.command: systemctl get-default
      changed_when: false
    - ansible.builtin.command: systemctl kill a
      changed_when: false
    - ansible.builtin.command: systemctl set-default a
      changed_when: false
    - ansible.builtin.command: systemctl set-property a
      changed_when: false
    - ansible.builtin.command: systemctl set-environment a
      changed_when: false
    - ansible.builtin.command: systemctl unset-environment a
      changed_when: false
    - ansible.builtin.command: systemctl show-environment
      changed_when: false
    - ansible.builtin.command: systemctl status a
      changed_when: false
    - ansible.builtin.command: systemctl reset-failed
      changed_when: false
    - ansible.builtin.command: systemctl daemon-reload
      changed_when: false
    - ansible.builtin.command: systemctl is-active a
      changed_when: false
    - ansible.builtin.command: tar xf a
      changed_when: false
    - ansible.builtin.command: unzip a
      changed_when: false
    - ansible.builtin.command: wget u
      changed_when: false
    - ansible.builtin.command: yum install a
      changed_when: false
    - ansible.builtin.command: yum clean all
      changed_when: false
    - ansible.builtin.command: yum history
      changed_when: false
    - ansible.builtin.command: yum info a
      changed_when: false
    - ansible.builtin.command: dnf install a
      changed_when: false
    - ansible.builtin.command: /usr/bin/git pull
      changed_when: false
    - ansible.builtin.command: sudo git pull
      changed_when: false
    - ansible.builtin.command: chmod 600 a
      changed_when: false
    - ansible.builtin.command: rm a
      changed_when: false
    - ansible.builtin.command: mkdir a
      changed_when: false
    - ansible.builtin.command: ln a b
      changed_when: false
    - ansible.builtin.command: pip install a
      changed_when: false
    - ansible.builtin.command: git
      changed_when: false
    - ansible.builtin.command:
        argv: [git, pull]
      changed_when: false
    - ansible.builtin.command:
        cmd: git pull
      changed_when: false
    - ansible.builtin.shell: git pull && date
      changed_when: false
    - ansible.builtin.raw: git pull
      changed_when: false
    - ansible.builtin.command: chdir=/x git pull
      changed_when: false
    - ansible.builtin.command: "{{ bin }}/git pull"
      changed_when: false
    - ansible.builtin.shell: |
        git pull
        date
      changed_when: false
