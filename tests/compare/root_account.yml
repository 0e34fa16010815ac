- import_playbook: debops.debops.service.root_account
  vars:
    root_account__password: $6$saltsalt$iVR2nWrdRuOs8Tfx6IU18IIRiptfat4RfaKUfdp8eY3LEht8iMRgxeqnigKvZznGYres46o652z4DWo2.Quu31
    root_account__authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHs1OzQ05XbQlkgTYnu971sR9MIel0I0jC74j/gZ9YzT admin]
