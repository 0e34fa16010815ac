---
mail_packages: [postfix, postfix-pcre, bsd-mailx]
mail_ssh_service: ssh
