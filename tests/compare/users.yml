- import_playbook: debops.debops.service.users
  vars:
    users__groups:
      - {name: builders, user: false, gid: 2100}
    users__accounts:
      - name: release
        comment: Deploys the site
        uid: 2101
        groups: [builders, adm]
        shell: /bin/bash
        password: $6$saltsalt$iVR2nWrdRuOs8Tfx6IU18IIRiptfat4RfaKUfdp8eY3LEht8iMRgxeqnigKvZznGYres46o652z4DWo2.Quu31
        home_mode: "0750"
        home_acl: [{entity: builders, etype: group, permissions: rx}]
        sshkeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHs1OzQ05XbQlkgTYnu971sR9MIel0I0jC74j/gZ9YzT deploy]
        forward: [root, archive]
        resources:
          - releases/current
          - {dest: .config/site/settings, content: "colour = blue\n", mode: "0600"}
          - {dest: live, src: releases/current, state: link}
      - {name: backup-job, system: true, home: /var/backups/job, shell: /bin/sh, expires: 4102444800}
      - {name: upload, chroot: true}
      - {name: games, state: absent}
