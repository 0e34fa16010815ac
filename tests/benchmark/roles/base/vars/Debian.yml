---
__base_packages: [acl, ca-certificates, curl, logrotate, rsync, sudo]
base_cron_service: cron
