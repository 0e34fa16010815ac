---
base_extra_packages: []
base_unwanted_packages: [telnet, rsh-client]
base_groups: [operators, developers]
base_users: []
base_former_users: []
base_shell: /bin/bash
base_editor: vi
base_banner: Authorised use only.
base_log_days: 14
