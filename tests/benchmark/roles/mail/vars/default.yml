---
mail_packages: [postfix]
mail_ssh_service: sshd
